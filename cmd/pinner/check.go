package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/record/output"
)

const sarifFormat format = "sarif"

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check PATH...",
		Short:   "Apply the policy to the images in files",
		Long:    "Give the verdict that the validating webhook would, and change nothing.",
		Example: "  pinner check --config policy.yaml deploy/\n  helm template shop ./chart | pinner check --config policy.yaml -",
	}
	fileFlags, outputFlag := addFileFlags(cmd), addOutputFlag(cmd, textFormat, jsonFormat, sarifFormat)
	lockFlags := addLockFlags(cmd)
	fileFlags.policy.addClusterPolicy(cmd, addKubeconfigFlags(cmd))
	offline := cmd.Flags().Bool("offline", false, "apply only the rules that need no registry")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		in, err := fileFlags.read(cmd, paths)
		if err != nil {
			return err
		}
		c, err := fileFlags.policy.newCore(cmd, in.policy, lockFlags)
		if err != nil {
			return err
		}
		checker := files.Checker{Core: c, Policy: in.policy, Offline: *offline, Progress: progress(cmd)}
		result := checker.Check(cmd.Context(), in.files, in.unread)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		status, err := fileFlags.conclude(cmd, in, result.Skipped)
		if err != nil {
			return err
		}
		for _, finding := range result.Findings {
			if !finding.Advisory {
				status.note(finding.Reason)
			}
		}
		switch outputFlag.format {
		case jsonFormat:
			err = output.JSON(cmd.OutOrStdout(), result)
		case sarifFormat:
			err = files.CheckSARIF(cmd.OutOrStdout(), result)
		default:
			err = files.CheckText(cmd.OutOrStdout(), result.Findings)
			cmd.PrintErrln(files.CheckSummary(result))
		}
		return cmp.Or(err, status.err())
	}
	return cmd
}
