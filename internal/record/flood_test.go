package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/policy"
)

// valve holds each write until it gets that write's result, or is closed.
type valve struct {
	results chan error
	text    bytes.Buffer
}

func (v *valve) Write(p []byte) (int, error) {
	if err := <-v.results; err != nil {
		return 0, err
	}
	return v.text.Write(p)
}

// stuck is a Recorder whose sink is in the middle of writing the policy "first".
type stuck struct {
	*Recorder
	sink *valve
}

func newStuck() stuck {
	sink := &valve{results: make(chan error)}
	s := stuck{New(sink, slog.New(slog.DiscardHandler)), sink}
	s.Policy(&policy.Policy{Revision: "first"}, time.Now())
	synctest.Wait()
	return s
}

// send records n decisions, whose UIDs count up.
func (s stuck) send(n, size int, route Route, namespace string, revision policy.Revision) {
	for i := range n {
		s.Write(&Decision{
			Kind: KindDecision, Route: route, Namespace: namespace, PolicyRevision: revision,
			UID: types.UID(fmt.Sprintf("%06d", i)), User: strings.Repeat("u", size),
		})
	}
}

// finish frees the sink, checks the order of the lines, and counts the decisions by route and namespace.
func (s stuck) finish(t *testing.T) map[string]int {
	t.Helper()
	close(s.sink.results)
	if err := s.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	counts, last, known := map[string]int{}, map[string]types.UID{}, map[policy.Revision]bool{}
	for line := range bytes.Lines(s.sink.text.Bytes()) {
		var r struct {
			Decision
			Revision policy.Revision
		}
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		if r.Kind == KindPolicy {
			known[r.Revision] = true
			continue
		}
		who := string(r.Route) + " " + r.Namespace
		if !known[r.PolicyRevision] || r.UID <= last[who] {
			t.Fatalf("decision %s of %s under %s is out of order", r.UID, who, r.PolicyRevision)
		}
		last[who] = r.UID
		counts[who]++
	}
	return counts
}

func TestFloodLosesOnlyItsOwnRecords(t *testing.T) {
	const large, enough = MaxDecision - 1024, 2 * MaxBuffered / MaxDecision
	for name, flood := range map[string]func(stuck){
		"a namespace":               func(s stuck) { s.send(enough, large, Validate, "a", "first") },
		"the resolve API, naming b": func(s stuck) { s.send(enough, large, Resolve, "b", "first") },
		"the resolve API, many names": func(s stuck) {
			for i := range 5000 {
				s.send(1, 800, Resolve, fmt.Sprint("n", i), "first")
			}
		},
		"namespaces, one after another": func(s stuck) {
			for i := range 16 {
				s.send(enough/4, large, Validate, fmt.Sprint("a", i), "first")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStuck()
				s.send(40, 800, Mutate, "b", "first")
				var senders sync.WaitGroup
				senders.Go(func() { flood(s) })
				senders.Go(func() {
					s.Policy(&policy.Policy{Revision: "second"}, time.Now())
					s.send(40, 800, Validate, "b", "second")
				})
				senders.Wait()
				s.send(40, 800, ImagePolicy, "b", "second")
				counts := s.finish(t)
				if counts["/mutate b"] != 40 || counts["/validate b"] != 40 || counts["/image_policy b"] != 40 {
					t.Errorf("b has %d, %d and %d records from before, during and after the flood, want 40 each",
						counts["/mutate b"], counts["/validate b"], counts["/image_policy b"])
				}
				if size := s.sink.text.Len(); size > MaxBuffered+4096 {
					t.Errorf("the buffer held %d bytes", size)
				}
			})
		})
	}
}

func TestMoreTenantsThanRoomKeepTheBufferInUse(t *testing.T) {
	var b batch
	for i := range 100 {
		b.add(fmt.Appendf(nil, "%02d", i), firstNamespace+tenant(i))
	}
	if lost := b.shed(10); lost != 97 || string(b.text) != "00\n01\n02\n" {
		t.Errorf("got %q and %d lost", b.text, lost)
	}
}

func TestWriteFailsWhileAFloodArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStuck()
		s.send(10, 800, Mutate, "b", "first")
		s.send(100, MaxDecision-1024, Validate, "a", "first")
		s.sink.results <- errFull
		synctest.Wait()
		s.send(100, MaxDecision-1024, Mutate, "a", "first")
		s.send(10, 800, Validate, "b", "first")
		if counts := s.finish(t); counts["/mutate b"] != 10 || counts["/validate b"] != 10 {
			t.Errorf("got %v, want 10 of each for b", counts)
		}
	})
}

func TestCloseDuringAWriteKeepsWhatCameAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStuck()
		s.send(3, 1, Mutate, "b", "first")
		go func() { _ = s.Close(t.Context()) }()
		synctest.Wait()
		if counts := s.finish(t); counts["/mutate b"] != 3 {
			t.Errorf("got %v, want 3 for b", counts)
		}
	})
}
