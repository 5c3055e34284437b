// Package fair shares request slots or memory between tenants. Each waits in a line of
// its own, so its backlog is never ahead of a tenant that holds less.
package fair

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// maxWaiting bounds the line of one tenant.
const maxWaiting = 4096

// Rule reports whether a tenant that holds held may take more, if all tenants together then hold total.
type Rule func(held, total int64) bool

// Room is what tenants of type T share. It is safe for concurrent use.
type Room[T comparable] struct {
	permits Rule

	mu      sync.Mutex
	used    int64
	tenants map[T]*share // only those that hold something or wait
	clock   uint64
}

type share struct {
	held    int64
	waiting []waiter
	// served orders tenants that hold equally much.
	served uint64
}

type waiter struct {
	size int64
	// ready is closed once it has its room.
	ready chan struct{}
}

// New returns a Room that is all free.
func New[T comparable](permits Rule) *Room[T] {
	return &Room[T]{permits: permits, tenants: map[T]*share{}}
}

// Take waits for room, and reports false if ctx ends first or too many wait.
func (r *Room[T]) Take(ctx context.Context, tenant T, size int64) bool {
	r.mu.Lock()
	s := r.shareOf(tenant)
	if len(s.waiting) >= maxWaiting {
		r.mu.Unlock()
		return false
	}
	w := waiter{size: size, ready: make(chan struct{})}
	s.waiting = append(s.waiting, w)
	r.handOut()
	r.mu.Unlock()

	select {
	case <-w.ready:
		return true
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	place := slices.Index(s.waiting, w)
	if place < 0 { // it came at the same moment
		return true
	}
	s.waiting = slices.Delete(s.waiting, place, place+1)
	r.dropIfIdle(tenant)
	return false
}

// Release gives back what Take has given.
func (r *Room[T]) Release(tenant T, size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used -= size
	r.tenants[tenant].held -= size
	r.dropIfIdle(tenant)
	r.handOut()
}

func (r *Room[T]) shareOf(tenant T) *share {
	if r.tenants[tenant] == nil {
		r.clock++
		r.tenants[tenant] = &share{served: r.clock}
	}
	return r.tenants[tenant]
}

func (r *Room[T]) dropIfIdle(tenant T) {
	if s := r.tenants[tenant]; s.held == 0 && len(s.waiting) == 0 {
		delete(r.tenants, tenant)
	}
}

// handOut gives what is free to the waiting tenants that hold the least.
func (r *Room[T]) handOut() {
	for {
		var next *share
		for _, s := range r.tenants {
			if r.firstToFit(s) >= 0 && (next == nil || cmp.Or(cmp.Compare(s.held, next.held), cmp.Compare(s.served, next.served)) < 0) {
				next = s
			}
		}
		if next == nil {
			return
		}
		place := r.firstToFit(next)
		w := next.waiting[place]
		next.waiting = slices.Delete(next.waiting, place, place+1)
		close(w.ready)
		r.used += w.size
		r.clock++
		next.held += w.size
		next.served = r.clock
	}
}

// firstToFit is the place of the first in a tenant's line that the rule permits, or -1.
func (r *Room[T]) firstToFit(s *share) int {
	if !r.permits(s.held, r.used+1) { // spares going through a long line
		return -1
	}
	return slices.IndexFunc(s.waiting, func(w waiter) bool { return r.permits(s.held, r.used+w.size) })
}
