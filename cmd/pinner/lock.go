package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/atomicfile"
	"pinner.dev/pinner/internal/record/output"
)

type lockCommand struct {
	files                            *fileFlags
	output                           *formatFlag
	path                             string
	update, prune, anyTag, keepGoing bool
}

func newLock() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock PATH...",
		Short: "Write the digests of the images in files to a lock",
		Long: `Add each tag that the files name to the lock, with its digest, and change nothing
else. Entries that are there stay. The lock is also an object for kubectl apply.
If any image fails, nothing is written.`,
		Example: "  pinner lock deploy/\n  pinner lock --update --prune --include all .",
	}
	c := lockCommand{files: addFileFlags(cmd), output: addOutputFlag(cmd, textFormat, markdownFormat)}
	cmd.Flags().StringVar(&c.path, "lock", defaultLockFile, "the lock `file`")
	cmd.Flags().BoolVar(&c.update, "update", false, "resolve the tags that the lock has again")
	cmd.Flags().BoolVar(&c.prune, "prune", false, "drop the entries that none of the files names")
	cmd.Flags().BoolVar(&c.anyTag, "any-tag", false, "lock a forbidden tag, such as latest, too")
	cmd.Flags().BoolVar(&c.keepGoing, "keep-going", false, "write what did resolve, although other images or files fail; nothing is pruned then")
	cmd.RunE = c.run
	return cmd
}

func (c *lockCommand) run(cmd *cobra.Command, paths []string) error {
	before, file, err := c.open()
	if err != nil {
		return err
	}
	in, err := c.files.read(cmd, paths, &lockFlags{}, false)
	if err != nil || in.unread != nil && !c.keepGoing {
		return cmp.Or[error](err, exitFailure)
	}
	pinner := files.Pinner{Judge: in.core.Judge, Subject: in.core.Lookups.Node(in.policy.For("")), AnyTag: c.anyTag, Update: c.update}
	pinner.Subject.Progress = progress(cmd)
	found := pinner.Lock(cmd.Context(), in.files, file.Entries)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	status := c.files.conclude(cmd, in, found.Skipped, found.Problems)
	old := file.Entries
	if found.Failures != nil && !c.keepGoing {
		cmd.PrintErrf("%s failed, so nothing was written\n", output.Count(found.Failed(), "image"))
		return cmp.Or(c.print(cmd, found, old, old), status.err())
	}
	if file.Entries = maps.Clone(old); c.prune && found.Failures == nil && in.unread == nil {
		clear(file.Entries)
	}
	maps.Copy(file.Entries, found.Entries)
	if len(before) == 0 || !maps.Equal(old, file.Entries) {
		if err := c.write(before, file); err != nil {
			return err
		}
	}
	cmd.PrintErrf("%s has %s\n", c.path, output.Count(len(file.Entries), "image"))
	return cmp.Or(c.print(cmd, found, old, file.Entries), status.err())
}

func (c *lockCommand) print(cmd *cobra.Command, found files.Locking, before, after lock.Entries) error {
	if c.output.format == markdownFormat {
		return write(cmd, files.LockMarkdown(found, before, after))
	}
	return write(cmd, files.LockChangesText(before, after))
}

// open returns the lock's bytes, which are nil if there is no such file, and its content.
func (c *lockCommand) open() ([]byte, *lock.File, error) {
	before, err := os.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err := lock.ParseFile(nil)
		return nil, file, err
	}
	file, parseErr := readLock(c.path)
	return before, file, cmp.Or(err, parseErr)
}

func (c *lockCommand) write(before []byte, file *lock.File) error {
	text, err := file.Text()
	if err != nil {
		return err
	}
	staged, err := atomicfile.Stage(c.path, before, text)
	if err == nil {
		defer staged.Discard()
		err = staged.Commit()
	}
	if err != nil {
		return fmt.Errorf("%s was not written: %w", c.path, err)
	}
	return nil
}
