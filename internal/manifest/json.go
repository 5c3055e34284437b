package manifest

import (
	"bytes"
	"errors"
	"io"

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
	ends                map[*yaml.Node]int
}

func (f *File) parseJSON() (source, error) {
	text := bytes.TrimPrefix(f.text, []byte(byteOrderMark))
	r := &jsonReader{
		decoder: jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		text:    text, start: len(f.text) - len(text), line: 1, ends: map[*yaml.Node]int{},
	}
	s := source{end: func(n *yaml.Node) (int, bool) { return r.ends[n], true }}
	for {
		document, err := r.read()
		if errors.Is(err, io.EOF) {
			return s, nil
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			r.moveTo(syntax.ByteOffset)
			err = syntax.Err
		}
		if err != nil {
			return source{}, f.errorf(r.line, "%v", err)
		}
		s.documents = append(s.documents, document)
	}
}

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
	r.moveTo(r.decoder.InputOffset())
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token.Kind() {
	case '{':
		n.Kind = yaml.MappingNode
	case '[':
		n.Kind = yaml.SequenceNode
	case '"':
		n.Tag, n.Value, r.ends[n] = "!!str", token.String(), r.start+r.offset-len(`"`)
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
