package formats

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// values is what one file, or one part of a release, gives a chart.
type values struct {
	// images has their parts by the keys that lead to them, as in ".web.image".
	images    map[string]imageParts
	documents []*yaml.Node
	// newKeys has where each mapping can take another key.
	newKeys map[string]slot
}

func newValues() *values { return &values{images: map[string]imageParts{}, newKeys: map[string]slot{}} }

var (
	namesImages = regexp.MustCompile(`(?i)images$`)
	// namesSource matches the keys under which a repository and a tag are no image's.
	namesSource = regexp.MustCompile(`(?i)^(?:git|github|git_?repo\w*|source|chart|dependencies)$`)
	// namesVersion matches the keys that hold a tag in some charts, and something else in others.
	namesVersion = regexp.MustCompile(`(?i)(?:tag|version)$`)
)

// claimHelmValues is for a chart's values, and the files that override them.
// Reading notes the parts of images. What they make is for Helm to say: see helm_charts.go.
func claimHelmValues(f *File) claim {
	if !f.mayBeData() || len(f.text) > maxHandWritten || f.name == "values.schema.json" || f.name == "requirements.yaml" {
		return notMine
	}
	hasImage := f.hasKey("image")
	hasPart := hasImage || slices.ContainsFunc(slices.Collect(maps.Keys(roleOfKey)), f.hasKey)
	switch {
	case strings.Contains(f.name, "values") && (hasPart || f.isNamed || strings.Contains(string(f.lowered), "image")):
	case hasImage && (f.hasKey("tag") || f.hasKey("repository")):
	case (hasPart || f.name == "values.yaml") && f.Path != Stdin && chartAbove(f.Path) != "":
	default:
		return notMine
	}
	return perhaps
}

func (t *tree) readHelmValues(document *yaml.Node) bool {
	if document.Kind != yaml.MappingNode || t.isChartTest(document) {
		return false
	}
	if t.file.values == nil {
		t.file.values, t.file.isLinked = newValues(), true
	}
	t.addValues(t.file.values, document)
	return true
}

// isChartTest is true of a suite of helm-unittest, whose images are only compared as text.
func (t *tree) isChartTest(document *yaml.Node) bool {
	tests := t.get(document, "tests")
	return tests != nil && tests.Kind == yaml.SequenceNode && slices.ContainsFunc(tests.Content, func(test *yaml.Node) bool {
		return t.get(test, "asserts") != nil
	})
}

func (t *tree) addValues(to *values, document *yaml.Node) {
	to.documents = append(to.documents, document)
	listed := len(t.file.Skipped)
	t.readValues(to, document, "", false, 0)
	slices.SortStableFunc(t.file.Skipped[listed:], func(a, b Skip) int { return cmp.Compare(a.Line, b.Line) })
}

// readValues notes the parts in and below n, which is at path.
func (t *tree) readValues(found *values, n *yaml.Node, path string, isUnderImageKey bool, depth int) {
	key := path[strings.LastIndexByte(path, '.')+1:]
	holdsImages := namesImages.MatchString(key)
	n = t.resolve(n)
	switch {
	case n == nil, depth > maxDepth:
	case n.Kind == yaml.ScalarNode:
		var parts imageParts
		switch {
		case strings.EqualFold(key, "image"): // partsOf has that one
		case isUnderImageKey && (looksLikeImage(key, n.Value) || variable.MatchString(n.Value)):
			parts.of[repositoryRole], parts.isUnderImageKey = t.partOf(member{key, n}, repositoryRole), true
		case namesVersion.MatchString(key) && n.Value != "":
			parts.of[tagRole], parts.isDoubtful = t.partOf(member{key, n}, tagRole), true
		}
		if parts.line() != 0 {
			found.images[path] = parts
			t.count(n.Line)
		}
		if n.Style&yaml.LiteralStyle != 0 { // charts pass such text through tpl, or put it in a ConfigMap
			t.listMentions(n.Value, n.Line+1, "is in a block of text")
		}
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			t.readValues(found, item, path+"["+strconv.Itoa(i)+"]", holdsImages, depth+1)
		}
	default:
		if parts := t.partsOf(n, isUnderImageKey); parts.line() != 0 && !namesSource.MatchString(key) {
			found.images[path] = parts.over(found.images[path]) // an earlier document's
			t.count(n.Line)
		}
		if len(n.Content) > 0 && n.Anchor == "" {
			found.newKeys[path] = t.newKeySlot(n)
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

// at returns the value at a path such as ".web.enabled", or nil.
func (v *values) at(path string) *yaml.Node {
	for _, n := range slices.Backward(v.documents) {
		for key := range strings.SplitSeq(strings.TrimPrefix(path, "."), ".") {
			if n != nil && n.Kind == yaml.MappingNode {
				_, n = ownMember(n, key)
			} else {
				n = nil
			}
		}
		if n != nil {
			return cmp.Or(n.Alias, n)
		}
	}
	return nil
}

const chartName = "Chart.yaml"

// claimChartFile is for Chart.yaml, which only says that there is a chart.
func claimChartFile(f *File) claim {
	if filepath.Base(f.Path) == chartName && !f.hasKey("metadata") {
		return wholeText
	}
	return notMine
}

func (t *tree) readChartFile(_ *yaml.Node) bool {
	t.file.isChart, t.file.isLinked = true, true
	return true
}

// chartAbove is the nearest folder with a Chart.yaml that holds a file, or "".
func chartAbove(path string) string { return folderAbove(path, chartName) }

// folderAbove is the nearest folder that holds a file and has an entry, or "".
func folderAbove(path, entry string) string {
	dir, err := filepath.Abs(path)
	for err == nil && dir != filepath.Dir(dir) {
		if dir = filepath.Dir(dir); exists(filepath.Join(dir, entry)) {
			return dir
		}
	}
	return ""
}
