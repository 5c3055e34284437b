package formats

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

// helmValues is the format of a chart's values, and of the files that override them.
// Reading notes the parts of images. Linking, in helm_link.go, lays the files over one another.
type helmValues struct{}

// values has the parts of images in one file, by the keys that lead to them, as in ".web.image".
type values map[string]imageParts

var (
	namesImages = regexp.MustCompile(`(?i)images$`)
	// namesSource matches the keys under which a repository and a tag are no image's.
	namesSource = regexp.MustCompile(`(?i)^(?:git|github|git_?repo\w*|source|chart|dependencies)$`)
)

func (helmValues) claim(f *File) claim {
	if !f.mayBeData() || len(f.text) > maxHandWritten || f.name == "chart.yaml" {
		return notMine
	}
	hasImage := f.hasKey("image")
	hasPart := hasImage || slices.ContainsFunc(slices.Collect(maps.Keys(roleOfKey)), f.hasKey)
	switch {
	case strings.Contains(f.name, "values") && (hasPart || f.isNamed || strings.Contains(string(f.lowered), "image")):
	case hasImage && (f.hasKey("tag") || f.hasKey("repository")):
	case hasPart && f.Path != Stdin && chartAbove(f.Path) != "":
	default:
		return notMine
	}
	return perhaps
}

func (helmValues) read(t *tree, document *yaml.Node) bool {
	if document.Kind != yaml.MappingNode || t.isChartTest(document) {
		return false
	}
	if t.file.values == nil {
		t.file.values, t.file.isLinked = values{}, true
	}
	t.readValues(t.file.values, document, "", false, 0)
	slices.SortStableFunc(t.file.Skipped, func(a, b Skip) int { return cmp.Compare(a.Line, b.Line) })
	return true
}

// isChartTest is true of a suite of helm-unittest, whose images are only compared as text.
func (t *tree) isChartTest(document *yaml.Node) bool {
	tests := t.get(document, "tests")
	return tests != nil && tests.Kind == yaml.SequenceNode && slices.ContainsFunc(tests.Content, func(test *yaml.Node) bool {
		return t.get(test, "asserts") != nil
	})
}

// readValues notes the parts in and below n, which is at path.
func (t *tree) readValues(found values, n *yaml.Node, path string, isUnderImageKey bool, depth int) {
	key := path[strings.LastIndexByte(path, '.')+1:]
	holdsImages := namesImages.MatchString(key)
	n = t.resolve(n)
	switch {
	case n == nil, depth > maxDepth:
	case n.Kind == yaml.ScalarNode:
		isImage := isUnderImageKey && (looksLikeImage(key, n.Value) || variable.MatchString(n.Value))
		if isImage && !strings.EqualFold(key, "image") { // partsOf has that one
			parts := imageParts{isUnderImageKey: true}
			parts.of[repositoryRole] = t.partOf(member{key, n}, repositoryRole)
			found[path] = parts
			t.count(n.Line)
		}
		t.listImagesInText(n)
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			t.readValues(found, item, path+"["+strconv.Itoa(i)+"]", holdsImages, depth+1)
		}
	default:
		if parts := t.partsOf(n, isUnderImageKey); parts.line() != 0 && !namesSource.MatchString(key) {
			found[path] = parts.over(found[path]) // an earlier document's
			t.count(n.Line)
		}
		last := map[string]*yaml.Node{} // of a repeated key, Helm takes the last
		for _, m := range t.members(n, 0) {
			last[m.key] = m.value
		}
		for _, key := range slices.Sorted(maps.Keys(last)) {
			_, isPart := roleOfKey[strings.ToLower(key)]
			if isRead := isPart && last[key].Kind == yaml.ScalarNode; !isRead && !strings.HasSuffix(strings.ToLower(key), "annotations") {
				t.readValues(found, last[key], path+"."+key, holdsImages || namesImage.MatchString(key), depth+1)
			}
		}
	}
}

// listImagesInText lists the tags in a block of text, which charts pass through tpl or put in a ConfigMap.
func (t *tree) listImagesInText(n *yaml.Node) {
	if n.Style&yaml.LiteralStyle == 0 {
		return
	}
	for i, line := range strings.Split(n.Value, "\n") {
		if written := spelledOut(line); hasTag(written) && !strings.Contains(written, "@") && looksLikeImage("image", written) {
			t.count(n.Line)
			t.file.skip(n.Line+1+i, "the image "+image.Quote(written)+" is in a block of text; add the digest that pinner resolve prints")
		}
	}
}

// globalRegistry is the value that most charts put in the place of every image's registry.
func (v values) globalRegistry() part {
	return cmp.Or(v[".global"].of[registryRole], v[".global.image"].of[registryRole])
}

// from returns the parts as they are under a global registry.
func (p imageParts) from(global part) imageParts {
	repository := p.of[repositoryRole].text
	if global.text != "" && !p.ignoresGlobalRegistry && !hasTag(repository) && (p.of[registryRole].file != nil || !hasHost(repository)) {
		p.of[registryRole] = global
	}
	return p
}

func placeOfValue(path string) string {
	return "value " + image.Quote(cmp.Or(strings.TrimPrefix(path, "."), "image"))
}

// readHelmRelease reads the values that Flux gives a chart.
func (o *object) readHelmRelease(n *yaml.Node) {
	found, given := values{}, o.get(n, "spec", "values")
	if given == nil || o.judged[given] {
		return
	}
	o.judged[given] = true
	byPaths := map[string]bool{}
	for _, img := range o.unit.Images {
		byPaths[img.Written] = true
	}
	o.readValues(found, given, "", false, 0)
	for _, path := range slices.Sorted(maps.Keys(found)) {
		parts := found[path].from(found.globalRegistry())
		switch {
		case !parts.isImage(), byPaths[parts.written()]:
		case slices.Contains(o.Include, Helm):
			o.addParts(&o.unit, o.unit.Title+", "+placeOfValue(path), parts)
		default:
			o.file.skip(parts.line(), fmt.Sprintf("the image %s is judged only with --include %s", image.Quote(parts.written()), Helm))
		}
	}
}

// chartAbove is the nearest folder with a Chart.yaml that holds a file, or "".
func chartAbove(path string) string {
	dir, err := filepath.Abs(path)
	for err == nil && dir != filepath.Dir(dir) {
		if dir = filepath.Dir(dir); exists(filepath.Join(dir, "Chart.yaml")) {
			return dir
		}
	}
	return ""
}
