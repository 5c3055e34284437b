package policy_test

import (
	"cmp"
	"encoding"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

const schemaPath = "../../deploy/policy.schema.json"

type schemaNode struct {
	Ref                  string                 `json:"$ref"`
	Type                 string                 `json:"type"`
	Description          string                 `json:"description"`
	Properties           map[string]*schemaNode `json:"properties"`
	AdditionalProperties jsontext.Value         `json:"additionalProperties"`
	Required             []string               `json:"required"`
	Items                *schemaNode            `json:"items"`
	AnyOf                []*schemaNode          `json:"anyOf"`
	Enum                 []string               `json:"enum"`
	Default              any                    `json:"default"`
}

func fileText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestSchemaMatchesTheTypes(t *testing.T) {
	text := fileText(t, schemaPath)
	if strings.Contains(text, `"$id"`) {
		t.Error("$id changes its meaning when the schema is embedded in the chart's")
	}
	var root schemaNode
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		t.Fatal(err)
	}
	for _, list := range root.Properties { // other rules refer to the scope of verify
		for key, n := range cmp.Or(list.Items, new(schemaNode)).Properties {
			if n.Ref == "#/properties/verify/items/properties/"+key {
				*n = *root.Properties["verify"].Items.Properties[key]
			}
		}
	}
	root.match(t, "policy", reflect.ValueOf(policy.Defaults()))
}

// match compares n with the type of value, which holds the defaults.
func (n *schemaNode) match(t *testing.T, key string, value reflect.Value) {
	t.Helper()
	if n == nil {
		t.Errorf("%s is missing from the schema", key)
		return
	}
	if n.Type == "" && n.AnyOf != nil {
		n.Type = n.AnyOf[0].Type
	}
	if value.Kind() == reflect.Pointer {
		value = reflect.Zero(value.Type().Elem())
	}
	want := map[reflect.Kind]string{
		reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array", reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer",
	}[value.Kind()]
	if parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](reflect.New(value.Type())); ok {
		want = "string"
		// The refusal of a word lists the choices.
		var choices string
		if err := parser.UnmarshalText([]byte("none")); err != nil {
			_, choices, _ = strings.Cut(err.Error(), " is not one of ")
		}
		if words := strings.Fields(strings.Trim(choices, "[]")); !slices.Equal(n.Enum, words) {
			t.Errorf("%s has the enum %v, want %v", key, n.Enum, words)
		}
	}
	switch {
	case n.Type != want:
		t.Errorf("%s has the type %q, want %q", key, n.Type, want)
	case want == "array":
		n.Items.match(t, key+"[]", reflect.Zero(value.Type().Elem()))
	case value.Kind() == reflect.Map:
		var entry *schemaNode
		if err := json.Unmarshal(n.AdditionalProperties, &entry); err != nil {
			t.Errorf("%s has no schema for its entries: %v", key, err)
		}
		entry.match(t, key+".*", reflect.Zero(value.Type().Elem()))
	case want == "object":
		n.matchFields(t, key, value)
	}
}

func (n *schemaNode) matchFields(t *testing.T, key string, value reflect.Value) {
	t.Helper()
	if string(n.AdditionalProperties) != "false" {
		t.Errorf("%s takes unknown keys", key)
	}
	extra := maps.Clone(n.Properties)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if field.Anonymous || !field.IsExported() {
			continue
		}
		fieldValue := value.FieldByIndex(field.Index)
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		property, path := n.Properties[name], key+"."+name
		delete(extra, name)
		if property.match(t, path, fieldValue); property == nil {
			continue
		}
		if property.Description == "" {
			t.Errorf("%s has no description", path)
		}
		got, want := "none", "none"
		if property.Type != "object" && option != "omitzero" && !slices.Contains(n.Required, name) {
			want = marshal(t, fieldValue.Interface())
		}
		if property.Default != nil {
			parsed := reflect.New(field.Type).Interface()
			if err := json.Unmarshal([]byte(marshal(t, property.Default)), parsed); err != nil {
				t.Errorf("the default of %s: %v", path, err)
			}
			got = marshal(t, parsed)
		}
		if got != want {
			t.Errorf("%s has the default %s, want %s", path, got, want)
		}
	}
	for name := range extra {
		t.Errorf("%s.%s is only in the schema", key, name)
	}
}

func TestSchemaAndLoaderAgree(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	example := fileText(t, "testdata/example.yaml")
	for text, valid := range map[string]bool{
		example:                                 true,
		marshal(t, mustPolicy(t, example).File): true,
		marshal(t, policy.Defaults()):           true,
		"{}":                                    true,
		"cache: {ttl: 0s, staleFor: 1h30m}":     true,
		"forbiddenTags: ['v[0-9]', '*-SNAPSHOT']":                                                      true,
		"exceptions: [{name: a, namespaces: [a], effect: Skip, expires: '2027-01-31T18:00:00+01:00'}]": true,

		"{signers: {a: {keys: [a.pub]}, b: {github: {repository: acme/app}}}, verify: [{images: ['*'], signedBy: [a, b]}]}": true,

		"{presets: [cloudnative-pg], requiredLabels: [app.kubernetes.io/name]}":                            true,
		"namespaces: [{selector: {matchLabels: {tier: prod, a.example/b: ''}}, allowAlso: [quay.io/a]}]":   true,
		"namespaces: [{match: [a], selector: {matchExpressions: [{key: a, operator: In, values: ['']}]}}]": true,

		signers + "verify: [{name: a, images: ['*'], exclude: [a.io], selector: {matchLabels: {a: b}}, actions: [Warn], signedBy: [ci]}]": true,
		signedRule + "exceptions: [{name: a, digests: ['" + waivedDigest + "'], effect: Waive, waive: [signed, NotLocked]}]":              true,

		signers + "verify: [{name: 'a b', images: ['*'], signedBy: [ci]}]":               false,
		signers + "verify: [{images: ['*'], actions: [], signedBy: [ci]}]":               false,
		"exceptions: [{name: a, namespaces: [a], effect: Waive}]":                        false,
		"exceptions: [{name: a, effect: Waive, waive: [NotLocked]}]":                     false,
		"exceptions: [{name: a, namespaces: [a], effect: Skip, waive: [NotLocked]}]":     false,
		"exceptions: [{name: a, digests: ['" + waivedDigest + "'], effect: Skip}]":       false,
		"exceptions: [{name: a, namespaces: [a], effect: Waive, waive: [DeniedDigest]}]": false,
		"exceptions: [{name: a, namespaces: [a], effect: Waive, waive: ['verify[0]']}]":  false,

		"presets: [unheard-of]":                                                                   false,
		"requiredLabels: ['team=shop']":                                                           false,
		"registries: {allow: [nginx]}":                                                            false,
		"registries: {hosts: [{host: a.example, mirrorsOnly: true}]}":                             false,
		"registries: {hosts: [{host: a.example, mirrors: ['https://me:pw@b.example']}]}":          false,
		"verify: [{images: ['nginx:1.27'], signedBy: [a]}]":                                       false,
		"exceptions: [{name: a, images: [acme/app], effect: Skip}]":                               false,
		"namespaces: [{selector: {}}]":                                                            false,
		"namespaces: [{match: [a], selector: null}]":                                              false,
		"namespaces: [{selector: {matchLabels: {}}}]":                                             false,
		"namespaces: [{selector: {matchLabels: {tier: 'prod-*'}}}]":                               false,
		"namespaces: [{selector: {matchExpressions: [{key: a, operator: In}]}}]":                  false,
		"namespaces: [{selector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}]": false,
		"namespaces: [{match: [], selector: {matchLabels: {a: b}}}]":                              false,
		"namespaces: [{match: [a], allow: [a.example], allowAlso: [b.example]}]":                  false,
		"signers: {a: {issuer: 'https://a.example'}}":                                             false,
		"signers: {a: {keys: [a.pub], github: {repository: acme/app}}}":                           false,
		"signers: {a: {github: {repository: '*/app'}}}":                                           false,
		"verify: [{images: ['*']}]":                                                               false,
		"registries: {alow: [a.example]}":                                                         false,
		"registries: {hosts: [{plainHTTP: true}]}":                                                false,
		"credentials: {cloud: [ibm]}":                                                             false,
		"forbiddenTags: ['^v.+$']":                                                                false,
		"requireDigest: sometimes":                                                                false,
		"rewrites: [{from: a.example}]":                                                           false,
		"actions: []":                                                                             false,
		"actions: [Deny, Warn]":                                                                   false,
		"onLookupFailure: Warn":                                                                   false,
		"namespaces: [{actions: [Warn]}]":                                                         false,
		"namespaces: [{match: ['dev-.*']}]":                                                       false,
		"cache: {size: 0}":                                                                        false,
		"cache: {ttl: 30}":                                                                        false,
		"cache: {ttl: 1d12h}":                                                                     true,
		"cache: {ttl: 1w}":                                                                        false,
		"watch: {every: 0}":                                                                       true,
		"watch: {every: 10}":                                                                      false,
		"watch: {every: 5ms}":                                                                     false,
		"revisionPins: {whenGone: Keep, owners: [{group: apps.kruise.io, kind: CloneSet}]}":       true,
		"revisionPins: {whenGone: Delete}":                                                        false,
		"revisionPins: {owners: [{group: apps.kruise.io/v1alpha1, kind: CloneSet}]}":              false,
		"revisionPins: {owners: [{kind: CloneSet}]}":                                              false,
		"exceptions: [{name: a, effect: Skip}]":                                                   false,
		"exceptions: [{name: a, namespaces: [a]}]":                                                false,
		"exceptions: [{name: a, images: [], effect: Skip}]":                                       false,
		"exceptions: [{name: a, namespaces: [a], effect: Skip, expires: 01/02/2027}]":             false,
	} {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, loaded := policy.Parse([]byte(text))
		if validated := schema.Validate(document); (validated == nil) != valid || (loaded == nil) != valid {
			t.Errorf("%s\nwant valid %t; the schema says %v, the loader %v", text, valid, validated, loaded)
		}
	}
}

// The chart's schema may refuse no pattern that pinner takes, or an upgrade would fail on values that work.
func TestTheSchemaRefusesOnlyBadPatterns(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	parts := []string{
		"ghcr.io", "Docker.io", "localhost", "nginx", "*", "*.corp", "[::1]", "https://", "/", "/", "/acme", "/a_b.c", "/*", "/v2",
		":5000", ":*", ":1.27", ".", "-", ",", " ", "\u00a0", "@sha256:ab",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var good, bad, caught int
	for range 20_000 {
		var typed string
		for range 1 + random.IntN(5) {
			typed += parts[random.IntN(len(parts))]
		}
		_, loaded := image.ParsePatterns(typed)
		validated := schema.Validate(map[string]any{"registries": map[string]any{"allow": []any{typed}}})
		switch {
		case loaded == nil && validated != nil:
			t.Fatalf("the schema refuses %q, which pinner takes", typed)
		case loaded == nil:
			good++
		case validated != nil:
			caught++
			fallthrough
		default:
			bad++
		}
	}
	if t.Logf("%d good; %d of %d bad ones caught", good, caught, bad); good < 1000 || caught < bad*9/10 {
		t.Error("too few good patterns were tried, or too few bad ones caught")
	}
}
