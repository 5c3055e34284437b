package formats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// block is a string that holds another file, such as values or a Dockerfile.
type block struct {
	// file has the string as its text.
	file *File
	node *yaml.Node
	// lines is empty unless the string is a literal block, whose lines are the outer file's.
	lines  []blockLine
	indent int
}

// blockLine has the offsets at which a line ends, in the string and in the outer file. The latter is 0 if it is not known.
type blockLine struct{ inner, outer int }

func (t *tree) blockOf(n *yaml.Node) block {
	b := block{file: t.file.withText([]byte(n.Value)), node: n}
	if n.Style&yaml.LiteralStyle == 0 {
		return b
	}
	end, _ := t.end(n)
	inner, outer, isInHead := 0, end-len(n.Value), true // outer is past any comments at the start
	for line := range strings.SplitSeq(n.Value, "\n") {
		inner += len(line)
		b.lines = append(b.lines, blockLine{inner: inner})
		inner++
		words := strings.TrimSpace(line)
		if isInHead = isInHead && (words == "" || words[0] == '#'); isInHead || outer <= 0 || outer > len(t.file.text) {
			continue
		}
		end := t.file.endOfLine(outer)
		if bytes.HasSuffix(t.file.text[:end], []byte(line)) && words != "" {
			b.lines[len(b.lines)-1].outer = end
			b.indent = end - len(line) - bytes.LastIndexAny(t.file.text[:end], "\r\n") - 1
		}
		if outer = end + 1; bytes.HasPrefix(t.file.text[end:], []byte("\r\n")) {
			outer++
		}
	}
	return b
}

// offset turns one of the string into one of the outer file, or 0.
func (b block) offset(at int) int {
	i, _ := slices.BinarySearchFunc(b.lines, at, func(l blockLine, at int) int { return cmp.Compare(l.inner, at) })
	if at == 0 || i == len(b.lines) || b.lines[i].outer == 0 {
		return 0
	}
	return b.lines[i].outer - (b.lines[i].inner - at)
}

// line turns one of the string into one of the outer file.
func (b block) line(inner int) int {
	if b.lines == nil {
		return b.node.Line
	}
	return b.node.Line + inner
}

// eachDocumentIn visits the YAML in a string as if it were written in its place.
func (t *tree) eachDocumentIn(n *yaml.Node, visit func(*yaml.Node)) error {
	b, outerEnd := t.blockOf(n), t.end
	defer func() { t.end = outerEnd }()
	return b.file.parseYAML(func(document *yaml.Node, end scalarEndFunc) bool {
		ends := map[*yaml.Node]int{}
		var move func(*yaml.Node)
		move = func(n *yaml.Node) {
			if at, ok := end(n); ok && n.Kind == yaml.ScalarNode {
				ends[n] = b.offset(at)
			}
			n.Line, n.Column = b.line(n.Line), n.Column+b.indent
			for _, child := range n.Content {
				move(child)
			}
		}
		move(document)
		t.end = func(n *yaml.Node) (int, bool) { return ends[n], ends[n] > 0 }
		visit(document)
		return true
	})
}
