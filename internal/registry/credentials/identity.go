package credentials

import (
	"context"
	"errors"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"pinner.dev/pinner/internal/policy"
)

const (
	// publicPatience is how long a pod waits for a login that it can do without.
	publicPatience = time.Second
	// publicRetry is how long pinner does without such a login after it has failed.
	publicRetry = 5 * time.Minute
)

// Cloud turns pinner's workload identity into a login for that cloud's registries.
type Cloud interface {
	// Registry describes host if it is one of the cloud's own registries.
	Registry(host string) (CloudRegistry, bool)
	// Login also says for how long to use the login. Its error is logged, so it
	// must hold no credential.
	Login(ctx context.Context, host string) (authn.AuthConfig, time.Duration, error)
}

// CloudRegistry says how a cloud's nodes log in to one of its registries.
type CloudRegistry struct {
	// LoginHost is the host to ask a login for. Registries that take the same login
	// share it, so that made-up names cannot drain the cloud's quota.
	LoginHost string
	// ThenAnonymous is set if nodes try without a login after all their logins.
	ThenAnonymous bool
	// Public is set if every image is open to all, and a login only raises the rate limit.
	Public bool
}

type cloudQuery struct {
	cloud    policy.Cloud
	registry CloudRegistry
}

func (q cloudQuery) origin() string { return "pinner's " + string(q.cloud) + " identity" }

func (k *Keychain) findInClouds(ctx context.Context, host string, since time.Time, found *Found) {
	for _, name := range k.clouds {
		cloud := k.finder.options.Clouds[name]
		if cloud == nil {
			continue
		}
		if registry, ok := cloud.Registry(host); ok {
			k.findInCloud(ctx, cloudQuery{name, registry}, since, found)
		}
	}
}

func (k *Keychain) findInCloud(ctx context.Context, q cloudQuery, since time.Time, found *Found) {
	if q.registry.Public {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, publicPatience)
		defer cancel()
	}
	login, err := k.finder.clouds.get(ctx, "", q, since)
	found.add(login)
	if err != nil && !q.registry.Public {
		found.missed(q.origin(), err)
	}
	if q.registry.ThenAnonymous && len(found.Logins) > 0 {
		found.Logins = append(found.Logins, Login{})
	}
}

func (f *Finder) askCloud(ctx context.Context, q cloudQuery) (Login, time.Duration, error) {
	auth, ttl, err := f.options.Clouds[q.cloud].Login(ctx, q.registry.LoginHost)
	if err != nil {
		f.options.Log.Warn("cloud login failed", "cloud", q.cloud, "host", q.registry.LoginHost, "error", err)
		if q.registry.Public {
			return Login{}, publicRetry, nil
		}
		return Login{}, 0, errors.New("the login failed; pinner's log has the cause")
	}
	login := rotatingLogin(q.origin(), auth)
	if q.registry.Public {
		// It sees what everybody sees, so its answers still serve once it has failed.
		login.Identity = Login{}.Identity
	}
	return login, ttl, nil
}
