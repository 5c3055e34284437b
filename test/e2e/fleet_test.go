//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// fleet is a cluster with controllers and two pinner processes. Its registry is
// the one that counts requests and fails on demand.
type fleet struct {
	*rig.Cluster
	registry *registrytest.Registry
	replicas []*rig.Pinner
	certs    rig.Certs
	policy   string
}

func startFleet(t *testing.T, withCRD bool) *fleet {
	t.Helper()
	f := &fleet{Cluster: rig.StartCluster(t), registry: registrytest.New(t)}
	if withCRD {
		f.installCRD(t)
	}
	f.StartControllers()
	f.ReportPodsReady()
	f.installPinner(t)
	return f
}

func (f *fleet) installPinner(t *testing.T) {
	t.Helper()
	// With so long a TTL, a new digest shows that the cache was passed over.
	f.policy = rig.Allow(f.registry.Host, f.registry.CAFile) + "requireDigest: true\ncache: {ttl: 1h}\n"
	f.certs = rig.NewCerts(t)
	for range 2 {
		f.replicas = append(f.replicas, rig.StartPinner(t, f.certs, f.policy, "--kubeconfig", f.Kubeconfig))
	}
	f.Register(rig.Race(t, f.certs, f.replicas...), f.certs, "v1")
}

func (f *fleet) installCRD(t *testing.T) {
	t.Helper()
	f.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds")).OK(t)
	f.Kubectl("wait", "--for=condition=Established", "crd/imagepins.pinner.dev").OK(t)
}

func (f *fleet) pins() []pin.Object {
	return rig.List[pin.Object](f.Cluster, pin.Resource, kube.Query{})
}

// pinsOf lists the pins of one repository and tag.
func (f *fleet) pinsOf(name string) []pin.Object {
	return slices.DeleteFunc(f.pins(), func(pin pin.Object) bool { return pin.Spec.Image != f.registry.Image(name) })
}

// awaitPins waits until a tag has n pins, and both replicas have seen all pins.
func (f *fleet) awaitPins(t *testing.T, name string, n int) {
	t.Helper()
	rig.Eventually(t, func() error {
		if got := len(f.pinsOf(name)); got != n {
			return fmt.Errorf("%s has %d pins, not %d", name, got, n)
		}
		for _, replica := range f.replicas {
			if seen, stored := int(replica.Metric("pinner_revision_pins")), len(f.pins()); seen != stored {
				return fmt.Errorf("a replica has seen %d of %d pins", seen, stored)
			}
		}
		return nil
	})
}

// rollout runs a kubectl command, waits for the workload, and returns its pods.
func (f *fleet) rollout(t *testing.T, kind, app string, replicas int, args ...string) []corev1.Pod {
	t.Helper()
	f.Kubectl(append(args, kind+"/"+app)...).OK(t)
	f.Kubectl("rollout", "status", "--timeout=2m", kind+"/"+app).OK(t)
	return awaitPods(t, f.Cluster, app, replicas)
}

// replace removes one pod with an eviction, and returns the pods once it has a successor.
func (f *fleet) replace(t *testing.T, app string, replicas int) []corev1.Pod {
	t.Helper()
	victim := awaitPods(t, f.Cluster, app, replicas)[0]
	eviction := fmt.Sprintf(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":%q}}`, victim.Name)
	f.Tool("kubectl", eviction, "create", "--raw", "/api/v1/namespaces/team/pods/"+victim.Name+"/eviction", "-f", "-").OK(t)
	var pods []corev1.Pod
	rig.Eventually(t, func() error {
		if pods = awaitPods(t, f.Cluster, app, replicas); slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.UID == victim.UID }) {
			return fmt.Errorf("%s is still there", victim.Name)
		}
		return nil
	})
	return pods
}

func (f *fleet) setPolicy(policy string) {
	for _, replica := range f.replicas {
		replica.SetPolicy(policy)
	}
}

func (f *fleet) restart() {
	for _, replica := range f.replicas {
		replica.Kill()
		replica.Start()
	}
}

// awaitEvents returns the Events with a reason, once there is one.
func awaitEvents(t *testing.T, c *rig.Cluster, reason string) []corev1.Event {
	t.Helper()
	var events []corev1.Event
	rig.Eventually(t, func() error {
		if events = rig.List[corev1.Event](c, kube.Events, kube.Query{Fields: "reason=" + reason}); events == nil {
			return fmt.Errorf("there is no %s Event", reason)
		}
		return nil
	})
	return events
}
