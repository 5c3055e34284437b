package backstop_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/validate/backstop"
)

func TestDeniedDigestsKeepToTheLimitsOfAnAPIServer(t *testing.T) {
	for n, fits := range map[int]bool{1: true, 2400: true, 2700: false} {
		file := policy.Defaults()
		for i := range n {
			ban := policy.DeniedDigest{Digest: policy.Digest(digest.FromString(fmt.Sprint(i))), Reason: "CVE-2026-1234"}
			file.DeniedDigests = append(file.DeniedDigests, ban, ban)
		}
		b := backstop.New(policy.New(file), nil, time.Now())
		if b.FitsClientSideApply() != fits {
			t.Errorf("%d digests: want FitsClientSideApply to be %t", n, fits)
		}
		keys := 0
		for _, variable := range b.Pairs[0].Policy.Spec.Variables {
			if len(variable.Expression) > 100_000 {
				t.Errorf("%d digests: %s has %d characters", n, variable.Name, len(variable.Expression))
			}
			keys += strings.Count(variable.Expression, "'@sha256:")
		}
		if keys != n {
			t.Errorf("%d digests, each listed twice, gave %d keys", n, keys)
		}
	}
}

// The end-to-end tests run the expressions in a real API server.
func TestItCarriesThePolicyAndSaysWhatItLeavesOut(t *testing.T) {
	file, err := policy.Parse([]byte(`
registries: {allow: [ghcr.io/acme]}
requireDigest: true
namespaces: [{match: ["dev-*"], actions: [Warn, Audit], onLookupFailure: Allow}]
exceptions:
  - {name: "old\nx", namespaces: [a], effect: Skip, expires: 2020-01-31}
  - {name: soon, namespaces: [b], effect: Skip, expires: 2030-01-31}`))
	if err != nil {
		t.Fatal(err)
	}
	p := policy.New(file)
	b := backstop.New(p, []string{"pinner-system", "kube-system"}, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	got := b.LeftOut
	for _, pair := range b.Pairs {
		spec := pair.Binding.Spec
		got = append(got, fmt.Sprint(spec.PolicyName, spec.ValidationActions, spec.MatchResources.NamespaceSelector.MatchExpressions[0].Values))
		if revision := pair.Policy.Annotations["pinner.dev/policy-revision"]; revision != string(p.Revision) {
			t.Errorf("the revision is %q", revision)
		}
	}
	want := []string{
		"whether a tag exists, and workload templates: only pinner judges those",
		`the exception "old\nx", which has expired`,
		`the expiry of the exception "soon": the backstop keeps it after 2030-01-31, until it is made again`,
		"requireDigest in namespaces[0]: onLookupFailure is Allow there, and the API server cannot tell that a lookup failed",
		"pinner-backstop-0[Audit Warn] [kube-system pinner-system]",
		"pinner-backstop[Deny] [kube-system pinner-system]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
