//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/registrytest"
)

type comparedShape struct{ kind, spec string }

// comparedShapes include those that take a pod down before they start its successor.
var comparedShapes = []comparedShape{
	{"Deployment", "replicas: 1"},
	{"Deployment", "replicas: 2"},
	{"Deployment", "strategy: {type: Recreate}"},
	{"StatefulSet", "replicas: 1"},
	{"StatefulSet", "replicas: 2"},
	{"DaemonSet", ""},
}

// comparedApp is a workload with a repository of its own.
type comparedApp struct {
	shape comparedShape
	name  string
	// version is the tag in its manifest, and present is that tag's build.
	version int
	present string
	// untagged are the builds that a clean-up would delete.
	untagged []string
}

func (a *comparedApp) tag() string    { return fmt.Sprint(a.name, ":", a.version) }
func (a *comparedApp) object() string { return a.shape.kind + "/" + a.name }

func (c *clusterPair) manifest(a *comparedApp) string {
	return workload(a.shape.kind, a.name, c.proxy.Host+"/"+a.tag(), a.shape.spec)
}

func (c *clusterPair) push(a *comparedApp) {
	a.present = c.registry.Push(a.tag())
	c.tally.notePush(digest.Digest(digestIn(a.present)), a.tag())
}

// deck has every kind of step, the common ones several times. A step takes its choices
// from the seed alone, and does the same to both clusters.
func (c *clusterPair) deck(t *testing.T) []func() {
	t.Helper()
	kubectl := func(a *comparedApp, command string) {
		for _, cluster := range c.clusters() {
			out := cluster.Tool("kubectl", c.manifest(a), strings.Fields(strings.ReplaceAll(command, "OBJECT", a.object()))...)
			if cluster == c.with.Cluster {
				c.tally.noteCommand(a.name, command, out)
			}
		}
	}
	onOne := func(command string) func() { return func() { kubectl(pickOne(c.random, c.apps), command) } }
	times := func(n int, step func()) []func() { return slices.Repeat([]func(){step}, n) }
	return slices.Concat(
		times(2, func() {
			a := pickOne(c.random, c.apps)
			a.version++
			c.push(a)
			kubectl(a, "apply --validate=false -f -")
		}),
		times(10, onOne("rollout restart OBJECT")),
		times(4, onOne("rollout undo OBJECT")),
		times(3, onOne("replace --validate=false -f -")),
		times(2, onOne("apply --server-side --force-conflicts --field-manager=kustomize-controller -f -")),
		times(2, onOne("scale --replicas=3 OBJECT")),
		times(1, onOne("scale --replicas=0 OBJECT")),
		times(3, onOne("scale --replicas=1 OBJECT")),
		times(8, c.moveTags),
		times(2, c.collect),
		times(5, func() { c.deletePods(t) }),
		times(1, c.breakRegistry),
		times(1, func() { c.killReplicas(true) }),
		times(1, func() { c.killReplicas(c.random.IntN(3) == 0, false) }),
		times(1, func() { c.restoreApp(t) }),
		times(1, c.restoreEtcd),
	)
}

func (c *clusterPair) moveTags() {
	for range 3 {
		a := pickOne(c.random, c.apps)
		a.untagged = append(a.untagged, a.present)
		c.push(a)
	}
}

// collect cleans up half of the repositories.
func (c *clusterPair) collect() {
	for _, i := range c.random.Perm(len(c.apps))[:len(c.apps)/2] {
		for _, build := range c.apps[i].untagged {
			c.registry.Delete(build)
			c.tally.count(c.apps[i].name, "a build is collected")
		}
		c.apps[i].untagged = nil
	}
}

// deletePods takes one pod, or all pods, from some workloads, as draining nodes does. The one is a running pod if
// there is any: names are random, so the first by name could run in one cluster and wait in the other.
func (c *clusterPair) deletePods(t *testing.T) {
	t.Helper()
	for range 4 {
		a, takesAll := pickOne(c.random, c.apps), c.random.IntN(2) == 0
		for _, cluster := range c.clusters() {
			pods := cluster.Pods("app=" + a.name)
			one := max(slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }), 0)
			for i, pod := range pods {
				if takesAll || i == one {
					_ = cluster.Client.Delete(t.Context(), kube.Pods, pod.Namespace, pod.Name) // a rollout may have been faster
				}
			}
		}
	}
}

func (c *clusterPair) breakRegistry() {
	fault, steps := pickOne(c.random, []registrytest.Interceptor{
		registrytest.Status(http.StatusServiceUnavailable), registrytest.Status(http.StatusTooManyRequests, "Retry-After", "20"), registrytest.Hang,
	}), pickOne(c.random, []int{1, 2, 5, 10, 40})
	c.proxy.Intercept(fault)
	c.tally.count("all", "the registry fails")
	end := c.step + steps
	c.outageEnd = end
	c.later(steps, func() {
		if c.outageEnd == end {
			c.proxy.Intercept(nil)
			c.tally.count("all", "the registry is back")
		}
	})
}

// killReplicas kills those whose leading is among the given values. They start again at the next step.
func (c *clusterPair) killReplicas(leads ...bool) {
	for _, replica := range c.with.replicas {
		if replica.Ready() == nil && slices.Contains(leads, replica.Metric("pinner_leader") == 1) {
			replica.Kill()
			c.later(1, replica.Launch)
			c.tally.count("all", "a replica is killed")
		}
	}
}

// restoreApp deletes a workload, and restores it as Velero does.
func (c *clusterPair) restoreApp(t *testing.T) {
	t.Helper()
	a := pickOne(c.random, c.apps)
	for _, cluster := range c.clusters() {
		resources := "pods,replicasets,controllerrevisions,daemonsets,deployments,statefulsets"
		if cluster == c.with.Cluster {
			resources += ",imagepins"
		}
		b := takeBackup(t, cluster, resources, a.name)
		cluster.Kubectl("delete", "--cascade=foreground", a.object()).OK(t)
		b.restore(t, cluster) // it skips a pod that a restored controller has made first
	}
	c.tally.count(a.name, "restored")
}

// restoreEtcd takes both clusters five steps back, in every fourth deck.
func (c *clusterPair) restoreEtcd() {
	if c.restores++; c.restores%4 != 1 {
		return
	}
	backups := []string{c.with.Backup(), c.without.Backup()}
	c.later(5, func() {
		c.tally.noteRestore(func() {
			for i, cluster := range c.clusters() {
				cluster.Restore(backups[i])
			}
		})
	})
}
