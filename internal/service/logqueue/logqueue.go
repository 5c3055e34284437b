// Package logqueue keeps a stuck reader of the log from stopping those who write it.
package logqueue

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
)

// MaxQueued bounds the bytes that wait. The line that passes it is still taken.
const MaxQueued = 1 << 20

// Writer passes each Write on as one line, in order and in the background.
type Writer struct {
	sink    io.Writer
	dropped atomic.Uint64

	mu     sync.Mutex
	lines  [][]byte
	queued int
	// written is open while lines wait.
	written chan struct{}
}

// New returns a Writer to sink. It needs no closing.
func New(sink io.Writer) *Writer {
	w := &Writer{sink: sink, written: make(chan struct{})}
	close(w.written)
	return w
}

// Write never waits and never fails. It drops the line if the queue is full.
func (w *Writer) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queued >= MaxQueued {
		w.dropped.Add(1)
		return len(line), nil
	}
	w.lines = append(w.lines, bytes.Clone(line))
	w.queued += len(line)
	if len(w.lines) == 1 {
		w.written = make(chan struct{})
		go w.drain()
	}
	return len(line), nil
}

func (w *Writer) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer close(w.written)
	for len(w.lines) > 0 {
		line := w.lines[0]
		w.mu.Unlock()
		if _, err := w.sink.Write(line); err != nil {
			w.dropped.Add(1)
		}
		w.mu.Lock()
		w.queued -= len(line)
		w.lines[0], w.lines = nil, w.lines[1:]
	}
}

// Written is closed once no line waits.
func (w *Writer) Written() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.written
}

// Dropped counts the lines lost to a full queue or a failed write.
func (w *Writer) Dropped() uint64 { return w.dropped.Load() }
