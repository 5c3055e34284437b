package record

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// MaxBuffered bounds the records that wait for a slow sink.
	MaxBuffered = 4 << 20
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
	spare   []byte
	torn    bool
	lastErr error

	mu      sync.Mutex
	pending batch
}

// batch is whole lines, of which the vital ones must outlive a failed write.
type batch struct {
	text  []byte
	vital []span
}

type span struct{ start, end int }

func (b *batch) add(line []byte, vital bool) {
	start := len(b.text)
	b.text = append(append(b.text, line...), '\n')
	if vital {
		b.vital = append(b.vital, span{start, len(b.text) - 1})
	}
}

func (b *batch) extend(later batch) {
	for _, s := range later.vital {
		b.vital = append(b.vital, span{len(b.text) + s.start, len(b.text) + s.end})
	}
	b.text = append(b.text, later.text...)
}

// salvage returns the vital lines that do not end within the first written
// bytes, and the number of other such lines.
func (b *batch) salvage(written int) (kept batch, lost int) {
	for _, s := range b.vital {
		if s.end >= written {
			kept.add(b.text[s.start:s.end], true)
		}
	}
	return kept, bytes.Count(b.text[written:], []byte("\n")) - len(kept.vital)
}

func newJournal(sink io.Writer, dropped func(int, error)) *journal {
	j := &journal{sink: sink, dropped: dropped, wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	go j.run()
	return j
}

// add drops the line if the buffer is full, unless it is vital.
func (j *journal) add(line []byte, vital bool) {
	j.mu.Lock()
	fits := vital || len(j.pending.text) < MaxBuffered
	if fits {
		j.pending.add(line, vital)
	}
	j.mu.Unlock()
	if !fits {
		j.dropped(1, nil)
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
	j.pending = batch{text: j.spare[:0]}
	j.mu.Unlock()
	if j.spare = b.text; cap(j.spare) > MaxBuffered/4 {
		j.spare = nil
	}
	if len(b.text) == 0 {
		return nil
	}
	written, err := j.write(b.text)
	if err != nil {
		kept, lost := b.salvage(written)
		j.mu.Lock()
		kept.extend(j.pending)
		j.pending = kept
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
