package evidence

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/kubetest"
)

const own = "pinner-system"

type world struct {
	*testing.T
	cluster *kubetest.Server
	store   *Store
	elapsed atomic.Int64
	log     bytes.Buffer
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, cluster: kubetest.New(t)}
	w.cluster.Keep(Resource)
	w.store = w.replica()
	return w
}

func (w *world) replica() *Store {
	now := func() time.Time { return time.Unix(1_800_000_000, w.elapsed.Load()) }
	return New(w.cluster.Client, kubetest.Digests(w.cluster.Client), own, slog.New(slog.NewTextHandler(&w.log, nil)), now)
}

func (w *world) advance(d time.Duration) { w.elapsed.Add(int64(d)) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) put(name string, content []byte) {
	w.Helper()
	w.must(w.store.Put(w.Context(), "", ref(name), content, ""))
}

// holds reads as a restarted replica does. nil stands for ErrNone.
func (w *world) holds(name string, want []byte) {
	w.Helper()
	got, err := w.replica().Get(w.Context(), "", ref(name))
	if want == nil && !errors.Is(err, ErrNone) || want != nil && (err != nil || !bytes.Equal(got, want)) {
		w.Errorf("%s: got %d bytes and %v, want %d bytes", name, len(got), err, len(want))
	}
}

func (w *world) objects() []object {
	w.Helper()
	var all []object
	_, err := kube.List(w.Context(), w.cluster.Client, Resource, kube.Query{Namespace: own}, func(o *object) { all = append(all, *o) })
	w.must(err)
	return all
}

func (w *world) hasObjects(want int) {
	w.Helper()
	if got := len(w.objects()); got != want {
		w.Errorf("%d objects, want %d", got, want)
	}
}

// once runs step ahead of the next request with a method.
func (w *world) once(method string, step func()) {
	w.cluster.Before(func(req *http.Request) int32 {
		if req.Method == method {
			w.cluster.Before(nil)
			step()
		}
		return 0
	})
}

func ref(name string) image.Ref {
	parsed, _ := image.Parse("registry.example/app@" + digest.FromString(name).String())
	return parsed
}

// noise does not compress, and takes the given number of parts.
func noise(seed byte, parts int) []byte {
	data := make([]byte, (parts-1)*partSize+100)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

var small = []byte(`{"signatures":[]}`)

func TestContentIsKeptByRepositoryAndDigest(t *testing.T) {
	w := newWorld(t)
	w.holds("a", nil)
	w.put("a", small)
	w.cluster.Requests()
	w.holds("a", small)
	w.put("a", small)
	if requests := w.cluster.Requests(); len(requests) != 2 || !strings.HasPrefix(requests[1], "GET ") {
		t.Errorf("a read and a write of the same content made %v", requests)
	}
	w.holds("b", nil)
	for name, want := range map[string]error{"registry.example/app:1": nil, "registry.example/other": ErrNone} {
		other, _ := image.Parse(name + "@" + ref("a").Digest().String())
		if _, err := w.store.Get(t.Context(), "", other); !errors.Is(err, want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if name := w.objects()[0].Metadata.Name; name != "image-"+digest.FromString(ref("a").String()).Encoded()[:40] {
		t.Errorf("the stored name has changed to %s", name)
	}
}

func TestReplacingLeavesNoOldParts(t *testing.T) {
	w := newWorld(t)
	for seed, parts := range []int{3, 2, 1} {
		w.put("a", noise(byte(seed), parts))
		w.holds("a", noise(byte(seed), parts))
		w.hasObjects(parts)
	}
	w.put("a", bytes.Repeat(small, 200_000))
	w.hasObjects(1)
}

func TestADamagedSetReadsAsNoneAndIsMended(t *testing.T) {
	for name, damage := range map[string]func(head, part *object){
		"changed data":     func(_, part *object) { part.Spec.Data[0]++ },
		"a missing part":   func(head, _ *object) { head.Spec.Parts++ },
		"too few parts":    func(head, _ *object) { head.Spec.Parts-- },
		"endless parts":    func(head, _ *object) { head.Spec.Parts = 1 << 30 },
		"a short checksum": func(head, _ *object) { head.Metadata.Annotations.Checksum = "x" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.put("a", noise(1, 2))
			set := w.objects()
			damage(&set[0], &set[1])
			for _, o := range set {
				w.must(w.store.write(t.Context(), &o, &o))
			}
			w.holds("a", nil)
			w.put("a", noise(1, 2))
			w.holds("a", noise(1, 2))
		})
	}
}

func TestAWriteThatBreaksOffLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.put("a", noise(1, 2))
	w.cluster.Before(func(req *http.Request) int32 {
		if req.Method == http.MethodPut {
			return http.StatusInternalServerError
		}
		return 0
	})
	if w.store.Put(t.Context(), "", ref("a"), noise(2, 2), "") == nil {
		t.Fatal("the write did not fail")
	}
	w.cluster.Before(nil)
	w.holds("a", noise(1, 2))
	w.collect()
	w.hasObjects(3) // its head might still come
	w.advance(time.Hour)
	w.collect()
	w.hasObjects(2)
	w.holds("a", noise(1, 2))
}

func TestReplicasWriteAtOnce(t *testing.T) {
	w := newWorld(t)
	contents := [][]byte{noise(1, 2), noise(2, 2), noise(3, 1)}
	for round := range 3 {
		name := fmt.Sprint(round)
		var writers sync.WaitGroup
		for _, content := range contents {
			writers.Go(func() {
				if err := w.replica().Put(t.Context(), "", ref(name), content, ""); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		got, err := w.store.Get(t.Context(), "", ref(name))
		if !slices.ContainsFunc(contents, func(c []byte) bool { return bytes.Equal(c, got) }) {
			t.Errorf("got no writer's content: %v", err)
		}
	}
	w.once(http.MethodPost, func() { _ = w.replica().Put(t.Context(), "", ref("a"), contents[0], "") })
	w.put("a", contents[0])
	w.holds("a", contents[0])
}

func TestACountMissesNoWriteThatIsUnderWay(t *testing.T) {
	w := newWorld(t)
	for i, name := range []string{"a", "b"} {
		w.once(http.MethodPost, func() { _ = w.store.Collect(t.Context()) })
		w.put(name, small)
		if got := w.store.Usage().Objects; got != i+1 {
			t.Errorf("after %s the store counts %d objects, want %d", name, got, i+1)
		}
	}
	w.must(w.store.Collect(t.Context()))
	if got := w.store.Usage().Objects; got != 2 {
		t.Errorf("at rest the store counts %d objects, want 2", got)
	}
}

func TestSizesAreBounded(t *testing.T) {
	w := newWorld(t)
	for _, content := range [][]byte{make([]byte, MaxContent+1), noise(1, MaxParts+1)} {
		if err := w.store.Put(t.Context(), "", ref("a"), content, ""); !errors.Is(err, ErrTooLarge) {
			t.Error(err)
		}
	}
	w.hasObjects(0)

	var bomb bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&bomb, gzip.BestSpeed)
	_, err := compressor.Write(make([]byte, MaxContent+1))
	w.must(errors.Join(err, compressor.Close()))
	if _, err := unpack(bomb.Bytes(), digest.FromBytes(bomb.Bytes())); !errors.Is(err, ErrNone) {
		t.Error(err)
	}
}

func TestFailuresSayWhatToDoAndAreLoggedOnce(t *testing.T) {
	for status, want := range map[int32]string{
		http.StatusNotFound:           "kubectl apply -f deploy/helm/pinner/crds",
		http.StatusForbidden:          "give it the Role",
		http.StatusServiceUnavailable: "the API server did not store",
	} {
		w := newWorld(t)
		w.cluster.Refuse(Resource.Plural, status)
		for i := range 10 {
			if err := w.store.Put(t.Context(), "", ref(fmt.Sprint(i)), small, ""); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%d: %v", status, err)
			}
		}
		if log := w.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "restarts during a registry outage") || w.store.FailedWrites() != 10 {
			t.Errorf("%d failed writes logged: %s", w.store.FailedWrites(), log)
		}
		if _, err := w.store.Get(t.Context(), "", ref("0")); err == nil || errors.Is(err, ErrNone) != (status == http.StatusNotFound) {
			t.Errorf("%d: a read gave %v", status, err)
		}
		w.cluster.Refuse(Resource.Plural, 0)
		w.put("a", small)
	}
}

func TestEvidencePastATeamsShareIsLoggedOnceAnHour(t *testing.T) {
	w := newWorld(t)
	drop := func(team string, content []byte, wantLines int) {
		t.Helper()
		for i := range 10 {
			if err := w.store.Put(t.Context(), team, ref(fmt.Sprint(i)), content, ""); !errors.Is(err, ErrFull) {
				t.Fatal(err)
			}
		}
		if log := w.log.String(); strings.Count(log, "\n") != wantLines || !strings.Contains(log, "team="+team+" repository=registry.example/app") {
			t.Errorf("want %d lines, and one for %s: %s", wantLines, team, log)
		}
	}
	drop("large", make([]byte, MaxTeamContent+1), 1)

	w.store.limit.Objects = 3
	w.put("a", small)
	w.put("b", small)
	w.advance(warnEvery + time.Second)
	drop("late", small, 2)

	w.cluster.Refuse(Resource.Plural, http.StatusServiceUnavailable)
	_ = w.store.Put(t.Context(), "", ref("c"), small, "")
	if log := w.log.String(); !strings.Contains(log, "evidence cannot be written") || w.store.FailedWrites() != 1 {
		t.Errorf("%d failed writes logged: %s", w.store.FailedWrites(), log)
	}
}
