package policy_test

import (
	"fmt"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

const (
	signedRule   = signers + "verify: [{name: signed, images: ['*'], signedBy: [ci]}]\n"
	waivedDigest = "sha256:1111111111111111111111111111111111111111111111111111111111111111"
)

func TestWaiver(t *testing.T) {
	p := mustPolicy(t, signedRule+`
rewrites: [{from: old.io, to: new.io}]
exceptions:
  - {name: build, digests: ["`+waivedDigest+`"], effect: waive, waive: SIGNED}
  - {name: vendor, namespaces: [shop], images: [a.io, old.io], effect: Waive, waive: [registrynotallowed, Unverified]}
  - {name: labels, namespaces: [lab], effect: Waive, waive: [MissingLabel], expires: 2027-01-31}
  - {name: any, namespaces: [dev], images: ["*"], effect: Waive, waive: [RegistryNotAllowed]}
  - {name: past, images: [past.io], effect: Waive, waive: [RegistryNotAllowed], expires: 2020-01-01}
  - {name: tags, images: [tags.io], effect: Waive, waive: [ForbiddenTag]}`)
	now := time.Date(2027, 1, 31, 23, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		namespace, image string
		rule             verdict.RuleName
		reason           image.Reason
		later            time.Duration
		want             string
	}{
		{"", "b.io/app:1@" + waivedDigest, "signed", image.Unverified, 0, "build"},
		{"", "b.io/app:1@" + waivedDigest, "verify[1]", image.Unverified, 0, ""},
		{"", "b.io/app:1", "signed", image.Unverified, 0, ""},
		{"shop", "a.io/app:1", "verify[1]", image.Unverified, 0, "vendor"},
		{"shop", "a.io/app:1", "", image.RegistryNotAllowed, 0, "vendor"},
		{"shop", "a.io/app:1", "", image.ForbiddenTag, 0, ""},
		{"shop", "b.io/app:1", "", image.RegistryNotAllowed, 0, ""},
		{"", "a.io/app:1", "", image.RegistryNotAllowed, 0, ""},
		{"lab", "", "requiredLabels", image.MissingLabel, 0, "labels"},
		{"lab", "", "requiredLabels", image.MissingLabel, time.Hour, ""},
		{"dev", "", "", image.RegistryNotAllowed, 0, ""},
	} {
		ref, _ := image.Parse(c.image)
		got := ""
		if e := p.For(c.namespace).Waiver(c.rule, c.reason, ref, now.Add(c.later)); e != nil {
			got = e.Name
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	if read := p.For("shop").Read("old.io/app:1", true, now); read.Exception != nil || !read.Rewritten {
		t.Errorf("a waiver must leave the image to be rewritten and pinned: %+v", read)
	}
	for where, want := range map[[2]string]bool{
		{"shop", "a.io"}: true, {"lab", "a.io"}: false, {"dev", "a.io"}: false, {"shop", "past.io"}: false, {"shop", "tags.io"}: false,
	} {
		if p.For(where[0]).Trusts(where[1]) != want {
			t.Errorf("%v: want Trusts to be %t", where, want)
		}
	}
}

func TestMistakesInWaivers(t *testing.T) {
	const (
		whole   = "line 3: exceptions[0]: "
		item    = "line 3: exceptions[0].waive[0]: "
		waive   = "effect: Waive, namespaces: a, waive: "
		digests = ", digests: '" + waivedDigest + "'"
		label   = whole + "MissingLabel is about a pod, not an image; waive it in an exception that has only namespaces"
	)
	for keys, want := range map[string]string{
		waive + "deniedDigest":     item + "DeniedDigest cannot be waived: only break-glass lifts a ban",
		waive + "InvalidReference": item + "InvalidReference cannot be waived: it is no rule, and the image could not run",
		waive + "NotFound":         item + "NotFound cannot be waived: it is no rule, and the image could not run",
		waive + "Unauthorized":     item + "Unauthorized cannot be waived: it is no rule; give pinner a login for the registry",
		waive + "RateLimited":      item + "RateLimited cannot be waived: it is no rule; onLookupFailure says what a failed lookup gets",
		waive + "Unavailable":      item + "Unavailable cannot be waived: it is no rule; onLookupFailure says what a failed lookup gets",
		waive + "'verify[0]'":      item + `"verify[0]" is a position, which shifts when a rule is added; give the rule a name, and waive that`,
		waive + "'*'":              item + `"*" is neither a rule's name nor a reason`,
		waive + "requireLock": "exceptions[0].waive: no rule is named requireLock; give a rule's name, or one of " +
			"[RegistryNotAllowed ForbiddenTag NotPinned MissingLabel NotLocked Unverified TooNew RuleFailed]",
		waive + "[]":                                 whole + "waive must list at least one rule's name or reason",
		waive + "signed, digests: []":                whole + emptyList,
		waive + "MissingLabel, images: a.io":         label,
		waive + "MissingLabel" + digests:             label,
		waive + "ForbiddenTag" + digests:             whole + "ForbiddenTag is about an image with no digest; waive it in an exception without digests",
		waive + "[signed, NotPinned]" + digests:      whole + "NotPinned is about an image with no digest; waive it in an exception without digests",
		"effect: Waive, waive: signed":               whole + "give at least one of namespaces, images and digests",
		"effect: Skip, namespaces: a, waive: signed": whole + "waive and digests go only with the effect Waive, not Skip",
		"effect: CheckOnly" + digests:                whole + "waive and digests go only with the effect Waive, not CheckOnly",
	} {
		if _, err := policy.Parse([]byte(signedRule + "exceptions: [{name: a, " + keys + "}]")); fmt.Sprint(err) != want {
			t.Errorf("%s\n got %v\nwant %s", keys, err, want)
		}
	}
}
