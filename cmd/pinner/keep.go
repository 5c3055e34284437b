package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
)

func newKeep() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keep [PATTERN...]",
		Short: "Tag the digests that a cluster needs, so that a registry's clean-up spares them",
		Long: `Give the tag pinner-keep-HEX to each digest that a pod, a template, a pin or a lock
names, and to each child of an index. Patterns, such as ghcr.io/acme, choose the
repositories. It uses your Docker logins, which must be able to push there.
--prune deletes such tags that this cluster no longer needs, and never a manifest.
Do not prune a repository that another cluster keeps.
Exit status: 0 all is kept, 1 a digest could not be tagged, 2 could not run or read everything.`,
		Example: "  pinner keep ghcr.io/acme --dry-run\n  pinner keep ghcr.io/acme --prune",
	}
	flags := addScanFlags(cmd, "`namespaces` to leave out")
	outputFlag := addOutputFlag(cmd, textFormat, jsonFormat)
	var o audit.KeepOptions
	cmd.Flags().BoolVar(&o.Prune, "prune", false, "delete the pinner-keep tags that nothing needs")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "say what would be done, and write nothing")
	cmd.RunE = func(cmd *cobra.Command, patterns []string) error {
		scope, err := flags.scope()
		if err != nil {
			return err
		} else if o.Images, err = image.ParsePatterns(patterns...); err != nil {
			return err
		}
		scanner, err := newScanner(cmd, flags.policy)
		if err != nil {
			return err
		}
		kept, err := scanner.Keep(cmd.Context(), scope, o)
		if err != nil {
			return adviseNamespace(err, scope)
		}
		counts := map[audit.KeepResult]int{}
		var text strings.Builder
		for _, tag := range kept.Tags {
			if counts[tag.Result]++; tag.Result != audit.KeepPresent {
				fmt.Fprintln(&text, output.Printable(strings.TrimSuffix(fmt.Sprintf("%-6s %s: %s", tag.Result, tag.Image, tag.Message), ": ")))
			}
		}
		if o.DryRun {
			text.WriteString("dry run: ")
		}
		fmt.Fprintf(&text, "%d tagged, %d present, %d pruned, %d left, %d failed\n",
			counts[audit.KeepTagged], counts[audit.KeepPresent], counts[audit.KeepPruned], counts[audit.KeepLeft], counts[audit.KeepFailed])
		err = outputFlag.print(cmd, kept, text.String())
		if outputFlag.format == textFormat {
			cmd.PrintErr(report.Gaps(kept.Unchecked))
		}
		return cmp.Or(err, status{isIncomplete: kept.Unchecked != nil, hasFindings: counts[audit.KeepFailed] > 0}.err())
	}
	return cmd
}
