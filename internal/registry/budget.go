package registry

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// LargeBlobSize is the size above which a blob waits for memory.
	LargeBlobSize = 256 << 10
	// MaxHeldBytes bounds the large blobs of all tenants, from their download to the end of their visit.
	MaxHeldBytes = 4 * MaxBlobSize
	// MaxVisitedBytes bounds those being visited, since verifying a blob allocates 13 times
	// its size. A larger blob is visited alone.
	MaxVisitedBytes = 8 << 20
	// longListBytes is what a search with lists above LargeBlobSize counts for: three tenants can have one each.
	// Lists have a budget of their own, since they are held while their blobs wait.
	longListBytes = MaxHeldBytes / 3
)

// budget shares memory for large blobs. A tenant's first blob needs only room for itself.
// Its further ones must leave half of all free, so slow downloads of one tenant, or of
// two, always leave room for another's.
type budget struct {
	// visits needs no fairness: nothing waits for a registry while it holds a part.
	visits *semaphore.Weighted

	mu     sync.Mutex
	used   int64
	heldBy map[Tenant]int64
	// freed is closed and replaced by each release.
	freed chan struct{}
}

func newBudget() *budget {
	return &budget{visits: semaphore.NewWeighted(MaxVisitedBytes), heldBy: map[Tenant]int64{}, freed: make(chan struct{})}
}

// hold waits for room to download a blob. It reports false if ctx ends first.
func (b *budget) hold(ctx context.Context, tenant Tenant, size int64) (release func(), ok bool) {
	if size <= LargeBlobSize {
		return func() {}, true
	}
	for {
		taken, freed := b.try(tenant, size)
		if taken {
			return func() { b.release(tenant, size) }, true
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, false
		}
	}
}

func (b *budget) try(tenant Tenant, size int64) (taken bool, freed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := int64(MaxHeldBytes)
	if b.heldBy[tenant] > 0 {
		limit /= 2
	}
	if b.used+size > limit {
		return false, b.freed
	}
	b.used += size
	b.heldBy[tenant] += size
	return true, nil
}

func (b *budget) release(tenant Tenant, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= size
	b.heldBy[tenant] -= size
	if b.heldBy[tenant] == 0 {
		delete(b.heldBy, tenant)
	}
	close(b.freed)
	b.freed = make(chan struct{})
}

// visit waits for room to verify a blob. It reports false if ctx ends first.
func (b *budget) visit(ctx context.Context, size int64) (release func(), ok bool) {
	if size <= LargeBlobSize {
		return func() {}, true
	}
	weight := min(size, MaxVisitedBytes)
	if b.visits.Acquire(ctx, weight) != nil {
		return nil, false
	}
	return func() { b.visits.Release(weight) }, true
}
