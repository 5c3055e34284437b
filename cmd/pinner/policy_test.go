package main

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestPolicyCheck(t *testing.T) {
	const signed = "policy:\n  registries: {allow: [ghcr.io]}\n  signers: {release: {keys: [2026.pub]}}\n"
	const rule = "registries: {allow: [ghcr.io]}\nsigners: {ci: {github: {repository: a/b}}}\nverify:\n- name: signed\n  images: ghcr.io\n  signedBy: ci\n"
	for _, c := range []struct {
		name, text string
		code       int
		says       string
	}{
		{"a policy", "registries: {allow: [ghcr.io]}", 0, "accepted, as revision "},
		{"values saved on Windows", "\ufeff---\r\nenforce: true\r\npolicy:\r\n  registries: {allow: [ghcr.io]}\r\n---\r\n", 0, "accepted, as the chart's values"},
		{"helm get values", "USER-SUPPLIED VALUES:\npolicy:\n  registries:\n    allow:\n    - ghcr.io\n", 0, "accepted"},
		{"a bad pattern", "registries: {allow: [nginx]}", 1, "line 1: registries.allow[0]: pattern"},
		{"a bad pattern in values", "replicas: 2\npolicy:\n  registries: {allow: [nginx]}", 1, "line 3: policy.registries.allow[0]: pattern"},
		{"a chain of rewrites", "policy: {rewrites: [{from: a.example, to: b.example}, {from: b.example, to: c.example}]}", 1, "policy.rewrites"},
		{"no registry", "policy: {requireDigest: true}", 1, "no registry is allowed"},
		{"an empty file", "", 1, "no registry is allowed"},
		{"a missing CA", "registries: {allow: [a.example], hosts: [{host: a.example, caFile: absent.pem}]}", 1, "absent.pem"},
		{"a key from --set-file", signed, 0, `warning: the file "2026.pub", which signers.release.keys[0] names, was not checked`},
		{"a CA from a volume", "policy: {registries: {allow: [a.example], hosts: [{host: a.example, caFile: ca.pem}]}}", 0, `the file "ca.pem", which the caFile of a.example names, was not checked`},
		{"a bad key, split at its dot", signed + "trustFiles: {'2026': {pub: junk}}", 1, "2026.pub: no public key in PEM"},
		{"a preset", "{registries: {allow: [ghcr.io]}, presets: [cloudnative-pg]}", 0, "adds the exception {name: preset/cloudnative-pg, effect: CheckOnly"},
		{"a rule in Warn", rule + "  actions: Warn", 0, "the rule signed refuses nothing: its actions are [Warn]\n"},
		{"a rule that cannot deny", rule + "  actions: Deny\nactions: Warn", 0, "warning: the rule signed refuses only where the namespace's actions have Deny, and the top-level ones are [Warn]\n"},
		{"a rule that never applies", strings.Replace(rule, "images: ghcr.io", "images: gcr.io", 1), 0, "warning: the pattern gcr.io of the rule signed never applies"},
		{"a waiver", rule + "exceptions: [{name: a, namespaces: a, effect: Waive, waive: signed}]", 0, `the exception "a" waives [signed], and expires: never`},
		{"a waiver of no rule", rule + "exceptions: [{name: a, namespaces: a, effect: Waive, waive: singed}]", 1, "exceptions[0].waive: no rule is named singed"},
		{"an old exception", "{registries: {allow: [ghcr.io]}, exceptions: [{name: a, namespaces: [a], effect: Skip, expires: 2020-01-01}]}", 0, "expired"},
	} {
		got := execute(t, "policy", "check", tempFile(t, c.text))
		if got.Code != c.code || !strings.Contains(got.Stdout, c.says) {
			t.Errorf("%s: got %+v, want exit %d and %q", c.name, got, c.code, c.says)
		}
		if strings.Contains(c.text, "policy:") {
			continue
		}
		if _, err := servicetest.TryStart(t, c.text); (err == nil) != (c.code == 0) {
			t.Errorf("%s: pinner serve says %v", c.name, err)
		}
	}
	equal(t, "the allow-list from elsewhere", execute(t, "policy", "check", "--allow", "ghcr.io", tempFile(t, "policy: {}")).Code, 0)
	equal(t, "a missing file", execute(t, "policy", "check", "absent.yaml").Code, 2)
}

func TestPolicyCheckAndServeMeasureAPolicyInUTF8(t *testing.T) {
	const start = "registries: {allow: [ghcr.io]}\n#"
	inUTF16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, c := range map[string]struct {
		comment string
		code    int
	}{
		"larger as UTF-16": {strings.Repeat("a", policy.MaxFileSize-len(start)), 0},
		"larger as UTF-8":  {strings.Repeat("語", policy.MaxFileSize/3), 1},
	} {
		text, err := inUTF16.String(start + c.comment)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, name, execute(t, "policy", "check", tempFile(t, text)).Code, c.code)
		if _, err := servicetest.TryStart(t, text); (err == nil) != (c.code == 0) {
			t.Errorf("%s: pinner serve says %v", name, err)
		}
	}
}

func TestASecondConfigKeepsTheBansOfTheFirst(t *testing.T) {
	r := registrytest.New(t)
	first, second := tempFile(t, "deniedDigests: [{digest: "+r.Push("app:1").String()+"}]"), tempFile(t, servicetest.Allow(r))
	if got := execute(t, "resolve", "--config", first, "--config", second, r.Image("app:1")); got.Code != 1 || !strings.Contains(got.Stderr, "DeniedDigest") {
		t.Errorf("got %+v", got)
	}
	equal(t, "each by itself", execute(t, "policy", "check", first, second).Code, 1)
	equal(t, "merged", execute(t, "policy", "check", "--merge", first, second).Code, 0)
}

func TestThePrintedPresetsAreAPolicy(t *testing.T) {
	file, err := policy.Parse([]byte(execute(t, "policy", "presets").Stdout))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "exceptions", fmt.Sprint(file.Exceptions), fmt.Sprint(policy.New(policy.File{Presets: policy.Presets()}).Exceptions))
}

func TestCheckIsToldTheLabels(t *testing.T) {
	config := tempFile(t, "{registries: {allow: [ghcr.io]}, namespaces: [{selector: {matchLabels: {team: pay, kubernetes.io/metadata.name: shop}}, allowAlso: [quay.io]}]}")
	pod := tempFile(t, "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}, spec: {containers: [{name: a, image: 'quay.io/pay/app:1'}]}}")
	check := func(flags ...string) outcome {
		return execute(t, append([]string{"check", "--offline", "--config", config, pod}, flags...)...)
	}
	equal(t, "with the label", check("--namespace-labels", "tier=prod, team=pay").Code, 0)
	if got := check("--namespace-labels", ""); got.Code != 1 || strings.Contains(got.Stdout, "not known") {
		t.Errorf("with no labels: %+v", got)
	}
	if got := check(); got.Code != 1 || !strings.Contains(got.Stdout, "give --namespace-labels") {
		t.Errorf("with unknown labels: %+v", got)
	}
	equal(t, "a selector for labels", check("--namespace-labels", "team").Code, 2)
	equal(t, "two policies", check("--cluster-policy"), refusal("give --config or --cluster-policy, not both"))
}
