package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/manifest"
	"pinner.dev/pinner/internal/validate"
)

const sarifFormat format = "sarif"

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check PATH...",
		Short:   "Apply the policy to manifests, Compose files and Dockerfiles",
		Long:    "Give the verdict that the validating webhook would, and change nothing.",
		Example: "  pinner check --config policy.yaml deploy/\n  helm template shop ./chart | pinner check --config policy.yaml -",
	}
	fileFlags, output := addFileFlags(cmd), addOutputFlag(cmd, textFormat, jsonFormat, sarifFormat)
	offline := cmd.Flags().Bool("offline", false, "apply only the rules that need no registry")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		in, err := fileFlags.read(cmd, paths)
		if err != nil {
			return err
		}
		validator := &validate.Validator{Lookups: newLookups(cmd.ErrOrStderr(), in.policy, nil), Now: time.Now}
		report := manifest.Checker{Validator: validator, Policy: in.policy, Offline: *offline}.Check(cmd.Context(), in.files, in.unread)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		var status status
		if in.unread != nil {
			status.code = exitFailure
		}
		for _, finding := range report.Findings {
			if status.note(finding.Reason); output.format == textFormat && err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), printable(fmt.Sprintf("%s: %s: %s", finding.Where(), finding.Action, finding.Message)))
			}
		}
		switch output.format {
		case jsonFormat:
			err = printJSON(cmd.OutOrStdout(), report)
		case sarifFormat:
			err = printJSON(cmd.OutOrStdout(), report.SARIF())
		default:
			summary := fmt.Sprintf("checked %s: %s", count(report.Images, "image"), count(len(report.Findings), "finding"))
			if in.unread != nil {
				summary += "; " + count(len(in.unread), "file") + " could not be read"
			}
			cmd.PrintErrln(summary)
		}
		return cmp.Or(err, status.err())
	}
	return cmd
}
