package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/record/version"
)

func newVersion() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version and commit", Args: noArgs}
	outputFlag := addOutputFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		info := version.Get()
		return outputFlag.print(cmd, info, fmt.Sprintf("pinner %s (commit %s, %s)\n", info.Version, info.Commit, info.Go))
	}
	return cmd
}
