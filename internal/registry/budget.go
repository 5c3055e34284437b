package registry

import (
	"context"

	"golang.org/x/sync/semaphore"

	"pinner.dev/pinner/internal/registry/fair"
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

// budget shares memory for large blobs.
type budget struct {
	held *fair.Room[Tenant]
	// visits needs no fairness: nothing waits for a registry while it holds a part.
	visits *semaphore.Weighted
}

func newBudget() *budget {
	return &budget{held: fair.New[Tenant](mayHold), visits: semaphore.NewWeighted(MaxVisitedBytes)}
}

// mayHold asks of a tenant's first blob only room for itself. Its further ones must leave half
// of all free, so slow downloads of one tenant, or of two, always leave room for another's.
func mayHold(held, total int64) bool {
	return total <= MaxHeldBytes/2 || held == 0 && total <= MaxHeldBytes
}

// hold waits for room to download a blob. It reports false if ctx ends first.
func (b *budget) hold(ctx context.Context, tenant Tenant, size int64) (release func(), ok bool) {
	if size <= LargeBlobSize {
		return func() {}, true
	}
	if !b.held.Take(ctx, tenant, size) {
		return nil, false
	}
	return func() { b.held.Release(tenant, size) }, true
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
