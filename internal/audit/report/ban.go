package report

import (
	"fmt"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/record/output"
)

// Banned says where a banned build runs or could come back, and the commands that move on from it.
func Banned(list *audit.ImageList) string {
	var commands, revisions []string
	for _, use := range list.Images {
		command := fmt.Sprintf("  pinner refresh -n %s %s/%s\n", use.Namespace, strings.ToLower(use.Kind), use.Name)
		if use.Pods > 0 && rollout.CanRoll(use.Workload) && !slices.Contains(commands, command) {
			commands = append(commands, command)
		} else if use.Pods == 0 && use.Revisions != nil {
			revisions = append(revisions, output.Printable("  "+use.String()+": "+strings.Join(use.Revisions, ", "))+"\n")
		}
	}
	var text string
	if revisions != nil {
		text += "\nA rollback to these revisions would bring it back, and is refused under Deny:\n" + strings.Join(revisions, "")
	}
	if commands != nil {
		text += "\nRunning pods go on, but under Deny they get no successors. Push a good build to the tag, and run:\n" + strings.Join(commands, "")
	}
	return "\n" + ImagesTable(list) + text
}
