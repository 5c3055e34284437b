package files

import (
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

// CheckText has a line for each finding of a check.
func CheckText(findings []verdict.Finding) string {
	return lines(findings, func(f verdict.Finding) string { return fmt.Sprintf("%s: %s: %s", f.Where(), f.Action, f.Message) })
}

// CheckSummary is one line of counts.
func CheckSummary(r Report) string {
	summary := fmt.Sprintf("checked %s: %s", output.Count(r.Images, "image"), output.Count(len(r.Findings), "finding"))
	if len(r.Errors) > 0 {
		summary += "; " + output.Count(len(r.Errors), "file") + " could not be read"
	}
	return summary
}

// Notes has a line for each thing that was left alone, each warning, and each failure that keeps a plan or a lock from being written.
func Notes(skips []formats.Skip, p Problems) string {
	return lines(skips, describeSkip) +
		lines(p.Warnings, func(f verdict.Finding) string { return f.Where() + ": warning: " + f.Message }) +
		lines(p.Failures, func(f verdict.Finding) string { return f.Where() + ": " + f.Message })
}

func describeSkip(s formats.Skip) string { return s.Where() + ": skipped: " + s.Why }

// LockChangesText has a line for each entry that was added, has moved or was dropped.
func LockChangesText(before, after lock.Entries) string {
	return lines(changedTags(before, after), func(tag image.Ref) string {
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

// PinText has a line for each image that a plan changes.
func PinText(plan Plan) string {
	return lines(plan.Pinned, func(p formats.Pinned) string { return p.Where() + ": " + p.Pinned })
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

func lines[T any](items []T, line func(T) string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(output.Printable(line(item)) + "\n")
	}
	return text.String()
}
