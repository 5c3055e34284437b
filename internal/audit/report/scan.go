package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

// ScanTable has a row for each finding, then what was not checked, then a summary.
func ScanTable(result *audit.Report, policyGiven bool) string {
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "FINDING", "PODS", "CONTAINER", "IMAGE", "DETAIL"}}
	for _, w := range result.Workloads {
		for _, f := range w.Findings {
			rows = append(rows, []string{w.Namespace, w.Kind + "/" + w.Name, string(f.Kind), fmt.Sprintf("%d/%d", f.Pods, w.Pods), f.Container, f.Image, f.Message})
		}
	}
	return table(rows) + Gaps(result.Unchecked) + describeScope(result, policyGiven) + describeCounts(result)
}

// Gaps says what was not checked, and is empty if everything was. It gives each cause once, since one registry can fail every workload.
func Gaps(gaps []verdict.Finding) string {
	const mostNamed = 3
	if len(gaps) == 0 {
		return ""
	}
	var causes []string
	places := map[string][]string{}
	for _, gap := range gaps {
		held, seen := places[gap.Message]
		if !seen {
			causes = append(causes, gap.Message)
		}
		if gap.Resource == "" {
			held = append(held, gap.Workload.String()+", "+gap.Container+": "+gap.Image)
		}
		places[gap.Message] = held
	}
	var text strings.Builder
	text.WriteString("Not checked:\n")
	for _, cause := range causes {
		text.WriteString("  " + cell(cause) + "\n")
		for i, place := range places[cause] {
			if i == mostNamed {
				fmt.Fprintf(&text, "    and %d more, which -o json lists\n", len(places[cause])-i)
				break
			}
			text.WriteString("    " + cell(place) + "\n")
		}
	}
	return text.String() + "\n"
}

func describeScope(result *audit.Report, policyGiven bool) string {
	scope := result.Scope
	where := describePlace(scope)
	if slices.Contains(scope.Exempt, scope.Namespace) {
		where += " (exempt, so nothing is denied)"
	}
	where += describeSelector(scope)
	against := "the default policy"
	if policyGiven {
		against = "policy " + string(result.PolicyRevision)
	}
	if scope.Offline {
		against += ", asking no registry"
	}
	return fmt.Sprintf("Scanned %s and %s in %s, against %s.\n", output.Count(result.Summary.Workloads, "workload"), output.Count(result.Summary.Pods, "pod"), where, against)
}

func describePlace(scope audit.Scope) string {
	switch {
	case scope.Namespace != "":
		return "namespace " + scope.Namespace
	case len(scope.Exempt) > 0:
		return "all namespaces but " + strings.Join(scope.Exempt, ", ")
	}
	return "all namespaces"
}

func describeSelector(scope audit.Scope) string {
	if scope.Selector == "" {
		return ""
	}
	return ", with labels " + cell(scope.Selector)
}

func describeCounts(result *audit.Report) string {
	var counts []string
	for _, kind := range verdict.Kinds() {
		switch only := result.Scope.Only; {
		case len(only) > 0 && !slices.Contains(only, kind):
		case len(only) == 0 && kind == verdict.OffLock && result.Summary.OffLock == 0:
		case !result.Scope.LooksFor(kind):
			counts = append(counts, string(kind)+" not checked")
		default:
			counts = append(counts, fmt.Sprint(result.Summary.Count(kind), " ", kind))
		}
	}
	return "Workloads: " + strings.Join(counts, ", ") + ".\n"
}

// table aligns rows, of which the first has the headings, and ends with a blank line. It is empty if there is no other row.
func table(rows [][]string) string {
	if len(rows) == 1 {
		return ""
	}
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(aligned, strings.Join(escaped(row, cell), "\t")) // a Builder never fails
	}
	_ = aligned.Flush()
	return text.String() + "\n"
}

func escaped(row []string, escape func(string) string) []string {
	cells := make([]string, len(row))
	for i, text := range row {
		cells[i] = escape(text)
	}
	return cells
}

var oneLine = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// cell makes the cluster's text fit for one place in a table.
func cell(text string) string {
	return cmp.Or(oneLine.Replace(output.Printable(output.ShortDigests(text))), "-")
}
