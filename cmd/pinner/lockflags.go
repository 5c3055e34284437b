package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy/textfile"
)

const defaultLockFile = "pinner.lock"

// lockFlags have a command take its digests from a lock file.
type lockFlags struct {
	path   string
	frozen bool
}

func addLockFlags(cmd *cobra.Command) *lockFlags {
	var f lockFlags
	cmd.Flags().StringVar(&f.path, "lock", "", "take digests from this lock `file`")
	cmd.Flags().BoolVar(&f.frozen, "frozen", false, "use only the lock ("+defaultLockFile+" by default), and no network; the rest is NotLocked")
	return &f
}

// apply gives a core's options the lock, if there is one.
func (f *lockFlags) apply(cmd *cobra.Command, o *core.Options) error {
	if f.path == "" && !f.frozen {
		return nil
	}
	for _, name := range []string{"server", "platform"} {
		if flag := cmd.Flag(name); flag != nil && flag.Value.String() != "" {
			return fmt.Errorf("%s cannot be used with a lock, whose digests are taken as they are", origin(flag))
		}
	}
	path := cmp.Or(f.path, defaultLockFile)
	file, err := readLock(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; pinner lock makes it", err)
	}
	if err != nil {
		return err
	}
	o.Locks, o.Frozen = lock.Locks{All: []*lock.Lock{lock.New(path, file.Entries)}}, f.frozen
	return nil
}

func readLock(path string) (*lock.File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	file, err := lock.ParseFile(text)
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}
