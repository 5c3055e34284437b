package kube

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestValuesAreCutAlikeHoweverTheyArrive(t *testing.T) {
	t.Parallel()
	want := []string{`{"a":"}\"\\"}`, `"` + strings.Repeat(`\\\"`, 20_000) + `"`, `[[],{"b":[1]}]`, `7`}
	text := "[" + strings.Join(want, ",\n") + "]"
	for name, s := range map[string]*splitter{
		"in memory":    {unread: []byte(text)},
		"at once":      newSplitter(strings.NewReader(text)),
		"byte by byte": newSplitter(iotest.OneByteReader(strings.NewReader(text))),
		"cut short":    newSplitter(io.LimitReader(strings.NewReader(text), 30_000)),
	} {
		var got []string
		err := s.each(func() error {
			value, err := s.value()
			got = append(got, string(value))
			return err
		})
		if isWhole := name != "cut short"; (err == nil) != isWhole || slices.Equal(got, want) != isWhole {
			t.Errorf("%s: got %.40q, and the error %v", name, got, err)
		}
	}
}
