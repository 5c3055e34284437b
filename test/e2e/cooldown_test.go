//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

func TestCooldown(t *testing.T) {
	t.Parallel()
	w := startWatched(t, "")
	three := w.applyTrio(t, "cooled")
	three.awaitRunning(t, three.first)
	w.awaitPins(t, three.tag, len(trioKinds))
	steady := w.registry.Pinned("steady:1")
	w.Apply(deployment("steady", w.registry.Image("steady:1"), 1)).OK(t)
	w.awaitPins(t, "steady:1", 1)
	hostile := three.moveTag() // before the rule comes
	setRules := func(more string) {
		before := w.replicas[0].Metrics()
		w.Helm(w.values + "  watch: {every: 1s}\n  cache: {ttl: 0s}\n  actions: [Deny]\n  " + more).OK(t)
		for _, replica := range w.replicas {
			revision := regexp.MustCompile(`pinner_policy_info\{.*`)
			servicetest.Eventually(t, "the policy", func() bool { return revision.FindString(replica.Metrics()) != revision.FindString(before) })
			w.Mount(replica)
		}
	}
	time.Sleep(time.Second) // a pin's time has whole seconds
	setRules(`cooldown: [{name: wait, images: ["*"], exclude: ["127.0.0.1:*/probe"], age: 1h, newTags: true}]`)
	w.awaitMetric(t, 2, "pinner_sightings")

	w.CreateNamespace("second")
	elsewhere := rig.Pod(w.registry.Image("steady:1"))
	elsewhere.Namespace = "second"
	equal(t, "what ran before the rule, for another tenant", created(t, w.Cluster, elsewhere).Spec.Containers[0].Image, steady)
	w.registry.Push("new:1")
	refused(t, w.Cluster, rig.Pod(w.registry.Image("new:1")), "TooNew")

	contains(t, three.roll(t, "restart"), "stays at "+digestIn(three.first), "the rule wait holds "+digestIn(hostile), "waive the rule")
	three.awaitRunning(t, three.first)
	until := regexp.MustCompile(`until \S+Z`).FindString(w.pinner(t, "why", "sts/cooled-statefulset").OK(t))
	contains(t, w.pinner(t, "why", "deploy/cooled-deployment").OK(t), "in 2 pods", "from the pin of ReplicaSet/", "the tag's last digest that is old enough", "wait: holds", "passes registries.allow")
	contains(t, w.pinner(t, "scan", "--cluster-policy", "--only", "moved").Stdout, until+"; then run pinner refresh")

	w.restart()
	w.awaitPinning(t)
	contains(t, w.pinner(t, "refresh").OK(t), until, "Workloads: 3 held")
	// A refresh under another policy is overruled, says so, and is not tried twice.
	plain := rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(w.registry.Host, w.registry.CAFile))
	overruled := w.pinner(t, "refresh", "--config", plain, "--wait")
	contains(t, overruled.Stdout, "pinner gave its pods "+digestIn(three.first)[:19], "Workloads: 3 failed")
	three.awaitRunning(t, three.first)
	equal(t, "workloads that are left", strings.Count(w.pinner(t, "refresh", "--config", plain).OK(t), "pinner gave it another digest"), 3)

	w.Kubectl("create", "clusterrole", "all", "--verb=*", "--resource=imagesightings.pinner.dev").OK(t)
	w.Kubectl("create", "clusterrolebinding", "all", "--clusterrole=all", "--user=tenant").OK(t)
	name := strings.Fields(w.Kubectl("get", "imagesightings", "-n", rig.OwnNamespace, "-o", "name").OK(t))[0]
	w.Kubectl("--as=tenant", "-n", rig.OwnNamespace, "delete", name).Refused(t, "only pinner writes sightings")
	w.Kubectl("--as=tenant", "-n", rig.OwnNamespace, "patch", name, "--type=json", "-p", `[{"op": "replace", "path": "/spec/digests/0/firstSeen", "value": "2001-01-01T00:00:00Z"}]`).
		Refused(t, "only pinner writes sightings")
	w.Kubectl("--as=tenant", "-n", rig.OwnNamespace, "patch", name, "--type=merge", "-p", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "absent", "uid": "1"}]}}`).
		Refused(t, "only pinner writes sightings")

	setRules(fmt.Sprintf(`cooldown: [{images: ["*"], age: 8s}]
  follow: [{images: ["*"]}]
  deniedDigests: [{digest: %q}]`, hostile))
	pushed, fixed := time.Now(), three.moveTag()
	for _, pod := range three.awaitRunning(t, fixed) {
		if waited := pod.CreationTimestamp.Sub(pushed); waited < 7*time.Second {
			t.Errorf("%s has the fix after %s", pod.Name, waited)
		}
	}
}
