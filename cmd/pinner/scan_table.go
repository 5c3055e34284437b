package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"pinner.dev/pinner/internal/scan"
)

var (
	longDigest = regexp.MustCompile(`(sha(?:256|512):[0-9a-f]{12})[0-9a-f]{52,}`)
	oneLine    = strings.NewReplacer("\n", `\n`, "\t", `\t`)
)

// cell makes the cluster's text fit for one place in a table.
func cell(text string) string {
	return cmp.Or(oneLine.Replace(printable(longDigest.ReplaceAllString(text, "$1"))), "-")
}

// printScan leaves errors to the last Flush, for which a bufio.Writer keeps them.
func printScan(w io.Writer, report *scan.Report, policyGiven bool) error {
	out := bufio.NewWriter(w)
	if len(report.Workloads) > 0 {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		_, _ = io.WriteString(table, "NAMESPACE\tWORKLOAD\tFINDING\tPODS\tCONTAINER\tIMAGE\tDETAIL\n")
		for _, w := range report.Workloads {
			for _, f := range w.Findings {
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%d/%d\t%s\t%s\t%s\n",
					cell(w.Namespace), cell(w.Kind+"/"+w.Name), f.Kind, f.Pods, w.Pods, cell(f.Container), cell(f.Image), cell(f.Message))
			}
		}
		_ = table.Flush()
		_ = out.WriteByte('\n')
	}
	_, _ = out.WriteString(describeGaps(report.Unchecked) + describeScope(report, policyGiven) + describeCounts(report))
	return out.Flush()
}

// describeGaps gives each cause once, since one registry can fail every workload.
func describeGaps(gaps []scan.Gap) string {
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

func describeScope(report *scan.Report, policyGiven bool) string {
	scope := report.Scope
	where := "all namespaces but " + strings.Join(scope.Exempt, ", ")
	if scope.Namespace != "" {
		where = "namespace " + scope.Namespace
	}
	if slices.Contains(scope.Exempt, scope.Namespace) {
		where += " (exempt, so nothing is denied)"
	}
	if scope.Selector != "" {
		where += ", with labels " + cell(scope.Selector)
	}
	against := "the default policy"
	if policyGiven {
		against = "policy " + string(report.PolicyRevision)
	}
	if scope.Offline {
		against += ", asking no registry"
	}
	return fmt.Sprintf("Scanned %s and %s in %s, against %s.\n", counted(report.Summary.Workloads, "workload"), counted(report.Summary.Pods, "pod"), where, against)
}

func describeCounts(report *scan.Report) string {
	var counts []string
	for _, kind := range scan.Kinds() {
		unasked := report.Scope.Offline && (kind == scan.Missing || kind == scan.Moved)
		switch only := report.Scope.Only; {
		case len(only) > 0 && !slices.Contains(only, kind):
		case unasked:
			counts = append(counts, string(kind)+" not checked")
		default:
			counts = append(counts, fmt.Sprint(report.Summary.Count(kind), " ", kind))
		}
	}
	return "Workloads: " + strings.Join(counts, ", ") + ".\n"
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
