package logqueue_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"testing/synctest"

	"pinner.dev/pinner/internal/service/logqueue"
)

func TestStuckReaderCostsOnlyTheNewestLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, fit = 1024, logqueue.MaxQueued / 1024
		out, in := io.Pipe()
		w := logqueue.New(in)
		var want bytes.Buffer
		for i := range fit + 7 {
			_, _ = fmt.Fprintf(w, "%*d\n", size-1, i)
			if i < fit {
				fmt.Fprintf(&want, "%*d\n", size-1, i)
			}
		}
		synctest.Wait()
		select {
		case <-w.Written():
			t.Error("the lines count as written")
		default:
		}
		go func() {
			<-w.Written()
			_, _ = io.WriteString(w, "later\n")
			<-w.Written()
			_ = in.Close()
		}()
		if got, _ := io.ReadAll(out); string(got) != want.String()+"later\n" || w.Dropped() != 7 {
			t.Errorf("got %d bytes and %d drops, want the first %d lines, the later one and 7 drops", len(got), w.Dropped(), fit)
		}
	})
}

func TestFailedWriteIsCounted(t *testing.T) {
	out, in := io.Pipe()
	_ = out.Close()
	w := logqueue.New(in)
	_, err := io.WriteString(w, "line\n")
	if <-w.Written(); err != nil || w.Dropped() != 1 {
		t.Errorf("got %v and %d drops, want no error and 1", err, w.Dropped())
	}
}
