package resolve

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

// call is one lookup that waits for the test to answer it.
type call struct {
	host   string
	answer chan image.Reason
	digest digest.Digest
}

// puppet is registries whose every answer the test gives, in the order that it likes.
type puppet struct {
	calls chan *call
}

func (p puppet) Lookup(_ context.Context, t registry.Target, _ registry.Caller) (registry.Manifest, *image.Problem) {
	c := &call{host: t.Host, answer: make(chan image.Reason)}
	p.calls <- c
	if reason := <-c.answer; reason != "" {
		return registry.Manifest{}, image.Problemf(reason, "as the test says")
	}
	return registry.Manifest{Digest: c.digest}, nil
}

// stage runs in a synctest bubble, where the clock gives racing lookups the same time.
type stage struct {
	t *testing.T
	puppet
	resolver *Resolver
	query    Query
}

func onStage(t *testing.T, policyText string, test func(*stage)) {
	file, err := policy.Parse([]byte(policyText))
	if err != nil {
		t.Fatal(err)
	}
	ref, _ := image.Parse("registry.test/app:1")
	synctest.Test(t, func(t *testing.T) {
		p := puppet{calls: make(chan *call)}
		r := New(registry.New(registry.Options{}), 10, time.Now)
		r.lookup = p.Lookup
		test(&stage{t, p, r, Query{Ref: ref, Rules: policy.New(file).For("")}})
	})
}

// ask starts a lookup, and returns the way to get its digest or its reason.
func (s *stage) ask(tenant registry.Tenant, freshness Freshness) func() string {
	result, q := make(chan string, 1), s.query
	q.Tenant, q.Freshness = tenant, freshness
	go func() {
		answer := s.resolver.Resolve(s.t.Context(), q)
		if answer.Problem != nil {
			answer.Digest = digest.Digest(answer.Problem.Reason)
		}
		result <- string(answer.Digest)
	}()
	synctest.Wait()
	return func() string { return <-result }
}

// end answers with a reason, or with any other word as the digest.
func (c *call) end(word string) {
	if slices.Contains(image.Reasons(), image.Reason(word)) {
		c.answer <- image.Reason(word)
	} else {
		c.digest = digest.Digest(word)
		c.answer <- ""
	}
	synctest.Wait()
}

// inAnOutage checks what is left to fall back on, with every one of the stops down.
func (s *stage) inAnOutage(stops int, want string) {
	s.t.Helper()
	time.Sleep(time.Minute)
	result := s.ask("a", Freshness{MaxAge: time.Second, OrStale: true})
	for range stops {
		(<-s.calls).end("Unavailable")
	}
	if got := result(); got != want {
		s.t.Errorf("in an outage: got %s, want %s", got, want)
	}
}

func TestTheLaterQuestionWinsWhicheverEndsFirst(t *testing.T) {
	for _, c := range []struct{ earlier, later, stale string }{
		{"old", "new", "new"}, {"NotFound", "new", "new"}, {"Unauthorized", "new", "new"}, {"Unavailable", "new", "new"}, {"old", "NotFound", "Unavailable"},
	} {
		for _, laterEndsFirst := range []bool{false, true} {
			onStage(t, "{}", func(s *stage) {
				s.ask("a", Freshness{})
				earlier := <-s.calls
				result := s.ask("b", Freshness{})
				later := <-s.calls
				if laterEndsFirst {
					later.end(c.later)
					earlier.end(c.earlier)
				} else {
					earlier.end(c.earlier)
					later.end(c.later)
				}
				if got := result(); got != c.later {
					t.Errorf("%+v: the later caller got %s", c, got)
				}
				s.inAnOutage(1, c.stale)
			})
		}
	}
}

func TestASlow404DoesNotWipeAMirrorsNewerAnswer(t *testing.T) {
	onStage(t, "registries: {hosts: [{host: registry.test, mirrors: [mirror.test]}]}", func(s *stage) {
		slow := s.ask("a", Freshness{})
		(<-s.calls).end("NotFound")
		atRegistry := <-s.calls
		s.ask("b", Freshness{})
		(<-s.calls).end("pushed")
		atRegistry.end("NotFound")
		if got := slow(); got != "pushed" || atRegistry.host != "registry.test" {
			t.Errorf("the slow caller got %s from %s", got, atRegistry.host)
		}
		s.inAnOutage(2, "pushed")
	})
}

func TestNobodyWaitsInAnotherTenantsQueue(t *testing.T) {
	onStage(t, "{}", func(s *stage) {
		cached := Freshness{MaxAge: time.Minute}
		first, second := s.ask("a", cached), s.ask("a", cached)
		queued := <-s.calls
		other := s.ask("b", cached)
		(<-s.calls).end("new")
		got := []string{other()}
		queued.end("old")
		if got = append(got, first(), second()); !slices.Equal(got, []string{"new", "old", "old"}) {
			t.Errorf("got %v", got)
		}
		s.inAnOutage(1, "new")
	})
}
