//go:build e2e && linux

package node

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/verdict"
	"pinner.dev/pinner/test/rig"
)

// A node's imageID is the first of all the digests that it knows for an image's
// config, so it may name another repository or another index than the pod's.
func (l *lab) scanReadsWhatTheNodeReports(t *testing.T) {
	r := l.registry
	multi := r.Put("multi:1", index(t, "multi", "multi for arm"))
	single := r.Put("single:1", build(t, "single"))
	pinned := r.Put("pinned:1", index(t, "pinned", "pinned for arm"))
	original := r.Put("a:1", index(t, "copied", "copied for arm"))
	r.Put("b:1", index(t, "copied", "copied for arm"))
	x, y := l.pushTwins(t)

	l.deploy(t, "multi", r.Image("multi:1"))
	l.deploy(t, "rows", r.Image("single:1"), pinned, r.Image("a:1"), r.Image("b:1"))
	l.deploy(t, "x", r.Image("twin:x"), x)
	l.reports(t, "multi", 1, multi)
	l.reports(t, "rows", 1, single, pinned, original, original)
	l.reports(t, "x", 1, x, x)
	l.deploy(t, "y", r.Image("twin:y"))
	l.reports(t, "y", 1, y)
	l.Kubectl("scale", "deployment/x", "--replicas=2").OK(t)
	l.reports(t, "x", 2, y, y)
	equal(t, "findings while no tag has moved", l.drift(t), "")

	r.Put("b:1", index(t, "next b", "next b for arm"))
	equal(t, "findings once the copy's tag has moved", l.drift(t), "rows b:1 moved")

	r.Put("multi:1", index(t, "next multi", "next multi for arm"))
	r.Put("single:1", build(t, "next single"))
	r.Put("pinned:1", index(t, "next pinned", "next pinned for arm"))
	r.Put("twin:x", index(t, "next x", "next x for arm"))
	l.Kubectl("scale", "deployment/multi", "--replicas=2").OK(t)
	l.running(t, "multi", 2)
	equal(t, "findings once all but a:1 and twin:y have moved", l.drift(t), `multi multi:1 mixed
multi multi:1 moved
rows b:1 moved
rows pinned:1@digest moved
rows single:1 moved
x twin:x moved
x twin:x@digest moved`)

	l.Kubectl("delete", "deployments", "multi", "rows", "x", "y").OK(t)
}

// pushTwins pushes two indexes that share the node's build. The digest of y sorts
// first, so a node that has both reports that one.
func (l *lab) pushTwins(t *testing.T) (x, y string) {
	t.Helper()
	for i := 0; digestOf(y) >= digestOf(x); i++ {
		x = l.registry.Put("twin:x", index(t, "twin", fmt.Sprint("x for arm ", i)))
		y = l.registry.Put("twin:y", index(t, "twin", fmt.Sprint("y for arm ", i)))
	}
	return x, y
}

// reports waits for an app's pods, and checks that one has the imageIDs of these
// references. It shows that the node really poses the case that scan is tested on.
func (l *lab) reports(t *testing.T, app string, pods int, references ...string) {
	t.Helper()
	var want []string
	for _, reference := range references {
		tagged, digest, _ := strings.Cut(reference, "@")
		want = append(want, tagged[:strings.LastIndex(tagged, ":")]+"@"+digest)
	}
	var seen [][]string
	for _, pod := range l.running(t, app, pods) {
		var ids []string
		for _, status := range pod.Status.ContainerStatuses {
			ids = append(ids, status.ImageID)
		}
		if slices.Equal(ids, want) {
			return
		}
		seen = append(seen, ids)
	}
	t.Errorf("the pods of %s report %q, and none %q", app, seen, want)
}

// drift runs pinner scan, and returns a line for each image with a finding other than unpinned.
func (l *lab) drift(t *testing.T) string {
	t.Helper()
	policy := rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(l.registry.Host, l.registry.CAFile))
	out := rig.CLI(t, "scan", "-o", "json", "--kubeconfig", l.Kubeconfig, "--config", policy)
	var report audit.Report
	// The unpinned pods make the status 1. With anything unchecked, it would be 2.
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || out.Code != 1 {
		t.Fatalf("want exit 1 and a report, got %s", out)
	}
	var lines []string
	for _, w := range report.Workloads {
		for _, f := range w.Findings {
			image, _, pinned := strings.Cut(strings.TrimPrefix(f.Image, l.registry.Image("")), "@")
			if pinned {
				image += "@digest"
			}
			if f.Kind != verdict.Unpinned {
				lines = append(lines, fmt.Sprint(w.Name, " ", image, " ", f.Kind))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}
