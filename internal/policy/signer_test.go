package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/sigstoretest"
)

func TestAnIdentityMustMatchWhole(t *testing.T) {
	const github = "https://token.actions.githubusercontent.com"
	run := func(workflow, repository, ref string) policy.Identity {
		return policy.Identity{Issuer: github, Subject: "https://github.com/" + workflow, Repository: "https://github.com/" + repository, Ref: ref}
	}
	own := func(repository, file, ref string) policy.Identity {
		return run(repository+"/.github/workflows/"+file+"@"+ref, repository, ref)
	}
	mail := func(issuer, subject string) policy.Identity { return policy.Identity{Issuer: issuer, Subject: subject} }
	const (
		release  = `{github: {repository: Acme/App, workflow: release.yml, ref: "refs/tags/v*"}}`
		reusable = `{github: {repository: "acme/*", workflow: "acme/ci/.github/workflows/build.yml@refs/heads/main"}}`
		build    = "acme/ci/.github/workflows/build.yml@refs/heads/main"
		vendor   = `{issuer: "https://id.example", subject: "*@vendor.example"}`
	)
	otherIssuer := own("acme/app", "release.yml", "refs/tags/v1")
	otherIssuer.Issuer += ".thief.example"
	for _, c := range []struct {
		signer string
		id     policy.Identity
		want   bool
	}{
		{release, own("acme/app", "release.yml", "refs/tags/v1"), true},
		{release, own("ACME/app", "release.yml", "refs/tags/v1/x"), true},
		{release, otherIssuer, false},
		{release, own("acme/app-fork", "release.yml", "refs/tags/v1"), false},
		{release, own("acme/app", "release.yml", "refs/heads/refs/tags/v1"), false},
		{release, own("acme/app", "releaseXyml", "refs/tags/v1"), false},
		{release, own("acme/app", "release.yml@x.yml", "refs/tags/v1"), false},
		{release, run("acme/app/.github/workflows/release.yml@refs/tags/v1", "thief/app", "refs/tags/v1"), false},
		{release, run("acme/app/.github/workflows/release.yml@refs/heads/draft", "acme/app", "refs/tags/v1"), false},
		{"{github: {repository: acme/app}}", own("acme/app", "any.yml", "refs/heads/any"), true},
		{"{github: {repository: acme/app}}", run(build, "acme/app", "refs/heads/main"), false},
		{reusable, run(build, "acme/app", "refs/tags/v1"), true},
		{reusable, run(build, "thief/app", "refs/tags/v1"), false},
		{reusable, run(build+"-2", "acme/app", "refs/tags/v1"), false},
		{strings.Replace(reusable, "build.yml", "*.yml", 1), run("acme/ci/.github/workflows/a.yml@refs/heads/x.yml@refs/heads/main", "acme/app", "refs/tags/v1"), false},
		{vendor, mail("https://id.example", "a@vendor.example"), true},
		{vendor, mail("https://id.example", "a@vendor.example.thief.example"), false},
		{vendor, mail("https://id.example", "a@vendorXexample"), false},
		{vendor, mail("https://id.example.thief.example", "a@vendor.example"), false},
		{`{issuer: "a", subject: "ab*ba"}`, mail("a", "aba"), false},
	} {
		if got := mustPolicy(t, "signers: {s: "+c.signer+"}").Signers["s"].Accepts(c.id); got != c.want {
			t.Errorf("%s accepts %+v: %t", c.signer, c.id, got)
		}
	}
}

func TestMistakesInSignersAndRulesAreNamed(t *testing.T) {
	const signer = "signers: {a: {keys: [a.pub]}}\n"
	rule := func(rest string) string { return signer + "verify: [{images: ['*'], " + rest + "}]" }
	for text, want := range map[string]string{
		"signers: [a]":   "line 1: signers: expected a mapping",
		"signers: {a: }": "signers.a: the entry is empty",
		"signers: {a: {keys: [x]}, A: {keys: [y]}}":                                              "signers.a: the key is given twice",
		"signers: {a: {keys: []}}":                                                               "keys must list at least one key",
		"signers: {a: {subject: '*'}}":                                                           "give both issuer and subject",
		"signers: {a: {issuer: x, subject: '^a.*$'}}":                                            "looks like a regular expression",
		"signers: {a: {keys: ['awskms:///key']}}":                                                "cosign public-key",
		"signers: {a: {keys: ['-----BEGIN PRIVATE KEY----- c2VjcmV0']}}":                         "this is a private key",
		"signers: {a: {keys: ['-----BEGIN PUBLIC KEY----- c2VjcmV0 -----END PUBLIC KEY-----']}}": "the key is damaged",
		"signers: {a: {github: {repository: 'acme*/app'}}}":                                      "the owner has no *",
		"signers: {a: {github: {repository: acme/app, ref: main}}}":                              "such as refs/heads/main",
		"trustedRoot: '{}'":                                                                      "cosign trusted-root create",
		rule("signedBy: [b]"):                                                                    "verify[0] names the signer b, which is not under signers",
		signer + "rewrites: [{from: a.example, to: b.example/a}]\nverify: [{images: [a.example/team], signedBy: a}]":      "add b.example/a/team to its images",
		signer + "rewrites: [{from: a.example/x/y, to: b.example/y}]\nverify: [{images: ['*.example/x'], signedBy: a}]":   "add b.example/y to its images",
		signer + "rewrites: [{from: 'a.example/x:1', to: 'b.example/x:2'}]\nverify: [{images: [a.example], signedBy: a}]": "add b.example/x to its images",
		rule("signedBy: []"):                                                    "signedBy must list at least one signer",
		rule("signedBy: a, namespaces: []"):                                     "could mean all or none",
		rule("signedBy: a, signaturesIn: 'a.example/b:1'"):                      "with no tag",
		rule("attestations: [{type: 'a:b'}]"):                                   "attestations[0].signedBy must list",
		rule("signedBy: a, attestations: [{type: slsaprovenance1}]"):            "write its URI",
		rule("signedBy: a, attestations: [{type: 'a:b', condition: 'a == 1'}]"): "line 2: verify[0].attestations[0].condition: not valid CEL, at column 1",
		rule("signedBy: a, attestations: [{type: 'a:b', condition: '1 + 1'}]"):  "not true or false",
		rule("signedBy: a, attestations: [{type: 'a:b', condition: ''}]"):       "not valid CEL",
		rule("signedBy: a, attestations: [{type: 'a:b', condition: }]"):         "the value is missing",
	} {
		if _, err := policy.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "c2VjcmV0") {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestAKeyReadsTheSameHoweverItIsSaved(t *testing.T) {
	key, dir := sigstoretest.NewKey(t).PEM(), t.TempDir()
	revision := func(entry, file string) policy.Revision {
		t.Helper()
		if err := os.WriteFile(filepath.Join(dir, "a.pub"), []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		parsed, err := policy.Merge(policy.Document{Path: filepath.Join(dir, "policy.yaml"), Data: []byte("signers:\n  Release:\n    keys:\n      - " + entry)})
		if err != nil {
			t.Fatal(err)
		}
		return policy.New(parsed).Revision
	}
	want := revision("a.pub", key)
	indented := "\n        " + strings.ReplaceAll(key, "\n", "\n        ")
	for name, got := range map[string]policy.Revision{
		"CRLF and a byte-order mark": revision("a.pub", "\ufeff"+strings.ReplaceAll(key, "\n", "\r\n")),
		"quoted":                     revision(fmt.Sprintf("%q", key), ""),
		"literal":                    revision("|"+indented, ""),
		"folded":                     revision(">"+indented, ""),
	} {
		if got != want {
			t.Errorf("%s gives another policy", name)
		}
	}
	if revision("a.pub", sigstoretest.NewKey(t).PEM()) == want {
		t.Error("another key gives the same revision")
	}
}
