package registry

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/credentials"
	"pinner.dev/pinner/internal/image"
)

const (
	// MaxLookupsPerHost bounds the lookups under way at one registry.
	MaxLookupsPerHost = 32
	// CutOffFor is how long a failing registry is left alone between tries.
	CutOffFor = 5 * time.Second

	// Five failures in a row, or two timeouts, cut a registry off.
	strikeLimit    = 5
	timeoutStrikes = 3
	// Failures that nothing has followed for this long are forgotten.
	strikesLast = time.Minute
	// probePatience is how long a lookup waits to learn from another's probe.
	probePatience = 2 * time.Second

	maxHosts = 1024
	maxHolds = 4096
)

// gates decide whether a lookup may go to its registry at all.
type gates struct {
	now func() time.Time
	// holds are the Retry-After times, by host and login.
	holds *cache.Cache[holder, *failure]

	mu    sync.Mutex
	hosts *simplelru.LRU[Endpoint, *gate]
}

type holder struct {
	host     string
	identity credentials.Identity
}

// gate is a bound on concurrency and a circuit breaker for one endpoint. A
// change of the endpoint's settings gives it a new one, and so a clean slate.
type gate struct {
	slots chan struct{}

	// Guarded by gates.mu.
	strikes int
	last    *failure
	// only is the repository of every strike, if they have one in common. It is
	// cut off alone: one broken project or proxy cache is no outage of its host.
	only  string
	until time.Time
	// probe is closed when the lookup that tries a cut-off endpoint has ended.
	probe chan struct{}
}

func newGates(now func() time.Time) *gates {
	hosts, _ := simplelru.NewLRU[Endpoint, *gate](maxHosts, nil) // fails only for a size below 1
	return &gates{now: now, hosts: hosts, holds: cache.New[holder, *failure](maxHolds, now)}
}

// pass runs lookup when its turn comes, unless the endpoint is cut off or has
// asked this login to wait.
func (gs *gates) pass(ctx context.Context, t Target, identity credentials.Identity, insist bool, lookup func() *failure) *failure {
	g := gs.of(t.Endpoint)
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-ctx.Done():
		return fail(image.Unavailable, "registry %s has %d lookups under way and is not keeping up; try again", t.Host, MaxLookupsPerHost)
	}
	who := holder{t.Host, identity}
	if hold, ok := gs.holds.Get(who); ok {
		return hold.Value.waiting(hold.Expires.Sub(gs.now()))
	}
	probe, refused := gs.admit(ctx, g, t.Path, insist)
	if refused != nil {
		return refused
	}
	failed := lookup()
	gs.report(g, t.Path, probe, failed)
	if failed != nil && failed.retryAfter > 0 {
		gs.holds.Put(who, failed, failed.retryAfter)
		return failed.waiting(failed.retryAfter)
	}
	return failed
}

func (gs *gates) of(e Endpoint) *gate {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g, ok := gs.hosts.Get(e)
	if !ok {
		g = &gate{slots: make(chan struct{}, MaxLookupsPerHost)}
		gs.hosts.Add(e, g)
	}
	return g
}

// admit lets one lookup at a time probe an endpoint that is cut off. Those beside it
// wait for its result, or the first pod after an outage would get only one image.
func (gs *gates) admit(ctx context.Context, g *gate, path string, insist bool) (probe bool, refused *failure) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	due := insist || !gs.now().Before(g.until)
	switch under := g.probe; {
	case gs.strikesOf(g) < strikeLimit, g.only != "" && g.only != path:
		return false, nil
	case due && under == nil:
		g.probe = make(chan struct{})
		return true, nil
	case due:
		gs.mu.Unlock()
		select {
		case <-under:
		case <-ctx.Done():
		case <-time.After(probePatience):
		}
		gs.mu.Lock()
	}
	if g.strikes < strikeLimit {
		return false, nil
	}
	return false, fail(image.Unavailable, "%s (after repeated failures it is tried only every %s)", g.last.Detail, CutOffFor)
}

// strikesOf needs gs.mu.
func (gs *gates) strikesOf(g *gate) int {
	if gs.now().Sub(g.until) > strikesLast {
		g.strikes = 0
	}
	return g.strikes
}

func (gs *gates) report(g *gate, path string, probe bool, failed *failure) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if probe {
		close(g.probe)
		g.probe = nil
	}
	switch {
	case failed == nil || failed.strikes == 0:
		g.strikes = 0
		return
	case g.strikes == 0:
		g.only = path
	case failed.cause != nil && errors.Is(failed.cause, g.last.cause):
		return // lookups that waited for one request
	case g.only != path:
		g.only = ""
	}
	g.strikes = min(g.strikes+failed.strikes, strikeLimit)
	g.last, g.until = failed, gs.now().Add(CutOffFor)
}

func (gs *gates) struggling(e Endpoint) bool {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g, ok := gs.hosts.Peek(e)
	if !ok || gs.strikesOf(g) < timeoutStrikes {
		return false
	}
	_, answered := errors.AsType[*statusError](g.last.cause)
	return !answered
}
