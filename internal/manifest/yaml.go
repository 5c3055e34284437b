package manifest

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

// source is parsed YAML or JSON.
type source struct {
	documents []*yaml.Node
	// end is the offset after the last character of a scalar, inside any quotes.
	end func(*yaml.Node) (int, bool)
}

var (
	// lineBreak is what the YAML library counts as one.
	lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// A node begins at its anchor or tag. A block scalar has a header, too.
	beforeScalar = regexp.MustCompile(`^(?:[&!|>]\S*\s+(?:#.*\s+)*)*`)
	doubleQuoted = regexp.MustCompile(`^"(?:[^"\\]|(?s:\\.))*`)
)

const byteOrderMark = "\ufeff"

func (f *File) parseYAML() (source, error) {
	// Files that were joined have a byte-order mark at the start of each.
	text, starts := make([]byte, 0, len(f.text)), []int{}
	for at := 0; at < len(f.text); {
		if bytes.HasPrefix(f.text[at:], []byte(byteOrderMark)) {
			at += len(byteOrderMark)
		}
		next := len(f.text)
		if found := lineBreak.FindIndex(f.text[at:]); found != nil {
			next = at + found[1]
		}
		text, starts, at = append(text, f.text[at:next]...), append(starts, at), next
	}
	s := source{end: (&locator{text: f.text, starts: starts}).end}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return s, nil
		case err != nil:
			return source{}, f.syntaxError(err)
		}
		s.documents = append(s.documents, document.Content...)
	}
}

func (f *File) syntaxError(err error) error {
	prefix := yamlError.FindStringSubmatch(err.Error())
	if prefix == nil {
		return f.errorf(0, "%v", err)
	}
	line, _ := strconv.Atoi(prefix[1]) // some errors have none
	return f.errorf(line, "%s", strings.TrimPrefix(err.Error(), prefix[0]))
}

// locator turns lines and columns into offsets.
type locator struct {
	text   []byte
	starts []int
	// The last place found, so that many images on one long line take linear time.
	line, column, at int
}

func (l *locator) end(n *yaml.Node) (int, bool) {
	if n.Line != l.line || n.Column < l.column/2 {
		l.line, l.column, l.at = n.Line, 1, l.starts[n.Line-1]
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
