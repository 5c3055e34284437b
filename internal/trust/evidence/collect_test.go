package evidence

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/verdict"
)

const template = "{template: {spec: {containers: [{image: IMAGE}]}}}"

// holders are the bodies of objects that need an image, by group, version and plural.
var holders = map[kube.Resource]string{
	{APIVersion: "v1", Plural: "pods"}:                     "spec: {volumes: [{image: {reference: IMAGE}}], containers: [{image: 'not valid'}]}",
	{APIVersion: "v1", Plural: "replicationcontrollers"}:   "spec: " + template,
	{APIVersion: "apps/v1", Plural: "replicasets"}:         "spec: " + template,
	{APIVersion: "apps/v1", Plural: "deployments"}:         "spec: " + template,
	{APIVersion: "apps/v1", Plural: "statefulsets"}:        "spec: " + template,
	{APIVersion: "apps/v1", Plural: "daemonsets"}:          "spec: " + template,
	{APIVersion: "apps/v1", Plural: "controllerrevisions"}: "data: {spec: " + template + "}",
	{APIVersion: "batch/v1", Plural: "jobs"}:               "spec: " + template,
	{APIVersion: "batch/v1", Plural: "cronjobs"}:           "spec: {jobTemplate: {spec: " + template + "}}",
}

// hold stores an object with the digest of ref(name), in another repository.
func (w *world) hold(r kube.Resource, name, body string) {
	w.Helper()
	d := ref(name).Digest().String()
	o := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal([]byte(strings.NewReplacer("IMAGE", `"other.example/app:1@`+d+`"`, "DIGEST", `"`+d+`"`).Replace(body)), &o.Object))
	o.SetNamespace("team-" + name)
	o.SetName(name)
	o.SetUID(types.UID(name))
	w.cluster.Put(r, o)
}

func (w *world) run(name string)  { w.hold(kube.Pods, name, holders[kube.Pods]) }
func (w *world) stop(name string) { w.hold(kube.Pods, name, "spec: {}") }

// collect uses a new replica each time, so nothing depends on memory.
func (w *world) collect() {
	w.Helper()
	w.must(w.replica().Collect(w.Context()))
}

// expire leaves what is unneeded one collection away from deletion.
func (w *world) expire() {
	w.Helper()
	w.advance(time.Hour)
	w.collect()
	w.advance(Grace)
}

func TestOnlyWhatNothingNeedsIsCollected(t *testing.T) {
	w := newWorld(t)
	for r, body := range holders {
		w.put(r.Plural, small)
		w.hold(r, r.Plural, body)
	}
	w.hold(kube.Resource{APIVersion: "apps/v1", Plural: "controllerrevisions"}, "odd", "data: {spec: 7}")
	w.put("pin", small)
	held := pin.New(verdict.Workload{Namespace: "team"}, pin.Revision{Kind: "Job", Name: "a", UID: "1"}, ref("any"), ref("pin").Digest(), verdict.FromRegistry, time.Now())
	kubetest.PutValue(w.cluster, pin.Resource, held)
	w.put("unneeded", noise(1, 2))
	w.must(w.store.PutRoot(t.Context(), "public", small, nil))
	w.expire()
	w.advance(-time.Minute)
	w.collect()
	w.holds("unneeded", noise(1, 2))
	w.advance(time.Minute)
	w.must(w.store.Collect(t.Context()))
	w.holds("unneeded", nil)
	for r := range holders {
		w.holds(r.Plural, small)
	}
	_, err := w.store.GetRoot(t.Context(), "public")
	w.must(err)
	w.holds("pin", small)
	w.hasObjects(len(holders) + 2)
	if usage := w.store.Usage(); usage.Objects != len(holders)+2 || usage.Bytes == 0 || usage.Bytes > 1000 {
		t.Errorf("usage %+v", usage)
	}
}

func TestBeingNeededAgainRestartsTheGrace(t *testing.T) {
	w := newWorld(t)
	w.put("a", small)
	w.expire()
	w.run("a")
	w.collect()
	w.stop("a")
	w.collect()
	w.collect()
	w.holds("a", small)
}

func TestAFailedListDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.put("a", small)
	w.expire()
	for r := range holders {
		w.cluster.Forbid(r.Plural)
		if err := w.store.Collect(t.Context()); err == nil || !strings.Contains(err.Error(), "listing "+r.Plural) {
			t.Errorf("%s: %v", r.Plural, err)
		}
		w.holds("a", small)
		w.cluster.Refuse(r.Plural, 0)
	}
	w.cluster.Refuse("imagepins", http.StatusNotFound) // no CRD, so no pins
	w.collect()
	w.holds("a", nil)
}

func TestCollectingUndoesNoOtherReplicasWork(t *testing.T) {
	w := newWorld(t)
	w.put("a", small)
	w.expire()
	w.once(http.MethodDelete, func() { _ = w.store.Put(t.Context(), "", ref("a"), noise(1, 2), "") })
	w.collect()
	w.holds("a", noise(1, 2))

	w.expire()
	w.once(http.MethodDelete, func() { _ = w.store.Collect(t.Context()) })
	w.collect()
	w.hasObjects(0)
}

func TestAFullStoreEvictsTheOldestUnneeded(t *testing.T) {
	w := newWorld(t)
	w.store.limit.Objects = 4
	w.run("running")
	for _, name := range []string{"running", "oldest", "older", "old"} {
		w.put(name, small)
		w.advance(time.Hour)
		w.collect()
	}
	w.put("new", small)
	w.holds("oldest", nil)
	for _, name := range []string{"running", "older", "old", "new"} {
		w.holds(name, small)
	}

	w.run("older") // since it was marked
	w.advance(2 * time.Minute)
	w.put("newer", small)
	w.holds("older", small)
	w.holds("old", nil)

	w.advance(2 * time.Minute)
	for attempt := range 3 {
		w.cluster.Requests()
		if err := w.store.Put(t.Context(), "", ref("refused"), small, ""); !errors.Is(err, ErrFull) {
			t.Fatal(err)
		}
		if requests := w.cluster.Requests(); attempt > 0 && len(requests) != 1 {
			t.Errorf("a second refusal made %v", requests)
		}
	}
	w.hasObjects(4)
	w.must(w.store.PutRoot(t.Context(), "public", small, nil))
}

func TestReplicasShareTheBound(t *testing.T) {
	for _, limit := range []Usage{{40, MaxBytes}, {MaxObjects, 40 * 56}} {
		w := newWorld(t)
		replicas := []*Store{w.store, w.replica()}
		for i := range 100 {
			replicas[i%2].limit = limit
			if err := replicas[i%2].Put(t.Context(), "", ref(fmt.Sprint(i)), small, ""); err != nil && !errors.Is(err, ErrFull) {
				t.Fatal(err)
			}
		}
		if n := len(w.objects()); n < 38 || n > 43 {
			t.Errorf("%+v: %d objects", limit, n)
		}
	}
}
