// Package atomicfile replaces a user's file in one step, and only if nobody else has changed it.
package atomicfile

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrChanged means that the file no longer has the content that was read.
var ErrChanged = errors.New("it has changed since it was read")

// Staged is new content, in a temporary file beside its target.
type Staged struct {
	temporary, target string
	before            []byte
}

// Stage prepares to replace before with after. The file keeps its mode, its owner and its
// group, and a link keeps pointing at it. If before is nil, the file need not exist.
func Stage(path string, before, after []byte) (*Staged, error) {
	s := &Staged{target: path, before: before}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && before == nil:
		err = nil
	case err == nil && !info.Mode().IsRegular():
		err = errors.New("it is no regular file")
	case err == nil:
		s.target, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		err = s.compare()
	}
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(s.target), ".pinner-*")
	if err != nil {
		return nil, err
	}
	s.temporary = file.Name()
	_, err = file.Write(after)
	mode := fs.FileMode(0o644)
	if info != nil {
		mode = info.Mode()
		err = cmp.Or(err, keepOwner(file, info)) // before the mode, as it clears some bits
	}
	if err = cmp.Or(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

func (s *Staged) compare() error {
	present, err := os.ReadFile(s.target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !bytes.Equal(present, s.before) {
		return ErrChanged
	}
	return nil
}

// Commit compares the file once more, and replaces it.
func (s *Staged) Commit() error {
	if err := s.compare(); err != nil {
		return err
	}
	return os.Rename(s.temporary, s.target)
}

// Discard removes the temporary file. After Commit it does nothing.
func (s *Staged) Discard() { _ = os.Remove(s.temporary) }
