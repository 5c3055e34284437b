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

// connections bounds those of one listener. At the limit it closes the one that
// has gone longest without a request. To stop accepting instead would let idle
// connections shut out the API server and the probes.
type connections struct {
	mu    sync.Mutex
	limit int
	// idle also has those that have not yet sent a whole header.
	idle   *simplelru.LRU[net.Conn, struct{}]
	active map[net.Conn]struct{}
}

func newConnections(limit int) *connections {
	idle, _ := simplelru.NewLRU[net.Conn, struct{}](2*limit, nil) // fails only for a size below 1
	return &connections{limit: limit, idle: idle, active: map[net.Conn]struct{}{}}
}

func (cs *connections) track(conn net.Conn, state http.ConnState) {
	var oldest net.Conn
	cs.mu.Lock()
	cs.idle.Remove(conn)
	delete(cs.active, conn)
	switch state {
	case http.StateActive:
		cs.active[conn] = struct{}{}
	case http.StateNew, http.StateIdle:
		if cs.idle.Add(conn, struct{}{}); cs.idle.Len()+len(cs.active) > cs.limit {
			oldest, _, _ = cs.idle.RemoveOldest()
		}
	default:
	}
	cs.mu.Unlock()
	if secure, ok := oldest.(*tls.Conn); ok { // whose own Close can wait for the peer
		oldest = secure.NetConn()
	}
	if oldest != nil {
		_ = oldest.Close()
	}
}

// sparse lets a line through now and then: anyone can fail a TLS handshake.
type sparse struct {
	slog.Handler
	pace *rate.Limiter
}

func sparingly(h slog.Handler) slog.Handler { return sparse{h, rate.NewLimiter(1, 10)} }

func (s sparse) Enabled(ctx context.Context, level slog.Level) bool {
	return s.Handler.Enabled(ctx, level) && s.pace.Allow()
}
