//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/test/rig"
)

// newKeys has a policy for each key that the release lacks.
var newKeys = map[string]string{
	"verify[].name":                     "verify: [{name: signed}]",
	"verify[].exclude":                  "verify: [{exclude: [registry.example/old]}]",
	"verify[].selector":                 "verify: [{selector: {matchLabels: {tier: prod}}}]",
	"verify[].actions":                  "verify: [{actions: [Warn]}]",
	"exceptions[].waive":                "exceptions: [{waive: [ForbiddenTag]}]",
	"verify[].annotations":              "verify: [{annotations: {}}]",
	"verify[].attestations[].newest":    "verify: [{attestations: [{newest: true}]}]",
	"verify[].attestations[].maxAge":    "verify: [{attestations: [{maxAge: 1h}]}]",
	"verify[].attestations[].clearedBy": "verify: [{attestations: [{clearedBy: []}]}]",
	"signers.NAME.ca":                   "signers: {a: {ca: a.pem}}",
	"signers.NAME.notation":             "signers: {a: {notation: {}}}",
	"signers.NAME.trustedRoot":          "signers: {a: {trustedRoot: a.json}}",
	"signers.NAME.github.issuer":        "signers: {a: {github: {issuer: a}}}",
	"deniedDigests[].from":              "deniedDigests: [{from: a}]",
	"imageRules":                        "imageRules: []",
	"watch":                             "watch: {every: 1m}",
	"cooldown":                          "cooldown: []",
	"follow":                            "follow: []",
	"revisionPins.whenGone":             "revisionPins: {whenGone: Keep}",
	"revisionPins.owners":               "revisionPins: {owners: []}",
	"exceptions[].digests":              "exceptions: [{digests: []}]",
}

type schemaNode struct {
	Properties map[string]*schemaNode
	Items      *schemaNode
}

// keysMissingFrom lists the outermost keys that an older schema does not have.
func (n *schemaNode) keysMissingFrom(old *schemaNode, path string) []string {
	var keys []string
	if n.Items != nil && old.Items != nil {
		keys = n.Items.keysMissingFrom(old.Items, path+"[]")
	}
	for name, property := range n.Properties {
		key := strings.TrimPrefix(path+"."+name, ".")
		if old.Properties[name] == nil {
			keys = append(keys, key)
		} else {
			keys = append(keys, property.keysMissingFrom(old.Properties[name], key)...)
		}
	}
	return keys
}

func TestTheChangelogListsTheKeysThatTheReleaseRefuses(t *testing.T) {
	t.Parallel()
	var present, released schemaNode
	rig.Must(t, json.Unmarshal([]byte(rig.ReadFile(t, rig.Path("deploy/policy.schema.json"))), &present))
	rig.Must(t, json.Unmarshal([]byte(rig.ReleasedFile(t, "deploy/policy.schema.json")), &released))
	added := present.keysMissingFrom(&released, "")
	equal(t, "the schemas differ in exceptions[].waive", slices.Contains(added, "exceptions[].waive"), true)
	for _, key := range added {
		if newKeys[key] == "" {
			t.Errorf("%s is new; add it to newKeys and to CHANGELOG.md", key)
		}
	}

	check := func(policy string) rig.Output {
		config := rig.WriteFile(t, t.TempDir(), "policy.yaml", "registries: {allow: [registry.example]}\n"+policy)
		dockerfile := rig.WriteFile(t, t.TempDir(), "Dockerfile", "FROM scratch\n")
		return rig.Run(t, rig.Command(t.Context(), t, rig.ReleasedBinary(t), "check", "--offline", "--config", config, dockerfile))
	}
	check("").OK(t)
	unreleased := section(t, "CHANGELOG.md", "Unreleased")
	for key, policy := range newKeys {
		check(policy).Refused(t, "unknown key", key[strings.LastIndex(key, ".")+1:])
		contains(t, unreleased, "`"+key+"`")
	}
	check("exceptions: [{name: ticket, namespaces: [shop], effect: Waive}]").Refused(t, "Waive")
	contains(t, unreleased, "`effect: Waive`")
}
