//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/test/rig"
)

// backup has objects as Velero restores them: in its order, with no UIDs, owners or status.
type backup []unstructured.Unstructured

// takeBackup returns the objects of some resources whose names have a prefix.
func takeBackup(t *testing.T, c *rig.Cluster, resources, prefix string) backup {
	t.Helper()
	var all unstructured.UnstructuredList
	rig.Must(t, all.UnmarshalJSON([]byte(c.Kubectl("get", resources, "-o", "json").OK(t))))
	b := slices.DeleteFunc(all.Items, func(o unstructured.Unstructured) bool { return !strings.HasPrefix(o.GetName(), prefix) })
	for _, o := range b {
		for _, key := range []string{"generateName", "uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences", "managedFields"} {
			unstructured.RemoveNestedField(o.Object, "metadata", key)
		}
		delete(o.Object, "status")
	}
	return b
}

func (b backup) restore(t *testing.T, c *rig.Cluster) rig.Output {
	t.Helper()
	text, err := (&unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}, Items: b}).MarshalJSON()
	rig.Must(t, err)
	return c.Tool("kubectl", string(text), "create", "-f", "-")
}

// loseTrio takes a backup, and deletes the workloads.
func (w *watched) loseTrio(t *testing.T, three trio) backup {
	t.Helper()
	b := takeBackup(t, w.Cluster, "pods,replicasets,controllerrevisions,daemonsets,deployments,imagepins,statefulsets", three.name+"-")
	w.Kubectl(append([]string{"delete"}, three.names()...)...).OK(t)
	three.pods(t, 0)
	w.awaitPins(t, three.tag, 0)
	return b
}

func TestARestore(t *testing.T) {
	t.Parallel()
	w := startWatched(t, "")

	for name, lostPods := range map[string][]int{"whole": nil, "partial": {4, 2, 0}} {
		t.Run("new pods get the digest of the restored ones: "+name, func(t *testing.T) {
			three := w.startTrio(t, name)
			b := w.loseTrio(t, three)
			for _, i := range lostPods {
				b = slices.Delete(b, i, i+1)
			}
			moved := three.moveTag()
			b.restore(t, w.Cluster).OK(t)
			three.awaitRunning(t, three.first)
			rig.Eventually(t, func() error {
				pins := w.pinsOf(three.tag)
				if len(pins) != len(trioKinds) || slices.ContainsFunc(pins, func(p pin.Object) bool { return p.Metadata.OwnerReferences == nil }) {
					return fmt.Errorf("the pins are %+v", pins)
				}
				return nil
			})
			allRun(t, three.renew(t, 2), three.first)

			for _, p := range w.pinsOf(three.tag) {
				w.Kubectl("delete", "imagepin", p.Metadata.Name).OK(t)
			}
			letLooksPass()
			allRun(t, three.renew(t, 1), moved)
		})
	}

	t.Run("a lock that comes after the workloads still decides", func(t *testing.T) {
		three := w.startTrio(t, "late")
		b := slices.DeleteFunc(w.loseTrio(t, three), func(o unstructured.Unstructured) bool { return o.GetKind() == "Pod" })
		moved := three.moveTag()
		w.unpulled.Store(moved, true)
		b.restore(t, w.Cluster).OK(t)
		three.awaitPodsWith(t, 5, corev1.PodPending, moved) // a StatefulSet waits for its first pod
		w.Apply(imageLock("images", three.first)).OK(t)
		three.awaitRunning(t, three.first)
	})

	t.Run("a pin with no owner counts for nothing, and gets none", func(t *testing.T) {
		three := w.startTrio(t, "forged")
		forged := w.pinsOf(three.tag)[0]
		owners, err := json.Marshal(forged.Metadata.OwnerReferences)
		rig.Must(t, err)
		w.Kubectl("delete", "imagepin", forged.Metadata.Name).OK(t)
		forged.Metadata.OwnerReferences, forged.Metadata.ResourceVersion, forged.Spec.Digest = nil, "", w.registry.Push("forged/app:other")
		text, err := json.Marshal(forged)
		rig.Must(t, err)
		w.Tool("kubectl", strings.Replace(string(text), `"metadata":{`, `"metadata":{"finalizers":["example.com/hold"],`, 1), "create", "-f", "-").OK(t)
		w.Kubectl("patch", "imagepin", forged.Metadata.Name, "--type=merge", "-p", `{"metadata":{"ownerReferences":`+string(owners)+`}}`).Refused(t, "only pinner creates pins")
		allRun(t, three.renew(t, 1), three.first)
	})
}

const customKinds = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.apps.kruise.io, annotations: {}}
spec:
  group: apps.kruise.io
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---`

func TestPodsOfOtherControllers(t *testing.T) {
	t.Parallel()
	w := startWatched(t, "revisionPins: {owners: [{group: apps.kruise.io, kind: CloneSet}, {group: apps.kruise.io, kind: BroadcastJob}]}")
	kinds := []string{"CloneSet", "BroadcastJob", "Unlisted"}
	for _, kind := range kinds {
		w.Apply(fmt.Sprintf(customKinds, strings.ToLower(kind), kind)).OK(t)
	}
	w.Kubectl("wait", "--for=condition=Established", "crd", "--all").OK(t)
	for _, kind := range kinds {
		w.Apply("apiVersion: apps.kruise.io/v1alpha1\nkind: " + kind + "\nmetadata: {name: shop}").OK(t)
	}
	podOf := func(kind, hash string) string {
		owner := metav1.OwnerReference{APIVersion: "apps.kruise.io/v1alpha1", Kind: kind, Name: "shop", UID: types.UID(w.Field(kind+"/shop", ".metadata.uid")), Controller: new(true)}
		pod := rig.Pod(w.registry.Image("app:1"))
		if pod.OwnerReferences = []metav1.OwnerReference{owner}; hash != "" {
			pod.Labels = map[string]string{"controller-revision-hash": hash}
			w.Apply(fmt.Sprintf("apiVersion: apps/v1\nkind: ControllerRevision\nrevision: 1\ndata: {}\nmetadata: {name: shop-%s, ownerReferences: [{apiVersion: %s, kind: %s, name: shop, uid: %q, controller: true}]}",
				strings.TrimPrefix(hash, "shop-"), owner.APIVersion, kind, owner.UID)).OK(t)
		}
		return created(t, w.Cluster, pod).Spec.Containers[0].Image
	}
	first := w.registry.Pinned("app:1")
	equal(t, "the first pods", podOf("CloneSet", "shop-a1")+podOf("BroadcastJob", "")+podOf("Unlisted", ""), first+first+first)
	moved := w.registry.Pinned("app:1")
	equal(t, "the same revision", podOf("CloneSet", "shop-a1"), first)
	equal(t, "the same revision, by its short hash", podOf("CloneSet", "a1"), first)
	equal(t, "the next revision", podOf("CloneSet", "shop-b2"), moved)
	equal(t, "an owner with no revisions", podOf("BroadcastJob", ""), first)
	equal(t, "an owner that is not listed", podOf("Unlisted", ""), moved)
	awaitEvents(t, w.Cluster, "MixedBuilds")
	letLooksPass()
	events := awaitEvents(t, w.Cluster, "MixedBuilds")
	equal(t, "the owners that are split", fmt.Sprint(len(events), events[0].InvolvedObject.Kind), "1Unlisted")

	t.Run("the leader says when pinner is not in force", func(t *testing.T) {
		w.awaitMetric(t, 0, "pinner_webhook_missing")
		equal(t, "a pod whose tag is missing", created(t, w.Cluster, rig.Pod(w.registry.Image("app:absent"))).Annotations["pinner.dev/lookup-failed"], "NotFound")
		letLooksPass()
		w.awaitMetric(t, 0, "pinner_unjudged_pod_timestamp_seconds")

		w.Kubectl("delete", "validatingwebhookconfiguration/pinner", "mutatingwebhookconfiguration/zzz-pinner").OK(t)
		var slipped *corev1.Pod
		rig.Eventually(t, func() error {
			if slipped = created(t, w.Cluster, rig.Pod(w.registry.Image("app:1"))); slipped.Spec.Containers[0].Image == moved {
				return errors.New("pods are still pinned")
			}
			return nil
		})
		equal(t, "the pod with the Event", awaitEvents(t, w.Cluster, "NeverJudged")[0].InvolvedObject.UID, slipped.UID)
		w.awaitMetric(t, float64(slipped.CreationTimestamp.Unix()), "pinner_unjudged_pod_timestamp_seconds")
		w.awaitMetric(t, 2, "pinner_webhook_missing")
	})
}
