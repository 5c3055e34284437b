package policy_test

import (
	"strings"
	"testing"

	"pinner.dev/pinner/internal/policy"
)

const (
	emptyList = "an empty list could mean all or none; leave the key out for all"
	badMirror = "a mirror is written https://host[:port][/path], with a dot or a port in the host"
	globHint  = ` is not a glob: use letters, digits, ".", "_", "-", "*", "?" and "[0-9]"`
	starHint  = ` (a value that starts with * needs quotes: "*")`
	hosts     = "registries:\n hosts:\n"
)

var mistakes = []struct{ text, want string }{
	{"cache:\n size: 1\n tll: 1s", `line 3: cache: unknown key "tll"; the keys here are size, ttl, staleFor`},
	{"cache:\r\n size: 1\r\n SIZE: 2", "line 3: cache.size: the key is given twice"},
	{"cache: 5", "line 1: cache: expected a mapping with the keys size, ttl, staleFor"},
	{"cache: {size: 1.5}", `line 1: cache.size: "1.5" is not a whole number`},
	{`cache: {size: ""}`, `line 1: cache.size: "" is not a whole number`},
	{"cache: {size: 99999999999999999999}", `line 1: cache.size: "99999999999999999999" is not a whole number`},
	{"cache: {size: 0}", "line 1: cache: size must be at least 1; to ask the registry every time, set ttl: 0s"},
	{"cache: {ttl: 30}", `line 1: cache.ttl: "30" is not a duration such as 30s, 5m or 1h`},
	{"cache: {staleFor: -1h}", `line 1: cache.staleFor: "-1h" is not a duration such as 30s, 5m or 1h`},
	{"requireDigest: maybe", `line 1: requireDigest: "maybe" is not true or false`},
	{"requireDigest: [true]", "line 1: requireDigest: expected a single value, not a list or a mapping"},
	{`forbiddenTags: ""`, "line 1: forbiddenTags: expected a list; write [] for an empty one"},
	{"forbiddenTags:\n- a\n- ^dev$", `line 3: forbiddenTags[1]: "^dev$"` + globHint},
	{`forbiddenTags: "[9-0]"`, `line 1: forbiddenTags[0]: "[9-0]"` + globHint},
	{"requiredLabels: [team=a]", `line 1: requiredLabels[0]: "team=a" is not a label key such as team or app.kubernetes.io/name`},
	{"{\n\t\"placeholders\": [\"a\\/b\"],\n\t\"actions\": 1\n}", `line 3: actions[0]: "1" is not one of [Deny Warn Audit]`},
	{"credentials: {cloud: [ibm]}", `line 1: credentials.cloud[0]: "ibm" is not one of [aws gcp azure]`},
	{"onLookupFailure: Ignore", `line 1: onLookupFailure: "Ignore" is not one of [Deny Allow]`},
	{"actions: [Block]", `line 1: actions[0]: "Block" is not one of [Deny Warn Audit]`},
	{"actions: []", "line 1: actions: list at least one of Deny, Warn and Audit"},
	{"actions: [Warn, Deny]", "line 1: actions: Deny and Warn exclude each other: a refusal already carries the message"},

	{"registries:\n allow:\n - a.io\n - acme/app", `line 4: registries.allow[1]: pattern "acme/app": does not start with a registry host; write "docker.io/acme/app"`},
	{hosts + "  host: a.io", `line 3: registries.hosts: expected a list; start each item with "- "`},
	{hosts + " - plainHTTP: true", "line 3: registries.hosts[0]: host is missing"},
	{hosts + " - host: a.io/x", `line 3: registries.hosts[0].host: "a.io/x" must be one host[:port], with no path and no "*"`},
	{hosts + " - host: docker.io\n - host: index.docker.io", "line 4: registries.hosts[1]: docker.io is listed twice"},
	{hosts + " - {host: a.io, mirrorsOnly: true}", "line 3: registries.hosts[0]: mirrorsOnly needs at least one of mirrors"},
	{hosts + " - {host: a.io, mirrors: ftp://m.io}", "line 3: registries.hosts[0].mirrors[0]: " + badMirror},
	{hosts + ` - {host: a.io, mirrors: "m.io?token=x"}`, "line 3: registries.hosts[0].mirrors[0]: " + badMirror},
	{hosts + " - {host: a.io, mirrors: https://m.io/https://b.io}", "line 3: registries.hosts[0].mirrors[0]: " + badMirror},
	{hosts + " - {host: a.io, mirrors: https://me:hunter2@m.io}",
		"line 3: registries.hosts[0].mirrors[0]: a mirror's URL takes no login; put that in a pull secret or in pinner's Docker config"},
	{hosts + " - host: b.io\n - {host: a.io, mirrors: http://m.io}",
		`line 4: registries.hosts[1]: the mirror http://m.io is not HTTPS; if that is meant, add {host: "m.io", plainHTTP: true}`},

	{"namespaces:\n- actions: Warn", "line 2: namespaces[0]: match must list at least one namespace, or a selector must be given"},
	{"namespaces:\n- match: dev\n  actions: []", "line 3: namespaces[0].actions: list at least one of Deny, Warn and Audit"},
	{"namespaces:\n- match:\n  - a\n  - dev-.*", `line 4: namespaces[0].match[1]: a namespace has no "." or "_"; these are globs, such as dev-*, not regular expressions`},
	{"namespaces:\n- match:\n  - '*'\n  - !prod\n", `line 4: namespaces[0].match[1]: YAML takes "!prod" for a type; nothing in a policy is negated with "!"`},
	{"namespaces:\n- match: prod\n  allow:\n  # - a.io",
		"line 3: namespaces[0].allow: the list has no items; write [] for none, or remove the key to keep the top-level list"},
	{`breakGlass: {namespaces: "[Z-a]"}`, `line 1: breakGlass.namespaces[0]: "[z-a]"` + globHint},

	{"exceptions:\n- {images: a.io, effect: Skip}", "line 2: exceptions[0]: name is missing; records cite it"},
	{"exceptions:\n- {name: a, images: a.io}", "line 2: exceptions[0]: effect is missing; write Waive, CheckOnly or Skip"},
	{"exceptions:\n- {name: a, effect: Allow}", `line 2: exceptions[0].effect: "Allow" is not one of [CheckOnly Skip Waive]`},
	{"exceptions:\n- {name: a, effect: Skip}", "line 2: exceptions[0]: give namespaces, images or both"},
	{"exceptions:\n- {name: a, effect: Skip, namespaces: dev, images: []}", "line 2: exceptions[0]: " + emptyList},
	{"exceptions:\n- name: a\n  effect: Skip\n  namespaces: dev\n  images:\n  # - a.io", "line 2: exceptions[0]: " + emptyList},
	{"exceptions:\n- {name: a, effect: Skip, images: a.io, namespaces: null}", "line 2: exceptions[0]: " + emptyList},
	{"exceptions:\n- {expires: 01/02/2027}",
		`line 2: exceptions[0].expires: "01/02/2027" is not a date such as 2027-01-31 or a time such as 2027-01-31T18:00:00Z`},
	{"exceptions:\n- &a {name: a, images: a.io, effect: Skip}\n-\n- *a", `line 4: exceptions[2]: the name "a" is used twice`},

	{"rewrites:\n- from: a.io", "line 2: rewrites[0]: give both from and to"},
	{"rewrites:\n- {from: a:1, to: b.io}", "line 2: rewrites[0]: from and to must both name a tag, or both be a prefix"},
	{"rewrites:\n- {from: a@" + digest + ", to: b:1}", "line 2: rewrites[0]: from takes no digest"},
	{"rewrites:\n- from: a.io/x*", `line 2: rewrites[0].from: "a.io/x*": a rewrite takes no "*"`},
	{"rewrites:\n- to: App:1",
		`line 2: rewrites[0].to: "App:1": the repository path must be lower case; write [host/]path:tag or [host/]path:tag@sha256:digest`},
	{"rewrites:\n- from: acme/app", `line 2: rewrites[0].from: pattern "acme/app": does not start with a registry host; ` +
		`write "docker.io/acme/app" (to rewrite one tag, write it out, as in nginx:latest)`},
	{"rewrites:\n- {from: b.io, to: c.io}\n- {from: a.io, to: b.io/a}",
		"line 3: rewrites[1]: the output of rule 1 (to: b.io/a) could match rule 0 (from: b.io); rewrite straight to the final name"},

	{"actions: Warn\n---\nactions: Deny", "line 3: a second document begins; a policy is one document"},
	{"registries:\n allow:\n - *.gcr.io", "yaml: line 3: did not find expected alphabetic or numeric character" + starHint},
	{"forbiddenTags: [*-dev]", "yaml: unknown anchor '-dev' referenced" + starHint},
	{"forbiddenTags: [dev-*]\ncache:\n\tsize: 1", "yaml: line 3: found character that cannot start any token"},
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for _, tc := range mistakes {
		if _, err := policy.Parse([]byte(tc.text)); err == nil || err.Error() != tc.want {
			t.Errorf("%q\ngot  %v\nwant %s", tc.text, err, tc.want)
		}
	}
}

func TestUnknownTopLevelKey(t *testing.T) {
	const want = `line 2: unknown key "allow"; the keys here are registries, credentials, forbiddenTags, `
	if _, err := policy.Parse([]byte("\nallow: [a.io]")); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s...", err, want)
	}
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	for name, list := range map[string]string{
		"blank items": "[" + strings.Repeat("~,", 1000) + "]",
		"long text":   `"a` + strings.Repeat(" ", 20_000) + `"`,
	} {
		text := "namespaces:\n- &a {match: a, forbiddenTags: " + list + "}\n" + strings.Repeat("- *a\n", 1000)
		if _, err := policy.Parse([]byte(text)); err == nil || !strings.HasSuffix(err.Error(), "the policy has more than 200000 values") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
