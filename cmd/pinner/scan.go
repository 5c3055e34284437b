package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/audit/report/htmlpage"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/record/version"
	"pinner.dev/pinner/internal/verdict"
)

const htmlFormat format = "html"

func newScan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "Report what in a live cluster is denied, unpinned or out of date",
		Long: `Report, by workload, in all namespaces unless -n names one:

  denied    with Deny on, its next pod or revision would be refused, or it runs a denied digest
  missing   the registry no longer has a digest that it, a rollback or a lock needs
  mixed     one revision runs more than one digest
  off-lock  its namespace's ImageLock has another digest for its tag
  moved     its tag names another digest by now
  unpinned  its pods name an image by tag alone

-o html is one page for an auditor: how much is pinned, signed and locked, the
findings, the exceptions and every image. --publish writes the findings into the
cluster as PolicyReports; without it, scan only reads.

Lookups use the pods' pull secrets where you may read them, and then your Docker
logins. Without --cluster-policy, --config or --allow, any registry with a public
address is allowed.`,
		Example: `  pinner scan --config policy.yaml --only denied
  pinner scan --context prod -n shop -l app=web -o json
  pinner scan --cluster-policy -o html > audit.html
  pinner scan --cluster-policy --publish --exit-zero`,
		Args: noArgs,
	}
	flags := addScanFlags(cmd, "`namespaces` that the webhooks skip, besides kube-system and pinner-system").withOffline(cmd)
	outputFlag := addOutputFlag(cmd, textFormat, jsonFormat, htmlFormat)
	publishFlags := addPublishFlags(cmd)
	exitZero := cmd.Flags().Bool("exit-zero", false, "exit with 0 despite findings and failed lookups")
	only := cmd.Flags().StringSlice("only", nil, fmt.Sprintf("report only these `findings`, of %v", verdict.Kinds()))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scope, err := flags.scope(metav1.NamespaceSystem, flags.policy.ownNamespace())
		if err != nil {
			return err
		}
		for _, word := range *only {
			var kind verdict.Kind
			if err := policy.OneOf(&kind, []byte(strings.TrimSpace(word)), verdict.Kinds()...); err != nil {
				return fmt.Errorf("--only: %w", err)
			}
			scope.Only = append(scope.Only, kind)
		}
		if err := publishFlags.check(scope); err != nil {
			return err
		}
		scanner, err := newScanner(cmd, flags.policy)
		if err != nil {
			return err
		}
		scope.Exempt, _ = namespaceNames(append(scope.Exempt, flags.policy.inCluster.exempt...)) // both have been checked
		publisher, err := publishFlags.publisher(cmd.Context(), scanner)
		if err != nil {
			return err
		}
		result, err := scanAndPrint(cmd, scanner, scope, outputFlag.format, flags.cluster)
		if err == nil && publisher != nil {
			err = publish(cmd, publisher, result)
		}
		if err != nil {
			return err
		}
		if *exitZero && result.ReadCluster() {
			return nil
		}
		return status{isIncomplete: len(result.Unchecked) > 0, hasFindings: len(result.Workloads) > 0}.err()
	}
	return cmd
}

func scanAndPrint(cmd *cobra.Command, scanner *audit.Scanner, scope audit.Scope, as format, cluster *clusterFlags) (*audit.Report, error) {
	if as == htmlFormat {
		audit, err := scanner.Audit(cmd.Context(), scope)
		if err != nil {
			return nil, adviseNamespace(err, scope)
		}
		return audit.Report, htmlpage.Write(cmd.OutOrStdout(), audit, htmlpage.Origin{Cluster: cluster.name(), Version: version.Get().Version})
	}
	result, err := scanner.Scan(cmd.Context(), scope)
	switch {
	case err != nil:
		return nil, adviseNamespace(err, scope)
	case as == jsonFormat:
		return result, output.JSON(cmd.OutOrStdout(), result)
	}
	return result, write(cmd, report.ScanTable(result, scanner.Policy != nil))
}

// newScanner connects to the cluster that addClusterPolicy was given.
func newScanner(cmd *cobra.Command, policyFlags *policyFlags) (*audit.Scanner, error) {
	scanner := &audit.Scanner{Observer: statusLine(cmd)}
	var err error
	if policyFlags.given() {
		if scanner.Policy, err = policyFlags.load(cmd); err != nil {
			return nil, err
		}
	}
	if scanner.Cluster, err = policyFlags.inCluster.cluster.connect(); err != nil {
		return nil, err
	}
	// The log would name every Secret that is closed to the caller, and the report
	// names those that matter. Only a cloud's refusal is found nowhere else.
	pol, logs := cmp.Or(scanner.Policy, audit.DefaultPolicy()), cmd.ErrOrStderr()
	if len(pol.Credentials.Cloud) == 0 {
		logs = io.Discard
	}
	options := policyFlags.coreOptions(logs, pol)
	options.Cluster, options.Secrets = scanner.Cluster, scanner.Cluster
	if options.Labels = labelsIn(scanner.Cluster); pol.Anywhere((*policy.Policy).HasCooldowns) {
		options.Sightings = sighting.New(scanner.Cluster, policyFlags.ownNamespace(), time.Now)
		options.Sightings.Load(cmd.Context())
	}
	scanner.Core = core.New(options)
	return scanner, nil
}
