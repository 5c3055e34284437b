package credentials

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// party is whoever a read is charged to: usually a namespace.
type party string

// turns bounds the reads of a source that run at once. A party waits in a line of
// its own for its share, so its backlog is never ahead of another party's read.
type turns struct {
	all   *semaphore.Weighted
	share int64

	mu    sync.Mutex
	lines map[party]*line
}

// line exists while its party has a read that waits or runs.
type line struct {
	slots *semaphore.Weighted
	reads int
}

func newTurns(total, share int64) *turns {
	return &turns{all: semaphore.NewWeighted(total), share: share, lines: map[party]*line{}}
}

// do calls read in p's turn, unless ctx ends first. A nil turns sets no bound.
func (t *turns) do(ctx context.Context, p party, read func() error) error {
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

func (t *turns) join(p party) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines[p] == nil {
		t.lines[p] = &line{slots: semaphore.NewWeighted(t.share)}
	}
	t.lines[p].reads++
	return t.lines[p]
}

func (t *turns) leave(p party) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines[p].reads--
	if t.lines[p].reads == 0 {
		delete(t.lines, p)
	}
}
