package files

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

// CheckText writes a line for each finding of a check.
func CheckText(w io.Writer, findings []verdict.Finding) error {
	return lines(w, findings, func(f verdict.Finding) string { return fmt.Sprintf("%s: %s: %s", f.Where(), f.Action, f.Message) })
}

// CheckSummary is one line of counts.
func CheckSummary(r Report) string {
	summary := fmt.Sprintf("checked %s: %s", output.Count(r.Images, "image"), output.Count(len(r.Findings), "finding"))
	if len(r.Errors) > 0 {
		summary += "; " + output.Count(len(r.Errors), "file") + " could not be read"
	}
	return summary
}

// SkipsText writes a line for each thing that was left alone.
func SkipsText(w io.Writer, skips []formats.Skip) error {
	return lines(w, skips, describeSkip)
}

func describeSkip(s formats.Skip) string { return s.Where() + ": skipped: " + s.Why }

// ProblemsText writes a line for each warning, and for each failure that keeps a plan or a lock from being written.
func ProblemsText(w io.Writer, p Problems) error {
	return cmp.Or(
		lines(w, p.Warnings, func(f verdict.Finding) string { return f.Where() + ": warning: " + f.Message }),
		lines(w, p.Failures, func(f verdict.Finding) string { return f.Where() + ": " + f.Message }),
	)
}

// LockChangesText writes a line for each entry that was added, has moved or was dropped.
func LockChangesText(w io.Writer, before, after lock.Entries) error {
	return lines(w, changedTags(before, after), func(tag image.Ref) string {
		switch {
		case before[tag] == "":
			return fmt.Sprintf("added %s %s", tag, after[tag])
		case after[tag] == "":
			return fmt.Sprintf("dropped %s %s", tag, before[tag])
		}
		return fmt.Sprintf("moved %s %s -> %s", tag, before[tag], after[tag])
	})
}

func changedTags(before, after lock.Entries) []image.Ref {
	both := maps.Clone(before)
	maps.Copy(both, after)
	return slices.DeleteFunc(both.Sorted(), func(tag image.Ref) bool { return before[tag] == after[tag] })
}

// PinText writes a line for each image that a plan changes.
func PinText(w io.Writer, plan Plan) error {
	return lines(w, plan.Pinned, func(p formats.Pinned) string { return p.Where() + ": " + p.Pinned })
}

// PinDiff writes a plan as a unified diff. It escapes nothing, so that patch can apply it.
func PinDiff(w io.Writer, plan Plan) error {
	for _, c := range plan.Changes {
		path := filepath.ToSlash(c.File.Path)
		if strings.Contains(path, " ") {
			path += "\t" // or patch would end the name at the space
		}
		around := udiff.DefaultContextLines
		if c.File.HoldsSecrets() {
			around = 0
		}
		diff, err := udiff.ToUnified(path, path, string(c.Before), udiff.Lines(string(c.Before), string(c.After)), around)
		if err == nil {
			_, err = io.WriteString(w, diff)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func lines[T any](w io.Writer, items []T, line func(T) string) error {
	out := bufio.NewWriter(w) // keeps the first error for Flush
	for _, item := range items {
		_, _ = out.WriteString(output.Printable(line(item)) + "\n")
	}
	return out.Flush()
}
