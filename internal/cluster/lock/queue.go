package lock

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// maxWaiting bounds one namespace's versions that wait. Past it, the oldest is forgotten.
	maxWaiting = 64
	retryPause = 15 * time.Second
)

// versionQueue holds new versions of locks, until each is noted on the pins that it covers.
type versionQueue struct {
	mu      sync.Mutex
	waiting map[string][]*Lock
	arrived chan struct{}
}

func (q *versionQueue) add(locks ...*Lock) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range locks {
		queue := q.waiting[l.Namespace]
		queue = append(queue, l)
		q.waiting[l.Namespace] = queue[max(0, len(queue)-maxWaiting):]
	}
	select {
	case q.arrived <- struct{}{}:
	default:
	}
}

// take returns the oldest of each namespace, so that none waits for another's flood.
func (q *versionQueue) take() []*Lock {
	q.mu.Lock()
	defer q.mu.Unlock()
	var locks []*Lock
	for namespace, queue := range q.waiting {
		locks = append(locks, queue[0])
		if q.waiting[namespace] = queue[1:]; len(queue) == 1 {
			delete(q.waiting, namespace)
		}
	}
	return locks
}

// deliver passes each version to remember. One that fails is tried again after a pause.
func (q *versionQueue) deliver(ctx context.Context, log *slog.Logger, remember func(context.Context, *Lock) error) {
	failed := &versionQueue{waiting: map[string][]*Lock{}}
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.arrived:
		case <-retry:
			for _, queue := range failed.waiting {
				q.add(queue...)
			}
			clear(failed.waiting)
			retry = nil
		}
		for locks := q.take(); locks != nil && ctx.Err() == nil; locks = q.take() {
			for _, l := range locks {
				err := remember(ctx, l)
				if err == nil || ctx.Err() != nil {
					continue
				}
				if failed.add(l); retry == nil {
					retry = time.After(retryPause)
					log.Warn("cannot note on pins that a lock covers them; under requireLock, its next change would stop their revisions",
						"namespace", l.Namespace, "lock", l.Name, "error", err)
				}
			}
		}
	}
}
