package record

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// MaxBuffered bounds the decisions that wait for a slow sink.
	MaxBuffered = 4 << 20
	// afterShedding leaves enough room that a flood seldom makes the buffer be sorted.
	afterShedding = MaxBuffered * 3 / 4
	// linger lets records gather, so that a busy server makes few system calls.
	linger = 10 * time.Millisecond
	// retryAfter paces the attempts at a failing sink while no record arrives.
	retryAfter = time.Second
)

// journal writes lines in the background, in order, and never makes a caller wait
// for the sink.
type journal struct {
	sink    io.Writer
	dropped func(lines int, cause error)
	wake    chan struct{}
	stop    chan struct{}
	stopped sync.Once
	done    chan struct{}

	// These belong to run until done is closed. torn is set while the sink ends
	// within a line.
	spare   batch
	torn    bool
	lastErr error

	mu      sync.Mutex
	pending batch
}

func newJournal(sink io.Writer, dropped func(int, error)) *journal {
	j := &journal{sink: sink, dropped: dropped, wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	go j.run()
	return j
}

// add makes room in a full buffer at the cost of the tenants that hold the most.
func (j *journal) add(line []byte, from tenant) {
	var lost int
	j.mu.Lock()
	j.pending.add(line, from)
	if j.pending.decisionBytes > MaxBuffered {
		lost = j.pending.shed(afterShedding)
	}
	j.mu.Unlock()
	if lost > 0 {
		j.dropped(lost, nil)
	}
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

func (j *journal) run() {
	defer close(j.done)
	var retry <-chan time.Time
	for {
		select {
		case <-j.wake:
		case <-retry:
		case <-j.stop:
			j.lastErr = j.flush()
			return
		}
		if j.flush() != nil {
			retry = time.After(retryAfter)
		}
		time.Sleep(linger)
	}
}

func (j *journal) flush() error {
	j.mu.Lock()
	b := j.pending
	j.pending = j.spare.emptied()
	j.mu.Unlock()
	if j.spare = b; cap(b.text) > MaxBuffered/4 {
		j.spare = batch{}
	}
	if len(b.text) == 0 {
		return nil
	}
	written, err := j.write(b.text)
	if err != nil {
		lost := b.salvage(written)
		j.spare = batch{} // b is in use again
		j.mu.Lock()
		b.extend(j.pending)
		j.pending = b
		j.mu.Unlock()
		j.dropped(lost, err)
	}
	return err
}

// write first ends a torn line, so that it does not spoil the next.
func (j *journal) write(text []byte) (int, error) {
	if j.torn {
		if _, err := io.WriteString(j.sink, "\n"); err != nil {
			return 0, err
		}
	}
	written, err := j.sink.Write(text)
	j.torn = written > 0 && text[written-1] != '\n'
	return written, err
}

func (j *journal) close(ctx context.Context) error {
	j.stopped.Do(func() { close(j.stop) })
	var err error
	select {
	case <-j.done:
		err = j.lastErr
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("the last records could not be written: %w", err)
	}
	return nil
}
