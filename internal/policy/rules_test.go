package policy_test

import (
	"cmp"
	"fmt"
	"regexp"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

func TestNamespaceOverrides(t *testing.T) {
	p := mustPolicy(t, `
registries: {allow: a.io}
requireDigest: true
namespaces:
- {match: dev-open, allow: [], forbiddenTags: [], requireDigest: false, onLookupFailure: Allow}
- {match: [DEV-*, "qa[0-9]"], actions: Warn}
- {match: "*", allow: b.io}
`)
	for namespace, want := range map[string]string{
		"dev-open": "[] [] false [Deny] Allow",
		"dev-a":    "[a.io] [latest] true [Warn] Deny",
		"qa1":      "[a.io] [latest] true [Warn] Deny",
		"my-dev-a": "[b.io] [latest] true [Deny] Deny",
		"":         "[a.io] [latest] true [Deny] Deny",
	} {
		r := p.For(namespace)
		if got := fmt.Sprint(r.Allow, r.ForbiddenTags, r.RequireDigest, r.Actions, " ", r.OnLookupFailure); got != want {
			t.Errorf("For(%q) = %s, want %s", namespace, got, want)
		}
	}
}

func TestRulesOnTheReference(t *testing.T) {
	const (
		latest   = "ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest"
		registry = "RegistryNotAllowed: Images from a non whitelisted registry are not allowed; " +
			"use an allowed registry, or have b.io/x added to registries.allow"
	)
	rules := mustPolicy(t, `{registries: {allow: a.io}, forbiddenTags: [latest, "*-dev"]}`).For("default")
	for written, want := range map[string]string{
		"a.io/x:1":                "<nil>",
		"a.io/x:Latest":           "<nil>",
		"a.io/x:latest@" + digest: "<nil>",
		"a.io/x":                  latest,
		"a.io/x:latest":           latest,
		"a.io/x:1-dev":            `ForbiddenTag: the policy forbids the tag "1-dev"; use another tag or a digest`,
		"b.io/x:latest":           registry,
		"b.io/x@" + digest:        registry,
		"":                        "InvalidReference: the reference is empty; write [host/]path:tag or [host/]path:tag@sha256:digest",
	} {
		read := rules.Read(written, false, time.Time{})
		problem := read.Malformed
		if problem == nil {
			problem = cmp.Or(rules.CheckRegistry(read.Ref), rules.CheckTag(read.Ref))
		}
		if got := fmt.Sprint(problem); got != want {
			t.Errorf("%q: got %s\nwant %s", written, got, want)
		}
	}
}

func TestExceptions(t *testing.T) {
	p := mustPolicy(t, `
exceptions:
- {name: check, images: a.io, effect: CheckOnly}
- {name: later, images: a.io, effect: CheckOnly}
- {name: both, namespaces: dev, images: a.io/x, effect: Skip}
- {name: all, namespaces: kube-*, effect: Skip}
- {name: day, images: day.io, effect: Skip, expires: 2027-01-31}
- {name: instant, images: instant.io, effect: Skip, expires: "2027-01-31T18:00:00+01:00"}
- {name: zero, images: zero.io, effect: Skip, expires: "0001-01-01T00:00:00Z"}
`)
	day := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		namespace, written string
		after              time.Duration
		want               string
	}{
		{"prod", "a.io/x", 0, "check"},
		{"", "a.io/x", 0, "check"},
		{"dev", "a.io/y", 0, "check"},
		{"dev", "a.io/x", 0, "both"},
		{"dev", "b.io/x", 0, ""},
		{"dev", "a.io/x:", 0, ""},
		{"kube-system", "not an image", 0, "all"},
		{"prod", "day.io/x", 24*time.Hour - 1, "day"},
		{"prod", "day.io/x", 24 * time.Hour, ""},
		{"prod", "instant.io/x", 17*time.Hour - 1, "instant"},
		{"prod", "instant.io/x", 17 * time.Hour, ""},
		{"prod", "zero.io/x", 0, ""},
	} {
		var got string
		if e := p.For(tc.namespace).Read(tc.written, false, day.Add(tc.after)).Exception; e != nil {
			got = e.Name
		}
		if got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestReadRewritesOutsideExceptions(t *testing.T) {
	rules := mustPolicy(t, rewrites("a.io>b.io")+"exceptions: [{name: e, images: [a.io/before, b.io/after], effect: CheckOnly}]").For("dev")
	for _, tc := range []struct {
		written  string
		rewrite  bool
		want     string
		excepted bool
	}{
		{"a.io/x", true, "b.io/x", false},
		{"a.io/x", false, "a.io/x", false},
		{"a.io/before", true, "a.io/before", true},
		{"a.io/after", true, "b.io/after", true},
		{"a.io/after", false, "a.io/after", false},
	} {
		got := rules.Read(tc.written, tc.rewrite, time.Time{})
		if got.Original.String() != tc.written || got.Ref.String() != tc.want ||
			got.Rewritten != (tc.want != tc.written) || (got.Exception != nil) != tc.excepted {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}

func TestConsequences(t *testing.T) {
	for text, want := range map[string]struct{ mentions, deniesFailure, breakGlass bool }{
		"{}":                              {true, true, false},
		"onLookupFailure: Allow":          {true, false, false},
		"actions: Warn":                   {true, false, false},
		"actions: Audit":                  {false, false, false},
		"breakGlass: {namespaces: d*v}":   {true, true, true},
		"breakGlass: {namespaces: dev-*}": {true, true, false},
	} {
		r := mustPolicy(t, text).For("dev")
		got := want
		got.mentions, got.deniesFailure, got.breakGlass = r.Mentions(image.NotFound), r.Denies(image.Unavailable), r.BreaksGlass("outage")
		if got != want || !r.Mentions(image.Unavailable) {
			t.Errorf("%s: got %+v, want %+v and a mention of lookup failures", text, got, want)
		}
	}
}

func TestTrusts(t *testing.T) {
	rules := mustPolicy(t, `registries: {allow: ["*", a.io/x, "*.corp"], hosts: [{host: "b.io:5000"}]}`).For("")
	for host, want := range map[string]bool{"a.io": true, "r.corp": true, "b.io:5000": true, "b.io": false, "c.io": false, "": false} {
		if got := rules.Trusts(host); got != want {
			t.Errorf("Trusts(%q) = %v, want %v", host, got, want)
		}
	}
	if personal := policy.Personal().For(""); !personal.Trusts("c.io") || personal.CheckRegistry(mustRef(t, "c.io/x:1")) != nil {
		t.Error("the personal policy must trust and allow any registry")
	}
}

func TestGlobAndItsRegexp(t *testing.T) {
	for _, tc := range []struct {
		glob       policy.Glob
		covers, no string
	}{
		{"latest", "latest", "latest-1"},
		{"*-dev", "1.2-dev", "1.2-devel"},
		{"1.*", "1.2", "102"},
		{"v?", "v1", "v"},
		{"v[0-9.]", "v.", "vx"},
		{"[^v]*", "1", "v1"},
	} {
		re := regexp.MustCompile("^(?:" + tc.glob.Regexp() + ")$")
		for s, want := range map[string]bool{tc.covers: true, tc.no: false} {
			if tc.glob.Match(s) != want || re.MatchString(s) != want {
				t.Errorf("%s on %s: Match %v, Regexp %v, want %v", tc.glob, s, tc.glob.Match(s), re.MatchString(s), want)
			}
		}
	}
}
