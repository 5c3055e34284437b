package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/verdict"
)

func newWhy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Show which digests a workload gets, from where, and what each rule says",
		Long: `For each container, show what runs, what the next pod and the next revision would get
and from where, and each rule's answer. Without a policy flag it takes the cluster's
policy, if you may read that.

Exit status: 0 both would be admitted, 1 one would be refused, 2 could not run or look up.`,
		Example: "  pinner why -n shop deployment/web",
	}
	flags, outputFlag := addWorkloadFlags(cmd), addOutputFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, typed []string) error {
		if len(typed) != 1 {
			return errors.New("name one workload, as in: pinner why deployment/web")
		}
		scanner, scope, names, err := flags.open(cmd, typed)
		if err != nil {
			return err
		}
		x, err := scanner.Why(cmd.Context(), scope, names[0])
		if err != nil {
			return err
		}
		isRefused := slices.ContainsFunc(x.Containers, func(c audit.ExplainedContainer) bool { return !c.NextPod.IsAdmitted || !c.NextRevision.IsAdmitted }) ||
			x.Exemption == "" && slices.ContainsFunc(x.Findings, func(f verdict.Finding) bool { return f.Action == verdict.Deny })
		return cmp.Or(outputFlag.print(cmd, x, report.Why(x)), status{isIncomplete: x.Unchecked != nil, hasFindings: isRefused}.err())
	}
	return cmd
}
