//go:build e2e && linux

package node

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/test/rig"
)

// The collector of this registry also takes the children of tagged indexes, so this step comes last.
func (l *lab) aCollectedDigestIsHealedOrKept(t *testing.T) {
	l.installChart(t, "TagAndDigest")
	l.awaitPinning(t, l.registry.Image("open:1"), l.registry.Put("open:1", build(t, "open")))
	apps, old, next := []string{"healed", "kept", "locked", "cut-off"}, map[string]string{}, map[string]string{}
	for _, app := range apps {
		old[app] = l.registry.Put(app+":1", index(t, "old "+app, "old "+app+" for arm"))
		l.deploy(t, app, l.registry.Image(app+":1"))
	}
	l.Apply(fmt.Sprintf("apiVersion: pinner.dev/v1alpha1\nkind: ImageLock\nmetadata: {name: images}\nspec: {images: [{image: %q, digest: %q}]}",
		l.registry.Image("locked:1"), digestOf(old["locked"]))).OK(t)
	for _, app := range apps {
		l.running(t, app, 1)
		next[app] = l.registry.Put(app+":1", build(t, "new "+app))
	}
	config := rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(l.registry.Host, l.registry.CAFile))
	rig.CLI(t, "keep", l.registry.Image("kept"), "--kubeconfig", l.Kubeconfig, "--config", config).OK(t)
	l.registry.CollectGarbage()
	deletePod := func(app string) { l.Kubectl("delete", "pod", "-l", "app="+app, "--wait=false").OK(t) }

	began := time.Now()
	deletePod("healed")
	healed := l.running(t, "healed", 1)[0]
	t.Logf("the workload ran again after %s", time.Since(began).Round(time.Second))
	l.runs(t, healed, next["healed"], "new healed")
	equal(t, "the workloads with an Event", l.Kubectl("get", "events", "--field-selector=reason=PinReplaced", "-o", "jsonpath={..involvedObject.name}").OK(t), "healed")

	deletePod("kept")
	l.runs(t, l.running(t, "kept", 1)[0], old["kept"], "old kept")

	deletePod("locked")
	stuck := map[string]corev1.Pod{"locked": l.stuck(t, "locked")}
	staysStuck := func(when string) {
		time.Sleep(20 * time.Second) // longer than the watcher's pause between two tries
		for app, pod := range stuck {
			equal(t, "the pod of "+app+" "+when, l.stuck(t, app).Name, pod.Name)
			equal(t, "its pin", l.Kubectl("get", "imagepins", "-l", "pinner.dev/workload="+app, "-o", "jsonpath={..spec.digest}").OK(t), digestOf(old[app]))
		}
	}
	staysStuck("under a lock")
	l.registry.Kill()
	deletePod("cut-off")
	stuck["cut-off"] = l.stuck(t, "cut-off")
	staysStuck("in an outage")
	l.registry.RequireLogin(user, password)
	staysStuck("on a 401")
}

// stuck waits for a pod of an app that cannot pull.
func (l *lab) stuck(t *testing.T, app string) (found corev1.Pod) {
	t.Helper()
	await(t, func() error {
		for _, found = range l.Pods("app=" + app) {
			for _, status := range found.Status.ContainerStatuses {
				if waiting := status.State.Waiting; waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff") {
					return nil
				}
			}
		}
		return fmt.Errorf("no pod of %s is stuck", app)
	})
	return found
}
