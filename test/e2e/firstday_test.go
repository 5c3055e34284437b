//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// oldestRights are those that the oldest release's chart gave for pins, and the right to read locks, without which none is made.
const oldestRights = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: oldest}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: oldest}
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [pinner.dev], resources: [imagelocks, imagerulesets], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: oldest}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: oldest}
subjects: [{kind: ServiceAccount, name: oldest, namespace: team}]
`

// report has the nodes say which builds the pods run, taking those in turn.
func (w trio) report(t *testing.T, builds ...string) {
	t.Helper()
	for i, pod := range w.pods(t, 2) {
		equal(t, "the image from before pinner", pod.Spec.Containers[0].Image, w.registry.Image(w.tag))
		w.ReportImageID(&pod, strings.Replace(builds[i%len(builds)], ":1@", "@", 1))
	}
}

// expectPins checks what a label selector finds of each workload's pins.
func (w trio) expectPins(t *testing.T, selector, build string) {
	t.Helper()
	for _, kind := range trioKinds {
		labels := fmt.Sprintf("%s,pinner.dev/workload=%s,pinner.dev/workload-kind=%s", selector, w.app(kind), kind)
		var found []string
		for _, pin := range rig.List[pin.Object](w.Cluster, pin.Resource, kube.Query{Labels: labels}) {
			found = append(found, pin.Spec.Image+"@"+pin.Spec.Digest.String())
		}
		equal(t, labels, strings.Join(found, " "), build)
	}
}

func TestWorkloadsOlderThanPinnerKeepTheirDigest(t *testing.T) {
	t.Parallel()
	const adopted, resolved = "pinner.dev/adopted=true", "pinner.dev/adopted!=true"
	f := &fleet{Cluster: rig.StartCluster(t), registry: registrytest.New(t)}
	f.installOldestCRD(t)
	f.Apply(oldestRights).OK(t)
	f.StartControllers()
	f.ReportPodsReady()
	f.AddNode("one")
	f.AddNode("two")
	// Until its nodes report, a trio has nothing to adopt. So each waits for its own case.
	swept, asked, upgraded := f.applyTrio(t, "swept"), f.applyTrio(t, "asked"), f.applyTrio(t, "upgraded")
	unseen, mixed := f.applyTrio(t, "unseen"), f.applyTrio(t, "mixed")
	for _, w := range []trio{swept, asked, upgraded, unseen, mixed} {
		w.pods(t, 2)
	}
	f.installPinner(t)

	sweep := func(t *testing.T, w trio) {
		t.Helper()
		f.kill()
		w.report(t, w.first)
		w.moveTag()
		f.relaunch(f.Kubeconfig)
		f.awaitReady()
		f.awaitPins(t, w.tag, len(trioKinds))
		w.expectPins(t, adopted, w.first)
		allRun(t, w.renew(t, 2), w.first)
		for _, replica := range f.replicas {
			if log := rig.ReadFile(t, replica.LogFile); strings.Contains(log, "cannot") {
				t.Errorf("a replica complains: %s", log)
			}
		}
	}

	t.Run("two replicas sweep at once, under the oldest CRD", func(t *testing.T) { sweep(t, swept) })

	t.Run("with no leader a pod that finds no pin adopts, under the oldest CRD", func(t *testing.T) {
		f.kill()
		f.Apply("apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: pinner}\nspec: {holderIdentity: nobody, leaseDurationSeconds: 3600}").OK(t)
		for _, replica := range f.replicas {
			replica.Env = []string{"PINNER_NAMESPACE=" + rig.Namespace}
			defer func() { replica.Env = nil }()
		}
		asked.report(t, asked.first)
		asked.moveTag()
		f.restart()
		equal(t, "pins before the pod", len(f.pinsOf(asked.tag)), 0)
		allRun(t, asked.renew(t, 1), asked.first)
		asked.expectPins(t, adopted, asked.first)
	})

	t.Run("two replicas sweep at once, under this CRD", func(t *testing.T) {
		f.installCRD(t)
		sweep(t, upgraded)
	})

	t.Run("without the right to list pods", func(t *testing.T) {
		f.kill()
		unseen.report(t, unseen.first)
		present := unseen.moveTag()
		f.relaunch(f.KubeconfigOf(rig.Namespace, "oldest"))
		f.awaitReady()
		f.awaitLogs(t, "may not list or watch pods", 1)
		allRun(t, unseen.renew(t, 1), present)
		unseen.expectPins(t, resolved, present)
		f.awaitLogs(t, "may not list or watch pods", 1)
	})

	// This comes last, because its node gives every DaemonSet a pod.
	t.Run("pods that disagree", func(t *testing.T) {
		f.kill()
		mixed.report(t, mixed.first, mixed.moveTag())
		present := mixed.moveTag()
		f.relaunch(f.Kubeconfig)
		f.awaitReady()
		old := mixed.pods(t, 2)
		f.Kubectl("scale", "--replicas=3", "deployment/"+mixed.app("Deployment"), "statefulset/"+mixed.app("StatefulSet")).OK(t)
		f.AddNode("three")
		allRun(t, mixed.awaitNewPods(t, old, 3, 1), present)
		mixed.expectPins(t, resolved, present)
		mixed.awaitEventOnEach(t, "NotAdopted")
	})
}
