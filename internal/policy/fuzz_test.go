package policy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/sigstoretest"
)

// rulesOnDigests have the keys for bans, signatures, locks and teams. KEY is a public key.
var rulesOnDigests = []string{
	`deniedDigests: [{digest: "a:1@` + digest + `", reason: CVE-1}]`,
	"pinnedForm: Digest\nrequireLock: true\nrevisionPins: {adopt: false}\npresets: [cloudnative-pg]",
	"namespaces: [{selector: {matchLabels: {tier: prod}, matchExpressions: [{key: a, operator: In, values: [b]}]}, allowAlso: [a.io/b], requireLock: true}]",
	"signers: {a: {keys: [KEY, b.pub]}}\nverify: [{images: [a.io], namespaces: [prod-*], signedBy: [a], signaturesIn: b.io/c}]",
	`signers: {a: {github: {repository: acme/app, workflow: release.yml, ref: "refs/tags/v*"}}, b: {issuer: "https://a.example", subject: "*@a.example"}}
trustedRoot: root.json
verify: [{images: ["*"], attestations: [{type: "https://a.example/b", signedBy: [a, b], condition: 'predicate.a == 1'}]}]`,
}

func FuzzRulesOnDigests(f *testing.F) {
	key := fmt.Sprintf("%q", sigstoretest.NewKey(f).PEM())
	for _, text := range rulesOnDigests {
		text = strings.ReplaceAll(text, "KEY", key)
		mustPolicy(f, text)
		f.Add(text)
	}
	f.Fuzz(checkRoundTripIfValid)
}

func FuzzParseValues(f *testing.F) {
	f.Add(fmt.Sprintf("policy: {signers: {a: {keys: [a.pub, b.pub]}}}\ntrustFiles: {a: {pub: &k %q}, b.pub: *k}", sigstoretest.NewKey(f).PEM()))
	f.Add("x: &p {registries: {hosts: [{host: a.io, caFile: ca.pem}]}}\n<<: {policy: *p}\ntrustFiles: {c: d}")
	f.Fuzz(func(t *testing.T, text string) {
		if packed, err := policy.ParseValues([]byte(text)); err == nil && len(marshal(t, packed.File)) <= policy.MaxFileSize {
			checkRoundTrip(t, policy.New(packed.File))
		}
	})
}

func FuzzTrustedRoot(f *testing.F) {
	f.Add(string(sigstoretest.New(f).TrustedRoot()))
	f.Fuzz(func(t *testing.T, text string) {
		var first, second policy.TrustedRoot
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		shown, _ := first.MarshalText()
		if err := second.UnmarshalText(shown); err != nil || (second.Root == nil) != (first.Root == nil) {
			t.Errorf("%q is shown as %q, which gives %v", text, shown, err)
		}
	})
}

func FuzzCondition(f *testing.F) {
	f.Add(`predicate.a.exists(x, x.matches("^b") || size(x) > 1.5)`, `{"a":["b",null]}`)
	f.Add(`timestamp(predicate.?at.orValue("2026-01-01T00:00:00Z")) + duration("1h") > timestamp(0)`, `{"at":"x"}`)
	f.Fuzz(func(t *testing.T, text, predicate string) {
		var condition policy.Condition
		if condition.UnmarshalText([]byte(text)) != nil {
			return
		}
		if holds, err := condition.Holds(t.Context(), []byte(predicate), time.Time{}, nil); holds && (err != nil || !json.Valid([]byte(predicate))) {
			t.Errorf("%q holds for %q, %v", text, predicate, err)
		}
	})
}
