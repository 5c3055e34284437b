package files

import (
	"fmt"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

// Each table is cut short so that a report fits GitHub's 65,536 characters for a comment.
const maxTableBytes = 15_000

// CheckMarkdown is the outcome of a check, for a pull request's comment.
func CheckMarkdown(r Report) string {
	findings := table("Findings", r.Findings, []string{"Where", "Action", "What"}, func(f verdict.Finding) []string {
		return []string{f.Where(), string(f.Action), f.Message}
	})
	unread := table("Not read", r.Errors, []string{"Why"}, func(text string) []string { return []string{text} })
	return comment("check: "+CheckSummary(r), findings+unread, Problems{}, r.Skipped)
}

// PinMarkdown is a plan.
func PinMarkdown(plan Plan) string {
	heading := fmt.Sprintf("pin: a digest for %s in %s", output.Count(len(plan.Pinned), "image"), output.Count(len(plan.Changes), "file"))
	digests := table("Digests", plan.Pinned, []string{"Where", "Image"}, func(p formats.Pinned) []string { return []string{p.Where(), p.Pinned} })
	return comment(heading, digests, plan.Problems, plan.Skipped)
}

// LockMarkdown says how a lock has changed.
func LockMarkdown(found Locking, before, after lock.Entries) string {
	changed := changedTags(before, after)
	changes := table("Changes", changed, []string{"Image", "Before", "After"}, func(tag image.Ref) []string {
		return []string{tag.String(), before[tag].String(), after[tag].String()}
	})
	return comment("lock: "+output.Count(len(changed), "change"), changes, found.Problems, found.Skipped)
}

func comment(heading, tables string, p Problems, skips []formats.Skip) string {
	return "### pinner " + heading + "\n" + tables +
		table("Problems", slices.Concat(p.Failures, p.Warnings), []string{"Where", "What"}, func(f verdict.Finding) []string { return []string{f.Where(), f.Message} }) +
		table("Skipped", skips, []string{"Where", "Why"}, func(s formats.Skip) []string { return []string{s.Where(), s.Why} })
}

func table[T any](title string, items []T, columns []string, row func(T) []string) string {
	if len(items) == 0 {
		return ""
	}
	text := fmt.Appendf(nil, "\n**%s**\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
	for i, item := range items {
		if len(text) > maxTableBytes {
			return fmt.Sprintf("%s\nAnd %d more.\n", text, len(items)-i)
		}
		for _, cell := range row(item) {
			text = fmt.Appendf(text, "| %s ", codeSpan(cell))
		}
		text = append(text, "|\n"...)
	}
	return string(text)
}

// inCell has what would end a cell or a span of code.
var inCell = strings.NewReplacer("|", `\|`, `\|`, `\ \|`, "`", "'")

// codeSpan keeps a text from becoming a link, a mention or HTML.
func codeSpan(text string) string {
	if text == "" {
		return ""
	}
	return "`" + inCell.Replace(output.Shorten(output.Printable(text), 600)) + "`"
}
