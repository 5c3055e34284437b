package audit_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/verdict"
)

// locking is the spec of a lock with an entry for each tag@digest.
func locking(pinned ...string) string {
	entries := make([]string, len(pinned))
	for i, written := range pinned {
		tag, d, _ := strings.Cut(written, "@")
		entries[i] = fmt.Sprintf("{image: %q, digest: %q}", tag, d)
	}
	return "spec: {images: [" + strings.Join(entries, ", ") + "]}"
}

// lockedPin stores a pin that a lock has once covered. Its spec.image is written.
func (f *fixture) lockedPin(of, written, word string) {
	f.t.Helper()
	ref, _ := image.Parse(f.expand(written))
	d, err := image.ParseDigest(f.expand(word))
	f.must(err)
	object := pin.New(verdict.Workload{Namespace: "team"}, revisionOf(of), ref, d, verdict.FromLock, time.Now())
	object.Metadata.Annotations.Lock = "images"
	kubetest.PutValue(f.cluster, pin.Resource, object)
}

func TestALockAnswersForItsTagsInItsNamespace(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("ImageLock/images", locking("REG/app:gone@$A", "REG/app:2@$A"))
	f.put("Deployment/web", replicas(0, "REG/app:gone"))
	f.expect(f.scan(f.policy(""), only(verdict.Denied)))
	f.registry.Expect(t, registrytest.Counts{})

	f.push("B", "app:2")
	f.put("ImageLock/more", locking("REG/app:2@$B"))
	f.put("Deployment/torn", replicas(0, "REG/app:2"))
	f.put("other:Deployment/web", replicas(0, "REG/app:gone"))
	f.expect(f.scan(f.policy(""), only(verdict.Denied)),
		"other/Deployment/web denied 0 c0 REG/app:gone NotFound",
		"Deployment/torn denied 0 c0 REG/app:2 NotLocked")
}

func TestRequireLockPassesWhatALockHasOnceCovered(t *testing.T) {
	f := newFixture(t)
	f.push("OLD", "app:1")
	f.push("NEW", "app:1")
	f.push("X", "app:2")
	f.put("ImageLock/images", locking("REG/app:1@$NEW"))
	for _, name := range []string{"covered", "never"} {
		f.put("ReplicaSet/"+name, replicas(1, "REG/app:1"))
		f.put("Pod/"+name+" of ReplicaSet/"+name, submitted("REG/app:1"), spec("REG/app:1@$OLD"))
	}
	f.lockedPin("ReplicaSet/covered", "REG/app:1", "$OLD")
	f.pin("ReplicaSet/never", "REG/app:1@$OLD")
	f.put("ReplicaSet/typed", replicas(1, "REG/app:1@$OLD"))
	f.put("Pod/typed of ReplicaSet/typed", spec("REG/app:1@$OLD"))
	f.lockedPin("ReplicaSet/typed", "REG/app:1@$OLD", "$OLD")
	f.put("Deployment/listed", replicas(0, "REG/app:1"))
	f.put("Deployment/unlisted", replicas(0, "REG/app:2@$X"))
	f.put("other:ReplicaSet/typed", replicas(0, "REG/app:1@$OLD"))
	f.put("free:Pod/web", spec("REG/app:2@$X"))
	pol := f.policy("requireLock: true\nnamespaces: [{match: [free], requireLock: false}]")
	for _, offline := range []bool{false, true} {
		f.expect(f.scan(pol, audit.Scope{Only: []verdict.Kind{verdict.Denied}, Offline: offline}),
			"other/ReplicaSet/typed denied 0 c0 REG/app:1@$OLD NotLocked",
			"Deployment/unlisted denied 0 c0 REG/app:2@$X NotLocked",
			"ReplicaSet/never denied 1 c0 REG/app:1 NotLocked")
	}
}

func TestOffLockIsWhatDiffersFromTheLockAndMovedWhatDiffersFromTheRegistry(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("A", "app:1")
	f.pushIndex("B", "app:1")
	f.pushIndex("C", "app:1")
	f.put("ImageLock/images", locking("REG/app:1@$B"))
	f.put("Pod/agrees", submitted("REG/app:1"), spec("REG/app:1@$B"))
	f.put("Pod/ahead", `metadata: {annotations: {pinner.dev/pinned-images: '{"c0": "REG/app:1@$C"}'}}`, spec("REG/app@$C"))
	f.put("Pod/child", spec("REG/app:1"), reporting("REG/app@$amdB"))
	f.put("Pod/earlier", spec("REG/app:1"), reporting("REG/app@$A"))
	f.put("ReplicaSet/idle", replicas(0, "REG/app:1"))
	f.pin("ReplicaSet/idle", "REG/app:1@$C")
	f.put("other:Pod/web", spec("REG/app:1@$C"))
	pinned := []string{"Pod/ahead off-lock 1 c0 REG/app@$C $C not $B", "ReplicaSet/idle off-lock 0 c0 REG/app:1@$C $C not $B"}
	f.expect(f.scan(f.policy(""), audit.Scope{Only: []verdict.Kind{verdict.OffLock}, Offline: true}), pinned[0], pinned[1])

	report := f.scan(f.policy(""), only(verdict.OffLock, verdict.Moved))
	f.expect(report,
		"Pod/agrees moved 1 c0 REG/app:1@$B $B to $C",
		pinned[0],
		"Pod/child moved 1 c0 REG/app:1 $amdB to $C",
		"Pod/earlier off-lock 1 c0 REG/app:1 $A not $B",
		"Pod/earlier moved 1 c0 REG/app:1 $A to $C",
		pinned[1])
	equal(t, report.Summary.OffLock, 3)
	equal(t, report.Workloads[0].Findings[0].Message, f.expand(`the tag has moved from $B to $C; update the lock "images" to take it`))
}

func TestLocksThatCannotBeListed(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Pod/web", spec("REG/app:1@$A"))
	answer := func(list, discovery int32) {
		f.cluster.Before(func(req *http.Request) int32 {
			return map[string]int32{"/apis/pinner.dev/v1alpha1/imagelocks": list, "/apis/pinner.dev/v1alpha1": discovery}[req.URL.Path]
		})
	}
	optional, required := f.policy(""), f.policy("requireLock: true")
	for _, status := range []int32{http.StatusNotFound, http.StatusForbidden} { // with no CRD
		answer(status, http.StatusNotFound)
		f.expect(f.scan(optional, audit.Scope{}))
		f.expect(f.scan(required, audit.Scope{}), "Pod/web denied 1 c0 REG/app:1@$A NotLocked")
	}
	answer(http.StatusForbidden, http.StatusForbidden)
	f.expect(f.scan(optional, audit.Scope{}))
	f.expect(f.scan(optional, only(verdict.OffLock)), "unchecked imagelocks")
	f.expect(f.scan(required, audit.Scope{}), "unchecked imagelocks")
}

func TestAPinOfASpelledDigestAddsNoRowAndAnswersForNoTag(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("ReplicaSet/typed", replicas(0, "REG/app:1@$A", "REG/bare:1@$A", "REG/app:1"))
	f.lockedPin("ReplicaSet/typed", "REG/app:1@$A", "$A")
	f.lockedPin("ReplicaSet/typed", "REG/bare@$A", "$A")
	f.lockedPin("ReplicaSet/typed", "REG/sidecar:1@$A", "$A")
	f.expectImages(f.images(nil, audit.Scope{}),
		"ReplicaSet/typed - REG/sidecar:1 $A 0 ReplicaSet/typed",
		"ReplicaSet/typed c0 REG/app:1 $A 0 ReplicaSet/typed",
		"ReplicaSet/typed c1 REG/bare:1 $A 0 ReplicaSet/typed")
	f.push("B", "app:1")
	f.expect(f.scan(f.policy("deniedDigests: [{digest: $B}]"), only(verdict.Denied)), "ReplicaSet/typed denied 0 c2 REG/app:1 DeniedDigest")
}
