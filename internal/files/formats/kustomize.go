package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func isKustomizationName(name string) bool {
	return slices.ContainsFunc(kustomizationNames, func(one string) bool { return strings.EqualFold(one, name) })
}

// kustomization is the part of such a file that bears on images.
type kustomization struct {
	isComponent               bool
	namespace, prefix, suffix string
	resources, components     []pathAt
	patches                   []patch
	// plugins are the files of replacements, transformers and the like, which are not applied.
	plugins []pathAt
	// hasCharts is set if Helm adds objects.
	hasCharts bool
	entries   []imageEntry
	listEnd   listEnd
	// doubts lists what may set an image, and link does not apply. For a top one, it has those of the whole build.
	doubts []Skip
	// isTop is set if no other kustomization uses this one, and isPartial if objects are missing from its build.
	isTop, isPartial bool
	// built is nil unless it is a top one, and kustomize has built it.
	built *built
}

// pathAt is a path, and the line that names it.
type pathAt struct {
	path string
	line int
}

// imageEntry is one item of images.
type imageEntry struct {
	name, newName, newTag, tagSuffix, digest string
	pattern                                  *regexp.Regexp
	line                                     int
	slot                                     slot
}

// setsImage matches a patch, a replacement or a plugin's settings that may change an image.
var setsImage = regexp.MustCompile(`\bimages?["']?\s*:|[/.]image\b|ImageTagTransformer|HelmChartInflationGenerator`)

const buildInstead = "; pipe the output of kustomize build to pinner"

// claimKustomization is for kustomize. A kustomization has no images of its own:
// link gives it those that it would build.
func claimKustomization(f *File) claim {
	if isKustomizationName(f.name) {
		return documents
	}
	return notMine
}

func (t *tree) readKustomization(document *yaml.Node) bool {
	apiVersion, kind := t.text(document, "apiVersion"), t.text(document, "kind")
	isOurs := strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/") || apiVersion == ""
	if !isOurs || document.Kind != yaml.MappingNode || t.file.kustomization != nil {
		return false
	}
	if !slices.Contains([]string{"", "kustomization", "component"}, strings.ToLower(kind)) {
		t.fail(document, "the kind must be Kustomization or Component, not %s", image.Quote(kind))
	}
	k := &kustomization{
		isComponent: strings.EqualFold(kind, "Component"),
		namespace:   t.text(document, "namespace"),
		prefix:      t.text(document, "namePrefix"),
		suffix:      t.text(document, "nameSuffix"),
		resources:   t.paths(document, "resources", "bases"),
		components:  t.paths(document, "components"),
		listEnd:     t.listEnd(document),
	}
	for _, item := range slices.Concat(t.items(document, "images"), t.items(document, "imageTags")) {
		if item = t.resolve(item); item != nil {
			k.entries = append(k.entries, t.readEntry(item))
		}
	}
	for _, key := range []string{"patchesStrategicMerge", "patches", "patchesJson6902"} {
		for _, item := range t.items(document, key) {
			if path := t.pathOrDoubt(k, key, item); path.path != "" {
				k.patches = append(k.patches, t.readPatch(path, t.get(item, "target")))
			}
		}
	}
	for _, key := range []string{"replacements", "transformers", "generators", "configurations"} {
		for _, item := range t.items(document, key) {
			if path := t.pathOrDoubt(k, key, item); path.path != "" {
				k.plugins = append(k.plugins, path)
			}
		}
	}
	for _, chart := range slices.Concat(t.items(document, "helmCharts"), t.items(document, "helmChartInflationGenerator")) {
		k.hasCharts = true
		if given := t.get(chart, "valuesInline"); given != nil {
			o := t.newObject(Unit{}, "", "")
			r := o.newRelease(chart, "")
			r.isSurelyHelm, r.isAnyCharts, r.namespace = true, true, t.Namespace
			o.readInline(r, given)
		}
		t.file.skip(chart.Line, "the chart is not rendered"+buildInstead)
	}
	t.file.kustomization, t.file.isLinked = k, true
	return true
}

func (t *tree) paths(document *yaml.Node, keys ...string) []pathAt {
	var paths []pathAt
	for _, key := range keys {
		for _, item := range t.items(document, key) {
			if path := t.text(item); path != "" {
				paths = append(paths, pathAt{path, item.Line})
			}
		}
	}
	return paths
}

// pathOrDoubt returns the file that an item names. An item that is written out in its place
// has none, and is noted if it may set an image.
func (t *tree) pathOrDoubt(k *kustomization, key string, item *yaml.Node) pathAt {
	if path := cmp.Or(t.text(item, "path"), t.text(item)); path != "" && !strings.ContainsAny(path, "\n{") {
		return pathAt{path, item.Line}
	}
	if t.mentionsImage(item, 0) {
		k.doubts = append(k.doubts, t.file.doubt(item.Line, "this item of "+key))
	}
	return pathAt{}
}

func (f *File) doubt(line int, what string) Skip {
	return Skip{f.at(line), what + " may set an image, and is not applied" + buildInstead}
}

func (t *tree) mentionsImage(n *yaml.Node, depth int) bool {
	if n = t.resolve(n); n == nil || depth > maxDepth {
		return false
	}
	return setsImage.MatchString(n.Value) || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return t.mentionsImage(child, depth+1) })
}

func (t *tree) readEntry(n *yaml.Node) imageEntry {
	if n.Kind != yaml.MappingNode {
		t.fail(n, "each of images must be a mapping")
	}
	e := imageEntry{
		name: t.text(n, "name"), newName: t.text(n, "newName"), newTag: t.text(n, "newTag"),
		tagSuffix: t.text(n, "tagSuffix"), digest: t.text(n, "digest"),
	}
	e.line = cmp.Or(t.get(n, "newTag"), t.get(n, "digest"), t.get(n, "tagSuffix"), t.get(n, "newName"), n).Line
	e.slot = t.entrySlot(n, e)
	var err error
	if e.pattern, err = regexp.Compile("^" + e.name + `(:[\w.{}-]*)?(@sha256:[\w.{}-]*)?$`); err != nil {
		t.fail(n, "kustomize reads the name %s as a regular expression, and it is none", image.Quote(e.name))
	}
	return e
}

// apply is what kustomize makes of a reference that the entry matches.
func (e imageEntry) apply(written string) string {
	name, tag, sum := splitReference(written)
	switch {
	case e.setsVersion():
		tag, sum = e.newTag, e.digest
	case e.tagSuffix != "":
		tag, sum = tag+e.tagSuffix, ""
	}
	name = cmp.Or(e.newName, name)
	if tag != "" {
		name += ":" + tag
	}
	if sum != "" {
		name += "@" + sum
	}
	return name
}

// setsVersion reports whether the entry replaces both the tag and the digest.
func (e imageEntry) setsVersion() bool { return e.newTag != "" || e.digest != "" }

// splitReference also takes what is no valid reference, such as a placeholder.
func splitReference(written string) (name, tag, sum string) {
	name, sum, _ = strings.Cut(written, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon], name[colon+1:], sum
	}
	return name, "", sum
}

func withoutDigest(written string) string {
	tagged, _, _ := strings.Cut(written, "@")
	return tagged
}
