package judge_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/rules"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/trust"
	"pinner.dev/pinner/internal/verdict"
)

var (
	good, banned = digest.FromString("good"), digest.FromString("banned")
	today        = time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC)
)

// bench is a judge with the real rules, except that signatures are faked. A tag's digest is the
// hash of its text, and only the repository signed has signatures.
type bench struct {
	// asked has each lookup, of a tag or of signatures.
	asked []string
	mu    sync.Mutex
}

func (b *bench) note(what string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asked = append(b.asked, what)
}

func (b *bench) Choose(_ context.Context, _ *source.Subject, wants []source.Want) []source.Choice {
	choices := make([]source.Choice, len(wants))
	for i, want := range wants {
		switch choices[i].Digest = want.Digest(); {
		case want.IsPinned():
		case want.Tag() == "down":
			choices[i].Problem = image.Problemf(image.Unavailable, "down")
		default:
			b.note("tag " + want.Path())
			choices[i].Digest = digest.FromString(want.Tag())
		}
	}
	return choices
}

func (b *bench) Commit(context.Context, *source.Subject, []*source.Choice, bool) { b.note("commit") }

func (b *bench) decide(t *testing.T, text string, req judge.Request, images ...string) judge.Verdict {
	t.Helper()
	file, err := policy.Parse([]byte("registries: {allow: [a.test]}\nsigners: {ci: {issuer: i, subject: s}}\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	all := rules.All(new(trust.Verifier))
	verify := &all[slices.IndexFunc(all, func(r judge.Rule) bool { return r.Key == policy.VerifyKey })]
	verify.Peek = func(judge.Case) (judge.Check, bool) { return judge.Check{}, false }
	verify.Ask = func(_ context.Context, c judge.Case) judge.Check {
		if b.note("signatures " + c.Ref.Path()); c.Ref.Path() == "signed" {
			return judge.Check{Signers: []policy.SignerName{"ci"}}
		}
		return judge.Check{Problem: image.Problemf(image.Unverified, "no signature")}
	}
	req.Subject = source.New(source.Options{Now: time.Now}).Anonymous(policy.New(file).For("shop"))
	for _, written := range images {
		req.Images = append(req.Images, workload.Image{Name: "c", Written: written})
	}
	j := judge.Judge{Sources: b, Namespaces: judge.GivenLabels{"tier": "prod"}, Rules: all, Now: func() time.Time { return today }}
	return j.Decide(t.Context(), &req)
}

func TestTheVerdictIsWhole(t *testing.T) {
	const signed, trial = "{name: signed, images: [a.test], signedBy: [ci]", "{name: trial, images: ['*'], signedBy: [ci], actions: [Warn]"
	bans := fmt.Sprintf("deniedDigests: [{digest: %s}]\n", banned)
	waive := func(scope string) string {
		return "verify: [" + signed + "}]\nexceptions: [{name: ticket, effect: Waive, " + scope + "}]\n"
	}
	for name, c := range map[string]struct {
		policy, image string
		// want has the findings, then the waivers, the reason and the lookups.
		want string
	}{
		"both rules on the reference": {"", "b.test/app",
			"registries.allow:RegistryNotAllowed:Deny forbiddenTags:ForbiddenTag:Deny | RegistryNotAllowed |"},
		"no lookup for a refused reference": {"verify: [" + signed + "}]", "a.test/app:latest",
			"forbiddenTags:ForbiddenTag:Deny | ForbiddenTag |"},
		"a ban needs no lookup": {bans + "verify: [" + trial + "}]", "b.test/app@" + banned.String(),
			"registries.allow:RegistryNotAllowed:Deny deniedDigests:DeniedDigest:Deny | RegistryNotAllowed |"},
		"every rule on the digest": {bans + "verify: [" + trial + "}, " + signed + "}]", "a.test/app:banned",
			"deniedDigests:DeniedDigest:Deny trial:Unverified:Warn signed:Unverified:Deny | DeniedDigest | tag app, signatures app, signatures app"},
		"a rule in Warn beside Deny": {"verify: [" + trial + "}]", "a.test/app:1",
			"trial:Unverified:Warn | Unverified | tag app, signatures app"},
		"a rule in Audit": {"verify: [" + signed + ", actions: [Audit]}]", "a.test/app:1",
			"signed:Unverified:Audit | Unverified | tag app, signatures app"},
		"a rule cannot harden its namespace": {"actions: [Audit]\nverify: [" + signed + ", actions: [Deny]}]", "a.test/app:1",
			"signed:Unverified:Audit | Unverified | tag app, signatures app"},
		"a failed lookup":   {"verify: [" + signed + "}]\nonLookupFailure: Allow", "a.test/app:down", ":Unavailable:Deny | Unavailable |"},
		"one under a trial": {"verify: [" + trial + "}]\nonLookupFailure: Allow", "a.test/app:down", ":Unavailable:Warn | Unavailable |"},
		"signed":            {"verify: [" + signed + "}]", "a.test/signed:1", "| | tag signed, signatures signed"},
		"excluded":          {"verify: [" + signed + ", exclude: [a.test/app]}]", "a.test/app:1", "| | tag app"},
		"another namespace": {"verify: [" + signed + ", namespaces: [bank]}]", "a.test/app:1", "| | tag app"},
		"other labels":      {"verify: [" + signed + ", selector: {matchLabels: {tier: dev}}}]", "a.test/app:1", "| | tag app"},
		"its labels": {"verify: [" + signed + ", selector: {matchLabels: {tier: prod}}}]", "a.test/app:1",
			"signed:Unverified:Deny | Unverified | tag app, signatures app"},
		"waived by name":   {waive("waive: [signed], namespaces: [shop], expires: 2027-01-15"), "a.test/app:1", "ticket lifts signed | | tag app"},
		"waived by digest": {waive("waive: [Unverified], digests: ['" + good.String() + "']"), "a.test/app:good", "ticket lifts signed | | tag app"},
		"another digest": {waive("waive: [signed], digests: ['" + good.String() + "']"), "a.test/app:1",
			"signed:Unverified:Deny | Unverified | tag app, signatures app"},
		"the day after": {waive("waive: [signed], namespaces: [shop], expires: 2027-01-14"), "a.test/app:1",
			"signed:Unverified:Deny | Unverified | tag app, signatures app"},
		"the rest still applies": {bans + waive("waive: [signed, ForbiddenTag], images: [a.test]") + "forbiddenTags: [banned]", "a.test/app:banned",
			"deniedDigests:DeniedDigest:Deny ticket lifts forbiddenTags ticket lifts signed | DeniedDigest | tag app"},
	} {
		t.Run(name, func(t *testing.T) {
			b := new(bench)
			v := b.decide(t, c.policy, judge.Request{Form: judge.NextPod}, c.image)
			var words []string
			for _, f := range v.Images[0].Findings {
				words = append(words, fmt.Sprintf("%s:%s:%s", f.Rule, f.Reason, f.Action))
			}
			for _, w := range v.Images[0].Waivers {
				words = append(words, w.Exception, "lifts", string(w.Rule))
			}
			words = append(words, "|", string(v.Reason), "|", strings.Join(b.asked, ", "))
			if diff := cmp.Diff(c.want, strings.Join(strings.Fields(strings.Join(words, " ")), " ")); diff != "" {
				t.Error(diff)
			}
			if v.Allowed == strings.Contains(c.want, ":Deny") {
				t.Errorf("allowed: %t", v.Allowed)
			}
		})
	}
}

func TestTheReasonIsTheFirstThatIsDenied(t *testing.T) {
	v := new(bench).decide(t, "verify: [{name: trial, images: ['*'], signedBy: [ci], actions: [Warn]}]",
		judge.Request{Form: judge.NextPod, MissingLabels: []verdict.LabelKey{"team"}}, "a.test/app:1", "a.test/app:latest")
	wantDenial := `container "c", image "a.test/app:latest": ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest. ` +
		`MissingLabel: the policy requires the label "team"; add it to the pod or its template`
	if v.Reason != image.ForbiddenTag || v.Denial() != wantDenial || !slices.Equal(v.Warnings(), []string{`container "c", image "a.test/app:1": Unverified: no signature`}) {
		t.Errorf("got %s, %q, %q", v.Reason, v.Denial(), v.Warnings())
	}
}

func TestAWaivedImageIsStillPinned(t *testing.T) {
	v := new(bench).decide(t, "exceptions: [{name: e, effect: Waive, waive: [RegistryNotAllowed], images: [b.test]}]",
		judge.Request{Form: judge.SubmittedPod, Pinning: true}, "b.test/app:good")
	if r := v.Rulings[0]; v.Images[0].Result != verdict.Pinned || r.Pinned().Digest() != good {
		t.Errorf("got %+v", v.Images)
	}
}

func TestATemplateIsWarnedOfWhatMayHealByItself(t *testing.T) {
	for written, want := range map[string]verdict.Action{
		"a.test/app:down": verdict.Warn, "a.test/app:banned": verdict.Warn, "a.test/app@" + banned.String(): verdict.Deny, "a.test/app": verdict.Deny,
	} {
		if v := new(bench).decide(t, fmt.Sprintf("deniedDigests: [{digest: %s}]", banned), judge.Request{Form: judge.Template}, written); v.Action != want {
			t.Errorf("%s got %s, want %s", written, v.Action, want)
		}
	}
}
