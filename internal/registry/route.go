package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// MaxRedirects bounds the hops of one request.
const MaxRedirects = 8

var (
	errPlainHTTP = errors.New("plain HTTP is not permitted")
	errRedirects = errors.New("too many redirects")
)

// route sends every hop of a lookup: to the registry, its token service, and
// wherever they redirect.
type route struct {
	options  *Options
	pool     *pool
	endpoint Endpoint
	// internal is set if the registry itself is on the internal network, and so
	// may lead to other hosts there.
	internal bool
	// answered is called for each response that does not ask to try again.
	answered func()
}

func (r route) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && !r.endpoint.PlainHTTP {
		return nil, errPlainHTTP
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", r.options.UserAgent)
	anywhere := r.endpoint.Trusted && (r.internal || r.isOwn(req))
	resp, err := r.pool.send(req, anywhere)
	host := r.endpoint.metricHost()
	if err != nil {
		r.options.Observer.RegistryRequest(host, 0)
		return nil, &hopError{host: req.URL.Host, err: err}
	}
	r.options.Observer.RegistryRequest(host, resp.StatusCode)
	// A server that sees pinner give up may end its answer as an empty 200, and that can still arrive.
	if err := context.Cause(req.Context()); err != nil {
		discard(resp)
		return nil, &hopError{host: req.URL.Host, err: err}
	}
	quota, _, _ := strings.Cut(resp.Header.Get("Ratelimit-Remaining"), ";")
	if remaining, err := strconv.Atoi(quota); err == nil {
		r.options.Observer.RegistryQuota(host, remaining)
	}
	// These become errors here because the token exchange drops the headers.
	if asksToTryAgain(resp.StatusCode) {
		defer discard(resp)
		failed := statusErrorOf(resp)
		if failed.retryAfter = retryAfter(resp, r.options.Now()); !r.isOwn(req) {
			failed.onwardHost = req.URL.Host
		}
		return nil, failed
	}
	r.answered()
	return resp, nil
}

// isOwn reports whether req goes to the registry itself.
func (r route) isOwn(req *http.Request) bool {
	own := r.endpoint.url("")
	return req.URL.Scheme == own.Scheme && req.URL.Host == own.Host
}

func limitRedirects(_ *http.Request, via []*http.Request) error {
	if len(via) > MaxRedirects {
		return errRedirects
	}
	return nil
}

// discard ends a response so that its connection can be used again.
func discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	_ = resp.Body.Close()
}
