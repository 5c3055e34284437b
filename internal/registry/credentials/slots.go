package credentials

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// tenant is whoever a read is charged to: usually a namespace.
type tenant string

// slots bounds the reads of a source that run at once. A tenant waits in a line of
// its own for its share, so its backlog is never ahead of another tenant's read.
type slots struct {
	all   *semaphore.Weighted
	share int64

	mu    sync.Mutex
	lines map[tenant]*line
}

// line exists while its tenant has a read that waits or runs.
type line struct {
	slots *semaphore.Weighted
	reads int
}

func newSlots(total, share int64) *slots {
	return &slots{all: semaphore.NewWeighted(total), share: share, lines: map[tenant]*line{}}
}

// do calls read once p has a slot, unless ctx ends first. A nil slots sets no bound.
func (t *slots) do(ctx context.Context, p tenant, read func() error) error {
	if t == nil {
		return read()
	}
	own := t.join(p)
	defer t.leave(p)
	if err := own.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer own.slots.Release(1)
	if err := t.all.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.all.Release(1)
	return read()
}

func (t *slots) join(p tenant) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines[p] == nil {
		t.lines[p] = &line{slots: semaphore.NewWeighted(t.share)}
	}
	t.lines[p].reads++
	return t.lines[p]
}

func (t *slots) leave(p tenant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines[p].reads--
	if t.lines[p].reads == 0 {
		delete(t.lines, p)
	}
}
