package formats

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
)

// release is a chart with its values, as an Application or a HelmRelease names them.
type release struct {
	line int
	// object is the name of the Application or the HelmRelease.
	object          string
	name, namespace string
	// The chart is at path in a repository of files, or else chart and source name it.
	path   string
	chart  render.Dependency
	source sourceName
	// isSurelyHelm is false if the path may hold plain manifests.
	isSurelyHelm bool
	// isAnyCharts is set if its chart may be any of the repository's.
	isAnyCharts bool

	valueFiles                                []string
	namesFilesFromChart, forgivesMissingFiles bool
	inline, parameters                        *values
	inlineText                                []byte
	flags                                     []render.Flag
	// unseen says which values are out of sight.
	unseen string
}

// sourceName names an object of Flux that says where charts are.
type sourceName struct{ kind, name string }

// isPatchOf reports whether r names no chart, and would be merged into the other.
func (r *release) isPatchOf(other *release) bool {
	return r.object == other.object && !r.isAnyCharts && r.path == "" && r.source.name == "" && r.chart.Repository == ""
}

func (r *release) hasImagesOf(other *release) bool {
	isSame := func(a, b imageParts) bool { return a.written() == b.written() }
	return maps.EqualFunc(r.inline.images, other.inline.images, isSame) && maps.EqualFunc(r.parameters.images, other.parameters.images, isSame)
}

// claimArgoSource is for .argocd-source.yaml, which overrides the source of each Application that deploys its folder.
func claimArgoSource(f *File) claim {
	if strings.HasPrefix(f.name, ".argocd-source") {
		return documents
	}
	return notMine
}

func (t *tree) readArgoSource(n *yaml.Node) bool {
	o := t.newObject(Unit{Line: n.Line, IsKubernetes: true, Namespace: t.Namespace, Title: "the source"}, "", "")
	o.readSource(n, ".", "")
	t.addUnit(o.unit)
	return true
}

// readGitOps reads the objects with which Argo CD and Flux deploy.
func (o *object) readGitOps(n *yaml.Node) {
	spec := o.get(n, "spec")
	switch o.group + "/" + strings.ToLower(o.kind) {
	case "argoproj.io/application":
		o.readApplication(n)
	case "argoproj.io/applicationset":
		o.readApplication(o.get(spec, "template"))
	case "helm.toolkit.fluxcd.io/helmrelease":
		o.readHelmRelease(n)
	case "kustomize.toolkit.fluxcd.io/kustomization":
		o.unit.Namespace = cmp.Or(o.text(spec, "targetNamespace"), o.unit.Namespace)
		o.readEntries(spec, o.text(spec, "path"))
	case "source.toolkit.fluxcd.io/helmrepository":
		o.addChartSource(n, render.Dependency{Repository: o.text(spec, "url")})
	case "source.toolkit.fluxcd.io/ocirepository":
		o.readOCIRepository(n)
	}
}

func (o *object) newRelease(n *yaml.Node, object string) *release {
	r := &release{line: n.Line, object: object, inline: newValues(), parameters: newValues()}
	o.file.releases, o.file.isLinked = append(o.file.releases, r), true
	return r
}

func (o *object) readHelmRelease(n *yaml.Node) {
	spec, r := o.get(n, "spec"), o.newRelease(n, o.text(n, "metadata", "name"))
	chart, target := o.get(spec, "chart", "spec"), o.text(spec, "targetNamespace")
	source := cmp.Or(o.get(spec, "chartRef"), o.get(chart, "sourceRef"))
	r.isSurelyHelm, r.source = true, sourceName{o.text(source, "kind"), o.text(source, "name")}
	r.name = cmp.Or(o.text(spec, "releaseName"), strings.TrimPrefix(target+"-"+o.text(n, "metadata", "name"), "-"))
	r.namespace = cmp.Or(target, o.unit.Namespace)
	o.unit.Namespace = r.namespace
	if r.source.kind == "GitRepository" || r.source.kind == "Bucket" {
		r.path = filepath.Clean(o.text(chart, "chart"))
	} else {
		r.chart = render.Dependency{Name: o.text(chart, "chart"), Version: o.text(chart, "version")}
	}
	r.valueFiles, r.forgivesMissingFiles = o.texts(chart, "valuesFiles"), o.text(chart, "ignoreMissingValuesFiles") == "true"
	if o.get(spec, "valuesFrom") != nil {
		r.unseen = "the values under valuesFrom are out of sight; use pinner's webhook, or a newTag under postRenderers"
	}
	o.readInline(r, o.get(spec, "values"))
	for _, renderer := range o.items(spec, "postRenderers") {
		o.readEntries(o.get(renderer, "kustomize"), "")
	}
}

func (o *object) readApplication(n *yaml.Node) {
	spec := o.get(n, "spec")
	o.unit.Namespace = cmp.Or(o.text(spec, "destination", "namespace"), o.unit.Namespace)
	for _, source := range append([]*yaml.Node{o.get(spec, "source")}, o.items(spec, "sources")...) {
		if source = o.resolve(source); source != nil {
			o.readSource(source, o.text(source, "path"), o.text(n, "metadata", "name"))
		}
	}
}

func (o *object) readSource(source *yaml.Node, path, application string) {
	chart, helm := o.text(source, "chart"), o.get(source, "helm")
	for _, item := range o.items(o.get(source, "kustomize"), "images") {
		o.readOverride(o.resolve(item), path)
	}
	o.listPatches(o.get(source, "kustomize"))
	if path == "" && chart == "" && helm == nil {
		return
	}
	r := o.newRelease(source, application)
	r.name, r.namespace = cmp.Or(o.text(helm, "releaseName"), application), o.unit.Namespace
	if variable.MatchString(r.name + r.namespace) {
		r.name, r.namespace = "", o.Namespace
	}
	r.isSurelyHelm, r.namesFilesFromChart = chart != "" || helm != nil, true
	if repository := o.text(source, "repoURL"); chart == "" {
		r.path, r.isAnyCharts = filepath.Clean(path), variable.MatchString(path)
	} else if r.chart = (render.Dependency{Name: chart, Version: o.text(source, "targetRevision"), Repository: repository}); !strings.Contains(repository, "://") {
		r.chart.Repository = "oci://" + repository
	}
	r.valueFiles, r.forgivesMissingFiles = o.texts(helm, "valueFiles"), o.text(helm, "ignoreMissingValueFiles") == "true"
	if o.get(helm, "fileParameters") != nil {
		r.unseen = "the values under fileParameters are out of sight"
	}
	o.readInline(r, cmp.Or(o.get(helm, "valuesObject"), o.get(helm, "values")))
	o.readParameters(r, o.items(helm, "parameters"))
}

func (t *tree) texts(n *yaml.Node, key string) []string {
	var texts []string
	for _, item := range t.items(n, key) {
		texts = append(texts, t.text(item))
	}
	return texts
}

// readInline takes a mapping, or a string that holds one.
func (o *object) readInline(r *release, n *yaml.Node) {
	if n == nil {
		return
	}
	o.covered[n] = true
	var err error
	if n.Kind == yaml.ScalarNode {
		r.inlineText, err = []byte(n.Value), o.eachDocumentIn(n, func(document *yaml.Node) { o.addValues(r.inline, document) })
	} else {
		o.addValues(r.inline, n)
		r.inlineText, err = yaml.Marshal(o.spelledOut(n, 0))
	}
	if mistake, ok := errors.AsType[*Error](err); ok && !variable.MatchString(n.Value) {
		o.fail(&yaml.Node{Line: n.Line + mistake.Line}, "these values are no YAML: %s", mistake.Cause)
	} else if err != nil {
		o.file.skip(n.Line, "these values are a template")
		r.inlineText, r.unseen = nil, "its values are a template"
	}
	maps.DeleteFunc(r.inline.images, func(_ string, parts imageParts) bool { // imagePaths have them
		return slices.ContainsFunc(o.unit.Images, func(img Image) bool { return img.Written == parts.written() })
	})
}

// spelledOut is a copy with no aliases, whose anchors may lie outside it.
func (t *tree) spelledOut(n *yaml.Node, depth int) *yaml.Node {
	if n = t.resolve(n); n == nil || depth > maxDepth {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	}
	whole := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style & (yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle)}
	for _, child := range n.Content {
		whole.Content = append(whole.Content, t.spelledOut(child, depth+1))
	}
	return whole
}

func (o *object) readParameters(r *release, list []*yaml.Node) {
	for _, item := range list {
		name, value := o.text(item, "name"), cmp.Or(o.get(item, "value"), &yaml.Node{Kind: yaml.ScalarNode})
		setting := name + "=" + value.Value
		if !strings.HasPrefix(value.Value, "{") { // as Argo CD does
			setting = name + "=" + strings.ReplaceAll(strings.ReplaceAll(value.Value, `\,`, ","), ",", `\,`)
		}
		if o.text(item, "forceString") == "true" {
			r.flags = append(r.flags, render.SetString(setting))
		} else {
			r.flags = append(r.flags, render.Set(setting))
		}
		nested := value
		for _, key := range slices.Backward(strings.Split(name, ".")) { // keys of no line take no edit
			nested = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: key}, nested}}
		}
		if value.Line > 0 {
			o.addValues(r.parameters, nested)
		}
	}
}

func (o *object) addChartSource(n *yaml.Node, source render.Dependency) {
	if o.file.chartSources == nil {
		o.file.chartSources, o.file.isLinked = map[sourceName]render.Dependency{}, true
	}
	o.file.chartSources[sourceName{o.kind, o.text(n, "metadata", "name")}] = source
}

// readOCIRepository judges an artifact as an image. Flux takes its digest only in a key of its own.
func (o *object) readOCIRepository(n *yaml.Node) {
	url, ref := o.get(n, "spec", "url"), o.get(n, "spec", "ref")
	if url == nil {
		return
	}
	parts, name := o.partsOf(ref, true), strings.TrimPrefix(url.Value, "oci://")
	tag, sum := parts.of[tagRole], parts.of[digestRole]
	versions := o.text(ref, "semver")
	o.addChartSource(n, render.Dependency{Repository: "oci://" + path.Dir(name), Name: path.Base(name), Version: cmp.Or(sum.text, versions, tag.text)})
	if versions != "" && sum.text == "" {
		o.file.skip(url.Line, "the artifact "+image.Quote(name)+" follows a range of versions")
		return
	}
	img := Image{Place: o.unit.Title, Written: name, Line: cmp.Or(parts.line(), url.Line), slot: sum.replace, isInParts: true}
	if tag.text != "" {
		img.Written += ":" + strings.ReplaceAll(tag.text, "+", "_") // as Helm pushes such versions
	}
	if sum.text != "" {
		img.Written += "@" + sum.text
	}
	if !sum.isGiven() {
		img.slot = parts.newKey.withKey("digest", "")
	}
	switch {
	case tag.isMarked && !sum.isMarked:
		img.CannotPin = "Flux moves its tag, and a digest would outlive that; add a digest with a marker of its own"
	case img.slot.end == 0:
		img.CannotPin = "give it a ref with a tag"
	}
	o.unit.IsKubernetes = false
	o.add(&o.unit, img)
}
