package credentials

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/cache"
)

const (
	maxRemembered = 2048
	// retryAfter is how long a source that failed is left alone.
	retryAfter = 5 * time.Second
	// oldCopyPatience is how long a pod waits for a new copy if there is an old one.
	oldCopyPatience = time.Second
)

var errNoAnswer = errors.New("no answer in time")

// memo remembers what one kind of source has said. While the source fails, the
// last good copy stands in.
type memo[K comparable, V any] struct {
	readings *cache.Cache[K, reading[V]]
	now      func() time.Time
	read     func(context.Context, K) (V, time.Duration, error)
	timeout  time.Duration
	// rest is the least time between two reads that refusals bring about.
	rest time.Duration
	// size, if set, bounds the memo by bytes too; grown is their sum.
	size  func(V) int
	grown atomic.Int64
}

type reading[V any] struct {
	value V
	err   error
	// standsIn is set if value is the last good copy, from before err.
	standsIn bool
}

// result hides err behind an old copy until a registry has refused that.
func (r reading[V]) result(refused bool) (V, error) {
	if r.standsIn && !refused {
		return r.value, nil
	}
	return r.value, r.err
}

func newMemo[K comparable, V any](now func() time.Time, timeout, rest time.Duration, read func(context.Context, K) (V, time.Duration, error)) *memo[K, V] {
	return &memo[K, V]{readings: cache.New[K, reading[V]](maxRemembered, now), now: now, read: read, timeout: timeout, rest: rest}
}

// get reads again what has expired or was read before since, the time of a refusal.
// If ctx has already ended, it gives only what needs no reading. An error may come
// with an old copy.
func (m *memo[K, V]) get(ctx context.Context, key K, since time.Time) (V, error) {
	old, held := m.readings.Stale(key)
	now, refused := m.now(), !since.IsZero()
	outdated := func(e cache.Entry[reading[V]]) bool { return e.At.Before(since) && now.Sub(e.At) >= m.rest }
	switch {
	case held && now.Before(old.Expires) && !outdated(old):
		return old.Value.result(refused)
	case ctx.Err() != nil:
		return *new(V), errNoAnswer
	}
	m.readings.RemoveIf(key, outdated)
	hasCopy := held && (old.Value.err == nil || old.Value.standsIn)
	failed := func(err error) reading[V] { return reading[V]{value: old.Value.value, err: err, standsIn: hasCopy} }
	if hasCopy && !refused {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, oldCopyPatience)
		defer cancel()
	}
	entry, err := m.readings.Load(ctx, key, func(ctx context.Context) (reading[V], time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, m.timeout)
		defer cancel()
		value, ttl, err := m.read(ctx, key)
		switch {
		case err == nil:
			m.account(old.Value.value, value)
			return reading[V]{value: value}, ttl, nil
		case ctx.Err() != nil:
			err = errNoAnswer
		}
		return failed(err), retryAfter, nil
	})
	if err != nil {
		return failed(errNoAnswer).result(refused)
	}
	return entry.Value.result(refused)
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
