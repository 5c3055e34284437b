package policy_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

func TestUnknownLabelsNeverGiveLooserRules(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	overrides := func() string {
		return pick("", "requireDigest: true, ", "requireDigest: false, ") + pick("", "requireLock: true, ", "requireLock: false, ") +
			pick("", "actions: [Deny], ", "actions: [Warn], ", "actions: [Audit], ") + pick("", "onLookupFailure: Allow, ", "onLookupFailure: Deny, ") +
			pick("", "forbiddenTags: [], ", "forbiddenTags: [rc], ")
	}
	looser := 0
	for range 500 {
		var entries []string
		for range 1 + random.IntN(4) {
			entries = append(entries, "{"+overrides()+pick("", "allow: [b.example], ", "allowAlso: [b.example], ", `allow: ["*"], `)+pick(
				"match: [shop]", "match: [other]", "selector: {matchLabels: {tier: a}}", "match: ['s*'], selector: {matchLabels: {tier: b}}",
				"selector: {matchExpressions: [{key: tier, operator: NotIn, values: [a]}]}", "selector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}",
			)+"}")
		}
		text := fmt.Sprintf("{%s registries: {allow: [a.example]}, namespaces: [%s]}", overrides(), strings.Join(entries, ", "))
		unknown := mustPolicy(t, text).For("shop")
		for _, labels := range []policy.Labels{nil, {"tier": "a"}, {"tier": "b"}, {"tier": "c"}} {
			strict, settled := demands(unknown), demands(unknown.WithLabels(labels))
			for demand := range settled {
				if settled[demand] && !strict[demand] {
					t.Fatalf("%s\nwith the labels %v %s, but not with unknown ones", text, labels, demand)
				}
				if strict[demand] && !settled[demand] {
					looser++
				}
			}
		}
	}
	if looser == 0 {
		t.Error("labels never made a difference")
	}
}

// demands are the ways in which rules can be strict.
func demands(r *policy.Rules) map[string]bool {
	all := map[string]bool{
		"needs a digest": r.RequireDigest, "needs a lock": r.RequireLock, "tells": r.Mentions(image.ForbiddenTag),
		"denies": r.Denies(image.ForbiddenTag), "denies a failed lookup": r.Denies(image.Unavailable),
	}
	for _, written := range []string{"a.example/app:1", "a.example/app:rc", "a.example/app", "b.example/app:1", "c.example/app:1"} {
		ref, _ := image.Parse(written)
		all["refuses "+written] = cmp.Or(r.CheckRegistry(ref), r.CheckTag(ref)) != nil
		all["guards "+ref.Host()] = !r.Trusts(ref.Host())
	}
	return all
}

func TestPresetsAreCheckOnlyExceptions(t *testing.T) {
	for _, preset := range policy.Presets() {
		p := mustPolicy(t, "presets: "+strings.ToUpper(string(preset)))
		if len(p.Exceptions) != 1 || p.Exceptions[0].Effect != policy.CheckOnly || len(p.Exceptions[0].Images) == 0 {
			t.Errorf("%s expands to %+v", preset, p.Exceptions)
		}
		if again := policy.New(p.File); len(again.Exceptions) != 1 {
			t.Errorf("%s was expanded twice", preset)
		}
	}
}

func TestRulesUnderAnOverrideEqualNoOthers(t *testing.T) {
	p := mustPolicy(t, "namespaces: [{match: [shop], requireDigest: true}, {selector: {matchLabels: {tier: a}}, actions: [Warn]}]")
	first, second := p.Under(p.Namespaces[0]), p.Under(p.Namespaces[1])
	if first.Equal(second) || first.Equal(p.For("")) {
		t.Error("rules under an override equal other rules")
	}
	labels := policy.Labels{"tier": "a"}
	for _, namespace := range []string{"", "shop", "other"} {
		if a, b := p.For(namespace), p.For(namespace); !a.Equal(b) || !a.WithLabels(labels).Equal(b.WithLabels(labels)) {
			t.Errorf("the rules for %q differ from one call to the next", namespace)
		}
	}
}
