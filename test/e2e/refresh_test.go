//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/test/rig"
)

// pinner runs the command line as the cluster's administrator.
func (f *fleet) pinner(t *testing.T, args ...string) rig.Output {
	t.Helper()
	return rig.CLI(t, append(args, "--kubeconfig", f.Kubeconfig)...)
}

// refreshes counts the workloads in a plan's JSON by their results.
func refreshes(t *testing.T, out rig.Output) string {
	t.Helper()
	var plan audit.RefreshPlan
	if err := json.Unmarshal([]byte(out.Stdout), &plan); err != nil {
		t.Fatal(out)
	}
	counts := map[audit.RefreshResult]int{}
	for _, r := range plan.Workloads {
		counts[r.Result]++
	}
	return fmt.Sprint(counts)
}

func TestRefreshRollsExactlyWhatHasMovedAndPasses(t *testing.T) {
	t.Parallel()
	f := startFleet(t, true)
	const workloads, images = 200, 50
	var manifest strings.Builder
	for i := range workloads {
		// The first 20 have an image each. The rest share the others.
		tag := fmt.Sprintf("app-%d:1", min(i, 20+i%(images-20)))
		if i < images {
			f.registry.Push(fmt.Sprintf("app-%d:1", i))
		}
		manifest.WriteString(deployment(fmt.Sprint("app-", i), f.registry.Image(tag), 1))
	}
	f.setPolicy(f.policy + "watch: {every: 0}")
	f.Apply(manifest.String()).OK(t)
	f.Kubectl("wait", "--for=condition=Available", "deployments", "--all", "--timeout=3m").OK(t)
	var next []string
	for i := range 20 {
		next = append(next, f.registry.Pinned(fmt.Sprintf("app-%d:1", i)))
	}
	config := rig.WriteFile(t, t.TempDir(), "policy.yaml", f.policy+fmt.Sprintf("deniedDigests: [{digest: %q}, {digest: %q}]", next[0], next[1]))

	var tagsAsked atomic.Int32
	f.registry.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		if strings.HasSuffix(req.URL.Path, "/manifests/1") {
			tagsAsked.Add(1)
		}
		return false
	})
	f.registry.Counts()
	plan := f.pinner(t, "refresh", "--config", config, "--dry-run", "-o", "json")
	equal(t, "the plan", refreshes(t, plan), "map[planned:18 refused:2]")
	equal(t, "the exit status", plan.Code, 1)
	contains(t, plan.Stdout, digestIn(next[2]), "DeniedDigest")
	equal(t, "the tags that were looked up", tagsAsked.Load(), images)
	equal(t, "the other requests, which search the new indexes for banned children", f.registry.Counts().Manifests()-images, 2*18)
	equal(t, "the ReplicaSets after a dry run", strings.Count(f.Kubectl("get", "replicasets", "-o", "name").OK(t), "\n"), workloads)

	equal(t, "the run", refreshes(t, f.pinner(t, "refresh", "--config", config, "--wait", "--parallel=6", "-o", "json")), "map[refused:2 rolled:18]")
	for i, pinned := range next[2:] {
		allRun(t, awaitPods(t, f.Cluster, fmt.Sprint("app-", i+2), 1), pinned)
	}
	equal(t, "the second run", refreshes(t, f.pinner(t, "refresh", "--config", config, "-o", "json")), "map[refused:2]")
	equal(t, "the ReplicaSets", strings.Count(f.Kubectl("get", "replicasets", "-o", "name").OK(t), "\n"), workloads+18)
}

const rolloutCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions: [{name: v1alpha1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

// actAsArgo does what Argo's controller does for a Rollout's template: it makes a numbered ReplicaSet, and scales the last one down.
func (f *fleet) actAsArgo(t *testing.T, name string, serial int) {
	t.Helper()
	const set = `---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %[1]s-%[2]d, annotations: {rollout.argoproj.io/revision: "%[2]d"},
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: %[1]s, uid: %[3]s, controller: true}]}, spec: {selector: {matchLabels: {app: %[1]s}}, template: %[4]s}}`
	object := "rollout/" + name
	f.Apply(fmt.Sprintf(set, name, serial, f.Field(object, ".metadata.uid"), f.Field(object, ".spec.template"))).OK(t)
	if serial > 1 {
		f.Kubectl("scale", "--replicas=0", fmt.Sprintf("replicaset/%s-%d", name, serial-1)).OK(t)
	}
	f.Kubectl("annotate", "--overwrite", object, fmt.Sprint("rollout.argoproj.io/revision=", serial)).OK(t)
	f.Kubectl("patch", object, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status": {"phase": "Healthy", "observedGeneration": %q}}`, f.Field(object, ".metadata.generation"))).OK(t)
}

func TestRefresh(t *testing.T) {
	t.Parallel()
	w := startWatched(t, "")
	refresh := func(t *testing.T, three trio, flags ...string) rig.Output {
		t.Helper()
		return w.pinner(t, slices.Concat([]string{"refresh"}, flags, three.names())...)
	}

	t.Run("the manual's commands take a fix", func(t *testing.T) {
		three := w.startTrio(t, "manual")
		next := three.moveTag()
		three.awaitOneEventEach(t, "TagMoved", "run pinner refresh -n team ")
		out := shell(t, w.Cluster, commandsUnder(t, "docs/refresh.md", "Take a fix"))
		contains(t, out.OK(t), "planned   team/deployment/manual-deployment", "Workloads: 3 rolled.", "No tag or lock names another digest.")
		three.awaitRunning(t, next)
	})

	t.Run("the revision gets what was judged, and the next gets the tag's", func(t *testing.T) {
		three := w.startTrio(t, "judged")
		judged := three.moveTag()
		w.Kubectl("scale", "--replicas=0", "deployment/judged-deployment", "statefulset/judged-statefulset").OK(t)
		contains(t, refresh(t, three, "--wait").OK(t), "3 rolled")
		later := three.moveTag()
		w.Kubectl("scale", "--replicas=2", "deployment/judged-deployment", "statefulset/judged-statefulset").OK(t)
		three.awaitRunning(t, judged)
		three.roll(t, "restart")
		three.awaitRunning(t, later)
	})

	t.Run("no way of applying the manifest again undoes it", func(t *testing.T) {
		three := w.startTrio(t, "applied")
		next := three.moveTag()
		refresh(t, three, "--wait").OK(t)
		running := identities(three.awaitRunning(t, next))
		w.awaitPins(t, three.tag, 2*len(trioKinds))
		three.moveTag() // so that any new revision would show
		w.Apply(three.manifest()).OK(t)
		three.applyAsFlux(t)
		three.awaitRollouts(t)
		equal(t, "the pods", identities(three.pods(t, 2)), running)

		// Flux removes a later restart, and so returns to the refresh's revision.
		restarted := three.moveTag()
		three.roll(t, "restart")
		three.awaitRunning(t, restarted)
		w.awaitPins(t, three.tag, 3*len(trioKinds))
		three.applyAsFlux(t)
		three.awaitRollouts(t)
		allRun(t, three.renew(t, 2), restarted)
	})

	t.Run("a rollout that fails stops the run", func(t *testing.T) {
		three := w.startTrio(t, "broken")
		w.Kubectl("patch", "deployment/broken-deployment", "-p", `{"spec": {"progressDeadlineSeconds": 2}}`).OK(t)
		w.unpulled.Store(three.moveTag(), true)
		out := refresh(t, three, "--wait", "--parallel=1")
		equal(t, "the exit status", out.Code, 1)
		contains(t, out.Stdout, "progress deadline", "1 failed, 2 left")
		w.Kubectl(strings.Fields(regexp.MustCompile(`run: kubectl (.*)`).FindStringSubmatch(out.Stdout)[1])...).OK(t)
		three.awaitRollouts(t)
		three.awaitRunning(t, three.first)
		contains(t, w.pinner(t, "refresh", "-l", "app=broken-deployment").OK(t), "it was rolled back from")
		contains(t, w.pinner(t, "refresh", "--wait", "--timeout=2s", "ds/broken-daemonset").Stdout, "no progress for 2s; to go back, run: kubectl rollout undo daemonset/broken-daemonset -n team --to-revision=1")
	})

	t.Run("what cannot roll is named", func(t *testing.T) {
		tag := w.registry.Image("left:1")
		w.registry.Push("left:1")
		owner := w.Kubectl("create", "configmap", "operator", "-o", "jsonpath={.metadata.uid}").OK(t)
		w.Apply(workload("Deployment", "paused", tag, "") + workload("StatefulSet", "ondelete", tag, "updateStrategy: {type: OnDelete}") +
			workload("StatefulSet", "partition", tag, "updateStrategy: {rollingUpdate: {partition: 1}}") + workload("ReplicaSet", "bare", tag, "") +
			strings.Replace(workload("Deployment", "owned", tag, ""), "{name: owned}", "{name: owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: operator, controller: true, uid: "+owner+"}]}", 1)).OK(t)
		w.awaitPins(t, "left:1", 5)
		w.Kubectl("rollout", "pause", "deployment/paused").OK(t)
		w.registry.Push("left:1")
		contains(t, w.pinner(t, "refresh", "-l", "app in (paused, ondelete, partition, bare, owned)").OK(t),
			"it is paused", "OnDelete", "has a partition", `"ConfigMap" "operator" owns it`, "only Deployments", "Workloads: 5 left.")
		w.pinner(t, "refresh", "deployment/absent").Refused(t, `has no workload "deployment/absent"`)
	})

	t.Run("an Argo Rollout", func(t *testing.T) {
		w.Apply(rolloutCRD).OK(t)
		w.Kubectl("wait", "--for=condition=Established", "crd/rollouts.argoproj.io").OK(t)
		first := w.registry.Pinned("argo:1")
		w.Apply(strings.Replace(workload("Rollout", "argo", w.registry.Image("argo:1"), ""), "apps/v1", "argoproj.io/v1alpha1", 1)).OK(t)
		w.actAsArgo(t, "argo", 1)
		allRun(t, awaitPods(t, w.Cluster, "argo", 1), first)
		judged := w.registry.Pinned("argo:1")
		contains(t, w.pinner(t, "refresh", "ro/argo").OK(t), "1 started")
		contains(t, w.pinner(t, "refresh", "ro/argo").OK(t), "it has just been refreshed")
		w.registry.Push("argo:1")
		w.actAsArgo(t, "argo", 2)
		w.awaitPins(t, "argo:1", 2)
		allRun(t, awaitPods(t, w.Cluster, "argo", 1), judged)
	})
}
