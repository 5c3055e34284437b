//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// reportAPI is one of the two that hold PolicyReports.
type reportAPI struct{ group, version, plural, kind string }

var (
	openReports = reportAPI{"openreports.io", "v1alpha1", "reports", "Report"}
	wgReports   = reportAPI{"wgpolicyk8s.io", "v1alpha2", "policyreports", "PolicyReport"}
)

// install applies a stand-in for the real CRD, with its names and no schema.
func (a reportAPI) install(t *testing.T, c *rig.Cluster) {
	t.Helper()
	c.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {plural: %[3]s, kind: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
		a.group, a.version, a.plural, a.kind)).OK(t)
	rig.Eventually(t, func() error { return c.Client.Discover(t.Context(), a.resource()) })
}

func (a reportAPI) resource() kube.Resource {
	return kube.Resource{APIVersion: a.group + "/" + a.version, Plural: a.plural}
}

type storedReport struct {
	Metadata metav1.ObjectMeta
	Scope    corev1.ObjectReference
	Summary  struct{ Fail, Warn, Error int }
	Results  []struct {
		Source, Policy, Rule, Result, Severity, Message string
		Properties                                      map[string]string
	}
}

func (a reportAPI) list(c *rig.Cluster) []storedReport {
	return rig.List[storedReport](c, a.resource(), kube.Query{})
}

// results has a line for each result.
func (a reportAPI) results(c *rig.Cluster) string {
	var lines []string
	for _, report := range a.list(c) {
		for _, r := range report.Results {
			lines = append(lines, strings.Join([]string{report.Metadata.Namespace, report.Scope.Name, r.Policy, r.Rule, r.Result}, " "))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// versions changes with any write.
func (a reportAPI) versions(c *rig.Cluster) string {
	var all []string
	for _, report := range a.list(c) {
		all = append(all, report.Metadata.Name+"@"+report.Metadata.ResourceVersion)
	}
	return strings.Join(all, " ")
}

// publisherRights are those that docs/audit.md and docs/scan.md list for public images and a policy with no selector.
const publisherRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: publisher}
rules:
  - {apiGroups: [openreports.io], resources: [reports], verbs: [list, create, update, delete]}
  - {apiGroups: [wgpolicyk8s.io], resources: [policyreports], verbs: [list, create, update, delete]}
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
  - {apiGroups: [pinner.dev], resources: [imagepins, imagelocks], verbs: [list]}
  - {apiGroups: [""], resources: [secrets, serviceaccounts, nodes], verbs: [get]}`

// The subtests share a cluster, and run in order.
func TestPublish(t *testing.T) {
	t.Parallel()
	c, registry := rig.StartCluster(t), registrytest.New(t)
	c.Apply(publisherRights).OK(t)
	c.Kubectl("create", "clusterrolebinding", "publisher", "--clusterrole=publisher", "--user=publisher").OK(t)
	policy := rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(registry.Host, registry.CAFile)+"forbiddenTags: [dev]\n")
	run := func(args ...string) rig.Output {
		return rig.CLI(t, append([]string{"scan", "--publish", "--kubeconfig", c.Kubeconfig, "--as=publisher", "--config", policy}, args...)...)
	}
	publish := func(t *testing.T, counts string, args ...string) {
		t.Helper()
		out := run(append(args, "--exit-zero")...)
		out.OK(t)
		contains(t, out.Stderr, counts)
	}

	run().Refused(t, "the cluster has no CRD reports.openreports.io or policyreports.wgpolicyk8s.io", "helm upgrade --install openreports")
	wgReports.install(t, c)
	c.StartControllers()
	c.ReportPodsReady()
	c.CreateNamespace("blog")
	clean := registry.Pinned("clean:1")
	registry.Push("legacy:1")
	registry.Push("edge:dev")
	c.Apply(deployment("clean", clean, 1) + deployment("edge", registry.Image("edge:dev"), 1) +
		deployment("legacy", registry.Image("legacy:1"), 1) + deployment("moved", registry.Pinned("moved:1"), 1)).OK(t)
	registry.Push("moved:1")
	c.Apply(deployment("absent", registry.Image("absent:1"), 0), "-n", "blog").OK(t)
	for _, app := range []string{"clean", "edge", "legacy", "moved"} {
		awaitPods(t, c, app, 1)
	}
	const (
		absent = "blog absent denied NotFound fail\n"
		edge   = "team edge denied ForbiddenTag fail\nteam edge unpinned unpinned fail\n"
		legacy = "team legacy unpinned unpinned fail\n"
		moved  = "team moved moved moved warn"
	)

	t.Run("each workload with a finding gets a report", func(t *testing.T) {
		out := run()
		equal(t, "exit status", out.Code, 1)
		equal(t, "standard error", out.Stderr, "Published policyreports.wgpolicyk8s.io: 4 created, 0 updated, 0 removed, 0 unchanged.\n")
		equal(t, "results", wgReports.results(c), absent+edge+legacy+moved)
		report := wgReports.list(c)[1]
		equal(t, "the scope's UID", string(report.Scope.UID), c.Field("deployment/edge", ".metadata.uid"))
		equal(t, "failures", report.Summary.Fail, 2)
		r := report.Results[0]
		equal(t, "source, severity and container", r.Source+" "+r.Severity+" "+r.Properties["container"], "pinner high web")
		contains(t, out.Stdout, r.Message)
	})
	t.Run("publishing twice changes nothing", func(t *testing.T) {
		before := wgReports.versions(c)
		publish(t, "0 created, 0 updated, 0 removed, 4 unchanged")
		equal(t, "resource versions", wgReports.versions(c), before)
	})
	t.Run("the reports move when the cluster gains the newer API", func(t *testing.T) {
		openReports.install(t, c)
		publish(t, "policyreports.wgpolicyk8s.io: 0 created, 0 updated, 0 removed, 4 unchanged", "--publish-group=wgpolicyk8s.io")
		publish(t, "reports.openreports.io: 4 created, 0 updated, 4 removed")
		equal(t, "in the old API", wgReports.results(c), "")
		equal(t, "in the new API", openReports.results(c), absent+edge+legacy+moved)
	})
	t.Run("a narrower scan leaves the other results", func(t *testing.T) {
		publish(t, "0 created, 0 updated, 0 removed, 1 unchanged", "-n", "blog")
		publish(t, "0 created, 0 updated, 0 removed, 4 unchanged", "--only", "unpinned")
	})
	t.Run("an outage of the registry removes no finding", func(t *testing.T) {
		registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
		publish(t, "0 removed")
		contains(t, openReports.results(c), absent, edge, legacy, moved, "team clean not-checked ")
		publish(t, "0 created, 0 updated, 0 removed, 5 unchanged")
		registry.Intercept(nil)
		publish(t, "1 removed")
		equal(t, "results afterwards", openReports.results(c), absent+edge+legacy+moved)
	})
	t.Run("a mended workload's result disappears", func(t *testing.T) {
		c.Kubectl("set", "image", "deployment/edge", "web="+clean).OK(t)
		c.Kubectl("rollout", "status", "--timeout=2m", "deployment/edge").OK(t)
		awaitPods(t, c, "edge", 1)
		publish(t, "0 created, 0 updated, 1 removed, 3 unchanged")
		equal(t, "results", openReports.results(c), absent+legacy+moved)
	})
	t.Run("another tool's report stays", func(t *testing.T) {
		c.Apply("apiVersion: openreports.io/v1alpha1\nkind: Report\nmetadata: {name: theirs}\nscope: {apiVersion: apps/v1, kind: Deployment, name: clean}").OK(t)
		publish(t, "0 created, 0 updated, 0 removed, 3 unchanged")
		c.Kubectl("delete", "reports.openreports.io/theirs").OK(t)
	})
	t.Run("a report that cannot be written stops no other", func(t *testing.T) {
		// No controller fills in this quota's status, and the API server refuses what it cannot count.
		c.Kubectl("-n", "blog", "create", "quota", "none", "--hard=count/reports.openreports.io=0").OK(t)
		c.Kubectl("-n", "blog", "patch", "quota/none", "--subresource=status", "--type=merge", "-p", `{"status": {"hard": {"count/reports.openreports.io": "0"}}}`).OK(t)
		c.Kubectl("delete", "reports.openreports.io", "--all", "-A").OK(t)
		run("--exit-zero").Refused(t, "2 created", "blog/pinner-deployment-absent-", "quota", "1 report could not be written")
		equal(t, "results", openReports.results(c), legacy+moved)
	})
	t.Run("a report is owned by its workload", func(t *testing.T) {
		for _, report := range openReports.list(c) {
			owners := report.Metadata.OwnerReferences
			if len(owners) != 1 || string(owners[0].UID) != c.Field("deployment/"+report.Scope.Name, ".metadata.uid") {
				t.Errorf("%s is owned by %v", report.Metadata.Name, owners)
			}
		}
	})
}
