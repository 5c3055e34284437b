package files_test

import (
	"context"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"
	"golang.org/x/text/encoding/unicode"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
)

// hashes gives each tag the hash of its reference.
type hashes struct{}

func (hashes) Commit(context.Context, *source.Subject, []*source.Choice, bool) {}

func (hashes) Choose(_ context.Context, _ *source.Subject, refs []source.Want) []source.Choice {
	answers := make([]source.Choice, len(refs))
	for i, ref := range refs {
		switch {
		case ref.IsPinned():
			answers[i].Digest = ref.Digest()
		case strings.Contains(ref.Name(), "missing"):
			answers[i].Problem = image.Problemf(image.NotFound, "push it first")
		default:
			answers[i].Digest = digest.FromString(ref.String())
		}
	}
	return answers
}

var anyDigest = regexp.MustCompile(`@sha256:[0-9a-f]{64}`)

func newPinner(tb testing.TB, text string) files.Pinner {
	tb.Helper()
	file, err := policy.Parse([]byte("imagePaths: [{group: tekton.dev, kind: Task, paths: ['spec.steps[*].image', 'spec.byName.*']}]\n" + text))
	if err != nil {
		tb.Fatal(err)
	}
	p := policy.New(file)
	if len(p.Registries.Allow) == 0 {
		p = policy.New(file, image.AnyRegistry())
	}
	c := core.New(core.Options{Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	c.Judge.Sources = hashes{}
	return files.Pinner{Parser: formats.Parser{ImagePaths: p.ImagePaths, Namespace: "default"}, Judge: c.Judge, Subject: c.Lookups.Anonymous(p.For(""))}
}

func pin(ctx context.Context, p files.Pinner, name, text string) (string, files.Plan, error) {
	f, err := p.Parser.Parse(name, []byte(text), true)
	if err != nil {
		return "", files.Plan{}, err
	}
	plan, err := p.Plan(ctx, []*formats.File{f})
	if err != nil {
		return "", plan, err
	}
	output, err := plan.Output(f)
	return string(output), plan, err
}

const pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n"

// In each of these, § stands where a digest belongs.
var samples = map[string]string{
	"comments.yaml":  "# image: a:1\n" + pod + "  - image: a:1§   # a:1\n    name: a:1\n  - image: 'b:1§'\n  - image:\n      # why\n      \"c:1§\"",
	"flow.yaml":      "{apiVersion: v1, kind: Pod, metadata: {name: 'é世😀'}, spec: {containers: [{name: ü, image: a:1§}, {image: \"a:1§\"},{image: b:1§ }]}}",
	"breaks.yaml":    "# a\u2028# b\u0085# c\r" + pod + "\r  - image: a:1§\n",
	"anchors.yaml":   pod + "  - &first\n    image: &img !!str a:1§\n  - image: *img\n  - *first\n  - <<: [*first]\n    name: b\n  - {<<: *first, image: b:1§}\n",
	"block.yaml":     pod + "  - image: >- # a:1\n      a:1§\n    args:\n    - |\n      image: b:1\n",
	"configmap.yaml": "apiVersion: v1\nkind: ConfigMap\ndata:\n  image: a:1\n  pod: |\n    " + strings.ReplaceAll(pod, "\n", "\n    ") + "  - image: a:1\n",
	"documents.yaml": "---\n---\n# nothing\n---\n" + pod + "  - image: a:1§\n...\n---\n\ufeff" + pod + "  - image: b:1§\n---\n",
	"fields.yaml":    pod + "  - {name: patch}\n  - image: auto\n  - image: a@sha256:" + strings.Repeat("0", 64) + "\n  initContainers: [{image: GHCR.io/a/b:1§}]\n  volumes: [{image: {reference: c:1§}}, {rbd: {image: d}}]\n",
	"case.yaml":      "ApiVersion: apps/v1\nKind: deployment\nSpec: {Template: {Spec: {Containers: [{Image: a:1§}]}}}\n",
	"list.yaml": `apiVersion: v1
kind: List
items:
- {apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: a:1§}]}}}}}}
- {apiVersion: v1, kind: PodList, items: [{spec: {containers: [{image: b:1§}]}}]}
- {apiVersion: example.com/v1, kind: Job, spec: {template: {spec: {containers: [{image: c:1}]}}}}
- {apiVersion: tekton.dev/v1, kind: Task, spec: {image: d:1, steps: [{image: e:1§}, {}], byName: {x: f:1§}}}`,
	"pod.json": "\t{\"kind\":\"Pod\",\"apiVersion\":\"v1\",\"x\":\"\\ud83d\\ude00\",\n\"spec\":{\"containers\":[{\"image\":\"a\\/b:1§\"},{\"image\":null}]}}\n" +
		`{"kind":"Pod","apiVersion":"v1","spec":{"containers":[{"image":"c:1§"}]}}`,
	"compose.yaml": `x-base: &base {image: "a:1§"}
services:
  web: {<<: *base}
  db:
    image: postgres:17§
  own: {build: ., image: own:1}
  worker: {image: own:1}
  local: {image: local:1, pull_policy: never}
  replaced:
    image: !override b:1§
    build: !reset null
  removed: {image: !reset null}
  variable: {image: "a:${TAG:-1}"}
`,
	"workflow.yml":   sampleWorkflow,
	".gitlab-ci.yml": sampleGitLab,
	"values.yaml":    "services: {web: {image: a:1}}\n",
	"Dockerfile": `# syntax=docker/dockerfile:1§
ARG BASE=a:1
from --platform=$BUILDPLATFORM golang:1.26§ as Build
FROM \
  # golang:1.26
  golang:1.26§ \
  AS second
FROM build
FROM ${BASE}
FROM gol\
ang:1.25§
RUN --mount=type=cache,target=/a --mount=type=bind,from=tools:1§,target=/b --mount=from=tools:1§ echo FROM a:1
RUN <<END
FROM b:1
END
FROM scratch
COPY --from=BUILD /a /a
COPY --from=0 /a /a
ONBUILD COPY --from=later /a /a
onbuild copy --from=later:1§ /a /a
ONBUILD
COPY --chown=1 --from=certs:1§ certs:1 /c`,
	"web.Containerfile": "# escape=`\nFROM `\n  a:1§\n",
}

func TestOnlyDigestsAreAdded(t *testing.T) {
	forms := map[string]func(string) string{
		"as it is":        func(s string) string { return s },
		"CRLF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"byte-order mark": func(s string) string { return "\ufeff" + s },
	}
	for name, sample := range samples {
		for form, change := range forms {
			p, want := newPinner(t, ""), change(sample)
			got, plan, err := pin(t.Context(), p, name, strings.ReplaceAll(want, "§", ""))
			if err != nil || plan.Failures != nil {
				t.Errorf("%s, %s: %v %v", name, form, err, plan.Failures)
				continue
			}
			if diff := cmp.Diff(anyDigest.ReplaceAllString(want, "§"), anyDigest.ReplaceAllString(got, "§")); diff != "" {
				t.Errorf("%s, %s: %s", name, form, diff)
			}
			if again, plan, err := pin(t.Context(), p, name, got); again != got || plan.Changes != nil || err != nil {
				t.Errorf("%s, %s: a second run gave %q, %v", name, form, again, err)
			}
		}
	}
}

func TestUTF16StaysUTF16(t *testing.T) {
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	input, _ := encoder.String(pod + "  - image: a:1 # é\r\n")
	want, _ := encoder.String(pod + "  - image: a:1@" + digest.FromString("docker.io/library/a:1").String() + " # é\r\n")
	if got, _, err := pin(t.Context(), newPinner(t, ""), "-", input); got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestThePolicyApplies(t *testing.T) {
	old := "@" + digest.FromString("old").String()
	of := func(name string) string { return "@" + digest.FromString(name).String() }
	for _, c := range []struct {
		policy, image, want string
		update, anyTag      bool
	}{
		{image: "a:1" + old, want: "a:1" + old},
		{image: "a:1" + old, update: true, want: "a:1" + of("docker.io/library/a:1")},
		{image: "a" + old, update: true, want: "a" + old},
		{image: "a", want: "ForbiddenTag"},
		{image: "a", anyTag: true, want: "a" + of("docker.io/library/a")},
		{image: "missing:1", want: `x.yaml:5 Pod "", container #1, image "missing:1": NotFound: push it first`},
		{image: "A:1", want: "InvalidReference"},
		{policy: "registries: {allow: [ghcr.io]}", image: "a:1" + old, want: "RegistryNotAllowed"},
		{policy: "registries: {allow: [ghcr.io]}\nnamespaces: [{match: [default], allow: [docker.io]}]", image: "a:1", want: "a:1" + of("docker.io/library/a:1")},
		{policy: "rewrites: [{from: quay.io, to: ghcr.io/q}]", image: "quay.io/a:1", want: "quay.io/a:1" + of("ghcr.io/q/a:1")},
		{policy: "exceptions: [{name: x, images: [quay.io], effect: CheckOnly}]", image: "quay.io/a:1", want: "quay.io/a:1"},
	} {
		p := newPinner(t, c.policy)
		p.Update, p.AnyTag = c.update, c.anyTag
		got, plan, err := pin(t.Context(), p, "x.yaml", pod+"  - image: "+c.image)
		if len(plan.Failures) > 0 {
			if f := plan.Failures[0]; !strings.Contains(f.Where()+" "+f.Message, c.want) {
				t.Errorf("%+v: %v", c, f)
			}
		} else if got != pod+"  - image: "+c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	bomb := "apiVersion: v1\nkind: List\nx: &a0 {apiVersion: v1, kind: List, items: []}\n"
	for i := range 9 {
		bomb += strings.NewReplacer("N", string(rune('1'+i)), "P", string(rune('0'+i))).Replace("xN: &aN {apiVersion: v1, kind: List, items: [*aP,*aP,*aP,*aP,*aP,*aP,*aP,*aP]}\n")
	}
	for _, c := range [][3]string{
		{"x.yaml", pod + "  - image: a:1\n   name: b\n", "x.yaml:"},
		{"x.yaml", pod + "\t- image: a:1\n", "x.yaml:5: found character that cannot start any token"},
		{"x.yaml", pod + "    image: a:1\n", "x.yaml:5: containers must be a list"},
		{"x.yaml", pod + "  - a:1\n", "x.yaml:5: each of containers must be a mapping"},
		{"x.yaml", pod + "  - image: {name: a}\n", "x.yaml:5: the image of"},
		{"x.yaml", pod + "  - image: !reset a:latest\n", "x.yaml:5: the image of"},
		{"x.yaml", pod + "  - image: a:1\n" + pod, "x.yaml:9: the key spec is given twice; is a --- missing?"},
		{"x.yaml", strings.Replace(pod, "Pod", "Pods", 1) + "  - image: a:1", `x.yaml:1: Kubernetes has no kind "Pods"`},
		{"x.yaml", "kind: Pod\nspec: {}", "x.yaml:1: this Pod has no apiVersion"},
		{"x.yaml", pod + "  - image: {{ .Values.image }}\n", "pipe the output of helm template"},
		{"x.yaml", pod + "  - &a {<<: *a}\n", "x.yaml:5: its merges nest too deeply"},
		{"x.yaml", bomb + "items: [*a9]", "its aliases expand too far"},
		{"x.json", "{\"apiVersion\": \"v1\",\n\n\"kind\" 1}", "x.json:3: "},
		{"x.json", "{\"a\":" + strings.Repeat("[", 1e5), "x.json:1: "},
		{"Dockerfile", "FROM a:1\nFROM\n", "Dockerfile:2: write FROM IMAGE"},
		{"Dockerfile", "FROM a:1\nRUN <<END\n", "Dockerfile:2: unterminated heredoc"},
	} {
		if _, _, err := pin(t.Context(), newPinner(t, ""), c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.60q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestAFoldersOtherFilesArePassedOver(t *testing.T) {
	for kind, isManifest := range map[string]bool{"jobs": false, "job": false, "Podcast": false, "Job": true} {
		_, err := formats.Parser{}.Parse("settings.json", []byte(`{ // a comment`+"\n"+`"kind": "`+kind+`"}`), false)
		if (err != nil) != isManifest {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}
