package main

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
)

// asPlugin has the command speak of itself as kubectl's, if the program has one of the names that kubectl runs.
func asPlugin(root *cobra.Command, args []string) *cobra.Command {
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl_complete-pinner":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	case "kubectl-pinner":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl pinner"}
	}
	return root
}

// names offers those of some resources, as a prefix and the name. A shell has nowhere to show an error.
func (f *clusterFlags) names(cmd *cobra.Command, namespace string, resources map[string]kube.Resource) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	cluster, err := f.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	for prefix, r := range resources {
		_, _ = kube.List(ctx, cluster, r, kube.Query{Namespace: namespace, MetadataOnly: true}, func(o *metav1.PartialObjectMetadata) { names = append(names, prefix+o.Name) })
	}
	slices.Sort(names)
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeNamespaces does nothing for a command that has no such flag.
func (f *clusterFlags) completeNamespaces(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return f.names(cmd, "", map[string]kube.Resource{"": kube.Namespaces})
	})
}

func (f *clusterFlags) completeWorkloads(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	resources := map[string]kube.Resource{}
	for _, kind := range []workload.Kind{workload.Deployment, workload.StatefulSet, workload.DaemonSet, workload.CronJob, workload.Rollout} {
		resources[strings.ToLower(string(kind))+"/"] = kind.Resource()
	}
	namespace, _ := f.namespace()
	if namespace == "" {
		namespace, _ = f.contextNamespace()
	}
	names, directive := f.names(cmd, namespace, resources)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), directive
}
