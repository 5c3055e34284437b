package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
)

// clusterFlags are kubectl's. --server and --namespace count only if they are
// typed, because their variables name a pinner's URL and pinner's own namespace.
type clusterFlags struct {
	flags     *pflag.FlagSet
	loading   *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	all       bool
}

func newClusterFlags(cmd *cobra.Command) *clusterFlags {
	f := &clusterFlags{flags: cmd.Flags(), loading: clientcmd.NewDefaultClientConfigLoadingRules()}
	f.loading.MigrationRules = nil // they write to ~/.kube
	f.flags.StringVar(&f.loading.ExplicitPath, "kubeconfig", "", "kubeconfig `file`; by default $KUBECONFIG, ~/.kube/config or the pod's service account")
	return f
}

// addKubeconfigFlags is for a command that only reads the cluster's policy.
func addKubeconfigFlags(cmd *cobra.Command) *clusterFlags {
	f := newClusterFlags(cmd)
	f.flags.StringVar(&f.overrides.CurrentContext, clientcmd.FlagContext, "", "the kubeconfig `context` for --cluster-policy")
	f.completeNamespaces(cmd)
	return f
}

func addClusterFlags(cmd *cobra.Command) *clusterFlags {
	f := newClusterFlags(cmd)
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ContextOverrideFlags.Namespace.Description = "look only in this namespace"
	names.AuthOverrideFlags.Username, names.AuthOverrideFlags.Password = clientcmd.FlagInfo{}, clientcmd.FlagInfo{}
	clientcmd.BindOverrideFlags(&f.overrides, f.flags, names)
	f.flags.BoolVarP(&f.all, "all-namespaces", "A", false, "look in all namespaces, which is the default; wins over -n")
	f.completeNamespaces(cmd)
	return f
}

// namespace is empty for all.
func (f *clusterFlags) namespace() (string, error) {
	if f.all && typed(f.flags.Lookup("all-namespaces")) || !typed(f.flags.Lookup(clientcmd.FlagNamespace)) {
		return "", nil
	}
	names, err := namespaceNames([]string{f.overrides.Context.Namespace})
	if err != nil {
		return "", err
	}
	return names[0], nil
}

func (f *clusterFlags) connect() (*kube.Client, error) {
	if server := f.flags.Lookup(clientcmd.FlagAPIServer); server != nil && !typed(server) {
		f.overrides.ClusterInfo.Server = ""
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.loading, &f.overrides).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured; give --kubeconfig, or set KUBECONFIG")
	case err != nil:
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return kube.New(config)
}

// contextNamespace is the one that kubectl would use with no -n.
func (f *clusterFlags) contextNamespace() (string, error) {
	overrides := f.overrides
	overrides.Context.Namespace = ""
	namespace, _, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.loading, &overrides).Namespace()
	return namespace, err
}

// name is the context's, or else the API server's host. Call it after connect has succeeded.
func (f *clusterFlags) name() string {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.loading, &f.overrides)
	file, _ := loader.RawConfig()
	name := cmp.Or(f.overrides.Context.Cluster, f.overrides.CurrentContext, file.CurrentContext)
	if name != "" && f.overrides.ClusterInfo.Server == "" {
		return name
	}
	if config, err := loader.ClientConfig(); err == nil {
		if server, _, err := rest.DefaultServerUrlFor(config); err == nil {
			return server.Host // without a login that the URL may hold
		}
	}
	return "the cluster"
}

// scanFlags say which part of a cluster to look at, and under which policy.
type scanFlags struct {
	policy   *policyFlags
	cluster  *clusterFlags
	selector string
	exempt   []string
	offline  bool
}

func addScanFlags(cmd *cobra.Command, exemptUsage string) *scanFlags {
	f := &scanFlags{policy: addPolicyFlags(cmd), cluster: addClusterFlags(cmd)}
	f.policy.addClusterPolicy(cmd, f.cluster)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "only pods, and templates of pods, with these `labels`")
	cmd.Flags().StringSliceVar(&f.exempt, "exempt", nil, exemptUsage)
	return f
}

func (f *scanFlags) withOffline(cmd *cobra.Command) *scanFlags {
	cmd.Flags().BoolVar(&f.offline, "offline", false, "ask no registry")
	return f
}

func (f *scanFlags) scope(alwaysExempt ...string) (audit.Scope, error) {
	namespace, err := f.cluster.namespace()
	if err != nil {
		return audit.Scope{}, err
	}
	exempt, err := namespaceNames(slices.Concat(alwaysExempt, f.exempt))
	return audit.Scope{Namespace: namespace, Selector: f.selector, Exempt: exempt, Offline: f.offline}, err
}

// adviseNamespace tells a caller who may not read the whole cluster about -n.
func adviseNamespace(err error, scope audit.Scope) error {
	if apierrors.IsForbidden(err) && scope.Namespace == "" {
		return fmt.Errorf("%w; to scan one namespace, give -n", err)
	}
	return err
}

// namespaceNames checks names as people type them, and drops repeats.
func namespaceNames(typed []string) ([]string, error) {
	var names []string
	for _, word := range typed {
		name, err := policy.ParseNamespace(word)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}
