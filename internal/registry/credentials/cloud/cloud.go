// Package cloud turns pinner's workload identity into logins for the registries
// of AWS, Google Cloud and Azure.
//
// Each login sets its vendor's library up afresh. So a cloud that is not used
// costs no file read, connection or goroutine, and no failure is remembered.
// Caching and coalescing are left to [credentials.Finder].
//
// A pod's author chooses the host that a login is sent to, so each cloud serves
// only names that its vendor operates.
package cloud

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	// maxLifetime bounds what a server claims.
	maxLifetime    = time.Hour
	connectTimeout = 10 * time.Second
	// label matches one part of a host name.
	label = `[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?`
)

var (
	errForeignHost = errors.New("the host is not a registry of this cloud")
	errExpired     = errors.New("the token has already expired; check this node's clock")
)

// All returns every cloud. None does anything before its first Login.
func All() map[policy.Cloud]credentials.Cloud {
	web := newTransport(http.ProxyFromEnvironment)
	return map[policy.Cloud]credentials.Cloud{
		policy.AWS:   &amazon{},
		policy.GCP:   &gcp{web: web, direct: newTransport(nil)},
		policy.Azure: &azure{web: web},
	}
}

// newTransport keeps no connection, since logins are far apart.
func newTransport(proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	return &http.Transport{
		Proxy:               proxy,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		DisableKeepAlives:   true,
	}
}

// lifetime is at most half of what is left, so that the old token still works
// while its renewal fails.
func lifetime(expiry time.Time) (time.Duration, error) {
	left := time.Until(expiry)
	if left <= 0 {
		return 0, errExpired
	}
	return min(left/2, maxLifetime), nil
}

func loginUntil(user, password string, expiry time.Time) (authn.AuthConfig, time.Duration, error) {
	ttl, err := lifetime(expiry)
	if err != nil {
		return authn.AuthConfig{}, 0, err
	}
	return authn.AuthConfig{Username: user, Password: password}, ttl, nil
}
