package files

import (
	"fmt"
	"io"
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

// markdown is a report for a pull request's comment.
type markdown []byte

// CheckMarkdown writes the outcome of a check.
func CheckMarkdown(w io.Writer, r Report) error {
	var m markdown
	m.heading("check", CheckSummary(r))
	addTable(&m, "Findings", r.Findings, []string{"Where", "Action", "What"}, func(f verdict.Finding) []string {
		return []string{f.Where(), string(f.Action), f.Message}
	})
	addTable(&m, "Not read", r.Errors, []string{"Why"}, func(text string) []string { return []string{text} })
	return m.finish(w, Problems{}, r.Skipped)
}

// PinMarkdown writes a plan.
func PinMarkdown(w io.Writer, plan Plan) error {
	var m markdown
	m.heading("pin", fmt.Sprintf("a digest for %s in %s", output.Count(len(plan.Pinned), "image"), output.Count(len(plan.Changes), "file")))
	addTable(&m, "Digests", plan.Pinned, []string{"Where", "Image"}, func(p formats.Pinned) []string { return []string{p.Where(), p.Pinned} })
	return m.finish(w, plan.Problems, plan.Skipped)
}

// LockMarkdown writes how a lock has changed.
func LockMarkdown(w io.Writer, found Locking, before, after lock.Entries) error {
	var m markdown
	changed := changedTags(before, after)
	m.heading("lock", output.Count(len(changed), "change"))
	addTable(&m, "Changes", changed, []string{"Image", "Before", "After"}, func(tag image.Ref) []string {
		return []string{tag.String(), before[tag].String(), after[tag].String()}
	})
	return m.finish(w, found.Problems, found.Skipped)
}

func (m *markdown) heading(command, summary string) {
	*m = fmt.Appendf(*m, "### pinner %s: %s\n", command, summary)
}

func (m *markdown) finish(w io.Writer, p Problems, skips []formats.Skip) error {
	addTable(m, "Problems", slices.Concat(p.Failures, p.Warnings), []string{"Where", "What"}, func(f verdict.Finding) []string { return []string{f.Where(), f.Message} })
	addTable(m, "Skipped", skips, []string{"Where", "Why"}, func(s formats.Skip) []string { return []string{s.Where(), s.Why} })
	_, err := w.Write(*m)
	return err
}

func addTable[T any](m *markdown, title string, items []T, columns []string, row func(T) []string) {
	if len(items) == 0 {
		return
	}
	*m = fmt.Appendf(*m, "\n**%s**\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
	limit := len(*m) + maxTableBytes
	for i, item := range items {
		if len(*m) > limit {
			*m = fmt.Appendf(*m, "\nAnd %d more.\n", len(items)-i)
			return
		}
		for _, text := range row(item) {
			*m = fmt.Appendf(*m, "| %s ", codeSpan(text))
		}
		*m = append(*m, "|\n"...)
	}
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
