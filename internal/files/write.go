package files

import (
	"cmp"
	"fmt"

	"pinner.dev/pinner/internal/files/atomicfile"
	"pinner.dev/pinner/internal/files/formats"
)

// Output is the content of a file after a plan, whether that changes it or not.
func (p Plan) Output(f *formats.File) ([]byte, error) {
	for _, c := range p.Changes {
		if c.File == f {
			return f.Encode(c.After)
		}
	}
	return f.Encode(nil)
}

// Write stages every file beside its original before it replaces any, so a full
// disk or a folder that is read-only changes nothing. A link keeps pointing at
// its file.
func (p Plan) Write() error {
	var staged []*atomicfile.Staged
	for _, c := range p.Changes {
		s, err := stage(c)
		if err != nil {
			return fmt.Errorf("%s: %w; no file was written", c.File.Path, err)
		}
		defer s.Discard()
		staged = append(staged, s)
	}
	for i, s := range staged {
		if err := s.Commit(); err != nil {
			return fmt.Errorf("%s: %w; %d files were written before it", p.Changes[i].File.Path, err, i)
		}
	}
	return nil
}

func stage(c formats.Change) (*atomicfile.Staged, error) {
	before, beforeErr := c.File.Encode(c.Before)
	after, afterErr := c.File.Encode(c.After)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return atomicfile.Stage(c.File.Path, before, after)
}
