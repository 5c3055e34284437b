package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/record/version"
)

func newVersion() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version and commit", Args: noArgs}
	outputFlag := addOutputFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		info := version.Get()
		if outputFlag.format == jsonFormat {
			return output.JSON(cmd.OutOrStdout(), info)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "pinner %s (commit %s, %s)\n", info.Version, info.Commit, info.Go)
		return err
	}
	return cmd
}
