package registry

import (
	"sync"
	"time"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
)

const (
	// firstPause follows a 429 with no Retry-After. It doubles up to CutOffFor.
	firstPause = time.Second
	// leastPause stands in for a Retry-After of about zero.
	leastPause = 20 * time.Millisecond

	// A lookup stops waiting after this many requests to wait, with no answer between.
	maxRateLimits  = 10
	maxBusyReplies = 3
)

// holds remember who has been asked to wait: a login after a 429, and a repository
// after a 5xx with Retry-After.
type holds struct {
	now func() time.Time
	// patience is how long a scope may be held, with no answer between, before lookups stop waiting.
	patience time.Duration

	mu     sync.Mutex // makes reading and replacing an entry one step
	scopes cache.Cache[scope, hold]
}

type hold struct {
	failure      *failure
	since, until time.Time
	// count is the number of pauses in a row, the first of which began at since.
	count int
}

func newHolds(now func() time.Time, patience time.Duration) *holds {
	return &holds{now: now, patience: patience, scopes: cache.New[scope, hold](maxScopes, now)}
}

// start holds a scope after a request to wait.
func (hs *holds) start(s scope, failed *failure) *failure {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	now := hs.now()
	entry, ok := hs.scopes.Get(s)
	h := entry.Value
	switch {
	case !ok || h.count == 0:
		h.since, h.count = now, 1
	case !now.Before(h.until): // otherwise the request was under way when the pause began
		h.count++
	}
	pause := failed.retryAfter
	if pause == 0 {
		pause = min(firstPause<<min(h.count-1, maxRateLimits), CutOffFor)
	}
	if until := now.Add(pause); until.After(h.until) {
		h.until = until
	}
	h.failure = failed
	hs.scopes.Put(s, h, h.until.Sub(now)+failuresLast)
	return hs.refusalOf(h)
}

// answered notes that a request has got through. A pause that is under way goes on.
func (hs *holds) answered(s scope) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if entry, ok := hs.scopes.Get(s); ok && entry.Value.count > 0 {
		h := entry.Value
		h.since, h.count = hs.now(), 0
		hs.scopes.Put(s, h, h.until.Sub(h.since))
	}
}

// refusal is nil unless the scope is held.
func (hs *holds) refusal(s scope) *failure {
	if entry, ok := hs.scopes.Get(s); ok && hs.now().Before(entry.Value.until) {
		return hs.refusalOf(entry.Value)
	}
	return nil
}

func (hs *holds) refusalOf(h hold) *failure {
	left := max(h.until.Sub(hs.now()), leastPause)
	refused := fail(h.failure.Reason, "%s (next try in %s)", h.failure.Detail, max(left.Round(time.Second), time.Second))
	most := maxBusyReplies
	if h.failure.Reason == image.RateLimited {
		most = maxRateLimits
	}
	if h.count < most && h.until.Sub(h.since) <= hs.patience {
		refused.waitOut = left
	}
	return refused
}
