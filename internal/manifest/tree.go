package manifest

import (
	"bytes"
	"cmp"
	"path/filepath"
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
	source
	file *File
	err  error
	// steps bounds what aliases can expand a small file to.
	steps     int
	inCompose bool
}

// readDocuments reports whether any of them is of a known format.
func (p Parser) readDocuments(f *File, name string) (known bool, err error) {
	t := &tree{Parser: p, file: f, steps: 100_000 + 20*len(f.text)}
	isJSON := bytes.HasPrefix(bytes.TrimLeft(f.text, byteOrderMark+" \t\r\n"), []byte("{"))
	if isJSON {
		t.source, err = f.parseJSON()
	}
	if !isJSON || err != nil && filepath.Ext(name) != ".json" { // YAML in flow style
		t.source, err = f.parseYAML()
	}
	if err != nil {
		return false, err
	}
	for _, document := range t.documents {
		isEmpty := t.resolve(document) == nil
		known = isEmpty || t.readObject(document, 0) || t.readCompose(document, name) || known
	}
	return known || t.documents == nil, t.err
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
		switch from := pair[1]; {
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

// get follows keys. Letter case is forgiven, so that no image is missed for it.
func (t *tree) get(n *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var found *yaml.Node
		for _, m := range t.members(n, 0) {
			if !strings.EqualFold(strings.TrimSpace(m.key), key) {
				continue
			}
			if found != nil {
				t.fail(m.value, "the key %s is given twice; is a --- missing?", key)
			}
			found = m.value
		}
		n = found
	}
	return t.resolve(n)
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
	img := Image{Place: place, Written: n.Value, Line: n.Line}
	if end, ok := t.end(n); ok {
		img.end = end
	}
	if t.file.keep(img) {
		u.Images = append(u.Images, img)
	}
}
