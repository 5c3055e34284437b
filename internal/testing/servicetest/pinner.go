// Package servicetest runs a whole pinner inside a test, and talks to it as an
// API server does.
package servicetest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
)

// Pinner is a running service with a clock that the test can move.
type Pinner struct {
	*service.Service
	// PolicyFile is polled for changes.
	PolicyFile string
	// Client makes every request; replace it for TLS.
	Client       *http.Client
	Log, Journal *Buffer

	tb      testing.TB
	skew    atomic.Int64
	stopped atomic.Bool
}

// Allow is the start of a policy that allows and trusts the given registries.
func Allow(registries ...*registrytest.Registry) string {
	var allow, hosts []string
	for _, r := range registries {
		allow = append(allow, fmt.Sprintf("%q", r.Host))
		hosts = append(hosts, fmt.Sprintf("{host: %q, caFile: %q}", r.Host, r.CAFile))
	}
	return fmt.Sprintf("registries:\n  allow: [%s]\n  hosts: [%s]\n", strings.Join(allow, ", "), strings.Join(hosts, ", "))
}

// Start serves plain HTTP on loopback until the test ends. Unless an option
// injects others, its dialer reaches only 127.0.0.1 and it resolves no name.
func Start(tb testing.TB, policy string, options ...func(*service.Options)) *Pinner {
	tb.Helper()
	p, err := TryStart(tb, policy, options...)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

// TryStart is Start for settings that may be refused.
func TryStart(tb testing.TB, policy string, options ...func(*service.Options)) (*Pinner, error) {
	tb.Helper()
	p := &Pinner{
		PolicyFile: filepath.Join(tb.TempDir(), "policy.yaml"), Log: new(Buffer), Journal: new(Buffer), tb: tb,
		Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}},
	}
	WriteFile(tb, p.PolicyFile, policy)
	o := service.Options{
		Listen: "127.0.0.1:0", OpsListen: "127.0.0.1:0", Config: []string{p.PolicyFile}, PullSecrets: true,
		Decisions: p.Journal, Log: slog.New(slog.NewTextHandler(p.Log, nil)), Now: p.Now, PollInterval: 5 * time.Millisecond,
	}
	o.Registry.Dial = dialLoopback
	o.Registry.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil } //nolint:nilnil // no proxy
	o.Registry.LookupIP = func(_ context.Context, _, host string) ([]netip.Addr, error) { return nil, noSuchHost(host) }
	for _, option := range options {
		option(&o)
	}
	var err error
	if p.Service, err = service.Start(tb.Context(), o); err != nil {
		return nil, err
	}
	tb.Cleanup(p.Close)
	return p, nil
}

func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); host != "127.0.0.1" {
		return nil, noSuchHost(host)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func noSuchHost(host string) error { return &net.DNSError{Name: host, IsNotFound: true} }

// Close stops the service and flushes its records. It may be called twice.
func (p *Pinner) Close() {
	if p.stopped.Swap(true) {
		return
	}
	p.Client.CloseIdleConnections()
	if err := p.Stop(context.Background()); err != nil {
		p.tb.Error(err)
	}
}

// Now is the service's clock.
func (p *Pinner) Now() time.Time { return time.Now().Add(time.Duration(p.skew.Load())) }

// Advance moves the service's clock.
func (p *Pinner) Advance(d time.Duration) { p.skew.Add(int64(d)) }

// Reply is an HTTP response with its body read.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request with pairs of header and value. A target that is no URL is
// a path on the main port. It may be called from any goroutine: a request that
// gets no response fails the test and gives a zero Reply.
func (p *Pinner) Do(method, target string, body []byte, headers ...string) Reply {
	p.tb.Helper()
	if strings.HasPrefix(target, "/") {
		target = p.URL(service.MainPort) + target
	}
	req, err := http.NewRequestWithContext(p.tb.Context(), method, target, bytes.NewReader(body))
	if err != nil {
		p.tb.Error(err)
		return Reply{}
	}
	for i := 0; i+1 < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := p.Client.Do(req)
	if err != nil {
		p.tb.Error(err)
		return Reply{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		p.tb.Error(err)
	}
	return Reply{resp.StatusCode, resp.Header, data}
}

// WriteFile replaces a file in one step.
func WriteFile(tb testing.TB, path, content string) {
	tb.Helper()
	if err := cmp.Or(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		tb.Fatal(err)
	}
}

// Eventually waits for a condition, and fails the test if it does not come.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("gave up waiting for " + what)
		}
	}
}
