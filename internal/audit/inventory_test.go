package audit

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryFollowsWorkloadsNotPods(t *testing.T) {
	const pods, workloads, limit = 100_000, 2_000, 8 << 20
	before := liveHeap()
	inv := newInventory(&Scope{}, labels.Everything(), DefaultPolicy())
	for i := range pods {
		var p pod
		if err := json.Unmarshal(fmt.Appendf(nil, `{
			"metadata": {"name": "web-%d", "namespace": "team", "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-%[2]d", "uid": "%[2]d", "controller": true}]},
			"spec": {"containers": [{"name": "web", "image": "registry.test/web:%[2]d"}]},
			"status": {"containerStatuses": [{"name": "web", "imageID": "registry.test/web@sha256:%064[2]d"}]}}`, i, i%workloads), &p); err != nil {
			t.Fatal(err)
		}
		inv.addPod(&p)
	}
	kept := liveHeap() - before
	t.Logf("%d pods keep %d KiB", pods, kept>>10)
	if len(inv.podGroups) != workloads || kept > limit {
		t.Errorf("got %d pod groups in %d bytes, want %d in at most %d", len(inv.podGroups), kept, workloads, limit)
	}
}
