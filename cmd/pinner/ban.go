package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/audit/report"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/validate/backstop"
)

// banFlags are those of ban and unban, which always take the cluster's policy.
type banFlags struct {
	policy  *policyFlags
	cluster *clusterFlags
}

func addBanFlags(cmd *cobra.Command) *banFlags {
	f := &banFlags{policy: new(policyFlags), cluster: addClusterFlags(cmd)}
	f.policy.addClusterPolicy(cmd, f.cluster)
	_, _ = cmd.Flags().MarkHidden("namespace"), cmd.Flags().MarkHidden("all-namespaces") // both exist
	return f
}

// useCluster has the cluster's policy read, though no flag asks for it. A mistake in that must not stop whoever is on call.
func (f *policyFlags) useCluster() {
	if f.inCluster.mayBeUnusable = true; f.inCluster.name == "" {
		f.inCluster.namespace, f.inCluster.name = f.ownNamespace(), "pinner"
	}
}

func (f *banFlags) open(cmd *cobra.Command, words []string) (bans *audit.Bans, targets []audit.BanTarget, err error) {
	if namespace, _ := f.cluster.namespace(); namespace != "" {
		return nil, nil, errors.New("a ban holds in every namespace, so it takes no -n; for one namespace, write deniedDigests in a rule set there")
	}
	for _, word := range strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ",", " ")) {
		target, err := audit.ParseBanTarget(word)
		if err != nil {
			return nil, nil, err
		}
		targets = append(targets, target)
	}
	if targets == nil {
		return nil, nil, errors.New("name at least one image or digest")
	}
	f.policy.useCluster()
	scanner, err := newScanner(cmd, f.policy)
	if unusable := f.policy.inCluster.unusable; unusable != nil {
		cmd.PrintErrln("warning: going on without the chart's policy:", output.Printable(unusable.Error()))
	}
	if err == nil && apierrors.IsNotFound(scanner.Cluster.Discover(cmd.Context(), ruleset.Resource)) {
		err = errors.New("the ImageRuleSet CRD is not installed; run kubectl apply -f deploy/helm/pinner/crds")
	}
	return &audit.Bans{Scanner: scanner, Own: f.policy.ownNamespace()}, targets, err
}

// finish waits for the replicas, and says what else must follow. bans then has the new policy.
func (f *banFlags) finish(cmd *cobra.Command, bans *audit.Bans, verb string, digests []digest.Digest) error {
	replicas, err := bans.Await(cmd.Context())
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, d := range digests {
		fmt.Fprintln(&text, verb, d)
	}
	fmt.Fprintf(&text, "In force on %s.\n", output.Count(replicas, "replica"))
	if err := write(cmd, text.String()); err != nil {
		return err
	} else if bans.Policy, err = f.policy.load(cmd); err != nil {
		return err
	}
	if isStale, _, err := backstop.IsStale(cmd.Context(), bans.Cluster, bans.Policy); isStale {
		cmd.PrintErrln("warning: the backstop is now out of date; run:", backstop.Remedy)
	} else if err != nil {
		cmd.PrintErrln("warning: if you have a backstop, it is now out of date; run:", backstop.Remedy)
	}
	return nil
}

func newBan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ban REF... --reason TEXT",
		Short: "Keep a build out of the whole cluster, and list where it runs",
		Long: `Ban the digest of each image, and every child of an index, through the rule set bans.
It returns once each replica enforces that. Running pods go on until they are replaced.
Registries are asked with your Docker logins.
Exit status: 0 all is banned, 2 could not run, or could not ban all.`,
		Example: "  pinner ban ghcr.io/acme/shop:1.4.2 --reason CVE-2026-1234",
	}
	flags, reason := addBanFlags(cmd), cmd.Flags().String("reason", "", "`text` for whoever is refused")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		if *reason = strings.TrimSpace(*reason); *reason == "" || len(*reason) > 200 {
			return errors.New("give --reason, of at most 200 bytes; each refusal shows it")
		}
		bans, targets, err := flags.open(cmd, words)
		if err != nil {
			return err
		}
		banned, lacking, err := bans.Add(cmd.Context(), targets, *reason)
		for _, sentence := range lacking {
			cmd.PrintErrln("pinner:", output.Printable(sentence))
		}
		if err == nil && banned != nil {
			if err = flags.finish(cmd, bans, "banned", banned); err == nil {
				err = listBanned(cmd, bans, banned, lacking != nil)
			}
		}
		if err == nil && lacking != nil {
			return exitFailure
		}
		return err
	}
	return cmd
}

func listBanned(cmd *cobra.Command, bans *audit.Bans, banned []digest.Digest, isOffline bool) error {
	if !bans.Policy.Actions.Has(policy.Deny) {
		cmd.PrintErrln("warning: the policy's actions lack Deny, so the ban refuses pods only in namespaces that have it")
	}
	list, err := bans.Images(cmd.Context(), audit.Scope{Offline: isOffline}, banned, audit.ContentQuery{})
	if err != nil {
		return fmt.Errorf("the ban is in force, but where it runs is not known: %w", err)
	}
	return write(cmd, report.Banned(list))
}

func newUnban() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unban REF...",
		Short: "Undo pinner ban",
		Long: `Lift the bans that were made for each image or digest. No registry is asked, so a tag
stands for the digests that it was banned with.
Exit status: 0 lifted, 1 one had no such ban or is still banned, 2 could not run.`,
	}
	flags := addBanFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		bans, targets, err := flags.open(cmd, words)
		if err != nil {
			return err
		}
		lifted, unknown, err := bans.Remove(cmd.Context(), targets)
		if err == nil && lifted != nil {
			err = flags.finish(cmd, bans, "unbanned", lifted)
		}
		if err != nil {
			return err
		}
		for _, target := range unknown {
			cmd.PrintErrf("pinner: the rule set bans has nothing for %s\n", target)
			err = exitFindings
		}
		for _, d := range lifted {
			if ban := bans.Policy.Denied(d); ban != nil {
				cmd.PrintErrf("pinner: %s is still banned by %s\n", d, output.Printable(cmp.Or(ban.From, string(ban.Set()), "the chart's policy")))
				err = exitFindings
			}
		}
		return err
	}
	return cmd
}
