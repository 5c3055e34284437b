package registry

import (
	"cmp"
	"container/list"
	"context"
	"sync"
)

const (
	// MaxLookupsPerHost bounds the lookups under way at one registry.
	MaxLookupsPerHost = 32
	// MaxWaitingPerTenant bounds the lookups that wait for a slot there.
	MaxWaitingPerTenant = 4096
)

// Tenant is whoever gets one share of a registry: a namespace, or the resolve API.
type Tenant string

// slots shares the request slots of one host. A tenant gets a slot only while it holds fewer
// than are free. So one tenant takes half at most, each further one leaves some
// over, and a tenant that holds none gets any slot that is free.
type slots struct {
	mu      sync.Mutex
	used    int
	tenants map[Tenant]*share // only those that hold a slot or wait for one
	clock   uint64
}

type share struct {
	held    int
	waiting list.List // of chan struct{}, each closed when it has its slot
	// served orders tenants that hold equally many slots.
	served uint64
}

// take waits for a slot, and reports false if ctx ends first or too many wait.
func (t *slots) take(ctx context.Context, tenant Tenant) bool {
	t.mu.Lock()
	s := t.shareOf(tenant)
	if s.waiting.Len() >= MaxWaitingPerTenant {
		t.mu.Unlock()
		return false
	}
	ready := make(chan struct{})
	place := s.waiting.PushBack(ready)
	t.handOut()
	t.mu.Unlock()

	select {
	case <-ready:
		return true
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-ready: // it came at the same moment
		return true
	default:
		s.waiting.Remove(place)
		t.dropIfIdle(tenant)
		return false
	}
}

func (t *slots) release(tenant Tenant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.used--
	t.tenants[tenant].held--
	t.dropIfIdle(tenant)
	t.handOut()
}

func (t *slots) shareOf(tenant Tenant) *share {
	if t.tenants == nil {
		t.tenants = map[Tenant]*share{}
	}
	if t.tenants[tenant] == nil {
		t.clock++
		t.tenants[tenant] = &share{served: t.clock}
	}
	return t.tenants[tenant]
}

func (t *slots) dropIfIdle(tenant Tenant) {
	if s := t.tenants[tenant]; s.held == 0 && s.waiting.Len() == 0 {
		delete(t.tenants, tenant)
	}
}

// handOut gives free slots to the waiting tenants that hold the fewest.
func (t *slots) handOut() {
	for {
		var next *share
		for _, s := range t.tenants {
			if s.waiting.Len() > 0 && (next == nil || cmp.Or(cmp.Compare(s.held, next.held), cmp.Compare(s.served, next.served)) < 0) {
				next = s
			}
		}
		if next == nil || next.held >= MaxLookupsPerHost-t.used {
			return
		}
		ready, _ := next.waiting.Remove(next.waiting.Front()).(chan struct{})
		close(ready)
		t.used++
		t.clock++
		next.held++
		next.served = t.clock
	}
}
