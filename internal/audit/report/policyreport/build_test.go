package policyreport

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/verdict"
)

func TestEveryWorkloadGetsAValidNameOfItsOwn(t *testing.T) {
	long := strings.Repeat("a", 253)
	taken := map[string]string{}
	for _, workload := range []string{"web", "Web", "web.", "<web>", "", "ウェブ", long, long + "b", strings.Repeat("a-", 40)} {
		name := nameOf(verdict.Workload{APIVersion: "apps/v1", Kind: "Deployment", Name: workload})
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
			t.Errorf("%q gives %q: %v", workload, name, problems)
		}
		if other, ok := taken[name]; ok {
			t.Errorf("%q and %q both give %q", workload, other, name)
		}
		taken[name] = workload
	}
}

func TestAHugeReportIsCutAndThenLeftAlone(t *testing.T) {
	const etcdLimit = 1536 << 10
	id := verdict.Workload{Namespace: "team", APIVersion: "v1", Kind: "Pod", Name: "web"}
	long := strings.Repeat("<é\x1b\xff", 2000)
	workload := audit.Workload{Workload: id}
	for i := range mostResults + 50 {
		workload.Findings = append(workload.Findings, verdict.Finding{Kind: verdict.Denied, Container: fmt.Sprint("c", i), Image: long, Message: long})
	}
	found := &audit.Report{Workloads: []audit.Workload{workload}, UIDs: map[verdict.Workload]types.UID{id: "1"}}
	publisher := &Publisher{API: APIs()[0]}

	changes, _ := publisher.plan(found, map[verdict.Workload]*object{}, time.Unix(1, 0))
	sent, err := json.Marshal(changes[0].object)
	if err != nil || len(sent) > etcdLimit {
		t.Fatalf("%d bytes: %v", len(sent), err)
	}
	stored := new(object)
	if err := json.Unmarshal(sent, stored); err != nil {
		t.Fatal(err)
	}
	if want := (corev1.ObjectReference{Namespace: "team", APIVersion: "v1", Kind: "Pod", Name: "web", UID: "1"}); stored.Scope != want {
		t.Errorf("the scope is %v", stored.Scope)
	}
	if want := (summary{Fail: mostResults, Error: 1}); stored.Summary != want {
		t.Errorf("the summary is %+v", stored.Summary)
	}
	if note := stored.Results[mostResults].Message; !strings.HasPrefix(note, "50 more results") {
		t.Errorf("the last result says %q", note)
	}

	changes, unchanged := publisher.plan(found, map[verdict.Workload]*object{id: stored}, time.Unix(2, 0))
	if len(changes) != 0 || unchanged != 1 {
		t.Errorf("the same scan again makes %d changes, and leaves %d", len(changes), unchanged)
	}
}

func TestAPartialScanRemovesNoReport(t *testing.T) {
	id := verdict.Workload{Namespace: "team", APIVersion: "batch/v1", Kind: "CronJob", Name: "nightly"}
	publisher := &Publisher{API: APIs()[0]}
	changes, _ := publisher.plan(&audit.Report{
		Workloads: []audit.Workload{{Workload: id, Findings: []verdict.Finding{{Kind: verdict.Denied, Message: "refused"}}}},
		UIDs:      map[verdict.Workload]types.UID{id: "1"},
	}, map[verdict.Workload]*object{}, time.Unix(1, 0))
	stored := map[verdict.Workload]*object{id: changes[0].object}

	changes, _ = publisher.plan(&audit.Report{Unchecked: []verdict.Finding{{Resource: "cronjobs"}}}, stored, time.Unix(2, 0))
	if len(changes) != 0 {
		t.Errorf("a scan that may not list CronJobs makes %d changes", len(changes))
	}
	changes, _ = publisher.plan(&audit.Report{}, stored, time.Unix(2, 0))
	if len(changes) != 1 || len(changes[0].Results) != 0 {
		t.Errorf("a whole scan without the CronJob makes the changes %v", changes)
	}
}
