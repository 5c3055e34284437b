package registry_test

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/testing/registrytest"
)

// bubble is a Client and its registry, joined by pipes under synctest. Time passes only
// while every goroutine waits, so the machine's speed decides nothing.
type bubble struct {
	*registrytest.Registry
	t      *testing.T
	client *registry.Client
}

func inBubble(t *testing.T, o registry.Options, test func(*bubble)) {
	t.Helper()
	r := registrytest.New(t)
	synctest.Test(t, func(t *testing.T) {
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			answer := httptest.NewRecorder()
			r.ServeHTTP(answer, req)
			maps.Copy(w.Header(), answer.Header())
			if challenge := w.Header().Get("WWW-Authenticate"); challenge != "" { // the pipes have no TLS
				w.Header().Set("WWW-Authenticate", strings.Replace(challenge, "https:", "http:", 1))
			}
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w)
		})}
		listener := make(pipes)
		go func() { _ = server.Serve(listener) }()
		defer func() {
			time.Sleep(time.Minute) // for the requests that outlive their lookup
			_ = server.Close()
		}()
		o.Dial = listener.dial
		o.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil } //nolint:nilnil // no proxy
		test(&bubble{r, t, registry.New(o)})
	})
}

func (b *bubble) lookup(name string) (registry.Manifest, *image.Problem) {
	path, tag, _ := strings.Cut(name, ":")
	endpoint := registry.Endpoint{Host: b.Host, PlainHTTP: true, Trusted: true}
	return b.client.Lookup(b.t.Context(), registry.Target{Endpoint: endpoint, Path: path, Reference: tag}, registry.Caller{})
}

func (b *bubble) mustFind(name string, want digest.Digest) {
	b.t.Helper()
	if got, problem := b.lookup(name); problem != nil || got.Digest != want {
		b.t.Errorf("%s: got %q and the problem %v, want %s", name, got.Digest, problem, want)
	}
}

func (b *bubble) mustFail(name string, parts ...string) {
	b.t.Helper()
	_, problem := b.lookup(name)
	for _, part := range parts {
		if problem == nil || !strings.Contains(problem.Error(), part) {
			b.t.Errorf("%s: got the problem %v, want one with %q", name, problem, part)
		}
	}
}

// pipes is a net.Listener in memory.
type pipes chan net.Conn

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p <- server
	return client, nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, isOpen := <-p; isOpen {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes"} }
