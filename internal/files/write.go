package files

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"pinner.dev/pinner/internal/files/atomicfile"
)

// Change is the new content of one file.
type Change struct {
	file *File
	text []byte
}

// Path is that of the file.
func (c Change) Path() string { return c.file.Path }

// Diff is a unified diff.
func (c Change) Diff() string {
	path := filepath.ToSlash(c.file.Path)
	if strings.Contains(path, " ") {
		path += "\t" // or patch would end the name at the space
	}
	return udiff.Unified(path, path, string(c.file.text), string(c.text))
}

// Output is the content of a file after a plan, whether that changes it or not.
func (p Plan) Output(f *File) ([]byte, error) {
	text := f.text
	for _, c := range p.Changes {
		if c.file == f {
			text = c.text
		}
	}
	return f.encoding.NewEncoder().Bytes(text)
}

// Write stages every file beside its original before it replaces any, so a full
// disk or a folder that is read-only changes nothing. A link keeps pointing at
// its file.
func (p Plan) Write() error {
	var staged []*atomicfile.Staged
	defer func() {
		for _, s := range staged {
			s.Discard()
		}
	}()
	for _, c := range p.Changes {
		s, err := c.stage()
		if err != nil {
			return fmt.Errorf("%s: %w; no file was written", c.file.Path, err)
		}
		staged = append(staged, s)
	}
	for i, s := range staged {
		if err := s.Commit(); err != nil {
			return fmt.Errorf("%s: %w; %d files were written before it", p.Changes[i].file.Path, err, i)
		}
	}
	return nil
}

func (c Change) stage() (*atomicfile.Staged, error) {
	encoder := c.file.encoding.NewEncoder()
	before, beforeErr := encoder.Bytes(c.file.text)
	after, afterErr := encoder.Bytes(c.text)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return atomicfile.Stage(c.file.Path, before, after)
}
