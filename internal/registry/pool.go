package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/policy/textfile"
)

// caFileTTL is how soon a changed caFile takes effect.
const caFileTTL = 30 * time.Second

// pool holds the connections for one set of roots. There are two transports so
// that a connection opened for a trusted host never serves a guarded request.
type pool struct {
	guard   guard
	ca      []byte
	open    *http.Transport
	guarded *http.Transport
}

// CheckCAFile reports whether path holds certificates.
func CheckCAFile(path string) error {
	_, _, err := readRoots(path)
	return err
}

// readRoots adds the certificates in path, if there is one, to the system's.
func readRoots(path string) (*x509.CertPool, []byte, error) {
	if path == "" {
		return nil, nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, nil, fmt.Errorf("system roots: %w", err)
	}
	ca := []byte(path)
	if policy.IsInlineCA(path) {
		path = "as it is written in the policy"
	} else if ca, err = textfile.Read(path); err != nil {
		return nil, nil, fmt.Errorf("caFile: %w", err)
	}
	if !roots.AppendCertsFromPEM(ca) {
		return nil, nil, fmt.Errorf("caFile %s holds no PEM certificate", path)
	}
	return roots, ca, nil
}

func (c *Client) pool(ctx context.Context, caFile string) (*pool, error) {
	entry, err := c.pools.Load(ctx, caFile, func(context.Context) (*pool, time.Duration, error) {
		roots, ca, err := readRoots(caFile)
		if old, ok := c.pools.Stale(caFile); ok && (err != nil || bytes.Equal(ca, old.Value.ca)) {
			return old.Value, caFileTTL, nil //nolint:nilerr // a file that is being replaced keeps the old roots
		}
		if err != nil {
			return nil, 0, fail(image.Unavailable, "%v; correct registries.hosts", err)
		}
		return c.newPool(roots, ca), caFileTTL, nil
	})
	return entry.Value, err
}

func (c *Client) newPool(roots *x509.CertPool, ca []byte) *pool {
	p := &pool{guard: guard{&c.options}, ca: ca, open: &http.Transport{
		Proxy:                  c.options.Proxy,
		DialContext:            c.options.Dial,
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    c.options.limits().connect,
		MaxIdleConns:           8 * MaxLookupsPerHost,
		MaxIdleConnsPerHost:    MaxLookupsPerHost,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		ForceAttemptHTTP2:      true,
		// Without pings, a dead HTTP/2 connection swallows lookups for minutes.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}}
	p.guarded = p.open.Clone()
	p.guarded.Proxy, p.guarded.DialContext = nil, p.guard.dial
	return p
}

// send makes one request; unless anywhere is set, only to a public address.
func (p *pool) send(req *http.Request, anywhere bool) (*http.Response, error) {
	switch {
	case anywhere:
	case !p.proxied(req):
		return p.guarded.RoundTrip(req)
	case p.guard.refusesProxied(req.Context(), req.URL.Hostname()):
		return nil, errInternalAddress
	}
	return p.open.RoundTrip(req)
}

func (p *pool) proxied(req *http.Request) bool {
	proxy, err := p.open.Proxy(req)
	return proxy != nil || err != nil
}
