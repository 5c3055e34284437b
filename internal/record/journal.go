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
)

// journal writes lines in the background, in order, and never makes a caller wait
// for the sink.
type journal struct {
	sink    io.Writer
	dropped func(lines int, cause error)
	wake    chan struct{}
	stop    chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	pending []byte
	// vital is the part of pending that must outlive a failed write.
	vital []byte
}

func newJournal(sink io.Writer, dropped func(int, error)) *journal {
	j := &journal{sink: sink, dropped: dropped, wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	go j.run()
	return j
}

// add drops the line if the buffer is full, unless it is vital.
func (j *journal) add(line []byte, vital bool) {
	j.mu.Lock()
	fits := vital || len(j.pending) < MaxBuffered
	if fits {
		j.pending = append(append(j.pending, line...), '\n')
	}
	if vital {
		j.vital = append(append(j.vital, line...), '\n')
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
	var spare []byte
	for {
		select {
		case <-j.wake:
			spare = j.flush(spare)
			time.Sleep(linger)
		case <-j.stop:
			j.flush(spare)
			return
		}
	}
}

// flush swaps spare for the pending lines, and returns their buffer for reuse.
func (j *journal) flush(spare []byte) []byte {
	j.mu.Lock()
	batch, vital := j.pending, j.vital
	j.pending, j.vital = spare[:0], nil
	j.mu.Unlock()
	if len(batch) == 0 {
		return batch
	}
	if written, err := j.sink.Write(batch); err != nil {
		j.dropped(max(countLines(batch[written:])-countLines(vital), 0), err)
		var retry []byte
		if written > 0 && batch[written-1] != '\n' {
			retry = []byte("\n") // so that the torn line does not spoil the next
		}
		j.mu.Lock()
		j.pending = append(append(retry, vital...), j.pending...)
		j.vital = append(vital, j.vital...)
		j.mu.Unlock()
	}
	if cap(batch) > MaxBuffered/4 {
		return nil
	}
	return batch
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

func (j *journal) close(ctx context.Context) error {
	close(j.stop)
	select {
	case <-j.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the last records could not be written: %w", ctx.Err())
	}
}
