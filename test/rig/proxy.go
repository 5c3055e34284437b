package rig

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"pinner.dev/pinner/internal/testing/registrytest"
)

// Proxy stands before a server, and delays or fails requests on demand.
type Proxy struct {
	Host string
	// Kubeconfig is set for the proxy of an API server. It is an administrator's.
	Kubeconfig string

	interceptor atomic.Pointer[registrytest.Interceptor]
}

// StartProxy returns a Proxy that lets everything through to the API server.
func (c *Cluster) StartProxy() *Proxy {
	c.tb.Helper()
	p := startProxy(c.tb, c.address, c.certs)
	p.Kubeconfig = WriteFile(c.tb, c.tb.TempDir(), "kubeconfig", strings.Replace(ReadFile(c.tb, c.Kubeconfig), c.address, p.Host, 1))
	return p
}

// StartProxy returns a Proxy that lets everything through to the registry.
func (r *Registry) StartProxy() *Proxy {
	r.tb.Helper()
	return startProxy(r.tb, r.Host, r.certs)
}

func startProxy(tb testing.TB, address string, certs Certs) *Proxy {
	tb.Helper()
	p := new(Proxy)
	p.Intercept(nil)
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: address})
	forward.Transport, forward.ErrorLog = certs.Client(tb).Transport, quiet
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if intercept := *p.interceptor.Load(); intercept == nil || !intercept(w, req) {
			forward.ServeHTTP(w, req)
		}
	}))
	server.TLS, server.Config.ErrorLog = certs.Serving(tb), quiet
	server.StartTLS()
	tb.Cleanup(func() {
		_ = server.Config.Close() // httptest's own Close would wait for the watches
	})
	p.Host = server.Listener.Addr().String()
	return p
}

// Intercept shows each later request to i first; nil ends that.
func (p *Proxy) Intercept(i registrytest.Interceptor) { p.interceptor.Store(&i) }

// Hold keeps later requests waiting until release is called, as a load balancer
// does that has no healthy API server.
func (p *Proxy) Hold() (release func()) {
	released := make(chan struct{})
	p.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		select {
		case <-released:
		case <-req.Context().Done():
		}
		return false
	})
	return func() { close(released) }
}
