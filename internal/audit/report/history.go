package report

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"pinner.dev/pinner/internal/audit/history"
	"pinner.dev/pinner/internal/record/output"
)

// HistoryTable writes a row for each run, and then HistoryGaps.
func HistoryTable(w io.Writer, h *history.History) error {
	out := bufio.NewWriter(w) // keeps the first error for Flush
	if len(h.Runs) > 0 {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		_, _ = io.WriteString(table, "NAMESPACE\tWORKLOAD\tIMAGE\tDIGEST\tFROM\tTO\tEND\tSIGNER\tREMARKS\n")
		for _, r := range h.Runs {
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", cell(r.Namespace), cell(r.Kind+"/"+r.Name), cell(r.Image), cell(string(r.Digest)),
				r.From.Format(time.RFC3339), r.To.Format(time.RFC3339), r.End, cell(r.Signer), cell(r.Remarks()))
		}
		_ = table.Flush()
		_ = out.WriteByte('\n')
	}
	_, _ = fmt.Fprintf(out, "Found %s from %s to %s.\n", output.Count(len(h.Runs), "run"), h.From.Format(time.RFC3339), h.To.Format(time.RFC3339))
	_ = HistoryGaps(out, h)
	return out.Flush()
}

// HistoryGaps writes where the answer falls short.
func HistoryGaps(w io.Writer, h *history.History) error {
	var text strings.Builder
	for _, gap := range h.Gaps {
		fmt.Fprintf(&text, "From %s to %s, %s.\n", gap.From.Format(time.RFC3339), gap.To.Format(time.RFC3339), cell(gap.Meaning()))
	}
	if h.Gaps == nil {
		text.WriteString("pinner was watching and in force throughout.\n")
	}
	if h.Exempt != nil {
		fmt.Fprintf(&text, "Never watched: %s.\n", cell(strings.Join(h.Exempt, ", ")))
	}
	for _, note := range h.Notes {
		fmt.Fprintf(&text, "%s.\n", cell(note))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// HistoryCSV has a record for each gap too, so that the file tells the whole truth by itself.
func HistoryCSV(w io.Writer, h *history.History) error {
	out := csv.NewWriter(w) // keeps the first error
	_ = out.Write([]string{"record", "namespace", "kind", "name", "image", "digest", "from", "to", "end", "signer", "remarks"})
	for _, r := range h.Runs {
		_ = out.Write([]string{
			"run", csvText(r.Namespace), csvText(r.Kind), csvText(r.Name), csvText(r.Image), csvText(string(r.Digest)),
			r.From.Format(time.RFC3339), r.To.Format(time.RFC3339), string(r.End), csvText(r.Signer), csvText(r.Remarks()),
		})
	}
	for _, gap := range h.Gaps {
		_ = out.Write([]string{"gap", "", "", "", "", "", gap.From.Format(time.RFC3339), gap.To.Format(time.RFC3339), "", "", csvText(gap.Meaning())})
	}
	out.Flush()
	return out.Error()
}
