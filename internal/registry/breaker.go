package registry

import (
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	// CutOffFor is how long something that keeps failing is left alone between tries.
	CutOffFor = 5 * time.Second

	// Five failures in a row, or two timeouts, cut a scope off.
	strikeLimit    = 5
	timeoutStrikes = 3
	// Failures that nothing has followed for this long are forgotten.
	failuresLast = time.Minute
	// trialPatience is how long after the start of a trial, or a probe, others wait for its result.
	trialPatience = 2 * time.Second

	maxScopes = 4096
)

// scope is what a failure counts against. It always includes the login, because a
// registry can fail for one login alone, and anybody can make one up.
type scope struct {
	endpoint Endpoint
	login    credentials.Identity
	// path is empty for the login in every repository.
	path string
	// tenant is empty for every tenant.
	tenant Tenant
}

// breakers cut off the scopes that keep failing. Only a scope in trouble takes memory.
type breakers struct {
	now func() time.Time

	mu     sync.Mutex
	scopes *simplelru.LRU[scope, *breaker]
}

type breaker struct {
	strikes int
	last    *failure
	lastAt  time.Time
	// lastPath is the repository of the last strike.
	lastPath string
	// slow counts the lookups that are overdue.
	slow int
	// trial is closed when the one lookup that may try a cut-off scope has ended.
	trial      chan struct{}
	trialBegan time.Time
}

func newBreakers(now func() time.Time) *breakers {
	scopes, _ := simplelru.NewLRU[scope, *breaker](maxScopes, nil) // fails only for a size below 1
	return &breakers{now: now, scopes: scopes}
}

// find returns nil for a scope that is in no trouble. It needs bs.mu.
func (bs *breakers) find(s scope) *breaker {
	b, ok := bs.scopes.Get(s)
	if ok && b.slow == 0 && b.trial == nil && (b.strikes == 0 || bs.now().Sub(b.lastAt) > failuresLast) {
		bs.scopes.Remove(s)
		return nil
	}
	return b
}

// findOrAdd needs bs.mu.
func (bs *breakers) findOrAdd(s scope) *breaker {
	b := bs.find(s)
	if b == nil {
		b = new(breaker)
		bs.scopes.Add(s, b)
	}
	return b
}

// admit lets one lookup at a time try a scope that is cut off, and returns the
// function that ends this trial. Lookups beside it wait for its result, or the first
// pod after an outage would get only one of its images.
func (bs *breakers) admit(s scope) (endTrial func(), refused *failure) {
	bs.mu.Lock()
	b := bs.find(s)
	switch {
	case b == nil || b.strikes < strikeLimit:
	case b.trial != nil:
		trial, patience := b.trial, trialPatience-bs.now().Sub(b.trialBegan)
		bs.mu.Unlock()
		waitFor(trial, patience)
		return nil, bs.refusal(s)
	case bs.now().Sub(b.lastAt) >= CutOffFor:
		b.trial, b.trialBegan = make(chan struct{}), bs.now()
		endTrial = func() {
			bs.mu.Lock()
			defer bs.mu.Unlock()
			close(b.trial)
			b.trial = nil
		}
	default:
		refused = b.last.cutOff()
	}
	bs.mu.Unlock()
	return endTrial, refused
}

// refusal is nil unless the scope is cut off.
func (bs *breakers) refusal(s scope) *failure {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if b := bs.find(s); b != nil && b.strikes >= strikeLimit {
		return b.last.cutOff()
	}
	return nil
}

// strike counts a failure in the repository at path.
func (bs *breakers) strike(s scope, path string, failed *failure) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	b := bs.findOrAdd(s)
	switch {
	case b.strikes == 0, b.strikes >= strikeLimit:
	case failed.cause != nil && errors.Is(failed.cause, b.last.cause):
		return // lookups that waited for one request
	case s.path == "" && path == b.lastPath:
		return // the repository alone explains it
	}
	b.strikes = min(b.strikes+failed.strikes, strikeLimit)
	b.last, b.lastAt, b.lastPath = failed, bs.now(), path
}

func (bs *breakers) clear(s scope) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if b := bs.find(s); b != nil {
		b.strikes = 0
	}
}

// markSlow counts a lookup as overdue until the result is called.
func (bs *breakers) markSlow(s scope) (ended func()) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	b := bs.findOrAdd(s)
	b.slow++
	return func() {
		bs.mu.Lock()
		defer bs.mu.Unlock()
		b.slow--
	}
}

// isSilent reports whether a lookup is overdue, or the last one timed out.
func (bs *breakers) isSilent(s scope) bool {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	b := bs.find(s)
	return b != nil && (b.slow > 0 || b.strikes > 0 && b.last.timedOut())
}

// waitFor returns when done is closed, or after limit.
func waitFor(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}
