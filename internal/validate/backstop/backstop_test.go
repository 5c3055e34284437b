package backstop_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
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
  - {name: soon, namespaces: [b], effect: Skip, expires: 2030-01-31}
  - {name: tag, namespaces: [b], effect: Waive, waive: [ForbiddenTag], expires: 2030-01-31}
  - {name: lock, namespaces: [b], effect: Waive, waive: [NotLocked], expires: 2030-01-31}`))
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
		`the expiry of the exception "tag": the backstop keeps it after 2030-01-31, until it is made again`,
		"requireDigest in namespaces[0]: onLookupFailure is Allow there, and the API server cannot tell that a lookup failed",
		"pinner-backstop-0[Audit Warn] [kube-system pinner-system]",
		"pinner-backstop[Deny] [kube-system pinner-system]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWaivers(t *testing.T) {
	build, other := digest.FromString("build").String(), digest.FromString("other").String()
	file, err := policy.Parse([]byte(`
registries: {allow: [a.io]}
requireDigest: true
requiredLabels: [team]
deniedDigests: [{digest: "` + other + `"}]
exceptions:
  - {name: build, digests: ["` + build + `"], effect: Waive, waive: [RegistryNotAllowed]}
  - {name: vendor, namespaces: [shop], images: [b.io], effect: Waive, waive: [RegistryNotAllowed]}
  - {name: tags, images: [a.io/tags], effect: Waive, waive: [ForbiddenTag]}
  - {name: lab, namespaces: [lab], effect: Waive, waive: [MissingLabel, NotPinned]}
  - {name: past, namespaces: [shop], effect: Waive, waive: [MissingLabel], expires: 2020-01-01}`))
	if err != nil {
		t.Fatal(err)
	}
	pair := backstop.New(policy.New(file), nil, time.Now()).Pairs[0]
	for _, c := range []struct{ namespace, image, want string }{
		{"lab", "c.io/app@" + build, "[]"},
		{"lab", "c.io/app:1", "[RegistryNotAllowed]"},
		{"lab", "b.io/app:1", "[RegistryNotAllowed]"},
		{"lab", "a.io/tags", "[]"},
		{"lab", "a.io/app", "[ForbiddenTag]"},
		{"shop", "a.io/tags", "[NotPinned MissingLabel]"},
		{"shop", "b.io/app", "[ForbiddenTag MissingLabel]"},
		{"shop", "b.io/app@" + other, "[DeniedDigest MissingLabel]"},
	} {
		if got := fmt.Sprint(reasons.FindAllString(findings(t, pair, c.namespace, c.image), -1)); got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.image, c.namespace, got, c.want)
		}
	}
}

var reasons = regexp.MustCompile(`RegistryNotAllowed|ForbiddenTag|NotPinned|MissingLabel|DeniedDigest`)

// regexpFunction is one of the functions that Kubernetes adds to CEL.
func regexpFunction[T any](name string, call func(*regexp.Regexp, string) T) cel.EnvOption {
	return cel.Function(name, cel.MemberOverload(name+"_string", []*cel.Type{cel.StringType, cel.StringType}, cel.DynType,
		cel.BinaryBinding(func(text, pattern ref.Val) ref.Val {
			return types.DefaultTypeAdapter.NativeToValue(call(regexp.MustCompile(fmt.Sprint(pattern)), fmt.Sprint(text)))
		})))
}

// findings runs a pair's variables on a new pod with one image and no labels.
func findings(t *testing.T, pair backstop.Pair, namespace, image string) string {
	t.Helper()
	env, err := cel.NewEnv(cel.OptionalTypes(), ext.Strings(),
		regexpFunction("find", (*regexp.Regexp).FindString),
		regexpFunction("findAll", func(re *regexp.Regexp, s string) []string { return re.FindAllString(s, -1) }))
	if err != nil {
		t.Fatal(err)
	}
	type object = map[string]any
	variables := object{}
	input := object{
		"variables": variables, "oldObject": nil, "request": object{"namespace": namespace},
		"object": object{"metadata": object{}, "spec": object{"containers": []object{{"name": "app", "image": image}}}},
	}
	for _, variable := range pair.Policy.Spec.Variables {
		parsed, issues := env.Parse(variable.Expression)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		program, err := env.Program(parsed)
		if err == nil {
			variables[variable.Name], _, err = program.Eval(input)
		}
		if err != nil {
			t.Fatalf("%s: %v", variable.Name, err)
		}
	}
	return fmt.Sprint(variables["findings"])
}
