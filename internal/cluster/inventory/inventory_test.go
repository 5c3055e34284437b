package inventory_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// stock is an Inventory of a fake cluster.
type stock struct {
	*inventory.Inventory
	t       *testing.T
	cluster *kubetest.Server
	log     *servicetest.Buffer
}

func newStock(t *testing.T) *stock {
	t.Parallel()
	s := &stock{t: t, cluster: kubetest.New(t), log: new(servicetest.Buffer)}
	s.Inventory = inventory.New(inventory.Options{Cluster: s.cluster.Client, Log: slog.New(slog.NewTextHandler(s.log, nil)), Now: time.Now})
	return s
}

func (s *stock) read(collections ...inventory.Collection) {
	s.t.Helper()
	for _, c := range collections {
		if err := s.Read(s.t.Context(), c, func() {}); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *stock) follow(c inventory.Collection) {
	var running sync.WaitGroup
	running.Go(func() { s.Follow(s.t.Context(), c) })
	s.t.Cleanup(running.Wait)
}

func (s *stock) put(c inventory.Collection, format string, args ...any) {
	kubetest.PutValue(s.cluster, c.Resource(), json.RawMessage(fmt.Sprintf(format, args...)))
}

func (s *stock) putLock(namespace, name string, entries int) {
	object := new(lock.Object)
	object.Namespace, object.Name = namespace, name
	for i := range entries {
		object.Spec.Images = append(object.Spec.Images, lock.Entry{Image: fmt.Sprintf("a.test/%s:%0100d", strings.Repeat("a", 200), i), Digest: digest.FromString(name)})
	}
	s.cluster.Put(lock.Resource, object)
}

// describe has a line for each workload, revision and group of pods.
func (s *stock) describe(namespace string) (lines []string) {
	snapshot := s.Snapshot(namespace)
	for _, w := range snapshot.Workloads {
		lines = append(lines, w.Kind+"/"+w.Name)
		for _, r := range w.Revisions {
			lines = append(lines, fmt.Sprintf("- %s live=%t pins=%d", r, r.IsLive, len(r.Pins)))
		}
		for _, g := range w.Pods {
			lines = append(lines, fmt.Sprintf("- %d of %s", g.Count, g.Images[0].Written))
		}
	}
	for _, f := range snapshot.Unread {
		lines = append(lines, "unread "+f.Resource)
	}
	return lines
}

func (s *stock) expect(namespace string, want ...string) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.describe(namespace)); diff != "" {
		s.t.Error(diff)
	}
}

const podOfSet = `{"metadata": {"namespace": "team", "name": %q, "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": %[2]q, "uid": %[2]q, "controller": true}]},
	"spec": {"containers": [{"name": "c", "image": %q}]}}`

func TestPodsAndPinsComeUnderTheirRevision(t *testing.T) {
	s := newStock(t)
	s.put(inventory.Deployments, `{"metadata": {"namespace": "team", "name": "web", "uid": "web"}}`)
	for name, replicas := range map[string]int{"web-1": 0, "web-2": 2} {
		s.put(inventory.ReplicaSets, `{"metadata": {"namespace": "team", "name": %q, "uid": %[1]q, "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "web", "controller": true}]},
			"spec": {"replicas": %d}}`, name, replicas)
	}
	s.put(inventory.Pods, podOfSet, "a", "web-2", "app:2")
	s.put(inventory.Pods, podOfSet, "b", "web-2", "app:2")
	kubetest.PutValue(s.cluster, pin.Resource, servicetest.Pin(pin.Revision{Kind: "ReplicaSet", Name: "web-1", UID: "web-1"}, "app:1@"+digest.FromString("1").String()))
	s.read(inventory.Holders()...)
	s.expect("team", "Deployment/web", "- ReplicaSet/web-1 live=false pins=1", "- ReplicaSet/web-2 live=true pins=0", "- 2 of app:2")
}

func TestKeysAreReadInTheirExactCase(t *testing.T) {
	s := newStock(t)
	s.put(inventory.Pods, `{"metadata": {"namespace": "team", "name": "a"}, "spec": {"containers": [{"name": "c", "image": "real:1", "iMAGE": "decoy:1"}], "conTainers": []}}`)
	s.read(inventory.Pods)
	s.expect("team", "Pod/a", "- 1 of real:1")
}

func TestAnObjectThatDoesNotDecodeHidesNoOther(t *testing.T) {
	s := newStock(t)
	s.put(inventory.Rollouts, `{"metadata": {"namespace": "team", "name": "a"}, "spec": {"replicas": "many"}}`)
	s.put(inventory.Rollouts, `{"metadata": {"namespace": "team", "name": "b"}}`)
	s.read(inventory.Rollouts)
	s.expect("team", "Rollout/b", "unread rollouts")
}

func TestAWatchKeepsItUpAndAListCatchesUp(t *testing.T) {
	s := newStock(t)
	s.put(inventory.Pods, podOfSet, "a", "web", "app:1")
	s.follow(inventory.Pods)
	await := func(last string) {
		servicetest.Eventually(t, last, func() bool { return slices.Contains(s.describe("team"), last) })
	}
	await("- 1 of app:1")
	s.put(inventory.Pods, podOfSet, "b", "web", "app:1")
	await("- 2 of app:1")
	s.cluster.Fail(http.StatusServiceUnavailable)
	servicetest.Eventually(t, "the failure", func() bool { return s.State(inventory.Pods).Err != nil })
	s.cluster.Remove(kube.Pods, "team", "a")
	s.cluster.Fail(0)
	await("- 1 of app:1")
	s.cluster.Remove(kube.Pods, "team", "b")
	servicetest.Eventually(t, "an empty inventory", func() bool { return len(s.Names()) == 0 })
}

func TestWhatAdmissionNeedsIsListedFirst(t *testing.T) {
	for name, status := range map[string]int32{"the pods are listed": 0, "their list fails": http.StatusInternalServerError} {
		t.Run(name, func(t *testing.T) {
			s := newStock(t)
			asked, answer := make(chan struct{}), make(chan struct{})
			s.cluster.Before(func(req *http.Request) int32 {
				if !strings.HasSuffix(req.URL.Path, "/pods") {
					return 0
				}
				s.cluster.Before(nil)
				close(asked)
				<-answer
				return status
			})
			s.cluster.Refuse("pods", status)
			s.follow(inventory.Pods)
			<-asked
			s.follow(inventory.ReplicaSets)
			s.follow(inventory.Jobs)
			s.Await(t.Context(), inventory.Jobs)
			time.Sleep(100 * time.Millisecond) // time for a list that does not wait
			isEarly := s.State(inventory.ReplicaSets).IsListed
			if close(answer); isEarly {
				t.Error("the ReplicaSets were listed before the pods")
			}
			servicetest.Eventually(t, "the ReplicaSets", func() bool { return s.State(inventory.ReplicaSets).IsListed })
		})
	}
}

func TestLocksAreInDoubtWhateverWayTheirListFails(t *testing.T) {
	s := newStock(t)
	s.putLock("team", "images", 1)
	s.cluster.Refuse("imagelocks", http.StatusNotFound)
	s.follow(inventory.Locks)
	for _, step := range []struct {
		status  int32
		doubt   bool
		logLine string
	}{
		{http.StatusNotFound, false, "is not installed"},
		{0, false, "are being watched again"},
		{http.StatusInternalServerError, true, "cannot watch imagelocks"},
		{http.StatusForbidden, true, "may not list or watch imagelocks"},
	} {
		s.cluster.Refuse("imagelocks", step.status)
		servicetest.Eventually(t, step.logLine, func() bool { return strings.Contains(s.log.String(), step.logLine) })
		if held := s.Locks("team"); held.AreInDoubt() != step.doubt {
			t.Errorf("after %d: %+v", step.status, held)
		}
	}
}

func TestOnlyTheNamespaceThatIsTooLargeFeelsTheBound(t *testing.T) {
	s := newStock(t)
	const locks = inventory.MaxBytes/(lock.MaxEntries*420) + 1
	for i := range locks {
		s.putLock("flood", fmt.Sprint(i), lock.MaxEntries)
	}
	s.putLock("team", "images", 1)
	s.read(inventory.Locks)
	if flood, team := s.Locks("flood"), s.Locks("team"); !flood.IsPartial || flood.All != nil || team.AreInDoubt() || len(team.All) != 1 {
		t.Errorf("the flood has %d locks (%s), and its neighbour %+v", len(flood.All), flood.Doubt, team)
	}
	s.expect("flood", "unread imagelocks")
	s.expect("team")

	for i := range locks - 1 {
		s.cluster.Remove(lock.Resource, "flood", fmt.Sprint(i))
	}
	s.read(inventory.Locks) // so that the first try at the namespace, and not a later one, finds that it has changed
	s.follow(inventory.Locks)
	servicetest.Eventually(t, "the lock that is left", func() bool { return len(s.Locks("flood").All) == 1 && !s.Locks("flood").AreInDoubt() })
}

func TestANamespaceWhosePodsWereDroppedIsNotTakenForIdle(t *testing.T) {
	s := newStock(t)
	containers := strings.Repeat(`{"name": "c", "image": "`+strings.Repeat("a", 1000)+`"},`, 1000)
	for i := range inventory.MaxBytes/len(containers) + 1 {
		s.put(inventory.Pods, `{"metadata": {"namespace": "flood", "name": "p%d"}, "spec": {"containers": [%s]}}`, i, strings.TrimSuffix(containers, ","))
	}
	s.put(inventory.Pods, podOfSet, "a", "web", "app:1")
	s.read(inventory.Pods)
	s.expect("flood", "unread pods")
	for namespace, isKnown := range map[string]bool{"flood": false, "team": true} {
		owner := pin.Owner{Namespace: namespace, Kind: "ReplicaSet", Name: "idle", UID: "idle"}
		if _, err := s.PodsOf(owner); (err == nil) != isKnown || s.RunsNoPod(owner) != isKnown {
			t.Errorf("in %s, the revision is idle: %t, and its pods give %v", namespace, s.RunsNoPod(owner), err)
		}
	}
}

func TestANamespaceWhosePinsWereDroppedMayHaveSome(t *testing.T) {
	s := newStock(t)
	const noteBytes = 200_000
	revision := func(i int) pin.Revision {
		return pin.Revision{Kind: "ReplicaSet", Name: "web", UID: types.UID(fmt.Sprint(i))}
	}
	for i := range inventory.MaxBytes/noteBytes + 1 {
		object := servicetest.Pin(revision(i), "app:1@"+digest.FromString("1").String())
		object.Metadata.Namespace, object.Metadata.Annotations.Original = "flood", strings.Repeat("a", noteBytes)
		kubetest.PutValue(s.cluster, pin.Resource, object)
	}
	s.read(inventory.Pins)
	s.expect("flood", "unread imagepins")
	for namespace, isKnown := range map[string]bool{"flood": false, "team": true} {
		if pins, areAll := s.Pins(namespace, revision(0)); pins != nil || areAll != isKnown {
			t.Errorf("in %s, the revision has %d pins, and no others: %t", namespace, len(pins), areAll)
		}
	}
}

func TestReadersOfARevisionShareItsPods(t *testing.T) {
	s := newStock(t)
	s.put(inventory.Pods, podOfSet, "a", "web", "app:1")
	s.put(inventory.Pods, podOfSet, "b", "other", "app:1")
	s.read(inventory.Pods)
	owner := pin.Owner{Namespace: "team", Kind: "ReplicaSet", Name: "web", UID: "web"}
	first, _ := s.PodsOf(owner)
	if second, err := s.PodsOf(owner); err != nil || len(first) != 1 || first[0].Pod != second[0].Pod {
		t.Fatalf("got %v, and then %v and %v", first, second, err)
	}
	for _, image := range []string{"app:2", "app:3"} { // the second takes the number that the first state had
		s.put(inventory.Pods, podOfSet, "a", "web", image)
		s.read(inventory.Pods)
		if next, _ := s.PodsOf(owner); next[0].Images[0].Written != image || first[0].Images[0].Written != "app:1" {
			t.Errorf("the pod of %s has %v, and had %v", image, next[0].Images, first[0].Images)
		}
	}
}
