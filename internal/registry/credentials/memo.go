package credentials

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/registry/fair"
)

const (
	maxRemembered = 2048
	// retryAfter is how long a source that failed is left alone.
	retryAfter = 5 * time.Second
	// oldCopyPatience is how long a pod waits for a new copy if there is an old one.
	oldCopyPatience = time.Second
)

var errNoAnswer = errors.New("no answer in time")

// tenant is whoever a read is charged to: usually a namespace.
type tenant string

// newSlots bounds the reads of a source that run at once: in all, and for one tenant.
func newSlots(inAll, each int64) *fair.Room[tenant] {
	return fair.New[tenant](func(held, total int64) bool { return held < each && total <= inAll })
}

// memo remembers what one kind of source has said. While the source fails, the
// last good copy stands in.
type memo[K comparable, V any] struct {
	readings cache.Cache[K, reading[V]]
	// flights only joins reads of one key, so readings keeps serving while they run.
	flights cache.Cache[K, reading[V]]
	slots   *fair.Room[tenant] // nil sets no bound
	now     func() time.Time
	read    func(context.Context, K) (V, time.Duration, error)
	timeout time.Duration
	// rest is the least time between two reads that refusals bring about.
	rest time.Duration
	// size, if set, bounds the memo by bytes too; grown is their sum.
	size  func(V) int
	grown atomic.Int64
}

type reading[V any] struct {
	value V
	err   error
	began time.Time
	// standsIn is set if value is the last good copy, from before err.
	standsIn bool
}

func (r reading[V]) isUsable() bool { return r.err == nil || r.standsIn }

// after is what is left of r once a new read has failed with err.
func (r reading[V]) after(err error) reading[V] {
	return reading[V]{value: r.value, err: err, standsIn: r.isUsable()}
}

// result hides err behind an old copy until a registry has refused that.
func (r reading[V]) result(refused bool) (V, error) {
	if r.standsIn && !refused {
		return r.value, nil
	}
	return r.value, r.err
}

func newMemo[K comparable, V any](now func() time.Time, timeout, rest time.Duration, read func(context.Context, K) (V, time.Duration, error)) *memo[K, V] {
	return &memo[K, V]{
		readings: cache.New[K, reading[V]](maxRemembered, now),
		flights:  cache.New[K, reading[V]](1, now),
		now:      now, read: read, timeout: timeout, rest: rest,
	}
}

// get reads again what has expired or was read before since, the time of a refusal.
// If ctx has already ended, it gives only what needs no reading. An error may come
// with an old copy.
func (m *memo[K, V]) get(ctx context.Context, asker tenant, key K, since time.Time) (V, error) {
	refused := !since.IsZero()
	old, current := m.held(key, since)
	switch {
	case current:
		return old.result(refused)
	case ctx.Err() != nil:
		return *new(V), errNoAnswer
	}
	if old.isUsable() && !refused {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, oldCopyPatience)
		defer cancel()
	}
	entry, err := m.flights.Load(ctx, key, func(ctx context.Context) (reading[V], time.Duration, error) {
		// Another read may have landed since the check above.
		if landed, current := m.held(key, since); current {
			return landed, 0, nil
		}
		return m.renew(ctx, asker, key, old), 0, nil
	})
	if err != nil {
		return old.after(errNoAnswer).result(refused)
	}
	return entry.Value.result(refused)
}

// held returns the last reading of key, and whether it needs no renewal.
func (m *memo[K, V]) held(key K, since time.Time) (reading[V], bool) {
	entry, ok := m.readings.Stale(key)
	if !ok {
		return reading[V]{err: errNoAnswer}, false
	}
	now := m.now()
	outdated := entry.Value.began.Before(since) && now.Sub(entry.Value.began) >= m.rest
	return entry.Value, now.Before(entry.Expires) && !outdated
}

// renew reads key, and remembers the outcome.
func (m *memo[K, V]) renew(ctx context.Context, asker tenant, key K, old reading[V]) reading[V] {
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	began := m.now()
	value, ttl, err := m.readWithSlot(ctx, asker, key)
	next := reading[V]{value: value}
	switch {
	case err == nil:
		m.account(old.value, next.value)
	case ctx.Err() != nil:
		next, ttl = old.after(errNoAnswer), retryAfter
	default:
		next, ttl = old.after(err), retryAfter
	}
	next.began = began
	m.readings.Put(key, next, ttl)
	return next
}

func (m *memo[K, V]) readWithSlot(ctx context.Context, asker tenant, key K) (V, time.Duration, error) {
	if m.slots != nil {
		if !m.slots.Take(ctx, asker, 1) {
			return *new(V), 0, errNoAnswer
		}
		defer m.slots.Release(asker, 1)
	}
	return m.read(ctx, key)
}

// account starts afresh once the values may take too much memory. It does not hear
// of evictions, so it errs toward reading again.
func (m *memo[K, V]) account(old, value V) {
	if m.size != nil && m.grown.Add(int64(m.size(value)-m.size(old))) > maxSecretBytes {
		m.grown.Store(0)
		m.readings.Resize(1)
		m.readings.Resize(maxRemembered)
	}
}
