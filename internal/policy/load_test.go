package policy_test

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	json "github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

func mustPolicy(t testing.TB, text string) *policy.Policy {
	t.Helper()
	file, err := policy.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return policy.New(file)
}

func mustRef(t testing.TB, written string) image.Ref {
	t.Helper()
	ref, problem := image.Parse(written)
	if problem != nil {
		t.Fatalf("%s: %v", written, problem)
	}
	return ref
}

func marshal(t testing.TB, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestLoadExample(t *testing.T) {
	file, err := policy.Load("testdata/example.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Join(strings.Fields(`{
		"registries": {"allow": ["docker.io/library", "ghcr.io/acme"], "hosts": [
			{"host": "docker.io", "mirrors": ["https://mirror.corp/hub"], "mirrorsOnly": true, "plainHTTP": false, "confirmDigest": false},
			{"host": "registry.corp:5000", "mirrors": [], "mirrorsOnly": false, "caFile": "/etc/pinner/ca.pem", "plainHTTP": false, "confirmDigest": false}]},
		"credentials": {"cloud": []}, "forbiddenTags": ["latest"], "requireDigest": false, "requiredLabels": [], "placeholders": ["auto"],
		"rewrites": [
			{"from": "docker.io/library/nginx:latest", "to": "docker.io/library/nginx:1.16"},
			{"from": "quay.io/acme", "to": "registry.corp:5000/acme"}],
		"actions": ["Deny"], "onLookupFailure": "Deny",
		"namespaces": [{"match": ["dev-*"], "actions": ["Audit", "Warn"]}],
		"exceptions": [
			{"name": "postgres", "images": ["ghcr.io/cloudnative-pg"], "effect": "CheckOnly"},
			{"name": "kind", "namespaces": ["dev"], "images": ["localhost:5001"], "effect": "Skip", "expires": "2027-01-31"}],
		"breakGlass": {"namespaces": []}, "revisionPins": {"enabled": true},
		"cache": {"size": 10000, "ttl": "30s", "staleFor": "1h0m0s"},
		"imagePaths": [{"group": "tekton.dev", "kind": "Task", "paths": ["spec.steps[*].image"]}]}`), "")
	if got := marshal(t, file); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	file.Registries, file.Rewrites, file.Namespaces, file.Exceptions, file.ImagePaths = policy.Registries{}, nil, nil, nil, nil
	if got, want := marshal(t, policy.Defaults()), marshal(t, file); got != want {
		t.Errorf("the defaults are %s\nwant %s", got, want)
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "policy.yaml")
	load := func(text string) (policy.File, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return policy.Load(path)
	}
	if _, err := policy.Load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	file, err := load("registries: {hosts: [{host: a.io, caFile: certs/ca.pem}]}")
	if want := filepath.Join(dir, "certs", "ca.pem"); err != nil || file.Registries.Hosts[0].CAFile != want {
		t.Errorf("got %v, %v; want the caFile %s", file.Registries.Hosts, err, want)
	}
	for text, cause := range map[string]string{
		"":                   "the file is empty",
		"requireDigest: 2\n": `line 1: requireDigest: "2" is not true or false`,
		strings.Repeat("#", policy.MaxFileSize+1): "the file is larger than 1 MiB",
	} {
		if _, err := load(text); err == nil || err.Error() != "policy "+path+": "+cause {
			t.Errorf("got %v, want the path and %s", err, cause)
		}
	}
}

func TestEmptyFileGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", " \r\n", "# nothing yet\n", "---\n", "---\n---\n", "null", "\ufeff"} {
		file, err := policy.Parse([]byte(text))
		if !errors.Is(err, policy.ErrEmpty) || marshal(t, file) != marshal(t, policy.Defaults()) {
			t.Errorf("Parse(%q) = %v, %v; want the defaults and ErrEmpty", text, file, err)
		}
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

const (
	plain     = "registries:\n  allow:\n    - ghcr.io/acme\n    - quay.io\nrequireDigest: true\nactions: [Audit, Warn]\ncache: {ttl: 1m}\n"
	plainJSON = `{"registries":{"allow":["ghcr.io/acme","quay.io"]},"requireDigest":true,"actions":["Audit","Warn"],"cache":{"ttl":"1m"}}`
)

var spellings = map[string]string{
	"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
	"byte-order mark":  "\ufeff" + plain,
	"UTF-16LE":         inUTF16(plain, binary.LittleEndian),
	"UTF-16BE":         inUTF16(plain, binary.BigEndian),
	"upper case":       strings.ToUpper(plain),
	"empty documents":  "---\n# header\n---\n" + plain + "---\n",
	"keys left blank":  plain + "forbiddenTags:\nrewrites:\nrevisionPins:\nonLookupFailure: ~\n",
	"spaces, commas":   `{" registries ": {allow: " ghcr.io/acme , quay.io,"}, requireDigest: " yes ", actions: ["warn, audit", Warn], cache: {ttl: 60 s}}`,
	"anchors":          strings.Replace(plain, "true", "&on true", 1) + "revisionPins: {enabled: *on}\n",
	"JSON":             plainJSON,
	"JSON with tabs":   "\t" + strings.NewReplacer("{", "{\r\n\t", ",", ",\r\n\t", ":", ":\t").Replace(plainJSON),
	"JSON with \\/":    strings.ReplaceAll(plainJSON, "/", `\/`),
	"JSON in UTF-16LE": inUTF16(plainJSON, binary.LittleEndian),
}

func TestSpellingsOfOnePolicy(t *testing.T) {
	want := mustPolicy(t, plain)
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			if got := mustPolicy(t, text); got.Revision != want.Revision {
				t.Errorf("got  %s\nwant %s", marshal(t, got.File), marshal(t, want.File))
			}
		})
	}
}

func TestValuesStayAsWritten(t *testing.T) {
	got := marshal(t, mustPolicy(t, `forbiddenTags: [1.10, 010, no, "null", RC]`).ForbiddenTags)
	if want := `["1.10","010","no","null","RC"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
