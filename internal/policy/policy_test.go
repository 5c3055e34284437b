package policy_test

import (
	"fmt"
	"os"
	"testing"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// distinct holds policies of which no two mean the same.
var distinct = []string{
	"{}",
	"forbiddenTags: []",
	`forbiddenTags: ["*-dev", "v[0-9]", "null"]`,
	`registries: {allow: ["*", "[::1]:5000", a.io/v2]}`,
	"registries: {hosts: [{host: a.io, mirrors: [m.io/x]}]}",
	"registries: {hosts: [{host: a.io, mirrors: [m.io/v2/v2/x]}]}",
	"registries: {hosts: [{host: a.io, mirrors: http://m.io}, {host: m.io, plainHTTP: true}]}",
	"credentials: {cloud: [AWS, gcp]}\nrequiredLabels: app.kubernetes.io/name",
	"namespaces: [{match: dev}]",
	"namespaces: [{match: dev, allow: []}]",
	"namespaces: [{match: dev, forbiddenTags: []}]",
	"namespaces: [{match: dev, requireDigest: false}]",
	"rewrites: [{from: registry:5000/, to: https://other:5000}]",
	"rewrites: [{from: registry:5000, to: other:5000}]",
	"rewrites: [{from: a:1, to: a@" + digest + "}]",
	`exceptions: [{name: "é: \"x\", #1", namespaces: DEV, effect: skip, expires: "2027-01-31T18:00:00+01:00"}]`,
	`{"placeholders": ["a\ud83d\ude00\u007f\u0085\u2028\\/b"]}`,
	signers + "verify: [{name: Signed, images: '*', exclude: a.io, selector: {matchLabels: {a: b}}, actions: warn, signedBy: ci}]\n" +
		"exceptions: [{name: a, digests: '" + waivedDigest + "', effect: waive, waive: 'signed, notlocked'}]",
	"cache: {ttl: 0, staleFor: 1500us}",
}

func checkRoundTrip(t *testing.T, p *policy.Policy) {
	t.Helper()
	shown := marshal(t, p.File)
	if again := mustPolicy(t, shown); again.Revision != p.Revision {
		t.Errorf("%s\nreads back as\n%s", shown, marshal(t, again.File))
	}
}

func TestRevisionIdentifiesThePolicy(t *testing.T) {
	seen := map[policy.Revision]string{}
	for _, text := range distinct {
		p := mustPolicy(t, text)
		checkRoundTrip(t, p)
		if other, taken := seen[p.Revision]; taken {
			t.Errorf("%s and %s share a revision", text, other)
		}
		seen[p.Revision] = text
	}
}

func TestNewAddsToTheAllowList(t *testing.T) {
	base := mustPolicy(t, "registries: {allow: [a.io, b.io]}")
	more, err := image.ParsePatterns("b.io, c.io")
	if err != nil {
		t.Fatal(err)
	}
	got, want := policy.New(base.File, more...), mustPolicy(t, "registries: {allow: [a.io, b.io, c.io]}")
	if got.Revision != want.Revision {
		t.Errorf("allows %v, want %v", got.Registries.Allow, want.Registries.Allow)
	}
}

func TestCheckAllowList(t *testing.T) {
	const want = "no registry is allowed; list some under registries.allow, or give --allow, as in --allow docker.io/library,ghcr.io/acme"
	if err := policy.New(policy.Defaults()).CheckAllowList(); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if err := policy.New(policy.Defaults(), image.AnyRegistry()).CheckAllowList(); err != nil {
		t.Error(err)
	}
}

func TestMirrors(t *testing.T) {
	for typed, want := range map[string]string{
		"mirror.corp":                    "mirror.corp library/nginx",
		"HTTPS://Mirror.corp/v2/":        "mirror.corp library/nginx",
		"https://mirror.corp/hub/":       "mirror.corp hub/library/nginx",
		"https://mirror:5000/v2/hub":     "mirror:5000 hub/library/nginx",
		"https://mirror.corp/v2/v2":      "mirror.corp v2/library/nginx",
		"https://[::1]:5000/v2x/proxied": "[::1]:5000 v2x/proxied/library/nginx",
	} {
		p := mustPolicy(t, fmt.Sprintf("registries: {hosts: [{host: index.docker.io, mirrors: %q}]}", typed))
		mirror := p.Host("docker.io").Mirrors[0]
		if got := mirror.Host() + " " + mirror.Path("library/nginx"); got != want {
			t.Errorf("%s: got %s, want %s", typed, got, want)
		}
		if other := p.Host("quay.io"); other.Mirrors != nil {
			t.Errorf("quay.io has the mirrors %v", other.Mirrors)
		}
		checkRoundTrip(t, p)
	}
}

func TestIsPlaceholder(t *testing.T) {
	p := mustPolicy(t, "{}")
	for written, want := range map[string]bool{"auto": true, "auto:1": false, "": false} {
		if got := p.IsPlaceholder(written); got != want {
			t.Errorf("IsPlaceholder(%q) = %v, want %v", written, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	example, err := os.ReadFile("testdata/example.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(example))
	for _, text := range distinct {
		f.Add(text)
	}
	for _, text := range spellings {
		f.Add(text)
	}
	for _, mistake := range mistakes {
		f.Add(mistake.text)
	}
	f.Fuzz(checkRoundTripIfValid)
}

func checkRoundTripIfValid(t *testing.T, text string) {
	// Aliases and defaults can take the shown form past the size limit.
	if file, err := policy.Parse([]byte(text)); err == nil && len(marshal(t, file)) <= policy.MaxFileSize {
		checkRoundTrip(t, policy.New(file))
	}
}
