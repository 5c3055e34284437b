// Package reload applies files again when their content changes.
//
// It polls. That sees a ConfigMap's symlink swap, an editor's rename and a bind
// mount alike, where change notifications miss one or another.
package reload

import (
	"bytes"
	"slices"

	"pinner.dev/pinner/internal/textfile"
)

// Files are applied together. They are for one goroutine.
type Files struct {
	paths []string
	apply func(contents [][]byte) error
	// settled has been applied or refused; latest was read last.
	settled, latest snapshot
}

type snapshot struct {
	contents [][]byte
	err      error
}

// Open applies the files for the first time. apply gets their contents in the
// order of paths, and must change nothing if it fails.
func Open(apply func(contents [][]byte) error, paths ...string) (*Files, error) {
	f := &Files{paths: paths, apply: apply}
	f.latest = f.read()
	return f, f.settle()
}

// Poll reports whether the files have changed, and if so, whether they were
// refused. A change counts once two polls in a row agree on it, because the
// first half of a file can be valid too.
func (f *Files) Poll() (changed bool, err error) {
	before := f.latest
	f.latest = f.read()
	if !f.latest.equal(before) || f.latest.equal(f.settled) {
		return false, nil
	}
	return true, f.settle()
}

func (f *Files) settle() error {
	if f.settled = f.latest; f.settled.err != nil {
		return f.settled.err
	}
	return f.apply(f.settled.contents)
}

func (f *Files) read() snapshot {
	var s snapshot
	for _, path := range f.paths {
		content, err := textfile.Read(path)
		if err != nil {
			return snapshot{err: err}
		}
		s.contents = append(s.contents, content)
	}
	return s
}

func (s snapshot) equal(other snapshot) bool {
	return slices.EqualFunc(s.contents, other.contents, bytes.Equal)
}
