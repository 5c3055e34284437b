package reload

import (
	"bytes"
	"os"

	"pinner.dev/pinner/internal/policy/textfile"
)

// The polls for which a file's content must stay the same.
const (
	stillIfReplaced = 1
	// A script closes the file between its appends, so a closed file waits too.
	stillIfClosed  = 10
	stillIfUnknown = 20
)

// writers says whether any program has a file open for writing.
type writers int

const (
	writersUnknown writers = iota
	noWriters
	someWriters
)

// file is what the polls have seen at one path.
type file struct {
	path    string
	info    os.FileInfo // nil if there is no file
	content []byte
	err     error
	writers writers
	// still counts the polls since the content changed.
	still int
	// inPlace is set unless the content came with a file that replaced another.
	inPlace bool
}

func (f *file) read() {
	before := *f
	f.info, _ = os.Stat(f.path) // Read reports the error
	f.content, f.err = textfile.Read(f.path)
	f.still++
	if !bytes.Equal(f.content, before.content) || !sameError(f.err, before.err) {
		f.still, f.inPlace = 0, true
	}
	if f.info == nil || before.info != nil && !os.SameFile(f.info, before.info) {
		f.inPlace = false
	}
}

// whole reports whether the content is as likely to be complete as waiting can make it.
func (f *file) whole() bool {
	switch {
	case f.writers == someWriters:
		return false
	case !f.inPlace:
		return f.still >= stillIfReplaced
	case f.writers == noWriters:
		return f.still >= stillIfClosed
	default:
		return f.still >= stillIfUnknown
	}
}

// heldOpen reports a writer that has paused for too long to go unmentioned.
func (f *file) heldOpen() bool { return f.writers == someWriters && f.still >= stillIfUnknown }

// piped files, such as a shell's <(…), have their content only once.
func (f *file) piped() bool {
	info, err := os.Stat(f.path)
	return err == nil && !info.Mode().IsRegular()
}
