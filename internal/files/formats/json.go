package formats

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v3"
)

// jsonReader gives JSON the shape of YAML. The YAML library cannot read it
// itself: it refuses "\/", surrogate pairs and some tabs.
type jsonReader struct {
	decoder *jsontext.Decoder
	text    []byte
	// start is the length of the byte-order mark; line is that of offset.
	start, offset, line int
	// values counts those of the document at hand.
	values int
}

var errTooManyValues = errors.New(tooManyValues)

// isJSON is false for YAML in flow style.
func (f *File) isJSON() bool {
	text := bytes.TrimLeft(f.text, byteOrderMark+" \t\r\n")
	if isObject := bytes.HasPrefix(text, []byte("{")); !isObject || filepath.Ext(f.name) == ".json" {
		return isObject
	}
	for decoder := newJSONDecoder(text); ; {
		if err := decoder.SkipValue(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func newJSONDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (f *File) parseJSON(visit visitor) error {
	text := bytes.TrimPrefix(f.text, []byte(byteOrderMark))
	r := &jsonReader{decoder: newJSONDecoder(text), text: text, start: len(f.text) - len(text), line: 1}
	for {
		r.values = 0
		document, err := r.read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			r.moveTo(syntax.ByteOffset)
			err = syntax.Err
		}
		if err != nil {
			return f.errorf(r.line, "%v", err)
		}
		if !visit(document, jsonEnd) {
			return nil
		}
	}
}

// jsonEnd finds a string's end in Column, where the reader has put it. Other values have none.
func jsonEnd(n *yaml.Node) (int, bool) { return n.Column, n.Column > 0 }

func (r *jsonReader) moveTo(offset int64) {
	to := min(max(int(offset), r.offset), len(r.text))
	r.line, r.offset = r.line+bytes.Count(r.text[r.offset:to], []byte("\n")), to
}

// read relies on the decoder's limit on nesting.
func (r *jsonReader) read() (*yaml.Node, error) {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if r.values++; r.values > maxValues {
		return nil, errTooManyValues
	}
	r.moveTo(r.decoder.InputOffset())
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token.Kind() {
	case '{':
		n.Kind = yaml.MappingNode
	case '[':
		n.Kind = yaml.SequenceNode
	case '"':
		n.Tag, n.Value, n.Column = "!!str", token.String(), r.start+r.offset-len(`"`)
		return n, nil
	default:
		n.Value = token.String()
		return n, nil
	}
	for r.decoder.PeekKind() != '}' && r.decoder.PeekKind() != ']' {
		child, err := r.read()
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = r.decoder.ReadToken()
	return n, err
}
