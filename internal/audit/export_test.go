package audit_test

import (
	"regexp"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/verdict"
)

var started = reporting("a config's digest")

var wholeDigest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// expectExport compares a line for each obstacle, or else for each entry, and then
// for what is left out. A line has the digest that its message names.
func (f *fixture) expectExport(pol *policy.Policy, scope audit.Scope, want ...string) {
	f.t.Helper()
	export, err := f.scanner(pol).Export(f.t.Context(), scope)
	f.must(err)
	var got []string
	add := func(word string, gaps []verdict.Finding) {
		for _, gap := range gaps {
			got = append(got, strings.TrimSpace(word+" "+gap.Resource+gap.Workload.Name+" "+wholeDigest.FindString(gap.Message)))
		}
	}
	add("obstacle", export.Obstacles)
	if len(got) == 0 {
		for _, tag := range export.Entries.Sorted() {
			got = append(got, tag.Pin(export.Entries[tag]).String())
		}
	}
	add("without", export.LeftOut)
	for i := range want {
		want[i] = f.expand(want[i])
	}
	equal(f.t, got, want)
}

func TestExportOfPinnedPodsAsksNoRegistry(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:1")
	f.put("Pod/web", `spec: {initContainers: [{name: init, image: "REG/init:1@$B"}], containers: [{name: c0, image: "REG/app:1@$A"}],
  ephemeralContainers: [{name: debug, image: busybox}], volumes: [{name: data, image: {reference: "REG/data:1@$A"}}]}`,
		"status: {phase: Running, initContainerStatuses: [{name: init, imageID: x}], containerStatuses: [{name: c0, imageID: x}]}")
	f.put("Pod/noted", `metadata: {annotations: {pinner.dev/pinned-images: '{"c0": "REG/noted:1@$A"}'}}`, spec("REG/noted@$A"), started)
	f.put("Pod/hub", spec("nginx:1@$A"), started)
	f.put("Pod/bare", spec("REG/app@$B"))
	f.put("Pod/pending", spec("REG/app:1"))
	f.put("Pod/leaving", `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`, spec("REG/app:1@$B"))
	f.put("other:Pod/web", spec("REG/app:1@$B"), started)
	pol := f.policy("rewrites: [{from: docker.io, to: REG/hub}]")
	f.expectExport(pol, audit.Scope{Namespace: "team"},
		"REG/app:1@$A", "REG/data:1@$A", "REG/hub/library/nginx:1@$A", "REG/init:1@$B", "REG/noted:1@$A", "without bare")
	f.expectExport(pol, audit.Scope{}, "obstacle web $B", "obstacle web $A", "without bare")
	f.registry.Expect(t, registrytest.Counts{})
}

func TestExportTakesAnIdleWorkloadsPresentRevisionOnly(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:1")
	at := func(n string) string {
		return `metadata: {annotations: {deployment.kubernetes.io/revision: "` + n + `"}}`
	}
	f.put("Deployment/zero", at("2"), replicas(0, "REG/zero:2"))
	f.put("ReplicaSet/old of Deployment/zero", at("1"), replicas(0, "REG/zero:1"))
	f.put("ReplicaSet/new of Deployment/zero", at("2"), replicas(0, "REG/zero:2"))
	f.pin("ReplicaSet/old", "REG/zero:1@$A")
	f.pin("ReplicaSet/new", "REG/zero:2@$B")
	f.put("CronJob/nightly", "spec: {jobTemplate: {spec: {template: {"+spec("REG/typed:1@$A", "REG/unknown:1", "REG/app:1")+"}}}}",
		"status: {lastScheduleTime: '2026-01-01T00:00:00Z'}")
	f.put("Deployment/stale", replicas(0, "REG/app:1@$A"))
	f.put("Pod/web", spec("REG/app:1@$B"), started)
	f.expectExport(nil, audit.Scope{}, "REG/app:1@$B", "REG/typed:1@$A", "REG/zero:2@$B", "without nightly", "without stale $A")
}

func TestExportConfirmsWhatNodesReport(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("OLD", "app:1")
	f.pushIndex("NEW", "app:1")
	f.push("ALIEN", "other:1")
	for imageID, want := range map[string]string{
		"REG/app@$NEW":     "REG/app:1@$NEW",
		"REG/app@$amdNEW":  "REG/app:1@$NEW",
		"REG/app@$OLD":     "REG/app:1@$OLD",
		"REG/app@$amdOLD":  "obstacle web $amdOLD",
		"REG/other@$ALIEN": "obstacle web $ALIEN",
		"$NEW":             "obstacle web",
		"":                 "obstacle web",
	} {
		f.put("Pod/web", spec("REG/app:1"), reporting(imageID))
		f.expectExport(f.policy(""), audit.Scope{}, want)
	}
	f.put("Pod/web", spec("REG/app:1"), reporting("REG/app@$OLD"))
	f.expectExport(f.policy(""), audit.Scope{Offline: true}, "obstacle web $OLD")
	f.expectExport(nil, audit.Scope{}, "obstacle web $OLD") // the registry's address is internal
	f.put("Pod/pinned", spec("REG/app:1@$NEW"), started)
	f.expectExport(f.policy(""), audit.Scope{}, "obstacle pinned $NEW", "obstacle web $OLD")
}
