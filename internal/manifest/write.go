package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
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
	type move struct{ from, to string }
	var moves []move
	defer func() {
		for _, m := range moves {
			_ = os.Remove(m.from)
		}
	}()
	for _, c := range p.Changes {
		target, err := realPath(c.file.Path)
		var staged string
		if err == nil {
			staged, err = c.stage(target)
		}
		if err != nil {
			return fmt.Errorf("%s: %w; no file was written", c.file.Path, err)
		}
		moves = append(moves, move{staged, target})
	}
	for ; len(moves) > 0; moves = moves[1:] {
		if err := os.Rename(moves[0].from, moves[0].to); err != nil {
			return fmt.Errorf("%w; %d files were written before it", err, len(p.Changes)-len(moves))
		}
	}
	return nil
}

func (c Change) stage(target string) (string, error) {
	info, err := os.Stat(target)
	if err != nil || !info.Mode().IsRegular() {
		return "", cmp.Or(err, errors.New("it is no regular file"))
	}
	encoder := c.file.encoding.NewEncoder()
	before, beforeErr := encoder.Bytes(c.file.text)
	after, afterErr := encoder.Bytes(c.text)
	present, err := os.ReadFile(target)
	if err = cmp.Or(err, beforeErr, afterErr); err != nil || !bytes.Equal(present, before) {
		return "", cmp.Or(err, errors.New("it has changed since it was read"))
	}
	staged, err := os.CreateTemp(filepath.Dir(target), ".pinner-*")
	if err != nil {
		return "", err
	}
	_, err = staged.Write(after)
	if err = cmp.Or(err, staged.Chmod(info.Mode()), staged.Sync(), staged.Close()); err != nil {
		return "", errors.Join(err, os.Remove(staged.Name()))
	}
	return staged.Name(), nil
}
