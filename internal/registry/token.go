package registry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	maxTokens = 2048
	// The token protocol's default lifetime, and a bound on what a server claims.
	defaultTokenSeconds = 60
	maxTokenSeconds     = 3600
)

// tokenKey holds the endpoint, and the host that sent the challenge, so that one
// host cannot obtain another's token by repeating its challenge.
type tokenKey struct {
	endpoint  Endpoint
	host      string
	challenge challenge
	login     credentials.Fingerprint
}

type token struct {
	key   tokenKey
	value string
	// reused is set if the token is older than this request, so that a refusal
	// may only mean that it has expired.
	reused bool
}

func (s *session) token(ctx context.Context, host string, c challenge, login credentials.Login) (token, error) {
	key := tokenKey{s.target.Endpoint, host, c, login.Fingerprint}
	if held, ok := s.client.tokens.Get(key); ok {
		return token{key: key, value: held.Value, reused: true}, nil
	}
	entry, err := s.client.tokens.Load(ctx, key, func(ctx context.Context) (string, time.Duration, error) {
		return s.route.exchange(ctx, c, login)
	})
	if err != nil {
		return token{}, &tokenError{err}
	}
	return token{key: key, value: entry.Value}, nil
}

// revoke forgets a refused token, unless another lookup has already renewed it.
func (c *Client) revoke(t token) {
	c.tokens.RemoveIf(t.key, func(held cache.Entry[string]) bool { return held.Value == t.value })
}

func (r route) exchange(ctx context.Context, c challenge, login credentials.Login) (string, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	realm, err := url.Parse(c.realm)
	if err != nil || realm.Host == "" {
		return "", 0, fail(image.Unavailable, "registry %s names no valid token service; check its configuration", r.endpoint.Host)
	}
	// The route vets the scheme and address of every hop. The library's own check
	// would refuse a private token service on another port, so it is told that
	// the realm is the registry, and that any scheme will do.
	asRegistry, err := name.NewRegistry(realm.Host)
	if err != nil {
		return "", 0, err
	}
	auth := authn.Anonymous
	if !login.IsAnonymous() {
		auth = authn.FromConfig(login.Auth())
	}
	granted, err := transport.Exchange(ctx, asRegistry, auth, r, strings.Fields(c.scope), &transport.Challenge{
		Scheme: c.scheme, Insecure: true, Parameters: map[string]string{"realm": c.realm, "service": c.service},
	})
	if err != nil {
		return "", 0, r.exchangeError(err)
	}
	seconds := min(cmp.Or(max(granted.ExpiresIn, 0), defaultTokenSeconds), maxTokenSeconds)
	return cmp.Or(granted.AccessToken, granted.Token), time.Duration(seconds) * time.Second * 9 / 10, nil
}

// exchangeError keeps a token service's 404 from being read as a missing tag.
func (r route) exchangeError(err error) error {
	if _, onTheWay := errors.AsType[*url.Error](err); onTheWay {
		return err
	}
	refusal, ok := errors.AsType[*transport.Error](err)
	switch {
	case !ok:
		return fail(image.Unavailable, "the token service of registry %s sent no token; check its configuration", r.endpoint.Host)
	case slices.ContainsFunc(refusal.Errors, func(d transport.Diagnostic) bool { return d.Code == transport.NameUnknownErrorCode }):
		return &statusError{status: http.StatusNotFound}
	case isRefusal(refusal.StatusCode), refusal.StatusCode == http.StatusBadRequest: // OAuth's status for a bad grant
		return &statusError{status: http.StatusUnauthorized}
	}
	return fail(image.Unavailable, "the token service of registry %s answered HTTP %d; check its configuration", r.endpoint.Host, refusal.StatusCode)
}
