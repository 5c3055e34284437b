package source

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"pinner.dev/pinner/internal/image"
)

const (
	// maxParallel is twice the bound per registry, so that one that hangs leaves
	// room for the others.
	maxParallel = 64
	// Past maxGoroutines in all, a request looks its images up one by one. To wait
	// for a slot would let a registry that hangs hold up the others.
	maxGoroutines = 2048
)

// Pace bounds the lookups of one request.
type Pace struct {
	// Slots, if set, bounds the lookups of all requests that share it.
	Slots chan struct{}
	// Progress, if set, is told of lookups as they start and finish, from any goroutine.
	Progress func(started, finished int)
	// Deadline is when a server's answer is due, or zero. Most requests wait for nothing, and so need no timer.
	Deadline time.Time

	hasWaited bool
	// goroutines counts those of all requests.
	goroutines *atomic.Int32
}

// InParallel runs n lookups within the deadline and the slots. For each, it
// returns nil, or why it did not run to its end.
func (s *Pace) InParallel(ctx context.Context, n int, lookup func(ctx context.Context, i int)) []*image.Problem {
	if !s.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, s.Deadline)
		defer cancel()
		s.hasWaited = true
	}
	failures := make([]*image.Problem, n)
	s.report(n, 0)
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i := range n {
		if !s.takeSlot(ctx) {
			failures[i] = image.Problemf(image.Unavailable, "time ran out behind other lookups; try again, with fewer images or a maxAge")
			s.report(0, 1)
			continue
		}
		work := func() error {
			defer func() { // no HTTP server's recovery covers this goroutine
				if cause := recover(); cause != nil {
					failures[i] = image.Problemf(image.Unavailable, "internal error: %v; try again", cause)
				}
				s.report(0, 1)
				s.freeSlot()
				s.goroutines.Add(-1)
			}()
			lookup(ctx, i)
			return nil
		}
		if s.goroutines.Add(1) > maxGoroutines {
			_ = work()
		} else {
			group.Go(work)
		}
	}
	_ = group.Wait() // no work fails
	return failures
}

// WithHalfOfItsTime bounds work that an admission request can do without, so that time is left for the rest.
func (s *Pace) WithHalfOfItsTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.Deadline.IsZero() {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, time.Until(s.Deadline)/2)
}

// HasWaited reports whether a request with a Deadline has run any lookup.
func (s *Pace) HasWaited() bool { return s.hasWaited }

func (s *Pace) takeSlot(ctx context.Context) bool {
	if s.Slots == nil {
		return true
	}
	select {
	case s.Slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Pace) freeSlot() {
	if s.Slots != nil {
		<-s.Slots
	}
}

func (s *Pace) report(started, finished int) {
	if s.Progress != nil {
		s.Progress(started, finished)
	}
}
