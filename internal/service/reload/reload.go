package reload

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrHeldOpen is why a file whose writer does not finish is not applied.
var ErrHeldOpen = errors.New("a program still has it open for writing; write a new file, close it, and rename it over this one")

// Files are applied together. They are for one goroutine.
type Files struct {
	// IsOutdated, if set, has the files applied again, because something that they name has changed.
	IsOutdated func() bool

	files []*file
	// list names the files. changedList is its last answer, if that differs from them.
	list        func() ([]string, error)
	changedList []string
	apply       func(contents [][]byte) error
	writersOf   func(path string) writers
	// settled has been applied or refused.
	settled snapshot
	// refusal is why settled is not in force.
	refusal error
	piped   bool
}

type snapshot struct {
	contents [][]byte
	err      error
}

// Open applies the files for the first time. apply gets their contents in the
// order of paths, and must change nothing if it fails. While a program is writing
// one, Open polls at the given interval, and in the end fails with ErrHeldOpen.
func Open(apply func(contents [][]byte) error, interval time.Duration, paths ...string) (*Files, error) {
	return OpenListed(func(_ []string, contents [][]byte) error { return apply(contents) }, interval, func() ([]string, error) { return paths, nil })
}

// OpenListed is Open for files that may come and go, as those of a folder.
func OpenListed(apply func(paths []string, contents [][]byte) error, interval time.Duration, list func() ([]string, error)) (*Files, error) {
	f := &Files{list: list, writersOf: writersOf}
	f.apply = func(contents [][]byte) error { return apply(f.paths(), contents) }
	paths, err := list()
	if err != nil {
		return nil, err
	}
	f.follow(paths)
	f.piped = slices.ContainsFunc(f.files, (*file).piped)
	for polls := 0; !f.readUndisturbed(); polls++ {
		if polls == stillIfUnknown {
			return nil, ErrHeldOpen
		}
		time.Sleep(interval)
	}
	for _, file := range f.files {
		file.inPlace = false
	}
	return f, f.settle(f.latest())
}

func (f *Files) paths() (paths []string) {
	for _, file := range f.files {
		paths = append(paths, file.path)
	}
	return paths
}

// follow keeps what is known of the files that stay.
func (f *Files) follow(paths []string) {
	files := make([]*file, len(paths))
	for i, path := range paths {
		files[i] = &file{path: path}
		if j := slices.Index(f.paths(), path); j >= 0 {
			files[i] = f.files[j]
		}
	}
	f.files = files
}

// relist reports false while the list is changing. An editor may take a file away for a moment. If the
// list fails, as for a folder that has been emptied, the old files stay, and reading them gives the error.
func (f *Files) relist() bool {
	paths, err := f.list()
	if err != nil || slices.Equal(paths, f.paths()) {
		f.changedList = nil
		return true
	}
	isSteady := slices.Equal(paths, f.changedList)
	if f.changedList = paths; isSteady {
		f.follow(paths)
	}
	return isSteady
}

// readUndisturbed reports whether no writer was seen before or after reading.
func (f *Files) readUndisturbed() bool {
	if f.findWriters() {
		return false
	}
	f.read()
	return !f.findWriters()
}

// Poll reports whether the files have changed, and if so, whether they were
// refused. Refused content is tried again, because it may name another file that
// is still on its way.
func (f *Files) Poll() (changed bool, err error) {
	if f.piped || !f.relist() {
		return false, nil
	}
	// This comes before reading, or a writer could finish between the two.
	if !f.inForce() {
		f.findWriters()
	}
	f.read()
	if f.inForce() {
		return false, nil
	}
	latest := f.latest()
	if slices.ContainsFunc(f.files, (*file).heldOpen) {
		latest.err = ErrHeldOpen
	} else if slices.ContainsFunc(f.files, func(file *file) bool { return !file.whole() }) {
		return false, nil
	}
	known, refusal := latest.equal(f.settled), f.refusal
	if err = f.settle(latest); known && sameError(err, refusal) {
		return false, nil
	}
	return true, err
}

func (f *Files) inForce() bool {
	return f.refusal == nil && f.latest().equal(f.settled) && (f.IsOutdated == nil || !f.IsOutdated())
}

func (f *Files) findWriters() (found bool) {
	if f.piped {
		return false
	}
	for _, file := range f.files {
		file.writers = f.writersOf(file.path)
		found = found || file.writers == someWriters
	}
	return found
}

func (f *Files) read() {
	for _, file := range f.files {
		file.read()
	}
}

func (f *Files) latest() snapshot {
	var s snapshot
	for _, file := range f.files {
		if file.err != nil {
			return snapshot{err: file.err}
		}
		s.contents = append(s.contents, file.content)
	}
	return s
}

func (f *Files) settle(s snapshot) error {
	if f.settled, f.refusal = s, s.err; f.refusal == nil {
		f.refusal = f.apply(s.contents)
	}
	return f.refusal
}

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

func (s snapshot) equal(other snapshot) bool {
	return slices.EqualFunc(s.contents, other.contents, bytes.Equal)
}
