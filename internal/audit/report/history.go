package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"time"

	"pinner.dev/pinner/internal/audit/history"
	"pinner.dev/pinner/internal/record/output"
)

// HistoryTable has a row for each run, and then HistoryGaps.
func HistoryTable(h *history.History) string {
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "IMAGE", "DIGEST", "FROM", "TO", "END", "SIGNER", "REMARKS"}}
	for _, r := range h.Runs {
		rows = append(rows, append([]string{r.Namespace, r.Kind + "/" + r.Name}, runColumns(&r)...))
	}
	return fmt.Sprintf("%sFound %s from %s to %s.\n%s", table(rows), output.Count(len(h.Runs), "run"), h.From.Format(time.RFC3339), h.To.Format(time.RFC3339), HistoryGaps(h))
}

// runColumns are those that follow the workload.
func runColumns(r *history.Run) []string {
	return []string{r.Image, string(r.Digest), r.From.Format(time.RFC3339), r.To.Format(time.RFC3339), string(r.End), r.Signer, r.Remarks()}
}

// HistoryGaps says where the answer falls short.
func HistoryGaps(h *history.History) string {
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
	return text.String()
}

// HistoryCSV has a record for each gap too, so that the file tells the whole truth by itself.
func HistoryCSV(w io.Writer, h *history.History) error {
	records := [][]string{{"record", "namespace", "kind", "name", "image", "digest", "from", "to", "end", "signer", "remarks"}}
	for _, r := range h.Runs {
		records = append(records, escaped(append([]string{"run", r.Namespace, r.Kind, r.Name}, runColumns(&r)...), csvText))
	}
	for _, gap := range h.Gaps {
		records = append(records, []string{"gap", "", "", "", "", "", gap.From.Format(time.RFC3339), gap.To.Format(time.RFC3339), "", "", csvText(gap.Meaning())})
	}
	return csv.NewWriter(w).WriteAll(records)
}
