package files_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
)

func FuzzPinOverlay(f *testing.F) {
	f.Add("resources: [base]\nimages:\n- {name: a, newName: b, newTag: '2'}\n", "resources: [pod.yaml]\nimages:\n- name: c\n  newTag: \"1\" # why\n", shopPod("a:1"))
	f.Add("resources:\n- base\nnamePrefix: x-\npatches:\n- target: {kind: Pod}\n  patch: |\n    - {op: replace, path: /spec/containers/0/image, value: 'b:1'}\n",
		`{"resources": ["pod.yaml"], "images": [{"name": "a", "newTag": "1"}]}`, shopPod("a"))
	fuzzFolder(f, "kustomization.yaml", "base/kustomization.yaml", "base/pod.yaml")
}

func FuzzPinChart(f *testing.F) {
	f.Add("image:\n  registry: a.io\n  repository: b\n  tag: '1'\n  digest: ''\nproxy: {image: c:1}\n", "image:\n  tag: v2 # why\n",
		`image: {{ .Values.image.registry }}/{{ .Values.image.repository }}:{{ .Values.image.tag }}@{{ .Values.image.digest }}`)
	f.Add("global: {imageRegistry: a.io}\nimage: &i {repository: b, tag: 1.10, sha: }\nother: {image: *i}\n", "image: {repository: c}\n",
		`image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}@sha256:{{ .Values.image.sha }}`)
	f.Setenv("PATH", "") // Helm is too slow to fuzz
	fuzzFolder(f, "values.yaml", "values-prod.yaml", "templates/pod.yaml")
}

func FuzzPinCompose(f *testing.F) {
	f.Add("services:\n  a: {image: a:1}\n  b:\n    image: ${B:-b:1}\n    extends: {file: common.yaml, service: c}\n",
		"services:\n  a: {build: !reset null}\n", "services:\n  c: {extends: d}\n  d: {image: d:1}\n")
	fuzzFolder(f, "compose.yaml", "compose.override.yaml", "common.yaml")
}

// fuzzFolder pins three files that bear on one another. The first run may only add to
// them, and the second must change nothing.
func fuzzFolder(f *testing.F, names ...string) {
	f.Helper()
	p := newPinner(f, "")
	p.Parser.Include = []formats.Extra{formats.Helm, formats.Defaults}
	f.Fuzz(func(t *testing.T, first, second, third string) {
		inputs := map[string]string{names[0]: first, names[1]: second, names[2]: third}
		if all := first + second + third; strings.Contains(all, "..") || !utf8.ValidString(all) {
			return // it might name a file outside the folder, or be UTF-16
		}
		outputs, err := pinnedFolder(t, p, inputs)
		if err != nil {
			return
		}
		again, err := pinnedFolder(t, p, outputs)
		for name, input := range inputs {
			if !isSubsequence(anyDigest.ReplaceAllString(input, ""), outputs[name]) || again[name] != outputs[name] {
				t.Errorf("%s: %q\nbecame %q\nand then %q, %v", name, input, outputs[name], again[name], err)
			}
		}
	})
}

// pinnedFolder returns what pin would write.
func pinnedFolder(t *testing.T, p files.Pinner, texts map[string]string) (map[string]string, error) {
	t.Helper()
	dir := writeBuildFiles(t, texts)
	if _, isChart := texts["values.yaml"]; isChart {
		if err := os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("name: shop\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files, errs := p.Parser.Collect(t.Context(), []string{dir}, nil)
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	plan, err := p.Plan(t.Context(), files)
	if err != nil {
		return nil, err
	}
	outputs := maps.Clone(texts)
	for _, file := range files {
		output, err := plan.Output(file)
		if err != nil {
			return nil, err
		}
		if name, _ := filepath.Rel(dir, file.Path); len(output) > 0 { // a file that only carries skips has none
			outputs[filepath.ToSlash(name)] = string(output)
		}
	}
	return outputs, nil
}

func isSubsequence(short, long string) bool {
	for i := range len(long) {
		if short != "" && short[0] == long[i] {
			short = short[1:]
		}
	}
	return short == ""
}
