package main

import (
	"errors"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/cluster/lock"
)

// exportLock prints a whole lock or nothing, since a pipe applies whatever it gets.
func exportLock(cmd *cobra.Command, scanner *audit.Scanner, scope audit.Scope) error {
	export, err := scanner.Export(cmd.Context(), scope)
	if err != nil {
		return adviseNamespace(err, scope)
	}
	cmd.PrintErr(report.ExportNotes(export))
	switch {
	case len(export.Obstacles) > 0:
		return errors.New("no lock was written, as each tag needs one confirmed digest")
	case len(export.Entries) == 0:
		return errors.New("no lock was written, as there are no images to lock in " + report.Place(scope))
	}
	file, err := lock.ParseFile(nil)
	if err != nil {
		return err
	}
	file.Entries = export.Entries
	text, err := file.Text()
	if err != nil {
		return err
	}
	return write(cmd, string(text))
}
