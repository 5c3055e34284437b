package main

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/record/output"
)

func newRefresh() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "refresh [KIND/NAME...]",
		Short: "Roll the workloads whose tag or lock names another digest",
		Long: `Find the workloads whose tag or lock names another digest, and roll those whose next
revision would be admitted. Each new revision gets the digests that were judged here.
Without names it looks in all namespaces, unless -n names one. Without a policy flag
it takes the cluster's policy, if you may read that.

Exit status: 0 all is rolled, held or left, 1 one is refused or has failed, 2 could not run or look up.`,
		Example: "  pinner refresh --dry-run\n  pinner refresh --wait --parallel 2\n  pinner refresh -n shop deployment/web",
	}
	flags, outputFlag := addWorkloadFlags(cmd), addOutputFlag(cmd, textFormat, jsonFormat)
	isDryRun, rolling := cmd.Flags().Bool("dry-run", false, "show the plan, and change nothing"), audit.Rolling{}
	cmd.Flags().BoolVar(&rolling.Wait, "wait", false, "see each rollout to its end, and stop at the first that fails")
	cmd.Flags().IntVar(&rolling.Parallel, "parallel", 3, "how many workloads roll at once")
	cmd.Flags().DurationVar(&rolling.Patience, "timeout", rollout.Patience, "how long a StatefulSet or a DaemonSet may make no progress; other kinds have their own deadline")
	cmd.RunE = func(cmd *cobra.Command, typed []string) error {
		if rolling.Parallel < 1 || rolling.Patience <= 0 {
			return errors.New("--parallel and --timeout must be more than 0")
		}
		scanner, scope, names, err := flags.open(cmd, typed)
		if err != nil {
			return err
		}
		stops, _ := rollout.ReadStops(cmd.Context(), scanner.Cluster, flags.policy.ownNamespace()) // few callers may read them
		plan, err := scanner.PlanRefresh(cmd.Context(), scope, names, stops)
		if err != nil {
			return adviseNamespace(err, scope)
		}
		lines := cmd.OutOrStdout()
		if outputFlag.format == jsonFormat {
			lines = cmd.ErrOrStderr()
		}
		rolling.Tell = func(r *audit.Refresh, progress string) { _, _ = io.WriteString(lines, report.RefreshLine(r, progress)) }
		for _, r := range plan.Workloads {
			if r.Result != audit.RefreshPlanned || *isDryRun {
				rolling.Tell(r, "")
			}
		}
		if !*isDryRun {
			rolling.Roll(cmd.Context(), scanner.Cluster, plan)
			if err := scanner.ConfirmRolled(cmd.Context(), scope, plan, rolling.Tell); err != nil {
				return err
			}
		}
		_, err = io.WriteString(lines, report.RefreshSummary(plan))
		if outputFlag.format == jsonFormat {
			err = output.JSON(cmd.OutOrStdout(), plan)
		}
		cmd.PrintErr(report.Gaps(plan.Unchecked))
		return cmp.Or(err, cmd.Context().Err(), refreshStatus(plan))
	}
	return cmd
}

func refreshStatus(plan *audit.RefreshPlan) error {
	has := func(result audit.RefreshResult) bool {
		return slices.ContainsFunc(plan.Workloads, func(r *audit.Refresh) bool { return r.Result == result })
	}
	return status{isIncomplete: plan.Unchecked != nil || has(audit.RefreshUnchecked), hasFindings: has(audit.RefreshRefused) || has(audit.RefreshFailed)}.err()
}
