package formats

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// scalarEndFunc gives the offset after the last character of a scalar, inside any quotes.
type scalarEndFunc func(*yaml.Node) (int, bool)

// visitor gets each document, and reports whether to go on.
type visitor func(document *yaml.Node, end scalarEndFunc) bool

const (
	// maxValues bounds one document, whose values take 200 bytes each in memory.
	maxValues     = 1_200_000
	tooManyValues = "one document has more than a million values; split it"
	// Documents are parsed together until they make a part of partSize.
	partSize = 64 << 10
)

var (
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// A node begins at its anchor or tag. A block scalar has a header, too.
	beforeScalar = regexp.MustCompile(`^(?:[&!|>]\S*\s+(?:#.*\s+)*)*`)
	doubleQuoted = regexp.MustCompile(`^"(?:[^"\\]|(?s:\\.))*`)
)

const (
	byteOrderMark = "\ufeff"
	// lineBreaks are what the YAML library counts as one.
	lineBreaks = "\r\n\u0085\u2028\u2029"
)

func (f *File) parseYAML(visit visitor) error {
	for start, lines := 0, 0; start < len(f.text); {
		end := f.endOfPart(start)
		if mostValuesIn(f.text[start:end]) > maxValues {
			return f.errorf(lines+1, tooManyValues)
		}
		text, starts := f.linesOf(start, end)
		l := &locator{text: f.text, starts: starts, linesBefore: lines}
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
			var document yaml.Node
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return f.syntaxError(err, lines)
			}
			if moveDown(&document, lines); len(document.Content) > 0 && !visit(document.Content[0], l.end) {
				return nil
			}
		}
		start, lines = end, lines+len(starts)
	}
	return nil
}

// endOfPart is the start of a later document, or the end of the file.
func (f *File) endOfPart(start int) int {
	for at := start + partSize; at < len(f.text); {
		found := bytes.Index(f.text[at:], []byte("\n---"))
		if found < 0 {
			break
		}
		line := at + found + 1
		at = line + len("---")
		afterDirective := f.text[bytes.LastIndexByte(f.text[:line-1], '\n')+1] == '%'
		if at < len(f.text) && isSpace(f.text[at]) && !afterDirective {
			return line
		}
	}
	return len(f.text)
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }

// mostValuesIn counts the signs that can begin a value, as the library has no limit of its own.
func mostValuesIn(text []byte) int {
	values, lines := 0, 0
	for i, b := range text {
		isLast := i+1 == len(text) || isSpace(text[i+1])
		switch {
		case b == ',', b == '[', b == '{', b == '#', b == '?' && isLast, b == ':' && (isLast || i > 0 && text[i-1] == '"'):
			values += 2
		case b == '-' && isLast:
			values++
		case b == '\n', b == '\r':
			lines++
		}
	}
	return values + lines/8
}

// linesOf returns a part of the file, and the offset of each of its lines. Files that were
// joined have a byte-order mark at the start of each, which is left out.
func (f *File) linesOf(start, end int) (text []byte, starts []int) {
	text = make([]byte, 0, end-start)
	for at := start; at < end; {
		if bytes.HasPrefix(f.text[at:end], []byte(byteOrderMark)) {
			at += len(byteOrderMark)
		}
		next := end
		if found := bytes.IndexAny(f.text[at:end], lineBreaks); found >= 0 {
			_, size := utf8.DecodeRune(f.text[at+found:])
			if next = at + found + size; bytes.HasPrefix(f.text[at+found:], []byte("\r\n")) {
				next++
			}
		}
		text, starts, at = append(text, f.text[at:next]...), append(starts, at), next
	}
	return text, starts
}

func moveDown(n *yaml.Node, lines int) {
	n.Line += lines
	for _, child := range n.Content {
		moveDown(child, lines)
	}
}

func (f *File) syntaxError(err error, linesBefore int) error {
	prefix := yamlError.FindStringSubmatch(err.Error())
	if prefix == nil {
		return f.errorf(0, "%v", err)
	}
	line, _ := strconv.Atoi(prefix[1]) // some errors have none
	if line > 0 {
		line += linesBefore
	}
	return f.errorf(line, "%s", strings.TrimPrefix(err.Error(), prefix[0]))
}

// locator turns lines and columns into offsets.
type locator struct {
	text []byte
	// starts has the offsets of the lines that follow linesBefore.
	starts      []int
	linesBefore int
	// The last place found, so that many images on one long line take linear time.
	line, column, at int
}

func (l *locator) end(n *yaml.Node) (int, bool) {
	if n.Line <= l.linesBefore || n.Line-l.linesBefore > len(l.starts) { // it is made up, or an absent value at the very end
		return 0, false
	}
	if n.Line != l.line || n.Column < l.column/2 {
		l.line, l.column, l.at = n.Line, 1, l.starts[n.Line-l.linesBefore-1]
	}
	for ; l.column < n.Column; l.column++ {
		_, size := utf8.DecodeRune(l.text[l.at:])
		l.at += size
	}
	for ; l.column > n.Column; l.column-- {
		_, size := utf8.DecodeLastRune(l.text[:l.at])
		l.at -= size
	}
	at := l.at + len(beforeScalar.Find(l.text[l.at:]))
	switch {
	case n.Style&yaml.DoubleQuotedStyle != 0:
		quoted := doubleQuoted.Find(l.text[at:])
		return at + len(quoted), quoted != nil
	case n.Style&yaml.SingleQuotedStyle != 0:
		at++
	}
	return at + len(n.Value), bytes.HasPrefix(l.text[min(at, len(l.text)):], []byte(n.Value))
}
