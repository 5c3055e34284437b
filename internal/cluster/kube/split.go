package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"strings"

	"github.com/goccy/go-json/jsontext"
)

// splitter cuts a stream of JSON into values, and holds one at a time. JSON libraries
// give up at 10,000 levels of nesting, and so would lose a whole list to one object.
// It checks no syntax: whoever decodes a value does that.
type splitter struct {
	in   *bufio.Reader
	held []byte
}

func newSplitter(in io.Reader) *splitter { return &splitter{in: bufio.NewReader(in)} }

// peek returns the first byte of the next value, or the bracket that ends a series of them.
func (s *splitter) peek() (byte, error) {
	for {
		b, err := s.in.ReadByte()
		if err != nil {
			return 0, err
		}
		if !strings.ContainsRune(" \t\r\n,:", rune(b)) {
			return b, s.in.UnreadByte()
		}
	}
}

// value returns bytes that the next call overwrites.
func (s *splitter) value() (Raw, error) {
	if _, err := s.peek(); err != nil {
		return nil, err
	}
	s.held = s.held[:0]
	depth, inString, isEscaped := 0, false, false
	for {
		if _, err := s.in.Peek(1); err != nil {
			return nil, err
		}
		chunk, _ := s.in.Peek(s.in.Buffered())
		for i, b := range chunk {
			switch {
			case inString:
				inString, isEscaped = isEscaped || b != '"', !isEscaped && b == '\\'
			case b == '"':
				inString = true
			case b == '{' || b == '[':
				depth++
			case depth > 0 && (b == '}' || b == ']'):
				depth--
			case depth == 0 && (b == '}' || b == ']' || b == ',' || b == ':'):
				s.held = append(s.held, chunk[:i]...)
				_, err := s.in.Discard(i)
				return s.held, err
			}
		}
		s.held = append(s.held, chunk...)
		_, _ = s.in.Discard(len(chunk)) // they are buffered
	}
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
	for _, _ = s.in.Discard(1); err == nil; {
		if b, err = s.peek(); b == ']' || b == '}' {
			_, err = s.in.Discard(1)
			return err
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
	s, consumers := newSplitter(bytes.NewReader(r)), map[string]func() error{}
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
	s := newSplitter(bytes.NewReader(r))
	_ = s.members(map[string]func() error{"metadata": func() error {
		fields := map[string]func() error{"namespace": s.into(&id.Namespace), "name": s.into(&id.Name), "resourceVersion": s.into(&id.Version)}
		return cmp.Or(s.members(fields), io.EOF) // the rest is not needed
	}})
	return id
}
