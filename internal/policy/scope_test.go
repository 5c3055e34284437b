package policy_test

import (
	"fmt"
	"testing"

	"pinner.dev/pinner/internal/policy"
)

const signers = "signers: {ci: {github: {repository: acme/app}}}\n"

func TestAPolicyWithoutNewKeysKeepsItsRevision(t *testing.T) {
	const released = "0cfc2ddf2dcfd5ae" // what commit 32144a8 gives
	if got := mustPolicy(t, fileText(t, "testdata/released.yaml")).Revision; got != released {
		t.Errorf("the revision is %s, want %s", got, released)
	}
}

func TestCovers(t *testing.T) {
	p := mustPolicy(t, signers+`
verify:
  - {images: [a.io], exclude: [a.io/old], signedBy: ci}
  - {name: by-name, images: [a.io], namespaces: "prod-*", actions: [Warn], signedBy: ci}
  - {name: by-label, images: [a.io], namespaces: ["prod-*", shop], selector: {matchLabels: {tier: prod}}, actions: [Deny], signedBy: ci}
  - {name: anywhere, images: [b.io], actions: [Audit], signedBy: ci}`)
	prod := policy.Labels{"tier": "prod"}
	for _, c := range []struct {
		rules       *policy.Rules
		image, want string
		needsLabels bool
	}{
		{p.For(""), "a.io/app", " verify[0]", false},
		{p.For("").WithLabels(prod), "a.io/app", " verify[0]", false},
		{p.For("dev"), "a.io/old/app", "", false},
		{p.For("dev"), "b.io/app", " anywhere (advisory)", false},
		{p.For("prod-1"), "a.io/old", " by-name (advisory) by-label", true},
		{p.For("shop"), "a.io/app", " verify[0] by-label", true},
		{p.For("shop").WithLabels(prod), "a.io/app", " verify[0] by-label", false},
		{p.For("shop").WithLabels(nil), "a.io/app", " verify[0]", false},
	} {
		got, ref := "", mustRef(t, c.image)
		for i, rule := range p.Scoped(policy.VerifyKey) {
			if rule.Index != i || p.Requirements[i].Name != rule.Name {
				t.Errorf("%s is out of place", rule.Name)
			}
			if c.rules.Covers(rule, ref) {
				if got += " " + string(rule.Name); rule.IsAdvisory() {
					got += " (advisory)"
				}
			}
			if n := testing.AllocsPerRun(5, func() { c.rules.Covers(p.Scoped(policy.VerifyKey)[i], ref) }); n > 0 {
				t.Errorf("%s takes %v allocations", rule.Name, n)
			}
		}
		if got != c.want || c.rules.NeedsLabels() != c.needsLabels || c.rules.MustVerify(ref) != (got != "") {
			t.Errorf("%s in %q: got %q, needs labels %t; want %q, %t", c.image, c.rules.Namespace, got, c.rules.NeedsLabels(), c.want, c.needsLabels)
		}
	}
	anyName := mustPolicy(t, signers+"verify: [{images: a.io, selector: {matchLabels: {a: b}}, signedBy: ci}]")
	if none := anyName.For(""); !anyName.UsesSelectors() || none.NeedsLabels() || none.MustVerify(mustRef(t, "a.io/app")) {
		t.Error("a selector must count, but not where there is no namespace")
	}
}

func TestMistakesInScopes(t *testing.T) {
	const (
		first   = "line 2: verify[0]: "
		taken   = " is taken by a reason or a key of the policy; choose another"
		rewrite = "\nrewrites: [{from: a.io, to: b.io}]"
		moved   = "verify[0] covers a.io/any, but a rewrite would run it unverified as b.io/any; "
	)
	for _, c := range []struct{ rules, rest, want string }{
		{`{name: "a b", images: a.io, signedBy: ci}`, "", first + `"a b" is not a rule's name: use up to 63 letters, digits, ".", "_" and "-"`},
		{`{name: unverified, images: a.io, signedBy: ci}`, "", first + "the name unverified" + taken},
		{`{name: RequireLock, images: a.io, signedBy: ci}`, "", first + "the name RequireLock" + taken},
		{`{name: a, images: a.io, signedBy: ci}, {name: A, images: b.io, signedBy: ci}`, "", "verify[1]: the name A is already that of verify[0]"},
		{`{signedBy: ci}`, "", first + `images must list at least one pattern; write "*" for all`},
		{`{images: a.io, actions: null, signedBy: ci}`, "", first + "actions is empty; leave the key out for those of the namespace"},
		{`{images: a.io, actions: [Deny, Warn], signedBy: ci}`, "", "line 2: verify[0].actions: Deny and Warn exclude each other: a refusal already carries the message"},
		{`{images: a.io, selector: null, signedBy: ci}`, "", "line 2: verify[0].selector: the value is missing; give it, or remove the key"},
		{`{scope: a}`, "", first + `unknown key "scope"; the keys here are name, images, exclude, namespaces, selector, actions, signedBy, annotations, signaturesIn, attestations`},

		{`{images: "*", exclude: b.io, signedBy: ci}`, rewrite, moved + "exclude both names, or neither"},
		{`{images: "*", exclude: b.io/old, signedBy: ci}`, rewrite,
			"verify[0] covers a.io/old, but a rewrite would run it unverified as b.io/old; exclude both names, or neither"},
		{`{images: "*", exclude: [a.io/old, b.io/old], signedBy: ci}`, rewrite, "<nil>"},
		{`{images: a.io, signedBy: ci}, {images: b.io, selector: {matchLabels: {a: b}}, signedBy: ci}`, rewrite, "<nil>"},
		{`{images: a.io, signedBy: ci}`, rewrite, moved + "add b.io/any to its images"},
		{`{images: [a.io, b.io], selector: {matchLabels: {a: b}}, actions: Warn, signedBy: ci}`, rewrite, "<nil>"},
	} {
		if _, err := policy.Parse([]byte(signers + "verify: [" + c.rules + "]" + c.rest)); fmt.Sprint(err) != c.want {
			t.Errorf("%s\n got %v\nwant %s", c.rules, err, c.want)
		}
	}
}
