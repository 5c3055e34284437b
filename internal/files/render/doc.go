// Package render runs the real Helm and the real kustomize on files as they would be after an
// edit, and says how two of their outputs differ. It changes no file of the user's.
package render

import "fmt"

// Edits has the text that some files would have, by their real paths.
type Edits map[string][]byte

// Refusal is a mistake for which the tool refuses a file, whatever it is given.
type Refusal struct {
	Path string
	// Line is 0 if the tool names none.
	Line  int
	Cause string
}

func (r *Refusal) Error() string { return r.Cause }

// maxSize bounds a file, the files of a chart together, and an output.
const maxSize = 64 << 20

var errTooLarge = fmt.Errorf("it is larger than %d MiB", maxSize>>20)
