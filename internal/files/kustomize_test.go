package files_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge/core"
)

// overlays has the text of files by their paths. «…» is what pin must add, and <a:1> is the digest of a:1.
type overlays map[string]string

var (
	addedByPin  = regexp.MustCompile(`«[^»]*»`)
	namedDigest = regexp.MustCompile(`<(\w+:\w+)>`)
)

func withNamedDigests(text string) string {
	return namedDigest.ReplaceAllStringFunc(text, func(name string) string {
		ref, _ := image.Parse(strings.Trim(name, "<>"))
		return digest.FromString(ref.String()).String()
	})
}

func (o overlays) write(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range o {
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(withNamedDigests(addedByPin.ReplaceAllString(text, ""))), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
}

// pinTwice expects the additions from the first run, and nothing from the second.
func (o overlays) pinTwice(t *testing.T, p files.Pinner, path string) {
	t.Helper()
	o.write(t)
	for range 2 {
		files, errs := p.Parser.Collect(t.Context(), []string{path}, nil)
		plan, err := p.Plan(t.Context(), files)
		if err = errors.Join(append(errs, err, plan.Write())...); err != nil {
			t.Fatalf("%v in %q", err, o)
		}
		for name, text := range o {
			got, err := fs.ReadFile(os.DirFS("."), name)
			if diff := cmp.Diff(withNamedDigests(strings.NewReplacer("«", "", "»", "").Replace(text)), string(got)); diff != "" || err != nil {
				t.Fatalf("%s: %v %s", name, err, diff)
			}
		}
	}
}

func shopPod(written string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: shop}\nspec:\n  containers:\n  - name: web\n    image: " + written + "\n"
}

// addedEntry is a new entry for an image with the tag 1.
func addedEntry(name string) string {
	return fmt.Sprintf("\n- name: \"%s:1\"\n  newTag: \"1@<%[1]s:1>\"", name)
}

// onBase adds a base with one image.
func (o overlays) onBase(written string) overlays {
	o["base/pod.yaml"] = shopPod(written)
	o["base/kustomization.yaml"] = "resources: [pod.yaml]\n"
	return o
}

const (
	usesBase   = "resources: [../base]\n"
	renamesToB = usesBase + "images:\n- name: a\n  newName: b"
	prodFile   = "prod/kustomization.yaml"
	devFile    = "dev/Kustomization"
)

func TestEachBuiltImageGetsItsOwnDigest(t *testing.T) {
	const flowEntry = `{"name": "a:1", "newTag": "1@<a:1>"}`
	for name, test := range map[string]struct {
		files      overlays
		path, only string
	}{
		"two tags": {files: overlays{
			prodFile: usesBase + "images:\n- name: a\n  newTag: '2«@<a:2>»' # new\n",
			devFile:  usesBase + `imageTags: [{name: a, newTag: "3«@<a:3>»"}]`,
		}.onBase("a")},
		"kept and renamed":           {files: overlays{devFile: usesBase, prodFile: renamesToB + "«" + addedEntry("b") + "»\n"}.onBase("a:1«@<a:1>»")},
		"a digest that newName kept": {files: overlays{prodFile: renamesToB + "«" + addedEntry("b") + "»"}.onBase("a:1@<a:1>")},
		"only the kept one":          {only: "docker.io/library/a", files: overlays{devFile: usesBase + "«images:" + addedEntry("a") + "\n»", prodFile: renamesToB}.onBase("a:1")},
		"the renamed one fails":      {files: overlays{devFile: usesBase + "«images:" + addedEntry("a") + "\n»", prodFile: renamesToB + "missing"}.onBase("a:1")},
		"a patch": {files: overlays{
			prodFile: usesBase + "patches: [{path: p.yaml}]", "prod/p.yaml": shopPod("a:2«@<a:2>»"),
		}.onBase("a:1")},
		"an anchor":         {files: overlays{prodFile: usesBase + "nameSuffix: &v '1'\nimages:\n- name: a\n  newTag: *v«" + addedEntry("a") + "»\n"}.onBase("a")},
		"a remote base":     {files: overlays{prodFile: "resources: ['https://git.example/x']\nimages:\n- name: a\n  newTag: v1«@<a:v1>»\n"}},
		"no images":         {path: "prod", files: overlays{prodFile: usesBase + "«images:" + addedEntry("a") + "\n»---\n"}.onBase("a:1")},
		"null images":       {path: "prod", files: overlays{prodFile: "images: # none«" + addedEntry("a") + "»\n" + usesBase}.onBase("a:1")},
		"empty images":      {path: "prod", files: overlays{prodFile: usesBase + "images: [«" + flowEntry + "»]"}.onBase("a:1")},
		"JSON":              {path: "prod", files: overlays{prodFile: `{"resources": ["../base"], "images": [{"name": "z"}«, ` + flowEntry + `»]}`}.onBase("a:1")},
		"JSON, with no key": {path: "prod", files: overlays{prodFile: `{«"images": [` + flowEntry + `], »"resources": ["../base"]}`}.onBase("a:1")},
		"one entry, two tags": {files: overlays{
			"kustomization.yaml": "resources: [pod.yaml]\nimages:\n- {name: a, newName: b}«" + addedEntry("b") + strings.ReplaceAll(addedEntry("b"), "1", "2") + "»",
			"pod.yaml":           shopPod("a:1") + "  - {name: side, image: 'a:2'}\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPinner(t, "")
			p.KeepGoing = true
			if test.only != "" {
				var err error
				if p.Only, err = image.ParsePatterns(test.only); err != nil {
					t.Fatal(err)
				}
			}
			test.files.pinTwice(t, p, filepath.Clean(test.path))
		})
	}
}

func TestPinOnlyAddsToAKustomization(t *testing.T) {
	random, p := rand.New(rand.NewPCG(3, 3)), newPinner(t, "")
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 150 {
		quoted := func(text string) string { return fmt.Sprintf(pick("%s", "'%s'", `"%s"`, "&x %s"), text) }
		tag := fmt.Sprintf(pick("%s", "'%s'", `"%s"`), "v2«@<a:v2>»")
		comment := pick("", " # ü世 }", "  ")
		entries := pick(
			"- name: a\n  newTag: "+tag+comment,
			"-   newTag:\n      "+tag+comment+"\n    name: a",
			"- {newTag: "+tag+" , name: a}"+comment,
			"- name: a\n  newName: "+quoted("b")+comment+"«"+addedEntry("b")+"»",
			"- {name: a, newName: "+quoted("b")+"\n  }"+comment+"«"+addedEntry("b")+"»",
		)
		list := "images:" + comment + strings.ReplaceAll("\n"+entries, "\n", pick("\n", "\n  "))
		text := pick("", "---\n", "# é\n") + pick(usesBase+list, list+"\n\n"+usesBase) + pick("", "\n", "\n# end\n")
		text = pick("", "\ufeff") + strings.ReplaceAll(text, "\n", pick("\n", "\r\n"))
		overlays{prodFile: text}.onBase("a:1").pinTwice(t, p, ".")
	}
}

func TestCheckJudgesWhatKustomizeWouldBuild(t *testing.T) {
	const latest = "images:\n- name: a\n  newTag: latest\n"
	deep := overlays{}
	for i := range 33 {
		deep[fmt.Sprintf("%02d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../%02d]", i+1)
	}
	for name, test := range map[string]struct {
		files overlays
		want  []string
	}{
		"latest in an overlay": {overlays{prodFile: usesBase + latest}.onBase("a:1"), []string{prodFile + ":4 ForbiddenTag a:latest"}},
		"a bare name, tagged":  {overlays{prodFile: usesBase + "images: [{name: a, newTag: v1}]"}.onBase("a"), nil},
		"one finding for two":  {overlays{prodFile: usesBase, devFile: usesBase}.onBase("a"), []string{"base/pod.yaml:7 ForbiddenTag a"}},
		"the name as written":  {overlays{prodFile: usesBase + latest}.onBase("docker.io/library/a:1"), nil},
		"a namespace":          {overlays{prodFile: usesBase + "namespace: prod"}.onBase("a:dev"), []string{"base/pod.yaml:7 ForbiddenTag a:dev"}},
		"a used overlay's tag": {overlays{prodFile: usesBase + latest, devFile: "resources: [../prod]\nimages: [{name: a, newTag: v1}]"}.onBase("a"), []string{prodFile + ":4 ForbiddenTag a:latest"}},
		"a patch for one namespace": {overlays{
			prodFile: usesBase + "namespace: prod", devFile: usesBase + "namespace: dev",
			"kustomization.yaml": "resources: [dev, prod]\npatches: [{path: p.yaml, target: {namespace: dev}}]", "p.yaml": shopPod("a:2"),
		}.onBase("a:dev"), []string{"base/pod.yaml:7 ForbiddenTag a:dev"}},
		"an unused component":            {overlays{prodFile: "kind: Component\n" + latest}, []string{prodFile + ":4 ForbiddenTag a:latest"}},
		"another image's digest":         {overlays{prodFile: renamesToB}.onBase("a:1@<a:1>"), []string{`has the digest of "a:1"`}},
		"a missing file":                 {overlays{prodFile: "resources: [made.yaml]"}, []string{prodFile + `:1 "made.yaml" does not exist`}},
		"a remote resource":              {overlays{prodFile: "resources: ['https://u:secret@git.example/x']"}, []string{prodFile + ":1 a remote resource is not fetched"}},
		"a chart":                        {overlays{prodFile: "helmCharts: [{name: x}]"}, []string{"the chart is not rendered"}},
		"an inline patch":                {overlays{prodFile: "resources: ['https://git.example/x']\npatches:\n- patch: '[{op: add, path: /spec/replicas, value: 1}]'\n- patch: '[{op: add, path: /spec/containers/0/image, value: a}]'"}, []string{"is not fetched", ":4 this item of patches may set an image"}},
		"a patch that kustomize applies": {overlays{prodFile: usesBase + "patches:\n- target: {kind: Pod}\n  patch: |\n    - {op: add, path: /spec/containers/0/image, value: b}"}.onBase("a"), []string{prodFile + ":3 ForbiddenTag b"}},
		"a misspelt key":                 {overlays{prodFile: usesBase + "imagez: []"}.onBase("a:1"), []string{prodFile + ":2: kustomize refuses it"}},
		"a JSON patch":                   {overlays{prodFile: "patchesJson6902: [{path: p.yaml}]", "prod/p.yaml": "- {op: add, path: /spec/containers/0/image, value: a}"}, []string{`"p.yaml" may set an image`}},
		"a misspelt kind":                {overlays{prodFile: "kind: Kustomisation"}, []string{"the kind must be Kustomization or Component"}},
		"a cycle":                        {overlays{prodFile: "resources: [.]"}, []string{prodFile + `:1: "." leads back to this kustomization`}},
		"too deep":                       {deep, []string{"does not exist", "nest more than 32 deep"}},
		"a name that is no regex":        {overlays{prodFile: "images: [{name: 'a('}]"}, []string{"regular expression"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.files.write(t)
			p := newPinner(t, "namespaces: [{match: [prod], forbiddenTags: [dev]}]")
			read, errs := p.Parser.Collect(t.Context(), []string{"."}, nil)
			c := core.New(core.Options{Now: time.Now, Log: slog.New(slog.DiscardHandler)})
			report := files.Checker{Core: c, Policy: p.Subject.Rules.Policy, Offline: true}.Check(t.Context(), read, errs)
			var got []string
			for _, f := range report.Findings {
				got = append(got, fmt.Sprint(f.Where(), " ", f.Reason, " ", f.Image))
			}
			for _, s := range report.Skipped {
				got = append(got, s.Where()+" "+s.Why)
			}
			if got = append(got, report.Errors...); !slices.EqualFunc(got, test.want, strings.Contains) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
