package files_test

import (
	"testing"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
)

// What Helm makes of values is tested in test/e2e. Here there is none.

func withoutHelm(t *testing.T) files.Pinner {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	p := newPinner(t, "")
	p.Parser.Include = []formats.Extra{formats.Helm}
	return p
}

func TestValuesThatAreNotRenderedStayAsTheyAre(t *testing.T) {
	const chart, noChart = "apiVersion: v2\nname: c\nversion: 1.0.0\n", "name it with --chart"
	p := withoutHelm(t)
	for name, c := range map[string]buildCase{
		"no Helm": {
			files: map[string]string{"Chart.yaml": chart, "values.yaml": "image: {repository: r.io/a, tag: v1}\n"},
			skips: []string{"install Helm 3 or 4", `"r.io/a:v1" cannot be pinned: the chart is not rendered: Helm is not on PATH`},
		},
		"no registry is assumed": oneBuildFile("values.yaml", "a: {image: nginx:latest}\nb: {image: {repository: r.io/b, tag: v1}}\nc: {image: {tag: v1}}\n",
			`"nginx:latest" is not judged`, "has no repository", `"r.io/b:v1" cannot be pinned`),
		"a global registry": oneBuildFile("values.yaml", "global: {imageRegistry: m.io}\nimage: {registry: r.io, repository: a, tag: latest}\n", noChart),
		"no images": oneBuildFile("values.yaml", `image: logo.png
a: {image: "https://a.io/b", logoImage: img/a.svg, backgroundImage: /a/b, podAnnotations: {image: a:1}}
b: {image: "", git: {repository: a/b, tag: v1}, tag: x, repository: "git@a.io:b", version: 1.2}
c: {image: {repository: "", tag: null, pullPolicy: Always}}
`),
		"a chart's unit test": oneBuildFile("values_test.yaml", "tests:\n- set: {image: {repository: a, tag: v1}}\n  asserts: []\n"),
		"a block of text": oneBuildFile("values.yaml", "sidecars: |\n  - image: proxy:1 # why\n  - image: {{ .Values.other }}\n  - image: logo.png\nx: |-\n  {\"image\": \"a.io/worker:2\"}\n",
			`"proxy:1" is in a block`, `"a.io/worker:2" is in a block`),
		"a release":           oneBuildFile("r.yaml", resource("helm.toolkit.fluxcd.io", "HelmRelease", "{values: {image: {repository: a, tag: v1}}}"), noChart),
		"an unknown resource": oneBuildFile("r.yaml", resource("a.example", "Thing", "{image: {repository: a/b}, source: {repository: c/d}}"), `the image "a/b" of Thing`),
	} {
		t.Run(name, func(t *testing.T) { c.run(t, p) })
	}
}

func TestHelmValuesAreListedUnlessIncluded(t *testing.T) {
	buildCase{
		files: map[string]string{
			"c/Chart.yaml": "name: c\ndependencies:\n- {name: db, repository: 'oci://r.io/charts'}\n", "c/values.yaml": "image: a:1\n", "c/templates/a.yaml": "",
			"r.yaml": resource("helm.toolkit.fluxcd.io", "HelmRelease", "{values: {image: b:1}}"),
		},
		skips: []string{`"r.io/charts" is a chart`, "these are Helm templates", `"a:1" is judged only with --include helm`, `"b:1" is judged only with --include helm`},
	}.run(t, newPinner(t, ""))
}
