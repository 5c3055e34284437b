package rollout_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/kubetest"
)

func TestHowARolloutStands(t *testing.T) {
	for _, c := range []struct {
		kind               workload.Kind
		spec, status, want string
	}{
		{workload.Deployment, ``, `"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1`, "rolling"},
		{workload.Deployment, ``, `"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1`, "rolling"},
		{workload.Deployment, ``, `"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1`, "done"},
		{workload.Deployment, ``, `"observedGeneration": 2, "conditions": [{"reason": "NewReplicaSetAvailable"}]`, "rolling"}, // Recreate, between its pods
		{workload.Deployment, ``, `"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "conditions": [{"reason": "NewReplicaSetAvailable"}]`, "done"},
		{workload.Deployment, ``, `"observedGeneration": 2, "conditions": [{"reason": "ProgressDeadlineExceeded"}]`, "progress deadline"},
		{workload.StatefulSet, ``, `"observedGeneration": 2, "currentRevision": "a", "updateRevision": "b"`, "no progress for 10m"},
		{workload.StatefulSet, `"minReadySeconds": 3600`, `"observedGeneration": 2, "currentRevision": "a", "updateRevision": "b"`, "rolling"},
		{workload.DaemonSet, ``, `"observedGeneration": 2, "desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 1`, "no progress for 10m"},
		{workload.Rollout, ``, `"observedGeneration": "1", "phase": "Healthy"`, "rolling"},
		{workload.Rollout, ``, `"observedGeneration": "2", "phase": "Healthy"`, "done"},
		{workload.Rollout, ``, `"observedGeneration": "2", "phase": "Paused"`, "rolling"},
		{workload.Rollout, ``, `"observedGeneration": "2", "phase": "Degraded", "message": "RolloutAborted"`, "RolloutAborted"},
	} {
		cluster := kubetest.New(t)
		kubetest.PutValue(cluster, c.kind.Resource(), json.RawMessage(fmt.Sprintf(`{"metadata": {"namespace": "team", "name": "web", "generation": 2}, "spec": {%s}, "status": {%s}}`, c.spec, c.status)))
		state, err := rollout.Read(t.Context(), cluster.Client, c.kind.Named("team", "web"))
		if err != nil {
			t.Fatal(err)
		}
		got := cmp.Or(state.FailureAfter(11*time.Minute, rollout.Patience), map[bool]string{true: "done", false: "rolling"}[state.IsDone])
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %s is %q, not %q", c.kind, c.status, got, c.want)
		}
	}
}

func TestOneNamespaceCannotPushOutAnothersStops(t *testing.T) {
	cluster := kubetest.New(t)
	cluster.Keep(kube.ConfigMaps)
	started := time.Now().Add(-time.Minute)
	stop := func(namespace string, builds int) digest.Digest {
		var images []image.Ref
		for i := range builds {
			ref, _ := image.Parse("registry.example/app:1@" + digest.FromString(fmt.Sprint(namespace, i)).String())
			images = append(images, ref)
		}
		if err := rollout.Stop(t.Context(), cluster.Client, "own", workload.Deployment.Named(namespace, "web"), rollout.Failed, started, images); err != nil {
			t.Fatal(err)
		}
		return images[0].Digest()
	}
	first := stop("a", 1)
	stop("b", rollout.MaxStops+5)
	if stops, err := rollout.ReadStops(t.Context(), cluster.Client, "own"); err != nil || len(stops) != 2*rollout.MaxStops || !stops.Has(first) {
		t.Errorf("%v; %d stops, the first among them: %t", err, len(stops), stops.Has(first))
	}

	stored, err := kube.Get[corev1.ConfigMap](t.Context(), cluster.Client, kube.ConfigMaps, "own", rollout.StopsName)
	if err != nil {
		t.Fatal(err)
	}
	stored.Data[rollout.StopKey(first)] = "lifted"
	if _, err := kube.Update(t.Context(), cluster.Client, kube.ConfigMaps, "own", rollout.StopsName, stored); err != nil {
		t.Fatal(err)
	}
	for _, isLater := range []bool{false, true} {
		if isLater {
			started = time.Now().Add(time.Second)
		}
		stop("a", 1)
		if stops, _ := rollout.ReadStops(t.Context(), cluster.Client, "own"); stops.Has(first) != isLater {
			t.Errorf("a rollout that started after the lift: %t; it has stopped the digest again: %t", isLater, !isLater)
		}
	}
}
