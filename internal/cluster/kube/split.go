package kube

import (
	"bytes"
	"cmp"
	"io"

	"github.com/goccy/go-json/jsontext"
)

// splitter cuts a stream of JSON into values, and holds one at a time. JSON libraries
// give up at 10,000 levels of nesting, and so would lose a whole list to one object.
// It checks no syntax: whoever decodes a value does that.
type splitter struct {
	// in is nil if unread is all that there is.
	in             io.Reader
	unread, buffer []byte
}

func newSplitter(in io.Reader) *splitter { return &splitter{in: in} }

// readMore adds to unread, and may move it.
func (s *splitter) readMore() error {
	if s.in == nil {
		return io.EOF
	}
	if len(s.unread) == cap(s.unread) {
		if size := max(2*len(s.unread), 16<<10); cap(s.buffer) < size {
			s.buffer = make([]byte, size)
		}
		s.unread = append(s.buffer[:0], s.unread...)
	}
	n, err := io.ReadAtLeast(s.in, s.unread[len(s.unread):cap(s.unread)], 1)
	s.unread = s.unread[:len(s.unread)+n]
	return err
}

// peek returns the first byte of the next value, or the bracket that ends a series of them.
func (s *splitter) peek() (byte, error) {
	for {
		if s.unread = bytes.TrimLeft(s.unread, " \t\r\n,:"); len(s.unread) > 0 {
			return s.unread[0], nil
		} else if err := s.readMore(); err != nil {
			return 0, err
		}
	}
}

// value returns bytes that the next call overwrites.
func (s *splitter) value() (Raw, error) {
	_, err := s.peek()
	for i, depth, inString := 0, 0, false; err == nil; err = s.readMore() {
		for text := s.unread; i < len(text); i++ {
			switch b := text[i]; {
			case b == '"':
				inString = !inString
			case inString:
				if b == '\\' {
					i++
				}
			case b == '{' || b == '[':
				depth++
			case depth > 0 && (b == '}' || b == ']'):
				depth--
			case depth == 0 && (b == '}' || b == ']' || b == ',' || b == ':'):
				s.unread = text[i:]
				return text[:i:i], nil
			}
		}
	}
	return nil, err
}

// text returns a string, and "" for any other value.
func (s *splitter) text() (string, error) {
	value, err := s.value()
	text, _ := jsontext.AppendUnquote(nil, bytes.TrimSpace(value))
	return string(text), err
}

// each calls consume until the next array or object has ended. It passes over any other value.
func (s *splitter) each(consume func() error) error {
	b, err := s.peek()
	if err == nil && b != '[' && b != '{' {
		_, err = s.value()
		return err
	}
	if err == nil {
		s.unread = s.unread[1:]
	}
	for err == nil {
		if b, err = s.peek(); b == ']' || b == '}' {
			s.unread = s.unread[1:]
			return nil
		} else if err == nil {
			err = consume()
		}
	}
	return err
}

// members has the values of the next object consumed by their keys' functions, and passes over the others.
func (s *splitter) members(consumers map[string]func() error) error {
	return s.each(func() error {
		key, err := s.text()
		if consume := consumers[key]; consume != nil && err == nil {
			return consume()
		} else if err == nil {
			_, err = s.value()
		}
		return err
	})
}

// into is a consumer that stores a string.
func (s *splitter) into(text *string) func() error {
	return func() (err error) {
		*text, err = s.text()
		return err
	}
}

// Raw is the JSON of one object. It is valid only during the call that gets it.
type Raw []byte

// Members passes the values of an object's keys to their readers, however deep the others are nested.
func (r Raw) Members(readers map[string]func(Raw)) {
	s, consumers := &splitter{unread: r}, map[string]func() error{}
	for key, read := range readers {
		consumers[key] = func() error {
			value, err := s.value()
			read(value)
			return err
		}
	}
	_ = s.members(consumers) // what is cut short has no more members
}

// Identity is the part of an object's metadata that tells it from others.
type Identity struct{ Namespace, Name, Version string }

// Identity can be read even of an object that does not decode.
func (r Raw) Identity() (id Identity) {
	s := &splitter{unread: r}
	_ = s.members(map[string]func() error{"metadata": func() error {
		into := func(text *string) func() error {
			return func() (err error) {
				if *text, err = s.text(); id.Namespace != "" && id.Name != "" && id.Version != "" {
					return io.EOF // the rest is not needed
				}
				return err
			}
		}
		return cmp.Or(s.members(map[string]func() error{"namespace": into(&id.Namespace), "name": into(&id.Name), "resourceVersion": into(&id.Version)}), io.EOF)
	}})
	return id
}
