package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/audit"
)

func TestPinnedDigestsAreHeldAgainstTheRegistry(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.pushSingle("CHILD", "app:arm64")
	f.push("B", "app:1")
	f.name("GONE", digest.FromString("gone"))
	f.put("Pod/current", spec("REG/app:1@$B"))
	f.put("Pod/behind", spec("REG/app:1@$A"))
	f.put("Pod/one-platform", spec("REG/app:1@$CHILD"))
	f.put("Pod/once-single", spec("REG/app:1@$CHILD"), submitted("REG/app:1"))
	f.put("Pod/tag-for-show", spec("REG/app:v1@$A"))
	f.put("Pod/collected", spec("REG/app:1@$GONE"), submitted("REG/app:1"))
	f.put("CronJob/nightly", "spec: {jobTemplate: {"+replicas(0, "REG/app@$GONE")+"}}")
	f.expect(f.scan(f.policy(""), audit.Scope{}),
		"CronJob/nightly missing 0 c0 REG/app@$GONE",
		"Pod/behind moved 1 c0 REG/app:1@$A $A to $B",
		"Pod/collected missing 1 c0 REG/app:1@$GONE",
		"Pod/collected moved 1 c0 REG/app:1@$GONE $GONE to $B",
		"Pod/once-single moved 1 c0 REG/app:1@$CHILD $CHILD to $B",
	)
}

func TestMixedIsWithinOneRevisionAndNeedsNoLookup(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:1")
	for i, at := range []string{"ReplicaSet/web-1 $A", "ReplicaSet/web-1 $B", "ReplicaSet/web-1 $B", "ReplicaSet/web-2 $A", "Rollout/custom $A", "Rollout/custom $B", "Rollout/custom $B"} {
		owner, d, _ := strings.Cut(at, " ")
		f.put(fmt.Sprint("Pod/p", i, " of ", owner), spec("REG/app:1@"+d))
	}
	f.put("ReplicaSet/web-1 of Deployment/web", replicas(3, "REG/app:1"))
	f.put("ReplicaSet/web-2 of Deployment/web", replicas(1, "REG/app:1"))
	f.expect(f.scan(f.policy(""), audit.Scope{Offline: true}), "Deployment/web mixed 3 c0 REG/app:1 ReplicaSet/web-1 $B*2 $A*1",
		"Rollout/custom mixed 3 c0 REG/app:1 Rollout/custom $B*2 $A*1")
	equal(t, f.registry.Counts().Total(), 0)
}

func TestWhatRuntimesReportCountsOnlyWhereItIsProof(t *testing.T) {
	for name, c := range map[string]struct {
		image    string
		imageIDs []string
		want     []string
		doubted  bool
	}{
		"the tag's digest": {image: "multi:1", imageIDs: []string{"REG/multi@$NEW"}},
		"an earlier index": {image: "multi:1", imageIDs: []string{"docker-pullable://REG/multi@$OLD", "REG/multi@$NEW", "REG/multi@$NEW"}, want: []string{
			"Job/j mixed 3 c0 REG/multi:1 Job/j $NEW*2 $OLD*1", "Job/j moved 1 c0 REG/multi:1 $OLD to $NEW",
		}},
		"an earlier single manifest": {image: "single:1", imageIDs: []string{"REG/single@$ONE", "REG/single@$TWO", "REG/single@$TWO"}, want: []string{
			"Job/j mixed 3 c0 REG/single:1 Job/j $TWO*2 $ONE*1", "Job/j moved 1 c0 REG/single:1 $ONE to $TWO",
		}},
		"the tag's children": {image: "multi:1", imageIDs: []string{"REG/multi@$AMD", "REG/multi@$ARM", "REG/multi@$NEW"}},
		"an earlier index's child": {image: "multi:1", imageIDs: []string{"REG/multi@$PART", "REG/multi@$NEW", "REG/multi@$NEW"}, want: []string{
			"Job/j mixed 3 c0 REG/multi:1 Job/j $NEW*2 $PART*1", "Job/j moved 1 c0 REG/multi:1 $PART to $NEW",
		}},
		"an index that shares the node's child": {image: "multi:1", imageIDs: []string{"REG/multi@$SAMEAMD", "REG/multi@$NEW"}},
		"an index that shares another child":    {image: "multi:1", imageIDs: []string{"REG/multi@$SAMEARM"}, want: []string{"Job/j moved 1 c0 REG/multi:1 $SAMEARM to $NEW"}},
		"an earlier build under another name":   {image: "multi:1", imageIDs: []string{"REG/copy@$OLD"}, want: []string{"Job/j moved 1 c0 REG/multi:1 $OLD to $NEW"}},
		"what may be a config":                  {image: "single:1", imageIDs: []string{"REG/single@$CONFIG", "REG/single@$TWO"}, doubted: true},
		"a config":                              {image: "multi:1", imageIDs: []string{"$CONFIG", "docker://$CONFIG", "REG/multi@$NEW"}},
		"another repository's ID":               {image: "multi:1", imageIDs: []string{"REG/copy@$NEW", "REG/multi@$NEW"}},
		"a pod that has not begun":              {image: "multi:1", imageIDs: []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			old, oldParts := f.registry.PushPlatforms("multi:1", "amd64", "arm64")
			current, parts := f.registry.PushPlatforms("multi:1", "amd64", "arm64")
			f.name("OLD", old)
			f.name("PART", oldParts[0])
			f.name("NEW", current)
			f.name("AMD", parts[0])
			f.name("ARM", parts[1])
			f.name("SAMEAMD", f.registry.PushIndex("multi:y", map[string]digest.Digest{"amd64": parts[0], "arm64": oldParts[1]}))
			f.name("SAMEARM", f.registry.PushIndex("multi:z", map[string]digest.Digest{"amd64": oldParts[0], "arm64": parts[1]}))
			f.cluster.PutNode("one", "amd64")
			f.pushSingle("ONE", "single:1")
			f.pushSingle("TWO", "single:1")
			f.name("CONFIG", digest.FromString("config"))
			for i, id := range c.imageIDs {
				f.put(fmt.Sprint("Pod/p", i, " of Job/j"), "spec: {nodeName: one, "+containers("REG/"+c.image)+"}", reporting(id))
			}
			report := f.scan(f.policy(""), audit.Scope{})
			f.expect(report, append(c.want, fmt.Sprintf("Job/j unpinned %d c0 REG/%s", len(c.imageIDs), c.image))...)
			equal(t, strings.Contains(report.Workloads[0].Findings[len(c.want)].Message, "does not show whether the tag has moved"), c.doubted)
		})
	}
}

func TestExceptedImagesAreNotUnpinned(t *testing.T) {
	f := newFixture(t)
	f.push("A", "db:1")
	f.push("B", "db:1")
	f.put("Pod/db", spec("REG/db:1", "REG/local:1@$A"), reporting("REG/db@$A"))
	pol := f.policy(`exceptions: [{name: local, images: ["REG/local"], effect: Skip}, {name: db, images: ["REG/db"], effect: CheckOnly}]`)
	f.expect(f.scan(pol, audit.Scope{}), "Pod/db moved 1 c0 REG/db:1 $A to $B")
}

func TestTwoEarlierIndexesWithTheNodesManifestAreOneBuild(t *testing.T) {
	f := newFixture(t)
	x, parts := f.registry.PushPlatforms("multi:1", "amd64", "arm64")
	current, others := f.registry.PushPlatforms("multi:1", "amd64", "arm64")
	y := f.registry.PushIndex("multi:y", map[string]digest.Digest{"amd64": parts[0], "arm64": others[1]})
	f.name("LESS", min(x, y))
	f.name("GREATER", max(x, y))
	f.name("NEW", current)
	f.cluster.PutNode("one", "amd64")
	for i, id := range []string{"REG/multi@$LESS", "REG/multi@$GREATER"} {
		f.put(fmt.Sprint("Pod/p", i, " of Job/j"), "spec: {nodeName: one, "+containers("REG/multi:1")+"}", reporting(id))
	}
	f.expect(f.scan(f.policy(""), audit.Scope{}), "Job/j moved 2 c0 REG/multi:1 $GREATER to $NEW", "Job/j unpinned 2 c0 REG/multi:1")
}
