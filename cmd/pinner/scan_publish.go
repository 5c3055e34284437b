package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report/policyreport"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
)

// publishFlags say whether a scan writes PolicyReports, and to which API.
type publishFlags struct {
	enabled bool
	group   string
}

func addPublishFlags(cmd *cobra.Command) *publishFlags {
	f := new(publishFlags)
	cmd.Flags().BoolVar(&f.enabled, "publish", false, "write the findings as PolicyReports, and remove those that no longer hold")
	cmd.Flags().StringVar(&f.group, "publish-group", "", "the API `group` for --publish: openreports.io or wgpolicyk8s.io; by default the first that the cluster has")
	return f
}

// apis are those that may be written to, the preferred first.
func (f *publishFlags) apis() []policyreport.API {
	group := strings.ToLower(strings.TrimSpace(f.group))
	return slices.DeleteFunc(policyreport.APIs(), func(api policyreport.API) bool { return group != "" && group != api.Group })
}

func (f *publishFlags) check(scope audit.Scope) error {
	switch {
	case len(f.apis()) == 0:
		return fmt.Errorf("--publish-group: %s is neither openreports.io nor wgpolicyk8s.io", image.Quote(f.group))
	case !f.enabled && f.group != "":
		return errors.New("--publish-group needs --publish")
	case f.enabled && scope.Selector != "":
		return errors.New("--publish takes no -l, since it would remove the results of the pods that are left out; select with -n")
	case f.enabled && scope.Offline:
		return errors.New("--publish takes no --offline, since it would remove the results that need a registry")
	}
	return nil
}

// publisher is nil without --publish. It looks for the CRD now, as a scan can take minutes.
func (f *publishFlags) publisher(ctx context.Context, scanner *audit.Scanner) (*policyreport.Publisher, error) {
	if !f.enabled {
		return nil, nil //nolint:nilnil // there is nothing to publish with, and nothing is wrong
	}
	api, err := policyreport.FirstServed(ctx, scanner.Cluster, f.apis())
	if err != nil {
		return nil, fmt.Errorf("--publish: %w", err)
	}
	return &policyreport.Publisher{Cluster: scanner.Cluster, API: api, Observer: scanner.Observer}, nil
}

// publish says what it did on standard error, which leaves standard output to the scan's format.
func publish(cmd *cobra.Command, publisher *policyreport.Publisher, result *audit.Report) error {
	const mostNamed = 10
	outcome, err := publisher.Publish(cmd.Context(), result, time.Now())
	if err != nil {
		return fmt.Errorf("--publish: %w", adviseNamespace(err, result.Scope))
	}
	cmd.PrintErrf("Published %s: %d created, %d updated, %d removed, %d unchanged.\n",
		publisher.API, outcome.Created, outcome.Updated, outcome.Removed, outcome.Unchanged)
	if !result.ReadCluster() {
		cmd.PrintErrln("No finding was removed, since a part of the cluster could not be read.")
	}
	for _, failure := range outcome.Failures[:min(len(outcome.Failures), mostNamed)] {
		cmd.PrintErrln("  " + output.Printable(failure.Error()))
	}
	if len(outcome.Failures) > 0 {
		return fmt.Errorf("--publish: %s could not be written", output.Count(len(outcome.Failures), "report"))
	}
	return nil
}
