package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/policy"
)

func merge(texts ...string) (policy.File, error) {
	var documents []policy.Document
	for i, text := range texts {
		documents = append(documents, policy.Document{Path: fmt.Sprint(i, ".yaml"), Data: []byte(text)})
	}
	return policy.Merge(documents...)
}

func TestFilesMergeIntoWhatOneFileWouldSay(t *testing.T) {
	ban := func(digit string) string { return "{digest: sha256:" + strings.Repeat(digit, 64) + "}" }
	const signer = "signers: {ci: {github: {repository: acme/app}}}\n"
	for _, c := range []struct {
		files []string
		whole string
	}{
		{[]string{"deniedDigests: [" + ban("a") + "]", "deniedDigests: [" + ban("b") + ", " + ban("a") + "]"}, "deniedDigests: [" + ban("a") + ", " + ban("b") + "]"},
		{[]string{"registries: {allow: [a.io]}", "\ufeffregistries:\r\n  allow: [b.io]\r\n", "", "# nothing"}, "registries: {allow: [a.io, b.io]}"},
		{[]string{"cache: {ttl: 60s}", "cache: {ttl: 1m, size: 5}"}, "cache: {ttl: 1m, size: 5}"},
		{[]string{"forbiddenTags: [dev]", "requireDigest: true"}, "forbiddenTags: [dev]\nrequireDigest: true"},
		{[]string{"requireDigest: true", "forbiddenTags: [dev]"}, "forbiddenTags: [latest, dev]\nrequireDigest: true"},
		{[]string{"requireDigest: true", "forbiddenTags: []"}, "forbiddenTags: []\nrequireDigest: true"},
		{[]string{"verify: [{images: a.io, signedBy: ci}]", signer, signer}, signer + "verify: [{images: a.io, signedBy: ci}]"},
	} {
		got, err := merge(c.files...)
		want, wholeErr := policy.Parse([]byte(c.whole))
		if err != nil || wholeErr != nil || policy.New(got).Revision != policy.New(want).Revision {
			t.Errorf("%q: got %+v, %v, %v", c.files, got, err, wholeErr)
		}
	}
}

func TestFilesThatDisagreeNameEachOther(t *testing.T) {
	for _, c := range []struct{ first, second, want string }{
		{"requireDigest: true", "requireDigest: false", "1.yaml: requireDigest has another value in 0.yaml; make them agree, or remove one"},
		{"cache: {ttl: 1s}", "cache: {ttl: 2s}", "1.yaml: cache.ttl has another value in 0.yaml; make them agree, or remove one"},
		{"signers: {ci: {github: {repository: a/b}}}", "signers: {ci: {github: {repository: a/c}}}", "1.yaml: signers.ci has another value in 0.yaml; make them agree, or remove one"},
		{"actions: [Deny]", "actions: [Warn]", "1.yaml: actions, together with that of 0.yaml: Deny and Warn exclude each other: a refusal already carries the message"},
	} {
		if _, err := merge(c.first, c.second); fmt.Sprint(err) != c.want {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestRulesThatNeverApply(t *testing.T) {
	const start = "signers: {ci: {github: {repository: acme/app}}}\nregistries: {allow: [ghcr.io/acme]}\n"
	for text, want := range map[string]string{
		"verify: [{images: ghcr.io/acne, signedBy: ci}]":                                            "the pattern ghcr.io/acne of the rule verify[0] never applies",
		"verify: [{images: [ghcr.io, ghcr.io/acme/app, '*'], signedBy: ci}]":                        "",
		"verify: [{images: quay.io, signedBy: ci}]\nnamespaces: [{match: a, allowAlso: quay.io/a}]": "",
		"namespaces: [{match: ['prod-*']}, {match: [prod-eu, 'prod-us-*']}]":                        "namespaces[1] never applies, since only the first entry that fits does, and namespaces[0] comes before it",
		"namespaces: [{match: [a]}, {match: [b]}, {match: [a, b]}]":                                 "namespaces[2] never applies",
		"namespaces: [{selector: {matchLabels: {a: b}}}, {selector: {matchLabels: {a: b, c: d}}}]":  "namespaces[1] never applies",
		"namespaces: [{match: [prod-eu]}, {match: ['prod-*']}]":                                     "",
		"namespaces: [{match: ['prod-?']}, {match: ['prod-*']}]":                                    "",
		"namespaces: [{selector: {matchLabels: {a: b}}}, {match: [prod]}]":                          "",
	} {
		file, err := policy.Parse([]byte(start + text))
		if got := strings.Join(file.IdleRules(), "\n"); err != nil || !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}
