//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pinner.dev/pinner/test/rig"
)

const (
	joined     = "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
	withDigest = joined + "{{ with .Values.image.digest }}@{{ . }}{{ end }}"
	orAppTag   = "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
	shopValues = "image:\n  repository: §/shop\n  tag: 1.4.0\n"
	tagAsLabel = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, labels: {version: {{ .Values.image.tag | default .Chart.AppVersion | trunc 30 | quote }}}}\n"
	alone      = "helm template chart"
	shop       = "§/shop:1.4.0"
)

// components has an image that takes the shared tag, one that adds its name to that, and one with its own.
const (
	componentValues = "image:\n  repository: §/shop\n  tag: ''\nparts:\n  db:\n    own: {repository: '§/db', tag: 1.5.0}\n  slim:\n    port: 80\n"
	components      = "apiVersion: v1\nkind: Pod\nmetadata: {name: shop}\nspec:\n  containers:\n  - name: main\n    image: " + orAppTag + `
{{- range $name, $c := .Values.parts }}
  - name: {{ $name }}
    image: {{ ($c.own).repository | default $.Values.image.repository }}:{{ ($c.own).tag | default (print ($.Values.image.tag | default $.Chart.AppVersion) "-" $name) }}
{{- end }}
`
)

func podOf(images ...string) string {
	text := "apiVersion: v1\nkind: Pod\nmetadata: {name: shop}\nspec:\n  containers:\n"
	for i, image := range images {
		text += fmt.Sprintf("  - name: c%d\n    image: \"%s\"\n", i, image)
	}
	return text
}

// chartOf is in the folder chart. more has further paths and texts, in turn.
func chartOf(values, template string, more ...string) folder {
	files := folder{"chart/Chart.yaml": "apiVersion: v2\nname: chart\nversion: 1.0.0\nappVersion: 1.4.0\n", "chart/values.yaml": values, "chart/templates/all.yaml": template}
	for pair := range slices.Chunk(more, 2) {
		files[pair[0]] = pair[1]
	}
	return files
}

func application(helm string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: shop}\nspec:\n  source:\n    path: chart\n    helm:\n      " + helm + "\n"
}

func helmRelease(chart, source, rest string) string {
	return fmt.Sprintf("apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop}\nspec:\n  chart: {spec: {%s, sourceRef: {kind: %s, name: shop}}}\n  %s\n", chart, source, rest)
}

func pinnedAlone(files folder, images string, skips ...string) renderCase {
	return renderCase{files: files, renders: map[string]string{alone: images, "helm3 template chart": images}, skips: skips}
}

func TestHelmProvesEachEdit(t *testing.T) {
	t.Parallel()
	const (
		twoRegistries = "global: {imageRegistry: '¶'}\nimage: {registry: '§', repository: shop, tag: 1.4.0}\n"
		worker        = "{{ .Values.worker.image.repository }}:{{ .Values.worker.image.tag }}"
		workerValues  = "worker:\n  enabled: false\n  image: {repository: '§/worker', tag: 1.5.0}\n"
		ifWorker      = "{{- if .Values.worker.enabled }}\n  - name: w\n    image: " + worker + "\n{{- end }}\n"
		underProd     = alone + " -f chart/prod.yaml"
	)
	sharesTag := podOf("§/db:{{ .Values.image.tag }}")
	for name, c := range map[string]renderCase{
		"the tag as a version": pinnedAlone(chartOf(shopValues,
			"apiVersion: monitoring.coreos.com/v1\nkind: Prometheus\nmetadata: {name: p}\nspec:\n  image: "+joined+"\n  version: {{ .Values.image.tag }}\n"),
			shop, "would spoil spec.version; use pinner as a post-renderer"),
		"the tag as a label":         pinnedAlone(chartOf(shopValues, podOf(joined)+tagAsLabel), shop, "would spoil metadata.labels.version"),
		"a label and a digest key":   pinnedAlone(chartOf(shopValues+"  digest:\n", podOf(withDigest)+tagAsLabel), shop+"@"),
		"a label and a sha key":      pinnedAlone(chartOf(shopValues+"  sha: ''\n", podOf(joined+"{{ with .Values.image.sha }}@sha256:{{ . }}{{ end }}")+tagAsLabel), shop+"@"),
		"a label, a key and no tag":  pinnedAlone(chartOf("image: {repository: '§/shop', tag: '', digest: ''}", podOf(orAppTag+"{{ with .Values.image.digest }}@{{ . }}{{ end }}")+tagAsLabel), shop+"@"),
		"a digest key with a switch": pinnedAlone(chartOf(shopValues+"  digest: ''\n  useDigest: false\n", podOf(joined+"{{ if .Values.image.useDigest }}@{{ .Values.image.digest }}{{ end }}")), shop+"@"),
		"that switch and a label":    pinnedAlone(chartOf(shopValues+"  digest: ''\n  useDigest: false\n", podOf(joined+"{{ if .Values.image.useDigest }}@{{ .Values.image.digest }}{{ end }}")+tagAsLabel), shop+"@"),
		"one tag of two is compared": pinnedAlone(chartOf(shopValues+workerValues, podOf(joined, worker)+`{{ if semverCompare ">1.0.0" .Values.image.tag }}  hostname: new{{ end }}`), shop+" §/worker:1.5.0@", "Helm fails"),
		"a tag that changes a hash":  pinnedAlone(chartOf(shopValues+workerValues, podOf(joined, worker)+"  hostname: {{ sha1sum .Values.image.tag }}"), shop+" §/worker:1.5.0@", "would also change spec.hostname"),
		"one tag for two images":     pinnedAlone(chartOf(shopValues, podOf(joined, "§/worker:{{ .Values.image.tag }}")), shop+" §/worker:1.4.0", "would go to both", "worker"),
		"a suffix after the tag":     pinnedAlone(chartOf(shopValues, podOf(joined+"-slim")), shop+"-slim", "would spoil spec.containers[0].image"),
		"the image's registry first": pinnedAlone(chartOf(twoRegistries, podOf("{{ .Values.image.registry | default .Values.global.imageRegistry }}/"+joined)), shop+"@"),
		"the global registry first":  pinnedAlone(chartOf(twoRegistries, podOf("{{ .Values.global.imageRegistry | default .Values.image.registry }}/"+joined)), "¶/shop:1.4.0@"),
		"appVersion":                 pinnedAlone(chartOf("image:\n  repository: §/shop\n  tag: ''\n", podOf(orAppTag)), shop+"@"),
		"appVersion, with no key":    pinnedAlone(chartOf("image:\r\n  repository: §/shop\r\n", podOf("{{ .Values.image.repository }}:{{ .Values.image.tag | default (print `v` .Chart.AppVersion) }}")), "§/shop:v1.4.0@"),
		"a key of another name":      pinnedAlone(chartOf("shopVersion: 1.4.0\nimageName: x\n", podOf("§/shop:{{ .Values.shopVersion }}")), shop+"@"),
		"random text":                pinnedAlone(chartOf(shopValues, podOf(joined)+"  random: {{ randAlpha 20 }}{{ now.UnixNano }}\n"), shop+"@"),
		"an image in a template":     pinnedAlone(chartOf(shopValues, podOf(joined, "§/db:1.4.0", "busybox")), shop+"@ §/db:1.4.0@ busybox", `"busybox" cannot be pinned: RegistryNotAllowed`),
		"an operator's argument":     pinnedAlone(chartOf(shopValues+workerValues, podOf(joined)+"    args: ['--image: "+worker+" ']\n"), shop+"@ §/worker:1.5.0@"),
		"a schema that forbids it":   pinnedAlone(chartOf(shopValues, podOf(joined), "chart/values.schema.json", `{"properties": {"image": {"properties": {"tag": {"maxLength": 9}}}}}`), shop, "Helm fails"),
		"a suffix after appVersion, and a digest key": pinnedAlone(chartOf("image:\n  repository: §/shop\n  tag: ''\n  digest: ''\n",
			podOf(orAppTag+"-slim{{ with .Values.image.digest }}@{{ . }}{{ end }}")), shop+"-slim@"),
		"components that share a tag": pinnedAlone(chartOf(componentValues, components), shop+" §/db:1.5.0@ "+shop+"-slim@", "is that of several components"),
		"components whose own tags are not read": pinnedAlone(chartOf(componentValues, strings.Replace(components, "($c.own).tag", "ternary ($c.own).tag `` (eq $name `db`)", 1)),
			shop+" §/db:1.5.0@ "+shop+"-slim", `1.4.0" cannot be pinned`, `slim" cannot be pinned`),
		"components whose shared tag is given": pinnedAlone(chartOf(strings.Replace(componentValues, "tag: ''", "tag: 1.4.0", 1), components),
			shop+" §/db:1.5.0@ "+shop+"-slim", `1.4.0" cannot be pinned`, `slim" cannot be pinned`),
		"a component that is off": {
			files:   chartOf(shopValues+workerValues, podOf(joined)+ifWorker),
			renders: map[string]string{alone: shop + "@", alone + " --set worker.enabled=true": shop + "@ §/worker:1.5.0@"},
		},
		"a required value": {
			files:   chartOf(shopValues+"host:\n", podOf(joined)+`  hostname: {{ required "say where" .Values.host }}`),
			renders: map[string]string{alone + " --set host=a": shop + "@"},
		},
		"a value that only its tests give": {
			files:   chartOf(shopValues, podOf(joined)+`{{ if ne .Values.mode "a" }}{{ fail "no" }}{{ end }}`, "chart/ci/a-values.yaml", "mode: a"),
			renders: map[string]string{alone + " --set mode=a": shop + "@"},
		},
		"an override of the repository": {
			files:   chartOf(shopValues, podOf(joined), "chart/ci/fork.json", `{"image": {"repository": "§/db"}}`),
			renders: map[string]string{alone: shop + "@", alone + " -f chart/ci/fork.json": "§/db:1.4.0@"},
		},
		"two overrides that may be used together": {
			files:   chartOf(shopValues, podOf(joined), "chart/prod.yaml", "image: {tag: 1.5.0, repository: '§/shop'}", "chart/eu.yaml", "image: {repository: '§/db'}"),
			renders: map[string]string{underProd: "§/shop:1.5.0@", alone + " -f chart/eu.yaml": "§/db:1.4.0"}, skips: []string{"would overrule chart/prod.yaml:1", "would go to both"},
		},
		"a component that is off and shares the tag": {
			files:   chartOf(shopValues+"job: {enabled: false}\n", podOf(joined), "chart/templates/job.yaml", "{{ if .Values.job.enabled }}\n"+sharesTag+"{{ end }}"),
			renders: map[string]string{alone + " --set job.enabled=true": shop + " §/db:1.4.0"}, skips: []string{"would go to both", "db:1.4.0"},
		},
		"an upgrade that shares the tag": {
			files:   chartOf(shopValues, podOf(joined), "chart/templates/job.yaml", "{{ if .Release.IsUpgrade }}\n"+sharesTag+"{{ end }}"),
			renders: map[string]string{alone + " --is-upgrade": shop + " §/db:1.4.0"}, skips: []string{"would go to both", "db:1.4.0"},
		},
		"values that bring in a use of the tag": {
			files:   chartOf(shopValues, podOf(joined)+"{{ if .Values.mode }}\n---\n"+sharesTag+"{{ end }}", "chart/values-b.yaml", "mode: b"),
			renders: map[string]string{alone + " -f chart/values-b.yaml": shop + " §/db:1.4.0"}, skips: []string{"would go to both"},
		},
		"a release with values that are out of sight": pinnedAlone(chartOf(shopValues, podOf(joined), "flux.yaml", helmRelease("chart: chart", "GitRepository", "valuesFrom: [{kind: ConfigMap, name: a}]")),
			shop, "valuesFrom are out of sight"),
		"an ApplicationSet for any chart": pinnedAlone(chartOf(shopValues, podOf(joined), "set.yaml",
			strings.Replace(application("parameters: [{name: image.repository, value: other}]"), "path: chart", "path: '{{path}}'", 1)), shop, "set.yaml:8: skipped", "would also apply to set.yaml:8"),
		"a release that an overlay patches": pinnedAlone(chartOf(shopValues, podOf(joined), "app/flux.yaml", helmRelease("chart: chart", "GitRepository", "values: {image: {tag: 1.5.0}}"),
			"app/kustomization.yaml", "resources: [flux.yaml]\npatches:\n- target: {kind: HelmRelease}\n  patch: |\n    - {op: add, path: /spec/values/image/repository, value: other}\n"),
			shop, "app/flux.yaml:6: skipped", "a kustomization patches"),
		"an override of a digest key": {
			files:   chartOf(shopValues+"  digest: ''\n", podOf(withDigest)+tagAsLabel, "chart/prod.yaml", "\ufeffimage:\r\n  tag: 1.5.0\r\n"),
			renders: map[string]string{alone: shop + "@", underProd: "§/shop:1.5.0@"},
		},
		"an override outside the run": {
			files: chartOf(shopValues, podOf(joined), "chart/prod.yaml", "image: {repository: '§/db'}"), args: "chart/values.yaml",
			renders: map[string]string{alone: shop, underProd: "§/db:1.4.0"}, skips: []string{"would go to both"},
		},
		"an override of no known chart": {
			files:   chartOf(shopValues, podOf(joined), "envs/values.yaml", "image: {repository: acme/db}"),
			renders: map[string]string{alone + " -f envs/values.yaml": "acme/db:1.4.0"}, skips: []string{"name it with --chart", "would also apply to envs/values.yaml:1"},
		},
		"values whose chart is out of sight": {
			files: chartOf(twoRegistries, podOf("{{ .Values.image.registry }}/"+joined), "ours/values.yaml", "image: {repository: shop, tag: 1.5.0}"), args: "ours",
			renders: map[string]string{alone + " -f ours/values.yaml": "§/shop:1.5.0"}, skips: []string{"name it with --chart"},
		},
		"values with --chart": {
			files: chartOf(twoRegistries, podOf("{{ .Values.image.registry }}/"+joined), "ours/values.yaml", "image: {repository: shop, tag: 1.5.0}"), args: "--chart chart ours",
			renders: map[string]string{alone + " -f ours/values.yaml": "§/shop:1.5.0@", alone: shop},
		},
		"a subchart": {
			files: chartOf("cache: {image: {tag: 1.5.0}}\n", "",
				"chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\ndependencies: [{name: db, alias: cache, version: 1.0.0}, {name: db, version: 1.0.0}]\n",
				"chart/charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n", "chart/charts/db/values.yaml", shopValues, "chart/charts/db/templates/a.yaml", podOf(joined)),
			renders: map[string]string{alone: "§/shop:1.5.0@ " + shop + "@"},
		},
		"a later override": {
			files:   chartOf(shopValues+"  digest: ''\n", podOf(withDigest)),
			renders: map[string]string{alone: shop + "@", alone + " --set image.tag=1.6.0": "§/shop:1.6.0"},
		},
		"a digest key under an Application": pinnedAlone(chartOf(shopValues+"  digest: ''\n", podOf(withDigest)+tagAsLabel, "app.yaml", application("releaseName: a")), shop, "cannot be pinned"),
		"a digest key beside Flux's marker": pinnedAlone(chartOf("image:\n  repository: §/shop\n  digest: ''\n  tag: 1.4.0 # {\"$imagepolicy\": \"a:b:tag\"}\n", podOf(withDigest)+tagAsLabel), shop, "cannot be pinned"),
	} {
		t.Run(name, c.run)
	}
}

func TestADigestSplitOverTwoKeysIsReadAsOne(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, chartOf("", podOf(joined)))
	_, sum, _ := strings.Cut(w.pinned[w.hosts.Replace(shop)], "sha256:")
	w.write("chart/values.yaml", "image: {repository: '§/shop@sha256', tag: '"+sum+"'}")
	w.run("pinner pin --include all --update --exit-code --strict .").OK(t)
	w.run("pinner check --include all --strict .").OK(t)
}

func TestAChartThatDropsTheTagForADigest(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, chartOf(shopValues+"  digest: ''\n",
		podOf("{{ .Values.image.repository }}{{ with .Values.image.digest }}@{{ . }}{{ else }}:{{ .Values.image.tag }}{{ end }}")+tagAsLabel))
	for _, flag := range []string{"", "--update"} {
		w.moveTags()
		w.run("pinner pin --include helm --strict . " + flag).OK(t)
		w.expect(alone, strings.Replace(w.pinned[w.hosts.Replace(shop)], ":1.4.0", "", 1))
	}
}

func TestATagThatWasCopiedFromAChartIsListedOnceTheChartMovesOn(t *testing.T) {
	t.Parallel()
	const head = "apiVersion: v2\nname: chart\nversion: 1.0.0\ndependencies: [{name: db, version: 1.0.0}]\nappVersion: "
	w := newWorkspace(t, chartOf("image:\r\n  repository: §/shop\r\n  tag: # why\r\n", podOf(orAppTag), "chart/Chart.yaml", head+"1.4.0",
		"db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n",
		"db/templates/a.yaml", podOf(joined, "{{ .Values.worker.image.repository }}:{{ .Values.worker.image.tag }}")))
	pack := func(tag string) {
		w.write("db/values.yaml", "image: {repository: '§/db', tag: "+tag+"}\nworker: {image: {repository: '§/worker', tag: 1.4.0}}")
		w.run("helm package db -d chart/charts").OK(t)
	}
	const pin = "pinner pin --include helm --strict chart"
	pack("1.4.0")
	w.run(pin).OK(t)
	w.expect(alone, "§/db:1.4.0@ §/worker:1.4.0@ "+shop+"@")
	w.run(pin + " --exit-code").OK(t)

	pack("1.5.0")
	w.write("chart/Chart.yaml", head+"1.6.0")
	moved := w.run("pinner check --include helm --strict chart")
	moved.Refused(t, `which now has "1.5.0"`, `which now has "1.6.0"`)
	equal(t, moved.Stderr, strings.Count(moved.Stderr, ": skipped: "), 2)
}

func TestAComponentsOwnTagHidesNoChangeOfTheSharedOne(t *testing.T) {
	t.Parallel()
	const pin = "pinner pin --include all ."
	for name, text := range map[string]string{"app.yaml": application("releaseName: a"), "envs/values.yaml": "image: {tag: 1.5.0}"} {
		w := newWorkspace(t, chartOf(componentValues, components, name, text))
		w.run(pin).OK(t)
		equal(t, "a copied tag under "+name, strings.Contains(w.read("chart/values.yaml"), "copied"), false)
	}

	w := newWorkspace(t, chartOf(componentValues, components))
	w.run(pin).OK(t)
	pinned := w.read("chart/values.yaml")
	contains(t, pinned, "# copied from the chart's 1.4.0 in place of image.tag")
	w.run(pin + " --exit-code").OK(t)
	w.write("chart/values.yaml", strings.Replace(pinned, "tag: ''", "tag: 1.5.0", 1))
	w.run("pinner check --include all --strict .").Refused(t, `which now has "1.5.0"`)
}

func TestReleasesGetTheirOwnDigests(t *testing.T) {
	t.Parallel()
	releases := map[string]string{
		"parameters.yaml": application("parameters: [{name: image.tag, value: 1.5.0«»}]"),
		"object.yaml":     application("valuesObject: {image: {tag: '1.5.0«»'}}"),
		"text.yaml":       application("values: |\r\n        # why\r\n        image:\r\n\r\n          tag: 1.5.0«»\r"),
		"files.yaml":      application("valueFiles: [$values/envs/prod.yaml]"),
		"envs/prod.yaml":  "image: {tag: 1.5.0«»}",
		"flux.yaml":       helmRelease("chart: ./chart", "GitRepository", "values: {image: {tag: 1.5.0«»}}"),
		"set.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: a}\nspec:\n  template:\n    metadata: {name: '{{name}}'}\n" +
			"    spec: {sources: [{path: chart, helm: {parameters: [{name: image.tag, value: 1.5.0«»}]}}]}\n",
	}
	w := newWorkspace(t, chartOf(shopValues+"  digest: ''\n", podOf(withDigest)))
	for name, text := range releases {
		w.write(name, strings.ReplaceAll(text, "«»", ""))
	}
	w.run("pinner pin --include all --strict .").OK(t)
	_, tag, _ := strings.Cut(w.pinned[w.hosts.Replace("§/shop:1.5.0")], "shop:")
	for name, text := range releases {
		equal(t, name, w.read(name), strings.ReplaceAll(text, "1.5.0«»", tag))
	}
	w.expect(alone, shop+"@")
	w.expect(alone+" --set image.tag="+tag, "§/shop:1.5.0@")
	w.expect(alone+" --set image.tag=1.6.0", "§/shop:1.6.0")
}

func TestFluxMovesAMarkedTagAndTheNewBuildRuns(t *testing.T) {
	t.Parallel()
	const marker = ` # {"$imagepolicy": "flux-system:shop:tag"}` + "\n"
	w := newWorkspace(t, chartOf("image:\n  repository: §/shop\n  digest: ''\n  tag: 1.4.0"+marker, podOf(withDigest),
		"app/pod.yaml", podOf("§/shop"), "app/kustomization.yaml", "resources: [pod.yaml]\nimages:\n- name: §/shop\n  newTag: 1.4.0"+marker))
	w.run("pinner pin --include all --strict .").OK(t)
	for name, line := range map[string]string{"chart/values.yaml": alone, "app/kustomization.yaml": "kustomize build app"} {
		w.expect(line, shop+"@")
		w.write(name, regexp.MustCompile(`\S+ #`).ReplaceAllString(w.read(name), "1.5.0 #"))
		w.expect(line, "§/shop:1.5.0")
	}
}

func TestAChartThatHelmRefusesIsAnError(t *testing.T) {
	t.Parallel()
	for want, files := range map[string]folder{
		"chart/values.yaml:3: ":                         chartOf("image:\n  repository: a\n   tag: '{{ b }}'\n", podOf(joined)),
		"chart/templates/all.yaml:2: Helm refuses this": chartOf(shopValues, "a: b\n{{ nothing }}"),
		"chart/Chart.yaml:2: ":                          chartOf(shopValues, "", "chart/Chart.yaml", "name: a\n version: b\n"),
		"chart/Chart.yaml: Helm refuses this":           chartOf(shopValues, "", "chart/Chart.yaml", "apiVersion: v2\nname: a\n"),
	} {
		got := newWorkspace(t, files).run("pinner check --include all .")
		equal(t, got.String(), got.Code, 2)
		contains(t, got.Stderr, want)
	}
}

func TestNoPasswordIsPrinted(t *testing.T) {
	t.Parallel()
	got := newWorkspace(t, chartOf(shopValues+"password: hunter2\n", podOf(joined),
		"chart/values.schema.json", `{"properties": {"password": {"pattern": "^x"}}}`,
		"chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\ndependencies: [{name: a, repository: 'https://charts.example/a?token=hunter2'}]",
		"app/kustomization.yaml", "patches: [{patch: 'password: hunter2'}]")).run("pinner check --offline --include all .")
	contains(t, got.Stderr, "'/password'", "no plain URL", "kustomize refuses it")
	equal(t, got.String(), strings.Contains(got.String(), "hunter2"), false)
}

func TestAChartIsFetchedOnlyIfThatIsAllowed(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	w := newWorkspace(t, chartOf(shopValues, podOf(joined)))
	web := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(filepath.Join(w.dir, "packed"))).ServeHTTP(out, req)
	}))
	defer web.Close()
	w.write("chart/values.schema.json", `{"properties": {"image": {"\u0024ref": "`+web.URL+`/schema.json"}}}`)
	w.run("helm package chart -d packed").OK(t)
	w.run("helm repo index packed --url " + web.URL).OK(t)
	registry := rig.StartRegistry(t)
	w.run("helm push packed/chart-1.0.0.tgz oci://" + registry.Host + "/charts --ca-file " + registry.CAFile).OK(t)
	policy := strings.Replace(rig.ReadFile(t, w.config), "hosts: [", fmt.Sprintf("hosts: [{host: %q, caFile: %q}, ", registry.Host, registry.CAFile), 1)
	rig.WriteFile(t, filepath.Dir(w.config), "policy.yaml", policy)

	const values = "values: {image: {tag: 1.5.0}}"
	source := func(url string) string {
		return helmRelease("chart: chart, version: 1.0.0", "HelmRepository", values) + "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: shop}\nspec: {url: '" + url + "'}\n"
	}
	parent := "apiVersion: v2\nname: parent\nversion: 1.0.0\ndependencies: [{name: chart, version: 1.0.0, repository: '" + web.URL + "'}]\n"
	w.write("parent/Chart.yaml", parent)
	for _, c := range []struct{ name, text, flag string }{
		{"web/a.yaml", source(web.URL), "--chart-repo " + web.URL + "/"},
		{"oci/a.yaml", source("oci://" + registry.Host + "/charts"), "--allow " + registry.Host},
		{"parent/values.yaml", "chart: {image: {tag: 1.5.0}}", "--chart-repo " + web.URL},
		{"archive/values.yaml", "image: {tag: 1.5.0}", "--chart packed/chart-1.0.0.tgz"},
		{"named/values.yaml", "image: {tag: 1.5.0}", "--chart oci://" + registry.Host + "/charts/chart:1.0.0"},
	} {
		w.write(c.name, c.text)
		requests.Store(0)
		line := "pinner pin --include helm --strict " + filepath.Dir(c.name)
		w.run(line).Refused(t, "--chart")
		equal(t, "requests that nobody allowed", requests.Load(), 0)
		equal(t, c.name, w.read(c.name), c.text)
		w.run(line + " " + c.flag).OK(t)
		_, tag, _ := strings.Cut(w.pinned[w.hosts.Replace("§/shop:1.5.0")], "shop:")
		equal(t, c.name, w.read(c.name), strings.Replace(c.text, "1.5.0", tag, 1))
		equal(t, "requests for the schema", requests.Load() > 0, strings.Contains(c.flag, web.URL))
	}
}

func TestKustomizeProvesEachEdit(t *testing.T) {
	t.Parallel()
	const (
		build   = "kustomize build prod"
		usesPod = "resources: [pod.yaml]\n"
		toLabel = "replacements:\n- source: {kind: Pod, fieldPath: spec.containers.0.image, options: {delimiter: ':', index: 2}}\n" +
			"  targets: [{select: {kind: Pod}, fieldPaths: [metadata.labels.version], options: {create: true}}]\n"
	)
	for name, c := range map[string]renderCase{
		"a tag that is copied to a label": {
			files:   folder{"prod/pod.yaml": podOf("§/shop", "§/db:1.4.0"), "prod/kustomization.yaml": usesPod + "images: [{name: '§/shop', newTag: 1.4.0}]\n" + toLabel},
			renders: map[string]string{build: shop + " §/db:1.4.0@"}, skips: []string{"would also change metadata.labels.version"},
		},
		"an image from an inline patch": {
			files: folder{"prod/pod.yaml": podOf("shop"), "prod/kustomization.yaml": usesPod +
				"patches:\n- target: {kind: Pod}\n  patch: |\n    - {op: replace, path: /spec/containers/0/image, value: '" + shop + "'}\n"},
			renders: map[string]string{build: shop + "@"},
		},
	} {
		t.Run(name, c.run)
	}
}

func TestADigestSurvivesKustomizeEdit(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, folder{
		"base/kustomization.yaml": "resources: [pod.yaml]\n", "base/pod.yaml": podOf("shop:1.4.0", "§/worker:1.4.0"),
		"kustomization.yaml": "resources: [base]\nimages:\n- name: shop\n  newName: §/shop\n",
	})
	w.run("pinner pin --strict .").OK(t)
	w.run("kustomize edit set image §/worker:1.5.0").OK(t)
	w.expect("kustomize build .", shop+"@ §/worker:1.5.0")
	w.moveTags()
	w.run("pinner pin --update --strict .").OK(t)
	w.expect("kustomize build .", shop+"@ §/worker:1.5.0@")
	w.run("kustomize edit set image shop=§/shop:1.6.0").OK(t)
	w.expect("kustomize build .", "§/shop:1.6.0 §/worker:1.5.0@")
}
