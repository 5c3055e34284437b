package registry

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"time"

	"pinner.dev/pinner/internal/registry/credentials"
)

// hostInfo is what a registry's /v2/ reveals, for all its repositories.
type hostInfo struct {
	challenge challenge
	internal  bool
	// isPlain404 is set if the answer was a 404 that is no registry's.
	isPlain404 bool
}

// hostInfo returns what is known of a host, and probes it if nothing is.
func (c *Client) hostInfo(ctx context.Context, e Endpoint) (hostInfo, error) {
	if known, ok := c.hostInfos.Get(e); ok {
		return known.Value, nil
	}
	p := c.gate.host(e).probe(0)
	select {
	case <-p.done:
	case <-ctx.Done():
		return hostInfo{}, ctx.Err()
	}
	if p.failed != nil {
		return hostInfo{}, p.failed
	}
	return p.hostInfo, nil
}

// askV2 is the probe of a host. It remembers a good answer for the lookups to come.
func (c *Client) askV2(e Endpoint, mayRetry bool) (hostInfo, *failure) {
	ctx := context.Background() // no caller's end may cut it short
	var info hostInfo
	failed := withRetries(ctx, func() bool { return mayRetry }, func() *failure {
		pool, err := c.pool(ctx, e.CAFile)
		if err == nil {
			info, err = route{options: &c.options, pool: pool, endpoint: e, answered: func() {}}.askV2(ctx)
		}
		failed := classify(err, Target{Endpoint: e}, credentials.Login{}, c.options.limits().connect)
		if failed != nil && failed.strikes > 0 && failed.retryAfter > 0 { // a short pause is no outage yet
			failed.passing = failed.retryAfter <= time.Second
		}
		return failed
	})
	if failed == nil {
		c.hostInfos.Put(e, info, challengeTTL)
	}
	return info, failed
}

// askV2 asks /v2/. Any status but an outage will do: some mirrors serve nothing
// there, and a manifest request can still bring its own challenge.
func (r route) askV2(ctx context.Context) (hostInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, r.options.limits().connect)
	defer cancel()
	var peers []netip.AddrPort
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		peer, _ := netip.ParseAddrPort(info.Conn.RemoteAddr().String())
		peers = append(peers, peer)
	}})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.endpoint.api("").String(), nil)
	if err != nil {
		return hostInfo{}, err
	}
	resp, err := r.RoundTrip(req) // not a client: a redirect target's challenge must not get our login
	if err != nil {
		return hostInfo{}, err
	}
	defer discard(resp)
	internal := len(peers) > 0 && peers[0].IsValid() && isInternal(peers[0].Addr()) && !r.pool.proxied(req)
	return hostInfo{challenge: challengeOf(ctx, resp), internal: internal, isPlain404: statusErrorOf(resp).isPlain404}, nil
}
