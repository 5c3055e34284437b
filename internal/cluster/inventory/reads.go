package inventory

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/lock"
)

const (
	// Each namespace has its own rate, so that none waits for another's flood.
	readsPerSecond = 5
	readTimeout    = 2 * time.Second
	maxNamespaces  = 4096
)

// reads lists a namespace's locks for callers who cannot take the watch's word. Callers
// share a list only if it begins after they have arrived.
type reads struct {
	list func(ctx context.Context, namespace string) (lock.Locks, error)

	mu    sync.Mutex
	paces cache.Cache[string, *rate.Limiter]
	// waiting has the lists that have not begun.
	waiting map[string]*read
}

type read struct {
	done  chan struct{}
	locks lock.Locks
	err   error
}

func newReads(list func(context.Context, string) (lock.Locks, error), now func() time.Time) *reads {
	return &reads{list: list, paces: cache.New[string, *rate.Limiter](maxNamespaces, now), waiting: map[string]*read{}}
}

func (rs *reads) await(ctx context.Context, namespace string) (lock.Locks, error) {
	r := rs.join(context.WithoutCancel(ctx), namespace)
	select {
	case <-r.done:
		return r.locks, r.err
	case <-ctx.Done():
		return lock.Locks{}, ctx.Err()
	}
}

func (rs *reads) join(ctx context.Context, namespace string) *read {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.waiting[namespace]; r != nil {
		return r
	}
	pace, ok := rs.paces.Stale(namespace)
	if !ok {
		pace.Value = rate.NewLimiter(readsPerSecond, readsPerSecond)
		rs.paces.Put(namespace, pace.Value, 0)
	}
	r, delay := &read{done: make(chan struct{})}, pace.Value.Reserve().Delay()
	rs.waiting[namespace] = r
	time.AfterFunc(delay, func() {
		defer close(r.done)
		rs.mu.Lock()
		delete(rs.waiting, namespace)
		rs.mu.Unlock()
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		r.locks, r.err = rs.list(ctx, namespace)
	})
	return r
}
