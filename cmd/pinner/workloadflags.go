package main

import (
	"errors"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/record/output"
)

// addWorkloadFlags is for the commands that take workloads by name, and must answer as the cluster's pinner would.
func addWorkloadFlags(cmd *cobra.Command) *scanFlags {
	f := addScanFlags(cmd, "`namespaces` that the webhooks skip, besides kube-system and pinner-system")
	cmd.ValidArgsFunction = f.cluster.completeWorkloads
	return f
}

// open looks for named workloads in the kubeconfig's namespace, as kubectl does, unless -n names another.
func (f *scanFlags) open(cmd *cobra.Command, typed []string) (scanner *audit.Scanner, scope audit.Scope, names []audit.Name, err error) {
	for _, text := range typed {
		name, err := audit.ParseName(text)
		if err != nil {
			return nil, scope, nil, err
		}
		names = append(names, name)
	}
	if scope, err = f.scope(metav1.NamespaceSystem, f.policy.ownNamespace()); err != nil {
		return nil, scope, nil, err
	} else if names != nil && (f.cluster.all || scope.Selector != "") {
		return nil, scope, nil, errors.New("a workload that is named takes no -A and no -l")
	}
	isImplied := !f.policy.given() && !cmd.Flag("cluster-policy").Changed
	if isImplied {
		f.policy.useCluster()
	}
	scanner, err = newScanner(cmd, f.policy)
	if isImplied && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)) {
		cmd.PrintErrf("warning: only the default policy is applied: %s\n", output.Printable(err.Error()))
		f.policy.inCluster.name = ""
		scanner, err = newScanner(cmd, f.policy)
	}
	if err != nil {
		return nil, scope, nil, err
	}
	if scope.Exempt = append(scope.Exempt, f.policy.inCluster.exempt...); names != nil && scope.Namespace == "" {
		scope.Namespace, err = f.cluster.contextNamespace()
	}
	return scanner, scope, names, err
}
