package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
)

// fileMemoryTarget has Go collect sooner on a file at the size limit, where it would let the heap double.
const fileMemoryTarget = 400 << 20

// fileFlags are those of the commands that read manifests.
type fileFlags struct {
	policy    *policyFlags
	namespace string
	include   []string
	exclude   []string
	// chart is for values that name none, and chartRepos are where charts may be fetched from.
	chart      string
	chartRepos []string
	strict     bool
}

func addFileFlags(cmd *cobra.Command) *fileFlags {
	f := &fileFlags{policy: addPolicyFlags(cmd)}
	f.policy.addNamespaceLabels(cmd)
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "default", "the policy's rules for this `namespace` apply to objects that name none")
	cmd.Flags().StringSliceVar(&f.include, "include", nil, "also judge these `sorts` of image: helm (values), ci (workflows), defaults (of variables), or all")
	cmd.Flags().StringArrayVar(&f.exclude, "exclude", nil, "pass over the files and folders that match this `glob`, such as testdata or 'charts/*/ci'")
	cmd.Flags().StringVar(&f.chart, "chart", "", "render values against this `chart`: a folder, an archive, or oci://HOST/PATH:VERSION; implies --include helm")
	cmd.Flags().StringArrayVar(&f.chartRepos, "chart-repo", nil, "fetch charts from the Helm repository at this `URL`, where files name it")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "exit with 1 if anything is skipped")
	return f
}

// input is what the paths hold, and the policy to apply to it.
type input struct {
	policy *policy.Policy
	core   *core.Core
	parser formats.Parser
	files  []*formats.File
	unread []error
}

// read prints what it could not read. The core takes digests from a lock, if locks names one.
func (f *fileFlags) read(cmd *cobra.Command, paths []string, locks *lockFlags, isOffline bool) (input, error) {
	if len(paths) == 0 {
		return input{}, fmt.Errorf("name files, folders or -, as in: %s deploy/", cmd.CommandPath())
	}
	pol, err := f.policy.load(cmd)
	if err != nil {
		return input{}, err
	}
	parser := formats.Parser{ImagePaths: pol.ImagePaths, Namespace: strings.ToLower(strings.TrimSpace(f.namespace))}
	if parser.Include, err = formats.ParseExtras(f.include); err != nil {
		return input{}, fmt.Errorf("--include: %w", err)
	}
	if parser.Exclude, err = formats.ParseGlobs(f.exclude); err != nil {
		return input{}, fmt.Errorf("--exclude: %w", err)
	}
	c, err := f.policy.newCore(cmd, pol, locks)
	if err != nil {
		return input{}, err
	}
	fetcher := files.ChartFetcher{Subject: c.Lookups.Node(pol.For("")), HasAllowList: f.policy.given(), Repositories: f.chartRepos}
	fetcher.Subject.Offline = fetcher.Subject.Offline || isOffline
	parser.Charts.Fetch = fetcher.Fetch
	if f.chart != "" {
		if parser.Charts.Given, err = fetcher.Open(cmd.Context(), f.chart); err != nil {
			return input{}, fmt.Errorf("--chart: %w", err)
		}
		parser.Include = append(parser.Include, formats.Helm)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(fileMemoryTarget)
	}
	found, unread := parser.Collect(cmd.Context(), paths, cmd.InOrStdin())
	for _, err := range unread {
		cmd.PrintErrln(output.Printable(err.Error()))
	}
	return input{pol, c, parser, found, unread}, cmd.Context().Err()
}

// conclude prints what was skipped and what has failed, and returns the status that these and the unread files call for.
func (f *fileFlags) conclude(cmd *cobra.Command, in input, skipped []formats.Skip, problems files.Problems) status {
	s := status{isIncomplete: in.unread != nil, hasFindings: f.strict && len(skipped) > 0}
	for _, failure := range problems.Failures {
		s.note(failure.Reason)
	}
	cmd.PrintErr(files.Notes(skipped, problems))
	return s
}
