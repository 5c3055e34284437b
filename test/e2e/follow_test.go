//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// killLeader returns once another replica leads, and the killed one is back.
func (w *watched) killLeader(t *testing.T) {
	t.Helper()
	old := w.leader(t)
	w.service.Remove(old)
	old.Signal(syscall.SIGTERM)
	w.leader(t)
	old.Launch()
	w.service.Add(old)
}

func awaitEvent(t *testing.T, c *rig.Cluster, reason, name string, parts ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		events := rig.List[corev1.Event](c, kube.Events, kube.Query{Fields: fmt.Sprintf("reason=%s,involvedObject.name=%s", reason, name)})
		if !slices.ContainsFunc(events, func(e corev1.Event) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(e.Message, part) })
		}) {
			return fmt.Errorf("none of %d %s Events on %s has %q", len(events), reason, name, parts)
		}
		return nil
	})
}

func TestFollow(t *testing.T) {
	t.Parallel()
	// The last window is closed for all but one minute in four years.
	w := startWatched(t, `follow: [{images: ["*"], namespaces: [team, second], exclude: ["127.0.0.1:*/side", "127.0.0.1:*/closed"]}, {images: ["127.0.0.1:*/closed"], window: {cron: "0 0 29 2 *", for: 1m}}]`)

	t.Run("a tag that moves is rolled, and one that no rule names stays", func(t *testing.T) {
		three := w.startTrio(t, "followed")
		side, closed := w.registry.Pinned("side:1"), w.registry.Pinned("closed:1")
		w.Apply(strings.Replace(deployment("pair", w.registry.Image(three.tag), 1), "}]}", fmt.Sprintf("}, {name: side, image: %q}]}", w.registry.Image("side:1")), 1) +
			deployment("closed", w.registry.Image("closed:1"), 1)).OK(t)
		w.Kubectl("wait", "--for=condition=Available", "deployment/pair", "deployment/closed").OK(t)
		w.registry.Push("side:1")
		w.registry.Push("closed:1")
		next := three.moveTag()
		three.awaitRunning(t, next)
		three.awaitOneEventEach(t, "Refreshed", next)
		awaitEvent(t, w.Cluster, "Refreshed", "pair")
		w.Kubectl("rollout", "status", "deployment/pair").OK(t)
		containers := awaitPods(t, w.Cluster, "pair", 1)[0].Spec.Containers
		equal(t, "the pair", containers[0].Image+" "+containers[1].Image, next+" "+side)
		awaitEvent(t, w.Cluster, "TagMoved", "closed")
		letLooksPass()
		allRun(t, awaitPods(t, w.Cluster, "closed", 1), closed)
		three.awaitOneEventEach(t, "Refreshed")
	})

	t.Run("a promotion is one apply", func(t *testing.T) {
		three := w.startTrio(t, "promoted")
		status := func() string {
			return strings.Join(strings.Fields(w.Kubectl("get", "imagelock/release", "--no-headers").OK(t))[3:6], " ")
		}
		promote := func(pinned string) {
			w.Apply(imageLock("release", pinned)).OK(t)
			w.Kubectl("wait", "--for=condition=RolledOut", "imagelock/release", "--timeout=90s").OK(t)
			allRun(t, three.pods(t, 2), pinned)
			equal(t, "the lock's columns", status(), "3 0 AllRunIt")
		}
		promote(three.first)
		next := three.moveTag()
		three.moveTag()
		promote(next)
		promote(three.first)

		w.registry.Collect(next)
		w.Apply(imageLock("release", next)).OK(t)
		w.Kubectl("wait", "--for=jsonpath={.status.gone[0]}="+digestIn(next), "imagelock/release").OK(t)
		three.awaitOneEventEach(t, "NotRefreshed", "NotFound")
		equal(t, "the lock's columns", status(), "0 3 DigestGone")
		file := rig.WriteFile(t, t.TempDir(), "lock.yaml", w.Kubectl("get", "imagelock/release", "-o", "yaml").OK(t))
		contains(t, rig.CLI(t, "resolve", "--lock", file, "--frozen", w.registry.Image(three.tag)).OK(t), next)
	})

	t.Run("one failure stops the digest for every tenant, under the next leader too", func(t *testing.T) {
		w.CreateNamespace("second")
		first := w.registry.Pinned("broken:1")
		for _, namespace := range []string{"team", "second"} {
			w.Apply(workload("Deployment", "broken", w.registry.Image("broken:1"), "progressDeadlineSeconds: 5"), "-n", namespace).OK(t)
			w.Kubectl("rollout", "status", "deployment/broken", "-n", namespace).OK(t)
		}
		w.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
		bad := w.registry.Pinned("broken:1")
		w.unpulled.Store(bad, true)
		w.registry.Intercept(nil)
		awaitEvent(t, w.Cluster, "Refreshed", "broken", bad)
		w.killLeader(t)
		awaitEvent(t, w.Cluster, "RefreshFailed", "broken", "progress deadline", "kubectl rollout undo deployment/broken")
		awaitEvent(t, w.Cluster, "FollowStopped", "broken", digestIn(bad))
		w.awaitMetric(t, 2, "pinner_follow_stopped")

		failed := awaitEvents(t, w.Cluster, "RefreshFailed")[0].Namespace
		w.Kubectl("delete", "deployment/broken", "-n", failed).OK(t)
		w.killLeader(t)
		w.awaitMetric(t, 1, "pinner_follow_stopped")
		running := func() string {
			return w.Kubectl("get", "pods", "-A", "-l", "app=broken", "-o", "jsonpath={..spec.containers[0].image}").OK(t)
		}
		equal(t, "what the other tenant runs", running(), first)

		w.unpulled.Delete(bad)
		shell(t, w.Cluster, strings.Replace(commandsUnder(t, "docs/refresh.md", "When a rollout fails"), "sha256-HEX", strings.Replace(digestIn(bad), ":", "-", 1), 1)).OK(t)
		rig.Eventually(t, func() error {
			if running() != bad {
				return errors.New("the stop is not lifted")
			}
			return nil
		})
	})

	t.Run("a rollback stays", func(t *testing.T) {
		three := w.startTrio(t, "undone")
		next := three.moveTag()
		three.awaitRunning(t, next)
		three.awaitRollouts(t)
		three.roll(t, "undo")
		three.awaitOneEventEach(t, "NotRefreshed", "rolled back from")
		contains(t, w.Kubectl("get", "-n", rig.OwnNamespace, "configmap/pinner-follow", "-o", "yaml").OK(t), strings.Replace(digestIn(next), ":", "-", 1))
		running := identities(three.awaitRunning(t, three.first))
		w.killLeader(t)
		letLooksPass()
		equal(t, "the pods", identities(three.pods(t, 2)), running)
		three.awaitRunning(t, three.moveTag())
	})

	t.Run("pinner can change nothing else", func(t *testing.T) {
		patch := func(text string) rig.Output {
			return w.Kubectl("--as=system:serviceaccount:pinner-system:pinner", "patch", "deployment/closed", "--dry-run=server", "--type=merge", "-p", text)
		}
		patch(`{"spec": {"template": {"metadata": {"annotations": {"pinner.dev/refreshed": "x"}}}}}`).OK(t)
		for _, text := range []string{
			`{"spec": {"replicas": 3}}`, `{"spec": {"paused": true}}`, `{"spec": {"template": {"spec": {"serviceAccountName": "admin"}}}}`,
			`{"spec": {"template": {"metadata": {"annotations": {"other": "x"}}}}}`, `{"spec": {"template": {"metadata": {"labels": {"other": "x"}}}}}`,
			`{"metadata": {"labels": {"other": "x"}}}`, `{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": null}}}`, `{"metadata": {"finalizers": ["example.com/x"]}}`,
		} {
			patch(text).Refused(t, "pinner may change only the annotation")
		}
		w.Helm(w.values).OK(t)
		rig.Eventually(t, func() error {
			if out := patch(`{"spec": {"replicas": 3}}`); !strings.Contains(out.Stderr, "cannot get resource") {
				return errors.New(out.String())
			}
			return nil
		})
	})
}
