package render

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v3"
)

// Documents splits what Helm or kustomize has printed.
func Documents(output []byte) [][]byte { return bytes.Split(output, []byte("\n---\n")) }

// Change is one value, or one line of a text, that differs between two outputs.
type Change struct {
	// Field is the path in the object, and document the object's number.
	Field         string
	document      int
	Before, After string
}

// Changes goes by the order of objects, as their names can be random.
func Changes(before, after []byte) []Change {
	old, changed := Documents(before), Documents(after)
	if len(old) != len(changed) {
		return []Change{{Field: "the number of objects", document: -1}}
	}
	var changes []Change
	for i := range old {
		if bytes.Equal(old[i], changed[i]) {
			continue
		}
		a, b := fieldsOf(old[i]), fieldsOf(changed[i])
		both := maps.Clone(a)
		maps.Copy(both, b)
		for _, field := range slices.Sorted(maps.Keys(both)) {
			if a[field] != b[field] {
				changes = append(changes, Change{strings.TrimPrefix(field, "."), i, a[field].text, b[field].text})
			}
		}
	}
	return changes
}

type scalar struct{ tag, text string }

func fieldsOf(document []byte) map[string]scalar {
	var root yaml.Node
	if yaml.Unmarshal(document, &root) != nil || len(root.Content) == 0 {
		return map[string]scalar{"the text": {text: string(document)}}
	}
	fields := map[string]scalar{}
	var walk func(n *yaml.Node, path string)
	walk = func(n *yaml.Node, path string) {
		switch {
		case n.Kind == yaml.MappingNode && len(n.Content) > 0:
			for pair := range slices.Chunk(n.Content, 2) {
				walk(pair[1], path+"."+pair[0].Value)
			}
		case len(n.Content) > 0:
			for i, item := range n.Content {
				walk(item, path+"["+strconv.Itoa(i)+"]")
			}
		case strings.Contains(n.Value, "\n"):
			for i, line := range strings.Split(n.Value, "\n") {
				fields[path+", line "+strconv.Itoa(i+1)] = scalar{"line", line}
			}
		default:
			fields[path] = scalar{n.ShortTag(), n.Value}
		}
	}
	walk(root.Content[0], "")
	return fields
}

// IsAt reports whether two changes are in one place.
func (c Change) IsAt(other Change) bool {
	return c.document == other.document && c.Field == other.Field
}

// Gain is a word that has gained a digest, or changed it.
type Gain struct {
	Before string
	Digest digest.Digest
}

// Word matches what may be a reference in a text.
var Word = regexp.MustCompile(`\w(?:[\w.:/@-]*\w)?`)

// Gains reports false if anything else has changed too. A digest may take the place of the tag.
func (c Change) Gains() ([]Gain, bool) {
	if c.Before == c.After || !slices.Equal(Word.Split(c.Before, -1), Word.Split(c.After, -1)) {
		return nil, false
	}
	var gains []Gain
	old := Word.FindAllString(c.Before, -1) // as many as After has, since the gaps are the same
	for i, word := range Word.FindAllString(c.After, -1) {
		if word == old[i] {
			continue
		}
		name, sum, _ := strings.Cut(word, "@")
		oldName, _, _ := strings.Cut(old[i], "@")
		tag, lacksTag := strings.CutPrefix(oldName, name+":")
		if digest.Digest(sum).Validate() != nil || name != oldName && (!lacksTag || strings.Contains(tag, "/")) {
			return nil, false
		}
		gains = append(gains, Gain{old[i], digest.Digest(sum)})
	}
	return gains, true
}

// Shows reports whether the change has brought in a digest, even one that is cut short or in base64.
func (c Change) Shows(d digest.Digest) bool {
	const telling = 10
	has := func(text string) bool {
		decoded, _ := base64.StdEncoding.DecodeString(text) // most text is not base64
		return strings.Contains(text+string(decoded), d.Encoded()[:telling])
	}
	return has(c.After) && !has(c.Before)
}

// Where names the change's place for a message.
func (c Change) Where() string { return cmp.Or(c.Field, "an object") }
