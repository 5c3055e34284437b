package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxDepth bounds merges of merges and Lists of Lists, which aliases can make endless.
const maxDepth = 32

// tree walks the documents of one file. Its methods take and give nil for what is
// absent, and keep the first mistake in err.
type tree struct {
	Parser
	file *File
	// end locates the scalars of the document at hand.
	end scalarEndFunc
	// found counts images and units.
	found int
	err   error
	// steps bounds what aliases can expand a small file to.
	steps     int
	inCompose bool
}

func (p Parser) newTree(f *File) *tree {
	return &tree{Parser: p, file: f, steps: 100_000 + 20*len(f.text)}
}

// eachDocument holds one part of the file in memory at a time.
func (t *tree) eachDocument(visit func(*yaml.Node)) {
	parse := t.file.parseYAML
	if t.file.isJSON() {
		parse = t.file.parseJSON
	}
	err := parse(func(document *yaml.Node, end scalarEndFunc) bool {
		t.end = end
		visit(document)
		return t.err == nil
	})
	t.err = cmp.Or(t.err, err)
}

// readDocuments reports whether any of them is of a known format.
func (t *tree) readDocuments(candidates []format) bool {
	isKnown, isEmpty := false, true
	t.eachDocument(func(document *yaml.Node) {
		isEmpty = false
		if t.resolve(document) == nil || slices.ContainsFunc(candidates, func(one format) bool { return one.read(t, document) }) {
			isKnown = true
		}
	})
	return isKnown || isEmpty
}

func (t *tree) fail(n *yaml.Node, format string, args ...any) {
	if t.err == nil {
		t.err = t.file.errorf(n.Line, format, args...)
	}
}

func (t *tree) resolve(n *yaml.Node) *yaml.Node {
	if n == nil || t.err != nil {
		return nil
	}
	if t.steps -= 1 + len(n.Content); t.steps < 0 {
		t.fail(n, "its aliases expand too far")
	}
	if n.Kind == yaml.AliasNode {
		return t.resolve(n.Alias)
	}
	if n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" || t.inCompose && n.Tag == composeReset {
		return nil
	}
	return n
}

type member struct {
	key   string
	value *yaml.Node
}

// members lists a mapping's own, and then those that it merges and lacks.
func (t *tree) members(n *yaml.Node, depth int) []member {
	if n = t.resolve(n); n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	var own, merged []member
	for pair := range slices.Chunk(n.Content, 2) {
		from := pair[1]
		switch {
		case pair[0].Tag != "!!merge":
			own = append(own, member{pair[0].Value, from})
		case depth > maxDepth:
			t.fail(n, "its merges nest too deeply")
		case from.Kind == yaml.SequenceNode:
			for _, one := range from.Content {
				merged = append(merged, t.members(one, depth+1)...)
			}
		default:
			merged = append(merged, t.members(from, depth+1)...)
		}
	}
	if merged == nil {
		return own
	}
	seen := map[string]bool{}
	for _, m := range own {
		seen[m.key] = true
	}
	for _, m := range merged {
		if !seen[m.key] {
			own, seen[m.key] = append(own, m), true
		}
	}
	return own
}

// get follows keys. Letter case is forgiven, so that no image is missed for it. Of a
// key that is repeated the last value counts, as for kubectl.
func (t *tree) get(n *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var found *yaml.Node
		for _, m := range t.members(n, 0) {
			if !strings.EqualFold(strings.TrimSpace(m.key), key) {
				continue
			}
			if found != nil && t.isAmbiguous(key, found, m.value) {
				t.fail(m.value, "the key %s is given twice; is a --- missing?", key)
			}
			found = m.value
		}
		n = found
	}
	return t.resolve(n)
}

// imageKey matches the keys that hold an image, or a part of one.
var imageKey = regexp.MustCompile(`(?i)image|^(?:container|reference|registry|repository|(?:new)?tag|newName|digest|uses)$`)

// isAmbiguous reports whether a repeated key leaves it open which image was meant.
func (t *tree) isAmbiguous(key string, first, second *yaml.Node) bool {
	first, second = t.resolve(first), t.resolve(second)
	if first == nil || second != nil && first.Kind == yaml.ScalarNode && first.Value == second.Value {
		return false
	}
	return key == "apiVersion" || key == "kind" || imageKey.MatchString(key) || t.hasImageKey(first, 0)
}

func (t *tree) hasImageKey(n *yaml.Node, depth int) bool {
	if n = t.resolve(n); n == nil || depth > maxDepth {
		return false
	}
	if n.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(n.Content, func(item *yaml.Node) bool { return t.hasImageKey(item, depth+1) })
	}
	return slices.ContainsFunc(t.members(n, 0), func(m member) bool { return imageKey.MatchString(m.key) || t.hasImageKey(m.value, depth+1) })
}

func (t *tree) text(n *yaml.Node, keys ...string) string {
	return strings.TrimSpace(cmp.Or(t.get(n, keys...), &yaml.Node{}).Value)
}

// expect is get for a value that must be of some kind, if it is there.
func (t *tree) expect(n *yaml.Node, kind yaml.Kind, key string) *yaml.Node {
	if n = t.get(n, key); n != nil && n.Kind != kind {
		t.fail(n, "%s must be a %s", key, map[yaml.Kind]string{yaml.MappingNode: "mapping", yaml.SequenceNode: "list"}[kind])
		return nil
	}
	return n
}

func (t *tree) items(n *yaml.Node, key string) []*yaml.Node {
	return cmp.Or(t.expect(n, yaml.SequenceNode, key), &yaml.Node{}).Content
}

// addImage passes over an image that is absent, as it is in a patch.
func (t *tree) addImage(u *Unit, place string, n *yaml.Node) {
	if n = t.resolve(n); n == nil {
		return
	}
	if n.Kind != yaml.ScalarNode || n.ShortTag() != "!!str" && n.Tag != composeOverride {
		t.fail(n, "the image of %s must be a string", place)
		return
	}
	t.add(u, Image{Place: place, Written: n.Value, Line: n.Line, slot: t.suffixSlot(n)})
}

// suffixSlot is the end of a scalar.
func (t *tree) suffixSlot(n *yaml.Node) slot {
	if end, ok := t.end(n); ok {
		return suffixSlot(n.Value, end)
	}
	return slot{}
}

// add lists an image with a variable as skipped, and gives any other to the unit.
func (t *tree) add(u *Unit, img Image) {
	if t.count(img.Line); t.file.keep(img) {
		u.Images = append(u.Images, img)
	}
}

// addUnit gives the file a unit.
func (t *tree) addUnit(u Unit) {
	if u.Images == nil {
		t.count(u.Line)
	}
	t.file.Units = append(t.file.Units, u)
}

func (t *tree) count(line int) {
	if t.found++; t.found > MaxImages && t.err == nil {
		t.err = t.file.errorf(line, "the file has more than %d images; split it", MaxImages)
	}
}
