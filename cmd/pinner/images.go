package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
)

const (
	// tableFormat is another name for textFormat.
	tableFormat format = "table"
	csvFormat   format = "csv"
	lockFormat  format = "lock"
)

func newImages() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "images",
		Short: "List the images of a live cluster, or find where a digest runs",
		Long: `List each image with its digest, workload and number of pods, in all namespaces
unless -n names one. kube-system is included. A row with 0 pods is a pin or a
template, which a new pod or a rollback would use.

--digest keeps what has that digest, or an index that lists it. Indexes are read
with the pods' pull secrets where you may read them, and then your Docker logins.

--package and --vulnerability keep what has one by its verified SBOM or newest scan.
An image that has none is listed as unknown.
-o lock prints an ImageLock of what the pods run, to apply in another namespace.
It prints nothing and fails unless each tag has one confirmed digest.

Exit status: 0 listed, with or without a match; 2 could not run or check everything.`,
		Example: "  pinner images -n shop\n  pinner images --digest \"$BAD_DIGEST\" --config policy.yaml -o csv\n  pinner images -n staging -o lock | kubectl -n prod apply -f -",
		Args:    noArgs,
	}
	flags := addScanFlags(cmd, "`namespaces` to leave out").withOffline(cmd)
	outputFlag := addOutputFlag(cmd, textFormat, tableFormat, jsonFormat, csvFormat, lockFormat)
	pasted := cmd.Flags().StringArray("digest", nil, "keep what has this `digest`, or an index that lists it; may be repeated")
	packages := cmd.Flags().StringSlice("package", nil, "keep what has this `name[@version]` in a verified SBOM; may be repeated")
	vulnerabilities := cmd.Flags().StringSlice("vulnerability", nil, "keep what has this `ID` in its newest verified scan; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("digest", "package", "vulnerability")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scope, err := flags.scope()
		if err != nil {
			return err
		}
		digests, err := pastedDigests(*pasted)
		if err != nil {
			return err
		}
		query, err := contentQuery(cmd, *packages, *vulnerabilities)
		switch {
		case err != nil:
			return err
		case outputFlag.format == lockFormat && (len(digests) > 0 || query.IsSet()):
			return errors.New("-o lock takes no --digest, --package or --vulnerability; select with -n and -l")
		case query.IsSet() && (scope.Offline || flags.policy.config == nil && flags.policy.inCluster.name == ""):
			return errors.New("only verified attestations are searched, so give --cluster-policy or --config, and not --offline")
		}
		scanner, err := newScanner(cmd, flags.policy)
		if err != nil {
			return err
		}
		if outputFlag.format == lockFormat {
			return exportLock(cmd, scanner, scope)
		}
		list, err := scanner.Images(cmd.Context(), scope, digests, query)
		if err != nil {
			return adviseNamespace(err, scope)
		}
		switch outputFlag.format {
		case jsonFormat:
			err = output.JSON(cmd.OutOrStdout(), list)
		case csvFormat:
			err = report.ImagesCSV(cmd.OutOrStdout(), list)
			cmd.PrintErr(report.Gaps(list.Unchecked))
		default:
			err = write(cmd, report.ImagesTable(list))
		}
		if err == nil && len(list.Unchecked) > 0 {
			return exitFailure
		}
		return err
	}
	return cmd
}

func contentQuery(cmd *cobra.Command, packages, vulnerabilities []string) (query audit.ContentQuery, _ error) {
	for _, typed := range packages {
		query.Packages = append(query.Packages, audit.ParsePackage(typed))
	}
	for _, typed := range vulnerabilities {
		query.Vulnerabilities = append(query.Vulnerabilities, strings.TrimSpace(typed))
	}
	isBlank := func(typed string) bool { return strings.TrimSpace(typed) == "" }
	if slices.ContainsFunc(slices.Concat(packages, vulnerabilities), isBlank) || !query.IsSet() && (typed(cmd.Flag("package")) || typed(cmd.Flag("vulnerability"))) {
		return query, errors.New("--package or --vulnerability is empty; give it a value, or leave it out")
	}
	return query, nil
}

// pastedDigests takes digests, pinned references and imageIDs, in any case. One
// value may hold several, between commas or white space.
func pastedDigests(values []string) ([]digest.Digest, error) {
	var digests []digest.Digest
	for _, value := range values {
		words := strings.Fields(strings.ReplaceAll(value, ",", " "))
		if len(words) == 0 {
			return nil, errors.New("--digest is empty; give it a value, or leave it out")
		}
		for _, word := range words {
			d, err := image.ParseDigest(word)
			if err != nil {
				return nil, fmt.Errorf("--digest: %w", err)
			}
			if !slices.Contains(digests, d) {
				digests = append(digests, d)
			}
		}
	}
	return digests, nil
}
