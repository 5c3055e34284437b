package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

// ImagesTable has a row for each image, then what was not checked, then a summary.
func ImagesTable(list *audit.ImageList) string {
	rows := [][]string{withFound(list, "NAMESPACE", "WORKLOAD", "CONTAINER", "IMAGE", "DIGEST", "PODS", "FOUND")}
	for _, use := range list.Images {
		rows = append(rows, withFound(list, use.Namespace, use.Kind+"/"+use.Name, use.Container, use.Image, string(use.Digest), strconv.Itoa(use.Pods), strings.Join(use.Found, ", ")))
	}
	return table(rows) + Gaps(list.Unchecked) + describeImages(list)
}

// withFound keeps a row's last column only if packages or vulnerabilities were asked for.
func withFound(list *audit.ImageList, row ...string) []string {
	if list.HasFound {
		return row
	}
	return row[:len(row)-1]
}

func describeImages(list *audit.ImageList) string {
	workloads := map[verdict.Workload]bool{}
	idle := 0
	for _, use := range list.Images {
		workloads[use.Workload] = true
		if use.Pods == 0 {
			idle++
		}
	}
	text := fmt.Sprintf("Found %s of %s in %s.\n",
		output.Count(len(list.Images), "image"), output.Count(len(workloads), "workload"), Place(list.Scope))
	if idle > 0 {
		text += "A row with 0 pods is a pin or a template, which a new pod or a rollback would use.\n"
	}
	if list.Scope.Offline && len(list.Digests) > 0 {
		text += "No registry was asked, so no index was searched for children.\n"
	}
	return text
}

// ImagesCSV writes a header and a record for each image. It leaves what was not
// checked to Gaps.
func ImagesCSV(w io.Writer, list *audit.ImageList) error {
	records := [][]string{withFound(list, "namespace", "kind", "name", "container", "image", "digest", "pods", "found")}
	for _, use := range list.Images {
		row := withFound(list, use.Namespace, use.Kind, use.Name, use.Container, use.Image, string(use.Digest), strconv.Itoa(use.Pods), strings.Join(use.Found, ", "))
		records = append(records, escaped(row, csvText))
	}
	return csv.NewWriter(w).WriteAll(records)
}

// ExportNotes says what a lock leaves out, and what stands in its way. Digests are whole.
func ExportNotes(export *audit.Export) string {
	return listGaps("Left out:\n", export.LeftOut) + listGaps("Cannot be locked:\n", export.Obstacles)
}

func listGaps(heading string, gaps []verdict.Finding) string {
	if len(gaps) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(heading)
	for _, gap := range gaps {
		line := gap.Message
		if gap.Resource == "" {
			line = gap.Workload.String() + ", " + gap.Container + ": " + gap.Image + ": " + line
		}
		text.WriteString("  " + oneLine.Replace(output.Printable(line)) + "\n")
	}
	return text.String()
}

// Place names the namespaces and labels of a scope.
func Place(scope audit.Scope) string { return describePlace(scope) + describeSelector(scope) }

// csvText escapes control characters, and puts an apostrophe before what a
// spreadsheet would take for a formula. In many locales a semicolon starts a new
// cell, so it is escaped too; no valid name has one.
func csvText(text string) string {
	text = strings.ReplaceAll(oneLine.Replace(output.Printable(text)), ";", `\x3b`)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
