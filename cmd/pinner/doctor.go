package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/audit/doctor"
	"pinner.dev/pinner/internal/record/output"
)

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that pinner is really in force in a cluster",
		Long: `Check the webhooks, the certificate, the CRDs, pinner's rights, its replicas and its
registries. It changes nothing. One pod is created as a dry run, in the namespace of -n.
Exit status: 0 no fault, 1 a fault, 2 could not run or check everything.`,
		Args: noArgs,
	}
	policyFlags, clusterFlags, outputFlag := new(policyFlags), addClusterFlags(cmd), addOutputFlag(cmd, textFormat, jsonFormat)
	policyFlags.addClusterPolicy(cmd, clusterFlags)
	cmd.Flag("namespace").Usage, cmd.Flag("all-namespaces").Hidden = "create the dry-run pod in this namespace; by default the kubeconfig's", true
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		policyFlags.useCluster()
		source := &policyFlags.inCluster
		d := doctor.Doctor{Namespace: source.namespace, Name: source.name, ProbeIn: source.callersNamespace(cmd)}
		if d.Policy, err = policyFlags.load(cmd); err != nil {
			return err
		} else if d.Cluster, err = clusterFlags.connect(); err != nil {
			return err
		}
		d.Sets, d.Exempt, d.PolicyErr = source.sets.Outcomes(), source.exempt, source.unusable
		checks := d.Run(cmd.Context())
		var text strings.Builder
		for _, c := range checks {
			fmt.Fprintf(&text, "%-8s %-12s %s\n", c.Status, c.Name, output.Printable(strings.Join(strings.Fields(c.Message), " ")))
		}
		err = outputFlag.print(cmd, map[string][]doctor.Check{"checks": checks}, text.String())
		has := func(s doctor.Status) bool {
			return slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Status == s })
		}
		switch {
		case err == nil && has(doctor.Fault):
			return exitFindings
		case err == nil && has(doctor.Unknown):
			return exitFailure
		}
		return err
	}
	return cmd
}
