package server

import (
	"log/slog"
	"net/http"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/registry"
)

const (
	// MaxBodySize holds two objects of the API server's 3 MiB, with escaping.
	MaxBodySize = 16 << 20
	// MaxAPIBodySize holds a full batch of the longest references.
	MaxAPIBodySize = 2 << 20
	// MaxAdmissionRequests is above the 600 requests of all kinds that an API server
	// runs at once by default. It retries one that is shed.
	MaxAdmissionRequests = 1024
	// MaxAPIRequests bounds the requests under way at /v1.
	MaxAPIRequests = 128
	// MaxHeaderSize bounds a request's line and headers.
	MaxHeaderSize = 32 << 10
	// ReadTimeout is how long a client may take to send a request.
	ReadTimeout = 10 * time.Second

	// Bodies under this size, which is nearly all, are read into pooled buffers.
	smallBody = 64 << 10
	// Requests with more than fewImages share a quota.
	fewImages          = 16
	maxAdmissionImages = workload.MaxItems + 4096
	maxAPIImages       = 8192
	// maxAPILookups holds for all registries together. It is one tenant's share of one.
	maxAPILookups = registry.MaxLookupsPerHost / 2
	apiTimeout    = time.Minute
)

// MaxConnections is above the requests that the routes take, so that an overload
// is answered with 429 before any connection is closed.
func (r Routes) MaxConnections() int {
	if r.Admission {
		return MaxAdmissionRequests + 2*MaxAPIRequests
	}
	return 2 * MaxAPIRequests
}

// HTTPServer returns a server with pinner's limits on connections.
func HTTPServer(handler http.Handler, maxConnections int, log *slog.Logger) *http.Server {
	conns := newConnections(maxConnections)
	return &http.Server{
		Handler:      handler,
		ReadTimeout:  ReadTimeout,
		WriteTimeout: apiTimeout + 2*ReadTimeout,
		// Longer than the API server's 90 s, so that it is the one to hang up and
		// never sends a request into a connection that is closing.
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: MaxHeaderSize,
		ConnState:      conns.track,
		ConnContext:    conns.attach,
		ErrorLog:       slog.NewLogLogger(sparingly(log.Handler()), slog.LevelWarn),
	}
}
