package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
)

// defaultConfigMap is that of a release named pinner, as the manual installs it.
const defaultConfigMap = "pinner-system/pinner"

// clusterPolicyFlag names the ConfigMap from which a cluster's pinner reads its policy.
type clusterPolicyFlag struct {
	namespace, name string
	cluster         *clusterFlags
	// exempt has the namespaces that its webhooks skip, once it has been loaded.
	exempt []string
	// sets has the rule sets that the caller may read.
	sets *ruleset.Store
	// mayBeUnusable has a command go on with the sets alone if the ConfigMap's policy is of no use. unusable then says why.
	mayBeUnusable bool
	unusable      error
}

func (f *policyFlags) addClusterPolicy(cmd *cobra.Command, cluster *clusterFlags) {
	f.inCluster.cluster = cluster
	flag := cmd.Flags().VarPF(&f.inCluster, "cluster-policy", "", "use the policy of the cluster's pinner, from this ConfigMap")
	flag.NoOptDefVal = defaultConfigMap
}

// ownNamespace is that of the cluster's pinner.
func (f *policyFlags) ownNamespace() string {
	return cmp.Or(f.inCluster.namespace, setting("PINNER_NAMESPACE"), "pinner-system")
}

func (f *clusterPolicyFlag) Type() string { return "namespace/name" }

func (f *clusterPolicyFlag) String() string {
	if f.name == "" {
		return ""
	}
	return f.namespace + "/" + f.name
}

// Set also takes true and false, for PINNER_CLUSTER_POLICY.
func (f *clusterPolicyFlag) Set(typed string) error {
	typed = strings.ToLower(strings.TrimSpace(typed))
	if isOn, err := strconv.ParseBool(typed); err == nil && !isOn {
		f.name = ""
		return nil
	} else if err == nil {
		typed = defaultConfigMap
	}
	f.namespace, f.name, _ = strings.Cut(typed, "/")
	if f.namespace == "" || f.name == "" {
		return errors.New("write the ConfigMap as namespace/name, such as " + defaultConfigMap)
	}
	return nil
}

func (f *clusterPolicyFlag) load(cmd *cobra.Command) (policy.File, error) {
	cluster, err := f.cluster.connect()
	if err != nil {
		return policy.File{}, err
	}
	reader := cluster
	found, err := kube.Get[corev1.ConfigMap](cmd.Context(), reader, kube.ConfigMaps, f.namespace, f.name)
	if apierrors.IsForbidden(err) { // the chart lets service accounts read it, and whoever may edit a namespace may act as those there
		if account, denied := cluster.AsDefaultAccount(cmd.Context(), f.callersNamespace(cmd)); denied == nil {
			reader = account
			found, err = kube.Get[corev1.ConfigMap](cmd.Context(), reader, kube.ConfigMaps, f.namespace, f.name)
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		return policy.File{}, fmt.Errorf("--cluster-policy takes the right to get the ConfigMap %s, or -n with a namespace that you may edit: %w", f, err)
	case apierrors.IsNotFound(err):
		return policy.File{}, fmt.Errorf("there is no ConfigMap %s; name that of your release, as in --cluster-policy=namespace/name (%w)", f, err)
	case err != nil:
		return policy.File{}, fmt.Errorf("--cluster-policy: %w", err)
	}
	if f.exempt, err = namespaceNames(strings.Fields(found.Annotations["pinner.dev/exempt"])); err != nil {
		return policy.File{}, fmt.Errorf("the ConfigMap %s: %w", f, err)
	}
	packed, err := policy.ParseConfigMap(found.Data)
	if err != nil {
		f.unusable = fmt.Errorf("the ConfigMap %s: %w", f, err)
	} else if absent := packed.Absent; absent != nil {
		f.unusable = fmt.Errorf("the ConfigMap %s lacks %s, which %s names; move it to the chart's trustFiles, or use --config", f, image.Quote(absent[0].Name), absent[0].Key)
	}
	if f.unusable != nil && f.mayBeUnusable {
		return policy.File{}, f.readSets(cmd, cluster, reader)
	} else if f.unusable != nil {
		return policy.File{}, f.unusable
	}
	for i, host := range packed.Registries.Hosts {
		if _, err := os.Stat(host.CAFile); err != nil && host.CAFile != "" && !policy.IsInlineCA(host.CAFile) {
			cmd.PrintErrf("warning: the caFile %s is neither in the ConfigMap nor on this machine, so %s gets only this machine's CAs\n", output.Printable(host.CAFile), host.Host)
			packed.Registries.Hosts[i].CAFile = ""
		}
	}
	return packed.File, f.readSets(cmd, cluster, reader)
}

func (f *clusterPolicyFlag) callersNamespace(cmd *cobra.Command) string {
	if flag := cmd.Flag("namespace"); flag != nil && typed(flag) {
		return strings.ToLower(strings.TrimSpace(flag.Value.String()))
	}
	namespace, _ := f.cluster.contextNamespace() // connect has read the same file
	return namespace
}

// readSets needs the platform's sets, which reader may read. Of the teams' it takes what the caller may.
func (f *clusterPolicyFlag) readSets(cmd *cobra.Command, cluster, reader *kube.Client) error {
	f.sets = ruleset.New(cluster, f.namespace)
	if err := f.sets.Read(cmd.Context(), cluster, ""); !apierrors.IsForbidden(err) {
		return err
	}
	if err := f.sets.Read(cmd.Context(), reader, f.namespace); err != nil {
		return fmt.Errorf("--cluster-policy takes the rule sets in %s too: %w", f.namespace, err)
	}
	namespace := f.callersNamespace(cmd)
	err := f.sets.Read(cmd.Context(), cluster, namespace)
	if apierrors.IsForbidden(err) {
		cmd.PrintErrln("warning: you may not list the teams' rule sets, so they are left out")
		return nil
	}
	return err
}
