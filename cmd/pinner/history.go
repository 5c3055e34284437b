package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit/history"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/audit/report/htmlpage"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/record/version"
)

func newHistory() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history --from TIME [--to TIME] FILE...",
		Short: "Say from the records what ran where and when, and where they have gaps",
		Long: `Read the records of all replicas, in any order, and list each digest that a workload ran
in the period, with its signer and waivers. A file may end in .gz, and - is standard input.
A time is a date, as in 2026-10-01, or has a time and a zone, as in 2026-10-01T09:00:00+02:00.
A date is in UTC, and one after --to includes that whole day.
Exit status: 0 pinner was watching and in force throughout, 1 there is a gap, 2 could not run.`,
		Example: "  pinner history --from 2026-10-01 --to 2026-12-31 -o html records/* > history.html",
	}
	from, to := cmd.Flags().String("from", "", "the `time` at which the period starts"), cmd.Flags().String("to", "", "the `time` at which it ends; by default now")
	namespace, outputFlag := cmd.Flags().StringP("namespace", "n", "", "only the workloads of this `namespace`"), addOutputFlag(cmd, textFormat, tableFormat, csvFormat, jsonFormat, htmlFormat)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		now := time.Now()
		period, err := parsePeriod(*from, *to, now)
		if err != nil {
			return err
		} else if len(paths) == 0 {
			return errors.New("name the files with the records, or - for standard input")
		}
		if !typed(cmd.Flag("namespace")) { // its variable names pinner's own namespace
			*namespace = ""
		} else if *namespace, err = policy.ParseNamespace(*namespace); err != nil {
			return err
		}
		reader := history.NewReader(period.From, period.To, *namespace)
		for _, path := range paths {
			if err := readRecords(cmd, reader, path); err != nil {
				return err
			}
		}
		h := reader.Answer(now)
		switch outputFlag.format {
		case jsonFormat:
			err = output.JSON(cmd.OutOrStdout(), h)
		case csvFormat:
			err = report.HistoryCSV(cmd.OutOrStdout(), h)
			cmd.PrintErr(report.HistoryGaps(h))
		case htmlFormat:
			err = htmlpage.WriteHistory(cmd.OutOrStdout(), h, version.Get().Version)
		default:
			err = write(cmd, report.HistoryTable(h))
		}
		if err == nil && h.Gaps != nil {
			return exitFindings
		}
		return err
	}
	return cmd
}

// parsePeriod ends no later than now.
func parsePeriod(from, to string, now time.Time) (period history.Span, err error) {
	parse := func(flag, typed string, dayEnd time.Duration) (time.Time, error) {
		if day, err := time.Parse(time.DateOnly, strings.TrimSpace(typed)); err == nil {
			return day.Add(dayEnd), nil
		} else if at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(typed))); err == nil {
			return at, nil
		}
		return time.Time{}, fmt.Errorf("--%s takes a date such as 2026-10-01, or a time such as 2026-10-01T09:00:00Z, and not %s", flag, image.Quote(typed))
	}
	if period.From, err = parse("from", from, 0); err == nil && to != "" {
		period.To, err = parse("to", to, 24*time.Hour)
	}
	if to == "" || period.To.After(now) {
		period.To = now
	}
	if err == nil && !period.From.Before(period.To) {
		err = errors.New("--from must be before --to, and in the past")
	}
	return period, err
}

func readRecords(cmd *cobra.Command, reader *history.Reader, path string) error {
	if path == "-" {
		reader.Read("standard input", cmd.InOrStdin())
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var text io.Reader = file
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		if text, err = gzip.NewReader(file); err != nil {
			reader.NoteCutShort(path, err)
			return nil
		}
	}
	reader.Read(path, text)
	return nil
}
