package files_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
)

// buildCase is a folder, in whose files § stands where a digest belongs.
type buildCase struct {
	files map[string]string
	// named, if set, is given in place of the folder.
	named string
	// skips has a part of each skip's message, in order.
	skips []string
}

func oneBuildFile(name, text string, skips ...string) buildCase {
	return buildCase{files: map[string]string{name: text}, skips: skips}
}

const (
	workflowPath   = ".github/workflows/ci.yml"
	hasVariable    = "has a variable"
	hasAnotherUse  = "its ARG has another use"
	buildsWeb      = "services: {web: {build: .}}\n"
	runsShop       = "services:\n  web:\n    image: shop:1\n  db:\n    image: db:1§\n"
	sampleWorkflow = `on: push
jobs:
  a:
    runs-on: ubuntu-latest
    container: &node node:22§ # node:22
    services:
      db: {image: "postgres:16§"}
      short: redis:7§
      off: {image: ''}
    steps:
      - uses: actions/checkout@v4
        with: {path: other:1}
      - uses: 'docker://alpine:3.20§'
  b:
    container: {image: *node}
  c: {uses: ./.github/workflows/other.yml}`
	sampleGitLab = `spec:
  inputs: {image: {default: x}}
---
image: a:1§
services: [b:1§, {name: "c:1§", alias: c}]
variables: {image: no:1}
default:
  image: {name: d:1§, entrypoint: [""]}
.list: &list [e:1§]
.base: &base
  image: f:1§ # f:1
  services: [*list, g:1§]
test:
  <<: *base
  script: [make]
other:
  image: !reference [.base, image]
  services:
    - !reference [.base, services]
    - name: !reference [default, image, name]
`
)

var buildCases = map[string]buildCase{
	"workflow":         oneBuildFile(workflowPath, sampleWorkflow),
	"workflow in JSON": oneBuildFile("ci.json", `{"on": "push", "jobs": {"a": {"steps": [{"uses": "docker:\/\/a:1§"}]}}}`),
	"workflow with variables": oneBuildFile(workflowPath, "on: push\njobs:\n  a:\n    container: ${{ matrix.image }}\n    services: ${{ inputs.all }}\n",
		hasVariable, "come from a variable"),
	"inputs of actions": oneBuildFile(workflowPath, `on: push
jobs:
  a:
    steps:
    - with: {image: a/b:1, node_image: 'c:v${{ matrix.v }}-arm64'}
    - with: {image: a/built, base-image: 'a:1@${{ env.D }}', testImage: '${{ env.I }}'}
  b: {uses: ./other.yml, with: {image: d:1}}
`, `"a/b:1" is an input`, `-arm64" is an input`, `"d:1" is an input`),
	"patches with no kind": {files: map[string]string{
		"a.json": `{"spec": {"template": {"spec": {"initContainers": [{"name": "a", "image": "a:1"}]}}}}`,
		"b.yaml": "spec: {containers: [{image: b:1}, {name: c}]}\n",
		"c.yaml": "spec: {containers: 3, image: none}\n",
	}, skips: []string{`"a:1" is in an object with no kind`, `"b:1" is in an object with no kind`}},
	"action":           oneBuildFile("action.yml", "runs: {using: docker, image: 'docker://a:1§'}"),
	"action, built":    oneBuildFile("action.yml", "runs: {using: docker, image: Dockerfile}"),
	"composite action": oneBuildFile("action.yaml", "runs:\n  using: composite\n  steps:\n  - uses: docker://a:1§\n"),
	"GitLab":           oneBuildFile(".gitlab-ci.yml", sampleGitLab),
	"GitLab, included": {files: map[string]string{
		"ci/job.yml": "test: {image: a:1§, script: [make]}", "ci/hidden.yml": ".go:\n  image: a:1§\n", ".gitlab/ci/top.yml": "image: a:1§\n",
	}},
	"GitLab with variables": oneBuildFile(".gitlab-ci.yml", "a: {image: $CI_REGISTRY/a}\nb: {image: !reference [.names, go]}\n", hasVariable, "!reference"),
	"not GitLab":            oneBuildFile(".travis.yml", "language: go\nservices: [docker]\ndeploy: {script: make}\n"),
	"other CI systems": {files: map[string]string{
		".circleci/config.yml":    "jobs:\n  a: {docker: [{image: a:1}, {image: 'a:<< parameters.v >>'}]}\n  b: {machine: {image: ubuntu-2204:current}}\n",
		".drone.yml":              "kind: pipeline\nsteps: [{image: b:1, settings: {image: no:1}}]\n",
		"azure-pipelines.yml":     "resources: {containers: [{container: c, image: c:1}]}\njobs: [{container: c}]\n",
		"bitbucket-pipelines.yml": "image: {name: d:1}\n",
	}, skips: []string{hasVariable, `"a:1" cannot be pinned`, `"b:1" cannot be pinned`, `"c:1" cannot be pinned`, `"d:1" cannot be pinned`}},

	"syntax":                 oneBuildFile("Dockerfile", "#!/bin/build\n# check=skip=all\n#  SYNTAX = a:1§ --flag\nFROM a:1§"),
	"syntax after a comment": oneBuildFile("Dockerfile", "# why\n# syntax=a:1\nFROM scratch\n"),
	"whole ARG":              oneBuildFile("Dockerfile", "ARG A=a:1§ \\\n  B=\"b:1§\"\nARG C='c:1§'\nFROM $A\nFROM ${A} AS again\nFROM $B\nFROM \"$C\"\nRUN echo $A\n"),
	"ARG as the tag":         oneBuildFile("Dockerfile", "ARG TAG=1§\nFROM a:${TAG}\n"),
	"ARG in the name":        oneBuildFile("Dockerfile", "ARG KIND=slim\nARG TAG=1\nFROM r.io/a-${KIND}:1\nFROM $KIND:$TAG\n", "overrule the variable KIND", "overrule the variable KIND"),
	"ARG in an ARG":          oneBuildFile("Dockerfile", "ARG TAG=1§\nARG BASE=a:$TAG\nFROM $BASE\n"),
	"ARG as the registry":    oneBuildFile("Dockerfile", "ARG R=ghcr.io\nARG P=\nFROM $R/a:1§\nFROM $R/b:1§\nFROM ${P}c:1§\n"),
	"default in a FROM":      oneBuildFile("Dockerfile", "ARG A\nARG B=b:1§\nFROM ${A:-a:1§}\nFROM ${B:-unused:1}\n"),
	"ARG in a COPY":          oneBuildFile("Dockerfile", "ARG A=a:1§\nFROM scratch\nARG A\nARG B=b:1§\nCOPY --from=$A / /\nCOPY --from=${B} / /\n"),
	"ARG names a stage":      oneBuildFile("Dockerfile", "ARG S=one\nFROM a:1§ AS one\nFROM $S\n"),
	"ARG picks a stage":      oneBuildFile("Dockerfile", "FROM a:1§ AS bin-linux\nFROM bin-$TARGETOS${D:+-debug}\nFROM bin-$TARGETOS:1\n", hasVariable),
	"ARG with no default":    oneBuildFile("Dockerfile", "ARG A\nFROM $A\nFROM a:${TARGETARCH:-amd64}\n", hasVariable, hasVariable),
	"ARG in two images":      oneBuildFile("Dockerfile", "ARG V=1\nFROM a:$V\nFROM b:$V\n", hasAnotherUse, hasAnotherUse),
	"ARG in a RUN":           oneBuildFile("Dockerfile", "ARG V=1\nFROM a:$V\nARG V\nRUN ./install.sh\n", hasAnotherUse),
	"ARG in a LABEL":         oneBuildFile("Dockerfile", "ARG V=1\nARG W=v$V\nFROM a:$V\nARG W\nLABEL v=${W}\n", hasAnotherUse),
	"ARG that is trimmed":    oneBuildFile("Dockerfile", "ARG V=1.2\nFROM a:$V\nFROM b:${V%.*}\n", hasVariable, hasAnotherUse),
	"ARG inside a tag":       oneBuildFile("Dockerfile", "ARG V=3\nFROM python:$V\nFROM python:${V}-slim\n", hasAnotherUse, "overrule the variable V"),
	"two ARGs in a tag":      oneBuildFile("Dockerfile", "ARG V=3 OS=slim\nFROM python:$V-$OS\n", "overrule the variable V"),
	"empty ARG in a tag":     oneBuildFile("Dockerfile", "ARG S=\nFROM a:1$S\n", "overrule the variable S"),
	"ARGs that double":       oneBuildFile("Dockerfile", "ARG A=a\n"+strings.Repeat("ARG A=$A$A\n", 100)+"FROM $A\n", hasVariable),
	"templated FROM":         oneBuildFile("tmpl.Dockerfile", "FROM alpine:{{ .Tag }} AS a\nFROM a\nFROM b:%%V%%\nFROM c:1§\n", hasVariable, hasVariable),
	"templated FROM, named":  {files: map[string]string{"Dockerfile": "FROM alpine:{{ .Tag }}\n"}, named: "Dockerfile", skips: []string{hasVariable}},
	"template's header":      oneBuildFile("Dockerfile.j2", "{% set v = 1 %}\nFROM a:1§\n{% if v %}FROM b:1{% endif %}\n", "part of a template"),
	"odd start":              oneBuildFile("Dockerfile.dev", "INCLUDE base\nFROM a:1\n", "does not start with FROM or ARG"),
	"odd start, named":       {files: map[string]string{"Dockerfile.dev": "INCLUDE base\nFROM a:1§\n"}, named: "Dockerfile.dev"},
	"source files": {files: map[string]string{
		"dockerfile.py": "from pathlib import Path\n", "gen-dockerfile": "#!/bin/python\nfrom os import path\n", "dockerfile_test.rb": "arg = <<E\nFROM a:1\nE\n",
		"Dockerfile.go": "package a\nconst a = `\nFROM a:1\n`\n", "real/Dockerfile.go": "FROM golang:1§\n",
	}},

	"Compose defaults": oneBuildFile("compose.yaml", `services:
  a: {image: "${A:-a:1§}"}
  b:
    image: b:${TAG-1§} # 1
  c: {image: '${R:-ghcr.io}/c:1§'}
  d: {image: "d:${V:-1}-slim"}
  e: {image: "${R}/e:${TAG:-1}"}
  f: {image: "$${A:-a:1}"}
`, hasVariable, hasVariable, "overrule the variable V"),
	"override builds":            {files: map[string]string{"compose.yaml": runsShop, "compose.override.yaml": buildsWeb}},
	"override builds, not named": {files: map[string]string{"docker-compose.yml": runsShop, "docker-compose.dev.yml": buildsWeb}, named: "docker-compose.yml"},
	"base builds":                {files: map[string]string{"compose.yaml": buildsWeb, "compose.prod.yaml": "services: {web: {image: 'shop:${TAG}'}}"}},
	"override resets the build":  {files: map[string]string{"compose.yaml": buildsWeb, "compose.prod.yaml": "services: {web: {image: shop:1§, build: !reset null}}"}},
	"override builds another":    {files: map[string]string{"compose.yaml": "services: {web: {image: shop:1§}}", "compose.dev.yaml": "services: {web: {image: dev:1, build: .}}"}},
	"another folder builds":      {files: map[string]string{"compose.yaml": "services: {web: {image: shop:1§}}", "sub/compose.yaml": buildsWeb}},
	"extends":                    oneBuildFile("compose.yaml", "services:\n  base: {build: .}\n  web: {extends: base, image: shop:1}\n  loop: {extends: loop, image: a:1§}\n"),
	"extends another file": {files: map[string]string{
		"compose.yaml":   "services:\n  a: {extends: {file: lib/common.yml, service: a}, image: a:1}\n  b: {extends: {file: lib/common.yml, service: b}, build: .}\n  c: {extends: {file: gone.yml, service: c}, image: c:1§}\n",
		"lib/common.yml": "services:\n  a: {extends: {service: root}}\n  root: {build: .}\n  b: {image: b:1}\n  d: {image: d:1§}\n",
	}},
}

func writeBuildFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// pinBuildFiles returns the files as they would be after pinning.
func pinBuildFiles(t *testing.T, p files.Pinner, files map[string]string, named string) (map[string]string, files.Plan) {
	t.Helper()
	dir := writeBuildFiles(t, files)
	read, errs := p.Parser.Collect(t.Context(), []string{filepath.Join(dir, named)}, nil)
	plan, err := p.Plan(t.Context(), read)
	if errs != nil || err != nil || plan.Failures != nil {
		t.Fatal(errs, err, plan.Failures)
	}
	after := maps.Clone(files)
	for _, f := range read {
		output, err := plan.Output(f)
		if err != nil {
			t.Fatal(err)
		}
		if len(output) > 0 { // a file that only carries skips has none
			after[filepath.ToSlash(f.Path[len(dir)+1:])] = string(output)
		}
	}
	return after, plan
}

func eachBuildFile(files map[string]string, change func(string) string) map[string]string {
	changed := map[string]string{}
	for name, text := range files {
		changed[name] = change(text)
	}
	return changed
}

func withoutMarks(text string) string { return strings.ReplaceAll(text, "§", "") }
func withMarks(text string) string    { return anyDigest.ReplaceAllString(text, "§") }

// run pins the files as they are and as Windows saves them, and then again.
func (c buildCase) run(t *testing.T, p files.Pinner) {
	t.Helper()
	asOnWindows := eachBuildFile(c.files, func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") })
	for _, want := range []map[string]string{c.files, asOnWindows} {
		got, plan := pinBuildFiles(t, p, eachBuildFile(want, withoutMarks), c.named)
		if diff := cmp.Diff(want, eachBuildFile(got, withMarks)); diff != "" {
			t.Error(diff)
		}
		if !slices.EqualFunc(plan.Skipped, c.skips, func(s formats.Skip, part string) bool { return strings.Contains(s.Why, part) }) {
			t.Errorf("skipped %v, want %q", plan.Skipped, c.skips)
		}
		updater := p
		updater.Update = true
		for _, second := range []files.Pinner{p, updater} {
			if again, _ := pinBuildFiles(t, second, got, c.named); !maps.Equal(again, got) {
				t.Errorf("a second run gave %q", again)
			}
		}
	}
}

func TestBuildFiles(t *testing.T) {
	p := newPinner(t, "")
	p.Parser.Include = []formats.Extra{formats.CI, formats.Defaults}
	for name, c := range buildCases {
		t.Run(name, func(t *testing.T) { c.run(t, p) })
	}
}

func TestCIFilesAndDefaultsAreListedUnlessIncluded(t *testing.T) {
	for _, c := range [][3]string{
		{workflowPath, "on: push\njobs: {a: {container: node:latest}}", "only with --include ci"},
		{".gitlab-ci.yml", "services: [db:latest]", "only with --include ci"},
		{".gitlab-ci.yml", "services: []\na: {image: a:1, image: b:1}", "the key image is given twice"},
		{"Dockerfile", "ARG A=a:latest\nFROM $A", "only with --include defaults"},
		{"compose.yaml", "services: {a: {image: '${A:-a:latest}'}}", "only with --include defaults"},
	} {
		_, plan := pinBuildFiles(t, newPinner(t, ""), map[string]string{c[0]: c[1]}, "")
		if plan.Changes != nil || len(plan.Skipped) != 1 || !strings.Contains(plan.Skipped[0].Why, c[2]) {
			t.Errorf("%q: %+v", c, plan)
		}
	}
}

func TestBuildFilesAreJudged(t *testing.T) {
	p := newPinner(t, "")
	p.Parser.Include = []formats.Extra{formats.Defaults}
	for _, c := range [][3]string{
		{"Dockerfile", "# syntax=other.example/frontend:latest\nFROM scratch", "Dockerfile:1 syntax"},
		{"Dockerfile", "ARG V=latest\nFROM a:$V\nARG V\nRUN make", `Dockerfile:2 FROM, image "a:latest"`},
		{".drone.yml", "steps:\n- image: a:latest", ".drone.yml:2 pipeline"},
		{"ci.yml", "on: push\njobs:\n  t:\n    container: a:latest", `ci.yml:4 job "t"`},
	} {
		_, plan, err := pin(t.Context(), p, c[0], c[1])
		if err != nil || len(plan.Failures) != 1 || !strings.HasPrefix(plan.Failures[0].Where()+" "+plan.Failures[0].Message, c[2]) {
			t.Errorf("%q: %v, %v", c, plan.Failures, err)
		}
	}
}

func TestABrokenDockerfileStopsAFolder(t *testing.T) {
	for _, name := range []string{"Dockerfile", "Dockerfile.dev", "Dockerfile.go"} {
		if _, err := (formats.Parser{}).Parse(name, []byte("FROM a:1 b\n"), false); err == nil {
			t.Errorf("%s has passed", name)
		}
	}
}

func TestRandomBuildFilesGainOnlyDigests(t *testing.T) {
	random, p := rand.New(rand.NewPCG(15, 15)), newPinner(t, "")
	p.Parser.Include = []formats.Extra{formats.Defaults}
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	// In each part, # is a number, IMAGE a reference, and « » are quotes or nothing.
	shapes := [][]string{
		{"ci.yml", "on: push\njobs:\n", "  j#:\n    container: «IMAGE»\n", "  j#: {services: {é: {image: «IMAGE»}}}\n", "  j#:\n    steps:\n    - uses: «docker://IMAGE»\n"},
		{".gitlab-ci.yml", "stages: [a]\n", "j#:\n  image: &a# «IMAGE»\n", ".j#: {image: {name: «IMAGE»}}\n", "j#:\n  services:\n  - «IMAGE»\n"},
		{"compose.yaml", "services:\n", "  s#:\n    image: «${V:-IMAGE}»\n", "  s#: {x: 世, image: \"${V-IMAGE}\"}\n"},
		{"Dockerfile", "FROM scratch\n", "ARG A#=«IMAGE»\nCOPY --from=$A# / /\n", "ARG é=1 \\\n A#=«IMAGE» B=a:1\nCOPY --from=${A#} / /\n", "FROM ${U#:-IMAGE}\n"},
	}
	for i := range 400 {
		shape := shapes[i%len(shapes)]
		want := shape[1]
		for j := range 1 + random.IntN(5) {
			quote := pick("", `"`, "'")
			want += strings.NewReplacer("#", fmt.Sprint(j), "«", quote, "»", quote, "IMAGE", pick("a:1§", "localhost:5000/b/c:v2§")).Replace(pick(shape[2:]...))
			want += pick("", "\n", "# image: a:1 é\n")
		}
		want = pick("", "\ufeff") + strings.ReplaceAll(strings.TrimSuffix(want, pick("", "\n")), "\n", pick("\n", "\r\n"))
		if got, _, err := pin(t.Context(), p, shape[0], withoutMarks(want)); withMarks(got) != want {
			t.Fatalf("%q\nbecame %q, %v", want, got, err)
		}
	}
}

func FuzzPinBuildFiles(f *testing.F) {
	for _, c := range buildCases {
		for name, text := range c.files {
			f.Add(name, withoutMarks(text))
		}
	}
	p := newPinner(f, "")
	p.Parser.Include = []formats.Extra{formats.Defaults}
	f.Fuzz(func(t *testing.T, name, input string) {
		output, _, err := pin(t.Context(), p, name, strings.ToValidUTF8(input, ""))
		if err == nil && anyDigest.ReplaceAllString(output, "") != anyDigest.ReplaceAllString(strings.ToValidUTF8(input, ""), "") {
			t.Errorf("%q\nbecame %q", input, output)
		}
	})
}

func TestADockerfileWithCRAloneIsRefused(t *testing.T) {
	for _, input := range []string{"FROM a:1\rRUN true\r", "# why\rFROM a:1\r\n"} {
		if _, _, err := pin(t.Context(), newPinner(t, ""), "Dockerfile", input); err == nil || !strings.Contains(err.Error(), "CR alone") {
			t.Errorf("%q: %v", input, err)
		}
	}
}
