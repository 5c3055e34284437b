package audit_test

import (
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

// deployment stores a Deployment whose one ReplicaSet has a pod with these lines.
func (f *fixture) deployment(name, written string, pod ...string) {
	const first = "metadata: {annotations: {deployment.kubernetes.io/revision: '1'}}"
	f.put("Deployment/"+name, replicas(1, written), first)
	f.put("ReplicaSet/"+name+"-1 of Deployment/"+name, replicas(1, written), first)
	f.put("Pod/"+name+"-1-a of ReplicaSet/"+name+"-1", pod...)
}

func TestTheNextPodOfAnUnpinnedWorkloadGetsTheRunningBuild(t *testing.T) {
	f := newFixture(t)
	f.push("OLD", "app:1")
	f.push("NEW", "app:1")
	f.deployment("web", "REG/app:1", spec("REG/app:1"), reporting("REG/app@$OLD"))
	f.put("ImageLock/images", locking("REG/app:1@$NEW"))
	f.expect(f.scan(f.policy("requireLock: true"), only(verdict.Denied)), "Deployment/web denied 1 c0 REG/app:1 NotLocked")
	f.expect(f.scan(f.policy("requireLock: true\nrevisionPins: {adopt: false}"), only(verdict.Denied)))
}

func TestNoRestartIsAdvisedThatWouldBeRefused(t *testing.T) {
	f := newFixture(t)
	f.push("OLD", "app:1")
	f.push("NEW", "app:1")
	f.deployment("web", "REG/app:1", spec("REG/app:1@$OLD"), submitted("REG/app:1"))
	f.pin("ReplicaSet/web-1", "REG/app:1@$OLD")
	report := f.scan(f.policy("deniedDigests: [{digest: $NEW}]"), audit.Scope{})
	f.expect(report, "Deployment/web denied 0 c0 REG/app:1 DeniedDigest next", "Deployment/web moved 1 c0 REG/app:1@$OLD $OLD to $NEW")
	findings := report.Workloads[0].Findings
	equal(t, findings[1].Message, f.expand("the tag has moved from $OLD to $NEW; do not restart the workload yet: its new pods would be denied (DeniedDigest)"))
	equal(t, f.scan(f.policy(""), audit.Scope{}).Workloads[0].Findings[0].Message, f.expand("the tag has moved from $OLD to $NEW; run pinner refresh -n team deployment/web to take it"))
}

func TestMissingCoversRollbacksLocksAndChildren(t *testing.T) {
	f := newFixture(t)
	f.name("GONE", digest.FromString("gone"))
	f.push("A", "app:2")
	index, children := f.registry.PushPlatforms("multi:1", "amd64", "arm64")
	f.name("INDEX", index)
	f.registry.Delete("multi@" + children[1].String())
	f.deployment("web", "REG/app:2", spec("REG/app:2@$A"))
	f.put("ReplicaSet/web-0 of Deployment/web", replicas(0, "REG/app:1"))
	f.pin("ReplicaSet/web-0", "REG/app:1@$GONE")
	f.put("ImageLock/images", locking("REG/app:2@$A", "REG/app:3@$GONE"))
	f.put("Pod/multi", spec("REG/multi:1@$INDEX"))
	f.expect(f.scan(f.policy(""), only(verdict.Missing)),
		"Deployment/web missing 0 c0 REG/app:1@$GONE",
		"ImageLock/images missing 0 REG/app:3",
		"Pod/multi missing 1 c0 REG/multi:1@$INDEX",
	)
}

func TestWhatWasNeverAskedIsNotChecked(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Pod/foreign", spec("other.test/app:1@$A"))
	f.expect(f.scan(f.policy(""), only(verdict.Missing)), "unchecked foreign RegistryNotAllowed")
	f.expect(f.scan(f.policy(""), audit.Scope{Only: []verdict.Kind{verdict.Missing}, Offline: true}), "unchecked registries")
	f.expect(f.scan(f.policy(""), audit.Scope{Namespace: "typo"}), "unchecked namespaces")
	f.cluster.PutNamespace("empty", nil)
	f.expect(f.scan(f.policy(""), audit.Scope{Namespace: "empty"}))
}

func TestABanIsReportedUnderBreakGlass(t *testing.T) {
	f := newFixture(t)
	f.push("BAD", "app:1")
	f.put("Pod/glass", spec("REG/app:1@$BAD", "other.test/app"), "metadata: {annotations: {pinner.image-policy.k8s.io/break-glass: outage}}")
	f.expect(f.scan(f.policy("breakGlass: {namespaces: [team]}\ndeniedDigests: [{digest: $BAD}]"), only(verdict.Denied)), "Pod/glass denied 1 c0 REG/app:1@$BAD DeniedDigest")
}

func TestASplitIsFoundUnderAnyOwner(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:1")
	f.push("C", "app:2")
	for name, written := range map[string]string{"a": "REG/app:1@$A", "b": "REG/app:1@$B", "c": "REG/app:1@$B", "updated": "REG/app:2@$C"} {
		f.put("Pod/"+name+" of CloneSet/web", spec(written))
	}
	f.expect(f.scan(f.policy(""), only(verdict.Mixed)), "CloneSet/web mixed 3 c0 REG/app:1 CloneSet/web $B*2 $A*1")
}

func TestADigestIsFoundWhereNoPodRunsYet(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:2")
	f.put("CronJob/nightly", "spec: {jobTemplate: {"+replicas(0, "REG/app:1")+"}}")
	f.put("Deployment/idle", replicas(0, "REG/app:1", "REG/app:2"))
	f.put("Rollout/canary", replicas(1, "REG/app:1@$A"))
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$A"), "CronJob/nightly c0 REG/app:1 $A 0", "Deployment/idle c0 REG/app:1 $A 0", "Rollout/canary c0 REG/app:1 $A 0")
}

func TestALockLeavesOutWhatNoPodHasPulled(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:2")
	f.put("Pod/runs", spec("REG/app:1@$A"), reporting("REG/app@$A"))
	f.put("Pod/stuck", spec("REG/app:2@$B"))
	export, err := f.scanner(nil).Export(t.Context(), audit.Scope{})
	f.must(err)
	if len(export.Entries) != 1 || len(export.LeftOut) != 1 || export.Obstacles != nil {
		t.Fatalf("got %+v", export)
	}
	equal(t, export.LeftOut[0].Message, f.expand("no pod has pulled $B for REG/app:2; export once one runs it"))
}

func TestAnIdleRevisionWhoseDigestIsGoneIsJudgedByTheTagsBuild(t *testing.T) {
	f := newFixture(t)
	f.name("GONE", digest.FromString("gone"))
	f.push("A", "app:1")
	f.put("ReplicaSet/idle", replicas(0, "REG/app:1"))
	object := servicetest.Pin(revisionOf("ReplicaSet/idle"), f.expand("REG/app:1@$GONE"))
	object.Spec.ResolvedAt.Time = time.Now().Add(-time.Hour)
	kubetest.PutValue(f.cluster, pin.Resource, object)
	const ban, denied = "deniedDigests: [{digest: $GONE}", "ReplicaSet/idle denied 0 c0 REG/app:1 DeniedDigest"
	f.expect(f.scan(f.policy(ban+"]"), only(verdict.Denied)))
	f.expect(f.scan(f.policy(ban+", {digest: $A}]"), only(verdict.Denied)), denied)
	f.expect(f.scan(f.policy(ban+"]\nrevisionPins: {whenGone: Keep}"), only(verdict.Denied)), denied)
}

func TestAnObjectThatDoesNotDecodeIsListedAsNotChecked(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Rollout/broken", "spec: {replicas: many}")
	f.put("Rollout/sound", replicas(1, "REG/app:1@$A", "REG/app"))
	f.expect(f.scan(f.policy(""), only(verdict.Denied)), "Rollout/sound denied 0 c1 REG/app ForbiddenTag", "unchecked rollouts broken")
	f.expectImages(f.images(f.policy(""), audit.Scope{}), "Rollout/sound c0 REG/app:1 $A 0", "unchecked rolloutsbroken")
}
