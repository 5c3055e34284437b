package files_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
)

// In a chartTree, «…» is what pinning adds, and <a:1> stands for the digest of a:1.
type chartTree map[string]string

var (
	helmAddition = regexp.MustCompile(`(?s)«.*?»`)
	helmDigest   = regexp.MustCompile(`<[\w./-]+:[\w.]+>`)
)

func withHelmDigests(text string) string {
	return helmDigest.ReplaceAllStringFunc(text, func(name string) string {
		ref, _ := image.Parse(strings.Trim(name, "<>"))
		return digest.FromString(ref.String()).String()
	})
}

// pinTwice checks the files after each run, and returns the first run's skips.
func (files chartTree) pinTwice(t *testing.T, p files.Pinner, path string, save func(string) string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(save(withHelmDigests(helmAddition.ReplaceAllString(text, "")))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var skips strings.Builder
	for run := range 2 {
		read, errs := p.Parser.Collect([]string{filepath.Join(dir, path)}, nil)
		plan, err := p.Plan(t.Context(), read)
		if errs != nil || err != nil || plan.Failures != nil || plan.Write() != nil || run == 1 && plan.Changes != nil {
			t.Fatalf("%q, run %d: %v, %v, %+v", files, run, errs, err, plan)
		}
		for name, text := range files {
			got, _ := os.ReadFile(filepath.Join(dir, name))
			if want := save(withHelmDigests(strings.NewReplacer("«", "", "»", "").Replace(text))); string(got) != want {
				t.Fatalf("%s is\n%s\nwant\n%s\n%v", name, got, want, plan.Skipped)
			}
		}
		for _, skip := range plan.Skipped {
			if run == 0 {
				fmt.Fprintln(&skips, strings.ReplaceAll(skip.Where()+": "+skip.Why, dir+"/", ""))
			}
		}
	}
	return skips.String()
}

func helmPinner(t *testing.T) files.Pinner {
	t.Helper()
	p := newPinner(t, "")
	p.Parser.Include = []formats.Extra{formats.Helm}
	return p
}

func asItIs(text string) string { return text }

func TestHelmValues(t *testing.T) {
	const chart, base = "name: c\n", "image:\n  repository: a\n  tag: v1\n  digest: ''\n"
	pinnedBase := strings.Replace(base, "''", "'«<a:v1>»'", 1)
	for name, c := range map[string]struct {
		files chartTree
		path  string
		skips []string
	}{
		"forms": {files: chartTree{"values.yaml": `image: a:1«@<a:1>» # why
initImage: &i "b:1«@<b:1>»"
again: {image: *i}
images: {x: c:1«@<c:1>», y: {repository: c, tag: 2«@<c:2>»}}
sidecars:
- image: d:1«@<d:1>»
- {image: d, imageTag: '2«@<d:2>»'}
web:
  image: {registry: r.io, repository: e, tag: 1.5«@<r.io/e:1.5>», sha: ""}
db:
  repository: f
  tag: v1
  digest:« <f:v1>» # later
`}},
		"no images": {files: chartTree{"values.yaml": `image: logo.png
a: {image: "https://a.io/b", logoImage: img/a.svg, backgroundImage: /a/b, podAnnotations: {image: a:1}}
b: {image: "", git: {repository: a/b, tag: v1}, tag: x, repository: "git@a.io:b"}
c: {image: {repository: "", tag: null, pullPolicy: Always}}
`}},
		"unknown tags": {
			files: chartTree{"values.yaml": "a: {image: {repository: a, tag: ''}}\nb: {image: {repository: b, tag: 1.20}}\nc: {image: {repository: c, tag: &v v1}}\nd: {image: '{{ .x }}'}\n"},
			skips: []string{"appVersion", "as the number 1.2;", "has a variable", "with no anchor"},
		},
		"overrides of a digest key": {files: chartTree{
			"Chart.yaml": chart, "values.yaml": pinnedBase,
			"values-prod.yaml": "image:\n  «digest: \"<a:v2>\"\n  »tag: v2\n",
			"ci/fork.yaml":     "image: {«\"digest\": \"<b:v1>\", »repository: b}\n",
			"values.json":      `{"image": {«"digest": "<a:v3>", »"tag": "v3"}}`,
			"values-dev.yaml":  "image: {pullPolicy: Always}\n",
		}},
		"overrides of a suffix": {files: chartTree{
			"Chart.yaml": chart, "values.yaml": "image: {repository: a, tag: v1«@<a:v1>»}\n",
			"prod.yaml": "image: {tag: v2«@<a:v2>»}\n",
			"fork.yaml": "image:\n    «tag: \"v1@<b:v1>\"\n    »'repository': b\n",
		}},
		"a new override of a pinned chart": {path: "prod.yaml", files: chartTree{
			"Chart.yaml": chart, "values.yaml": strings.Replace(base, "''", "<a:v1>", 1), "prod.yaml": "image:\n  «digest: \"<a:v2>\"\n  »tag: v2\n",
		}},
		"an override outside the run": {
			path: "values.yaml", files: chartTree{"Chart.yaml": chart, "values.yaml": base, "prod.yaml": "image: {tag: v2}\n"},
			skips: []string{"would also apply to prod.yaml:1"},
		},
		"an override with a variable": {
			files: chartTree{"Chart.yaml": chart, "values.yaml": base, "prod.yaml": "image: {tag: $TAG}\n"},
			skips: []string{"has a variable", "would also apply to prod.yaml:1"},
		},
		"an override of no known chart": {
			files: chartTree{"c/Chart.yaml": chart, "c/values.yaml": base, "envs/prod.yaml": "image: {tag: v2}\n"},
			skips: []string{"has no repository", "would also apply to envs/prod.yaml:1"},
		},
		"a template that writes sha256:": {files: chartTree{
			"Chart.yaml": chart, "templates/a.yaml": "image: {{ $name }}@sha256:{{ .Values.image.digest }}\n",
			"values.yaml": strings.Replace(base, "v1", "v1«@<a:v1>»", 1), "prod.yaml": "image: {tag: v2«@<a:v2>», digest: ''}\n",
		}},
		"a subchart's helper that writes sha256:": {files: chartTree{
			"Chart.yaml": chart, "values.yaml": "sub: {image: {tag: v2«@<a:v2>»}}\n", "charts/x/Chart.yaml": "name: sub\n",
			"charts/x/templates/_a.tpl": `{{ printf "%s@sha256:%s" .repository .digest }}`,
			"charts/x/values.yaml":      strings.Replace(base, "v1", "v1«@<a:v1>»", 1),
		}},
		"a chart's unit test": {files: chartTree{
			"Chart.yaml": chart, "tests/a_test.yaml": "tests:\n- set: {image: {repository: a, tag: v1}}\n  asserts: []\n",
		}},
		"values for a chart's tests": {files: chartTree{"values.yaml": "tests:\n- image: a:1«@<a:1>»\n"}},
		"a repository with no tag in an unknown resource": {
			files: chartTree{"r.yaml": resource("a.example", "Thing", "{image: {repository: a/b}, source: {repository: c/d}}")},
			skips: []string{`the image "a/b" of Thing`},
		},
		"a global registry": {files: chartTree{"values.yaml": "global: {imageRegistry: m.io}\nimage: {registry: r.io, repository: a, tag: v1«@<m.io/a:v1>»}\n"}},
		"a global registry that one image does not take": {files: chartTree{
			"Chart.yaml": chart, "prod.yaml": "db: {image: {tag: v2«@<a:v2>»}}\n",
			"values.yaml": "global: {imageRegistry: m.io}\nimage: {repository: a, tag: v1«@<m.io/a:v1>»}\ndb: {image: {repository: a, tag: v1«@<a:v1>»}}\n",
			"templates/a.yaml": `image: "{{ .Values.db.image.repository }}:{{ .Values.db.image.tag }}"
{{ if .Values.global.imageRegistry }}
image: {{ .Values.global.imageRegistry }}/{{ .Values.image.repository }}:{{ .Values.image.tag }}
{{ else }}
image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
{{ end }}`,
		}},
		"a global registry in an override": {
			files: chartTree{"Chart.yaml": chart, "values.yaml": base, "far.yaml": "global: {imageRegistry: m.io}\n"},
			skips: []string{`"m.io/a:v1" cannot be pinned`, "would also apply to far.yaml:1"},
		},
		"subcharts": {files: chartTree{
			"Chart.yaml": chart + "dependencies: [{name: sub, alias: db}]\n", "charts/x/Chart.yaml": "name: sub\n", "charts/x/values.yaml": pinnedBase,
			"values.yaml": "db:\n  image:\n    «digest: \"<a:v2>\"\n    »tag: v2\n",
			"prod.yaml":   "db:\n  image:\n    «digest: \"<b:v2>\"\n    »repository: b\n",
		}},
		"templates": {
			files: chartTree{"Chart.yaml": chart, "templates/a.yaml": `image: "{{ .Values.a }}:{{ .Values.b | default .Chart.AppVersion }}"
# image: a:1
- image: busybox
  image: {{ .Values.a | default "b:1" }}
  image: {{ include "a.image" (dict "a" .) }}@sha256:{{ .Values.sha }} # why
`},
			skips: []string{`a.yaml:3: the image "busybox"`, "a.yaml:4:"},
		},
		"Flux": {files: chartTree{"r.yaml": resource("helm.toolkit.fluxcd.io", "HelmRelease", "{values: {image: {repository: a, tag: v1«@<a:v1>»}}}")}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, save := range []func(string) string{
				asItIs,
				func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
				func(s string) string { return strings.TrimSuffix(s, "\n") },
			} {
				skips := c.files.pinTwice(t, helmPinner(t), c.path, save)
				for _, want := range c.skips {
					if !strings.Contains(skips, want) {
						t.Errorf("no %q in\n%s", want, skips)
					}
				}
				if strings.Count(skips, "\n") != len(c.skips) {
					t.Errorf("want %d skips, got\n%s", len(c.skips), skips)
				}
			}
		})
	}
}

func TestHelmValuesAreListedUnlessIncluded(t *testing.T) {
	files := chartTree{"values.yaml": "image: a:1\n", "r.yaml": resource("helm.toolkit.fluxcd.io", "HelmRelease", "{values: {image: b:1}}")}
	want := "r.yaml:4: the image \"b:1\" is judged only with --include helm\nvalues.yaml:1: the image \"a:1\" is judged only with --include helm\n"
	if got := files.pinTwice(t, newPinner(t, ""), "", asItIs); got != want {
		t.Errorf("got %s", got)
	}
}

func TestPinningValuesOnlyAdds(t *testing.T) {
	random, p := rand.New(rand.NewPCG(3, 3)), helmPinner(t)
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	quote := func(text string) string { return fmt.Sprintf(pick("%s", `"%s"`, "'%s'"), text) }
	mapping := func(key string, members ...string) string {
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return key + ":" + pick(" {"+strings.Join(members, ", ")+"}\n", "\n  "+strings.Join(members, pick("", " # é世")+"\n  ")+"\n")
	}
	for range 100 {
		files := chartTree{"Chart.yaml": "name: c\n"}
		for i := range 1 + random.IntN(4) {
			key := fmt.Sprintf("x%dImage", i)
			if random.IntN(2) == 0 {
				files["values.yaml"] += mapping(key, "repository: "+quote("a"), "tag: "+quote("v1«@<a:v1>»"), "note: ü")
				files["values-b.yaml"] += mapping(key, "tag: "+quote("v2«@<a:v2>»"))
			} else {
				files["values.yaml"] += mapping(key, "repository: "+quote("b"), "tag: "+quote("v1"), `digest: "«<b:v1>»"`)
				files["values-b.yaml"] += key + pick(":\n  «digest: \"<b:v2>\"\n  »", ":\n # why\n «digest: \"<b:v2>\"\n »") + quote("tag") + ": v2\n"
			}
		}
		newline := pick("\n", "\r\n")
		if skips := files.pinTwice(t, p, "", func(s string) string { return strings.ReplaceAll(s, "\n", newline) }); skips != "" {
			t.Fatal(skips)
		}
	}
}

func TestImagesInABlockOfTextAreListed(t *testing.T) {
	const text = `sidecars: |
  - name: proxy
    image: proxy:1 # why
  - image: done:1@<done:1>
  - image: {{ .Values.other }}
  - image: logo.png
settings: |-
  {
    "image": "a.io/worker:2",
  }
`
	_, plan, err := pin(t.Context(), helmPinner(t), "values.yaml", withHelmDigests(text))
	if err != nil || len(plan.Skipped) != 2 {
		t.Fatalf("%+v, %v", plan, err)
	}
	for i, want := range []string{`values.yaml:3 the image "proxy:1" is in a block`, `values.yaml:9 the image "a.io/worker:2" is in a block`} {
		if got := plan.Skipped[i].Where() + " " + plan.Skipped[i].Why; !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
