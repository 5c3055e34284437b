package report

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/image"
)

// CheckText writes a line for each finding of a check.
func CheckText(w io.Writer, findings []files.Finding) error {
	return lines(w, findings, func(f files.Finding) string { return fmt.Sprintf("%s: %s: %s", f.Where(), f.Action, f.Message) })
}

// CheckSummary is one line of counts.
func CheckSummary(r files.Report) string {
	summary := fmt.Sprintf("checked %s: %s", Count(r.Images, "image"), Count(len(r.Findings), "finding"))
	if len(r.Errors) > 0 {
		summary += "; " + Count(len(r.Errors), "file") + " could not be read"
	}
	return summary
}

// Skips writes a line for each thing that was left alone.
func Skips(w io.Writer, skips []files.Skip) error {
	return lines(w, skips, describeSkip)
}

func describeSkip(s files.Skip) string { return s.Where() + ": skipped: " + s.Why }

// Failures writes a line for each image that keeps a plan or a lock from being written.
func Failures(w io.Writer, failures []files.Finding) error {
	return lines(w, failures, func(f files.Finding) string { return f.Where() + ": " + f.Message })
}

// LockChanges writes a line for each entry that was added, has moved or was dropped.
func LockChanges(w io.Writer, before, after lock.Entries) error {
	both := maps.Clone(before)
	maps.Copy(both, after)
	changed := slices.DeleteFunc(both.Sorted(), func(tag image.Ref) bool { return before[tag] == after[tag] })
	return lines(w, changed, func(tag image.Ref) string {
		switch {
		case before[tag] == "":
			return fmt.Sprintf("added %s %s", tag, after[tag])
		case after[tag] == "":
			return fmt.Sprintf("dropped %s %s", tag, before[tag])
		}
		return fmt.Sprintf("moved %s %s -> %s", tag, before[tag], after[tag])
	})
}

// PinText writes a line for each image that a plan changes.
func PinText(w io.Writer, plan files.Plan) error {
	return lines(w, plan.Pinned, func(p files.Pinned) string { return p.Where() + ": " + p.Pinned })
}

// PinDiff writes a plan as a unified diff. It escapes nothing, so that patch can apply it.
func PinDiff(w io.Writer, plan files.Plan) error {
	for _, change := range plan.Changes {
		if _, err := io.WriteString(w, change.Diff()); err != nil {
			return err
		}
	}
	return nil
}

func lines[T any](w io.Writer, items []T, line func(T) string) error {
	out := bufio.NewWriter(w) // keeps the first error for Flush
	for _, item := range items {
		_, _ = out.WriteString(Printable(line(item)) + "\n")
	}
	return out.Flush()
}
