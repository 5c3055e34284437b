package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// connections bounds those of one listener. At the limit it closes the oldest that
// has never sent a whole request, or else the one that has been idle longest. To
// stop accepting instead would let slow clients shut out the API server.
type connections struct {
	mu             sync.Mutex
	limit          int
	unproven, idle *simplelru.LRU[net.Conn, struct{}]
	busy           map[net.Conn]struct{}
}

func newConnections(limit int) *connections {
	unproven, _ := simplelru.NewLRU[net.Conn, struct{}](2*limit, nil) // fails only for a size below 1
	idle, _ := simplelru.NewLRU[net.Conn, struct{}](2*limit, nil)
	return &connections{limit: limit, unproven: unproven, idle: idle, busy: map[net.Conn]struct{}{}}
}

type busyKey struct{}

func (cs *connections) attach(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, busyKey{}, func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if cs.idle.Remove(conn) || cs.unproven.Remove(conn) {
			cs.busy[conn] = struct{}{}
		}
	})
}

// markBusy keeps a request's connection open until it has been answered.
func markBusy(req *http.Request) {
	if mark, ok := req.Context().Value(busyKey{}).(func()); ok {
		mark()
	}
}

func (cs *connections) track(conn net.Conn, state http.ConnState) {
	var oldest net.Conn
	cs.mu.Lock()
	_, wasBusy := cs.busy[conn]
	delete(cs.busy, conn)
	switch {
	case state == http.StateClosed:
		cs.idle.Remove(conn)
		cs.unproven.Remove(conn)
	case wasBusy:
		cs.idle.Add(conn, struct{}{})
	case state == http.StateNew:
		from := cs.unproven
		if from.Len() < cs.limit/8 && cs.idle.Len() > 0 { // newcomers need room too
			from = cs.idle
		}
		if cs.unproven.Add(conn, struct{}{}); cs.unproven.Len()+cs.idle.Len()+len(cs.busy) > cs.limit {
			oldest, _, _ = from.RemoveOldest()
		}
	}
	cs.mu.Unlock()
	if secure, ok := oldest.(*tls.Conn); ok { // whose own Close can wait for the peer
		oldest = secure.NetConn()
	}
	if oldest != nil {
		_ = oldest.Close()
	}
}

// throttledLog lets a line through now and then: anyone can fail a TLS handshake.
type throttledLog struct {
	slog.Handler
	pace *rate.Limiter
}

func sparingly(h slog.Handler) slog.Handler { return throttledLog{h, rate.NewLimiter(1, 10)} }

func (s throttledLog) Enabled(ctx context.Context, level slog.Level) bool {
	return s.Handler.Enabled(ctx, level) && s.pace.Allow()
}
