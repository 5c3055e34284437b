package reload_test

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"pinner.dev/pinner/internal/service/reload"
)

func watchWriters(t *testing.T) *watched {
	w := watchOld(t)
	if !reload.SeesWriters(w.path) {
		t.Skip("this system has no file leases")
	}
	return w
}

// begin writes the first half of "new", and returns what writes the rest.
func (w *watched) begin(path string) (finish func()) {
	file, err := os.Create(path)
	w.must(err)
	_, err = file.WriteString("ne")
	w.must(err)
	return func() {
		_, err := file.WriteString("w")
		w.must(err, file.Close())
	}
}

func TestOpenWriterIsWaitedForAndReported(t *testing.T) {
	for name, suffix := range map[string]string{"in place": "", "as a new file": ".new"} {
		t.Run(name, func(t *testing.T) {
			w := watchWriters(t)
			finish := w.begin(w.path + suffix)
			w.must(os.Rename(w.path+suffix, w.path))
			w.keepsOld(20)
			w.poll(true, reload.ErrHeldOpen, "old")
			w.keepsOld(100)
			finish()
			w.keepsOld(10)
			w.poll(true, nil, "new")
		})
	}
}

func TestWriterThatClosesBetweenHalves(t *testing.T) {
	w := watchWriters(t)
	for _, part := range []string{"ne", "new"} {
		w.writeInPlace(part)
		w.keepsOld(10)
	}
	w.poll(true, nil, "new")
}

func TestStartWaitsForAWriter(t *testing.T) {
	w := watchWriters(t)
	synctest.Test(t, func(t *testing.T) {
		finish := w.begin(w.path)
		if _, err := reload.Open(nil, time.Second, w.path); !errors.Is(err, reload.ErrHeldOpen) {
			t.Errorf("got %v, want %v", err, reload.ErrHeldOpen)
		}
		time.AfterFunc(2500*time.Millisecond, finish)
		w.open()
		w.poll(false, nil, "new")
	})
}
