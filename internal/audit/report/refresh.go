package report

import (
	"cmp"
	"fmt"
	"strings"

	"pinner.dev/pinner/internal/audit"
)

// RefreshLine is one workload's result with its changes, or how far its rollout is.
func RefreshLine(r *audit.Refresh, progress string) string {
	detail := cmp.Or(progress, r.Message)
	if progress == "" && r.Result != audit.RefreshRolled && r.Result != audit.RefreshFailed {
		var parts []string
		for _, c := range r.Changes {
			parts = append(parts, fmt.Sprintf("%s from %s to %s", c.Image, c.From, c.To))
		}
		detail = strings.Trim(strings.Join(parts, ", ")+": "+r.Message, ": ")
	}
	word := string(r.Result)
	if progress != "" {
		word = "rolling"
	}
	return cell(strings.TrimSpace(fmt.Sprintf("%-9s %s/%s/%s  %s", word, r.Namespace, strings.ToLower(r.Kind), r.Name, detail))) + "\n"
}

// RefreshSummary counts the workloads by their results.
func RefreshSummary(plan *audit.RefreshPlan) string {
	counts := map[audit.RefreshResult]int{}
	for _, r := range plan.Workloads {
		counts[r.Result]++
	}
	var parts []string
	for _, result := range audit.RefreshResults() {
		if counts[result] > 0 {
			parts = append(parts, fmt.Sprint(counts[result], " ", result))
		}
	}
	if parts == nil {
		return "No tag or lock names another digest.\n"
	}
	return "Workloads: " + strings.Join(parts, ", ") + ".\n"
}
