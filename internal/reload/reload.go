// Package reload applies files again when their content changes.
//
// It polls. That sees a ConfigMap's symlink swap, an editor's rename and a bind
// mount alike, where change notifications miss one or another.
package reload

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"pinner.dev/pinner/internal/textfile"
)

// Files are applied together. They are for one goroutine.
type Files struct {
	paths []string
	apply func(contents [][]byte) error
	// settled has been applied or refused; latest was read last.
	settled, latest snapshot
	// refusal is why settled is not in force.
	refusal error
	// piped files, such as a shell's <(…), have their content only once.
	piped bool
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
	f.piped = slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular()
	})
	return f, f.settle()
}

// Poll reports whether there is news of the files, and if so, whether they were
// refused. A change counts once two polls in a row agree on it, because the
// first half of a file can be valid too. Refused content is tried again, because
// it may name another file that is still on its way.
func (f *Files) Poll() (changed bool, err error) {
	if f.piped {
		return false, nil
	}
	before, refusal := f.latest, f.refusal
	f.latest = f.read()
	known := f.latest.equal(f.settled)
	if !f.latest.equal(before) || known && refusal == nil {
		return false, nil
	}
	if err = f.settle(); known && sameError(err, refusal) {
		return false, nil
	}
	return true, err
}

func (f *Files) settle() error {
	if f.settled, f.refusal = f.latest, f.latest.err; f.refusal == nil {
		f.refusal = f.apply(f.settled.contents)
	}
	return f.refusal
}

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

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
