package record

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var errFull = errors.New("the disk is full")

// disk takes as many bytes as it has room for.
type disk struct {
	mu         sync.Mutex
	text       string
	room, lost int
}

func (d *disk) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := min(len(p), d.room)
	d.text, d.room = d.text+string(p[:n]), d.room-n
	if n < len(p) {
		return n, errFull
	}
	return n, nil
}

func (d *disk) dropped(lines int, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lost += lines
}

func (d *disk) free() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.room = 1 << 10
}

func (d *disk) expect(t *testing.T, text string, lost int) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := strings.ReplaceAll(d.text, "\n", " "); got != text || d.lost != lost {
		t.Errorf("got %q and %d lost, want %q and %d", got, d.lost, text, lost)
	}
}

func tenantByLetter(line string) tenant {
	if line[0] == 'P' {
		return policies
	}
	return tenant(line[0])
}

func TestWriteThatFailsPartWay(t *testing.T) {
	for _, c := range []struct {
		name string
		room int
		want string
		lost int
	}{
		{"at once", 0, "P1 P2 d3 ", 2},
		{"within a vital line", 1, "P P1 P2 d3 ", 2},
		{"after a vital line", 3, "P1 P2 d3 ", 2},
		{"within another line", 4, "P1 d P2 d3 ", 2},
		{"after both vital lines", 9, "P1 d1 P2 d3 ", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := &disk{room: c.room}
			j := &journal{sink: d, dropped: d.dropped}
			for _, line := range []string{"P1", "d1", "P2", "d2"} {
				j.add([]byte(line), tenantByLetter(line))
			}
			_, _ = j.flush(), j.flush()
			d.free()
			j.add([]byte("d3"), resolveAPI)
			if err := j.flush(); err != nil {
				t.Error(err)
			}
			d.expect(t, c.want, c.lost)
		})
	}
}

func TestVitalLineIsRetriedWithoutTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(disk)
		j := newJournal(d, d.dropped)
		j.add([]byte("P1"), policies)
		time.Sleep(time.Minute)
		d.free()
		time.Sleep(time.Minute)
		d.expect(t, "P1 ", 0)
		if err := errors.Join(j.close(t.Context()), j.close(t.Context())); err != nil {
			t.Error(err)
		}
	})
}

func TestCloseReportsAFailingSink(t *testing.T) {
	d := new(disk)
	j := newJournal(d, d.dropped)
	j.add([]byte("P1"), policies)
	if err := j.close(t.Context()); !errors.Is(err, errFull) {
		t.Errorf("got %v, want %v", err, errFull)
	}
}

func TestCloseGivesUpOnABlockedSink(t *testing.T) {
	d := new(disk)
	d.mu.Lock()
	defer d.mu.Unlock()
	j := newJournal(d, d.dropped)
	j.add([]byte("d1"), resolveAPI)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := j.close(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}
