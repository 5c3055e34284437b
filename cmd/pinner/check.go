package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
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
	fileFlags, outputFlag := addFileFlags(cmd), addOutputFlag(cmd, textFormat, jsonFormat, sarifFormat, markdownFormat)
	lockFlags := addLockFlags(cmd)
	fileFlags.policy.addClusterPolicy(cmd, addKubeconfigFlags(cmd))
	offline := cmd.Flags().Bool("offline", false, "apply only the rules that need no registry")
	since := cmd.Flags().String("since", "", "fail where a tag has changed since this Git `commit`, and its digest is still the old one")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *since != "" && (*offline || lockFlags.frozen || slices.Contains(paths, formats.Stdin)) {
			return errors.New("--since needs files and the registry, so it goes with none of -, --offline and --frozen")
		}
		in, err := fileFlags.read(cmd, paths, lockFlags, *offline)
		if err != nil {
			return err
		}
		checker := files.Checker{Core: in.core, Policy: in.policy, Offline: *offline, Progress: progress(cmd)}
		if *since != "" {
			if checker.Earlier, err = files.ReadEarlier(cmd.Context(), in.parser, *since, paths); err != nil {
				return fmt.Errorf("--since: %w", err)
			}
		}
		result := checker.Check(cmd.Context(), in.files, in.unread)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		status := fileFlags.conclude(cmd, in, result.Skipped, files.Problems{})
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
		case markdownFormat:
			err = write(cmd, files.CheckMarkdown(result))
		default:
			err = write(cmd, files.CheckText(result.Findings))
			cmd.PrintErrln(files.CheckSummary(result))
		}
		return cmp.Or(err, status.err())
	}
	return cmd
}
