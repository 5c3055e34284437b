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
		pol, files, err := fileFlags.read(cmd, paths)
		if err != nil {
			return err
		}
		validator := &validate.Validator{Lookups: newLookups(cmd.ErrOrStderr(), pol, nil), Now: time.Now}
		report := manifest.Checker{Validator: validator, Policy: pol, Offline: *offline}.Check(cmd.Context(), files)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		var status status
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
			cmd.PrintErrf("checked %s: %s\n", count(report.Images, "image"), count(len(report.Findings), "finding"))
		}
		return cmp.Or(err, status.err())
	}
	return cmd
}
