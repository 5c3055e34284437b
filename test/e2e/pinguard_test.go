//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/test/rig"
)

func TestPinsAreMadeOnlyWhereTheyBelong(t *testing.T) {
	t.Parallel()
	f := startFleet(t, false)
	image, pinned := f.registry.Image("app:1"), f.registry.Pinned("app:1")

	t.Run("without the CRD pods are pinned, and the owner is told", func(t *testing.T) {
		f.Apply(deployment("early", image, 20)).OK(t)
		allRun(t, awaitPods(t, f.Cluster, "early", 20), pinned)
		events := awaitEvents(t, f.Cluster, "PinSuspended")
		contains(t, events[0].Message, `"one revision, one digest" is suspended for ReplicaSet "early-`, "the ImagePin CRD is not installed")
		if len(events) > len(f.replicas) {
			t.Errorf("20 pods made %d Events", len(events))
		}
	})

	t.Run("a CRD installed later is picked up, and an old revision gets its pin", func(t *testing.T) {
		f.installCRD(t)
		rig.Eventually(t, func() error {
			if f.replace(t, "early", 20); len(f.pins()) == 0 {
				return fmt.Errorf("no pin for %s", image)
			}
			return nil
		})
		f.awaitPins(t, "app:1", 1)
	})

	f.Apply(workload("Job", "idle", image, "suspend: true")).OK(t)
	uid := types.UID(f.Field("job/idle", ".metadata.uid"))
	claiming := func(name string, uid types.UID, images ...string) *corev1.Pod {
		pod := rig.Pod(images...)
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: name, UID: uid, Controller: new(true)}}
		return pod
	}

	t.Run("none for a false owner, a dry run or a forbidden image", func(t *testing.T) {
		equal(t, "no such owner", created(t, f.Cluster, claiming("absent", uid, image)).Spec.Containers[0].Image, pinned)
		equal(t, "another UID", created(t, f.Cluster, claiming("idle", "0", image)).Spec.Containers[0].Image, pinned)
		owner := fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"batch/v1","kind":"Job","name":"idle","uid":%q,"controller":true}]}}`, uid)
		contains(t, f.Kubectl("run", "dry", "--image", image, "--overrides", owner, "--dry-run=server", "-o", "yaml").OK(t), pinned)
		f.registry.Push("app:latest")
		refused(t, f.Cluster, claiming("idle", uid, f.registry.Image("app:latest")), "ForbiddenTag")
		equal(t, "pins", len(f.pins()), 1)
	})

	t.Run("a revision's pins are capped", func(t *testing.T) {
		for batch := range 15 {
			var images []string
			for i := range 10 {
				name := fmt.Sprintf("many:%d-%d", batch, i)
				f.registry.Push(name)
				images = append(images, f.registry.Image(name))
			}
			contains(t, created(t, f.Cluster, claiming("idle", uid, images...)).Spec.Containers[9].Image, "@sha256:")
		}
		if n := len(f.pins()) - 1; n < source.MaxPins || n > source.MaxPins+10 {
			t.Errorf("the revision has %d pins", n)
		}
	})
}
