package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
)

type format string

const (
	textFormat format = "text"
	jsonFormat format = "json"
	// markdownFormat is for a pull request's comment.
	markdownFormat format = "markdown"
)

// formatFlag takes one of its choices; the first is the default.
type formatFlag struct {
	format
	choices []format
}

func newFormatFlag(choices ...format) *formatFlag { return &formatFlag{choices[0], choices} }

func addOutputFlag(cmd *cobra.Command, choices ...format) *formatFlag {
	flag := newFormatFlag(choices...)
	cmd.Flags().VarP(flag, "output", "o", fmt.Sprintf("one of %v", choices))
	return flag
}

func (f *formatFlag) String() string { return string(f.format) }
func (f *formatFlag) Type() string   { return "format" }

func (f *formatFlag) Set(typed string) error {
	if f.format = format(strings.ToLower(typed)); !slices.Contains(f.choices, f.format) {
		return fmt.Errorf("use one of %v", f.choices)
	}
	return nil
}

// print writes value if JSON is asked for, and otherwise text.
func (f *formatFlag) print(cmd *cobra.Command, value any, text string) error {
	if f.format == jsonFormat {
		return output.JSON(cmd.OutOrStdout(), value)
	}
	return write(cmd, text)
}

func write(cmd *cobra.Command, text string) error {
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// status gathers the exit code. What could not be read or looked up outranks a finding.
type status struct{ isIncomplete, hasFindings bool }

func (s *status) note(reason image.Reason) {
	s.isIncomplete = s.isIncomplete || reason.IsLookupFailure()
	s.hasFindings = true
}

func (s status) err() error {
	switch {
	case s.isIncomplete:
		return exitFailure
	case s.hasFindings:
		return exitFindings
	}
	return nil
}
