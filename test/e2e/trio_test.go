//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/test/rig"
)

var trioKinds = []string{"Deployment", "StatefulSet", "DaemonSet"}

// trio is one workload of each kind, all with one tag and two pods. The cluster
// needs two nodes.
type trio struct {
	*fleet
	name, tag string
	// first is what the tag pointed at when the trio was made.
	first string
}

func (f *fleet) applyTrio(t *testing.T, name string) trio {
	t.Helper()
	w := trio{fleet: f, name: name, tag: name + "/app:1"}
	w.first = w.moveTag()
	f.Apply(w.manifest()).OK(t)
	return w
}

func (w trio) manifest() (text string) {
	for _, kind := range trioKinds {
		replicas := "replicas: 2"
		if kind == "DaemonSet" {
			replicas = ""
		}
		text += workload(kind, w.app(kind), w.registry.Image(w.tag), replicas)
	}
	return text
}

func (w trio) app(kind string) string { return w.name + "-" + strings.ToLower(kind) }

// moveTag returns the pinned form of the new build.
func (w trio) moveTag() string { return w.registry.Pinned(w.tag) }

// pods waits until each workload has n pods.
func (w trio) pods(t *testing.T, n int) []corev1.Pod {
	t.Helper()
	var pods []corev1.Pod
	for _, kind := range trioKinds {
		pods = append(pods, awaitPods(t, w.Cluster, w.app(kind), n)...)
	}
	return pods
}

// renew deletes n of each workload's two pods, and returns their successors.
func (w trio) renew(t *testing.T, n int) []corev1.Pod {
	t.Helper()
	old := w.pods(t, 2)
	for pair := range slices.Chunk(old, 2) {
		for _, pod := range pair[:n] {
			rig.Must(t, w.Client.Delete(t.Context(), kube.Pods, pod.Namespace, pod.Name))
		}
	}
	return w.awaitNewPods(t, old, 2, n)
}

// awaitNewPods waits until each workload has a total of pods, of which n are not old.
func (w trio) awaitNewPods(t *testing.T, old []corev1.Pod, total, n int) []corev1.Pod {
	t.Helper()
	var pods []corev1.Pod
	rig.Eventually(t, func() error {
		pods = slices.DeleteFunc(w.pods(t, total), func(pod corev1.Pod) bool {
			return slices.ContainsFunc(old, func(o corev1.Pod) bool { return o.UID == pod.UID })
		})
		if len(pods) != n*len(trioKinds) {
			return fmt.Errorf("%s has %d new pods", w.name, len(pods))
		}
		return nil
	})
	return pods
}

// awaitEventOnEach waits until the owner of each workload's pods has an Event.
func (w trio) awaitEventOnEach(t *testing.T, reason string) {
	t.Helper()
	for _, kind := range trioKinds {
		owner := w.Pods("app=" + w.app(kind))[0].OwnerReferences[0]
		rig.Eventually(t, func() error {
			if rig.List[corev1.Event](w.Cluster, kube.Events, kube.Query{Fields: fmt.Sprintf("reason=%s,involvedObject.uid=%s", reason, owner.UID)}) == nil {
				return fmt.Errorf("%s %s has no %s Event", owner.Kind, owner.Name, reason)
			}
			return nil
		})
	}
}

func (f *fleet) kill() {
	for _, replica := range f.replicas {
		replica.Kill()
	}
}

// relaunch starts both replicas anew at one moment, and does not wait for them.
func (f *fleet) relaunch(kubeconfig string) {
	for _, replica := range f.replicas {
		replica.Kill()
		replica.Args[slices.Index(replica.Args, "--kubeconfig")+1] = kubeconfig
	}
	for _, replica := range f.replicas {
		replica.Launch()
	}
}

func (f *fleet) awaitReady() {
	for _, replica := range f.replicas {
		replica.AwaitReady()
	}
}

// awaitLogs waits until each replica has logged a text exactly n times.
func (f *fleet) awaitLogs(t *testing.T, text string, n int) {
	t.Helper()
	for _, replica := range f.replicas {
		rig.Eventually(t, func() error {
			if got := strings.Count(rig.ReadFile(t, replica.LogFile), text); got != n {
				return fmt.Errorf("%q was logged %d times, not %d", text, got, n)
			}
			return nil
		})
	}
}

// applyAsFlux takes over the fields of kubectl's managers, as Flux does, and then applies the manifest.
func (w trio) applyAsFlux(t *testing.T) {
	t.Helper()
	const restarted = `template:
    metadata: {annotations: {kubectl.kubernetes.io/restartedAt: %q}, `
	for i, name := range w.names() {
		own := strings.Split(w.manifest(), "---")[i]
		if at := w.Field(name, `.spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt`); at != "" {
			own = strings.Replace(own, "template:\n    metadata: {", fmt.Sprintf(restarted, at), 1)
		}
		w.Apply(own, "--server-side", "--field-manager=kustomize-controller").OK(t)
		for {
			managers := strings.Fields(w.Kubectl("get", name, "--show-managed-fields", "-o", "jsonpath={..manager}").OK(t))
			at := slices.IndexFunc(managers, func(m string) bool { return strings.HasPrefix(m, "kubectl") })
			if at < 0 {
				break
			}
			w.Kubectl("patch", name, "--type=json", "-p", fmt.Sprintf(`[{"op":"remove","path":"/metadata/managedFields/%d"}]`, at)).OK(t)
		}
	}
	for _, dryRun := range []string{"server", "none"} {
		w.Apply(w.manifest(), "--server-side", "--field-manager=kustomize-controller", "--dry-run="+dryRun).OK(t)
	}
}
