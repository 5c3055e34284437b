package registry

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
)

// DefaultTimeout bounds the requests of one lookup. It is what containerd allows,
// since a proxy cache may answer only once it has the whole image.
const DefaultTimeout = 30 * time.Second

// limits are the times that a lookup may take.
type limits struct {
	// The wait for a slot counts apart from the requests, so that a queue of
	// pinner's own is not held against the registry.
	queue, lookup time.Duration
	// connect also bounds the probe of a host.
	connect time.Duration
	// hold bounds the pauses that a registry asks for with no answer between; allHolds, those of one lookup.
	hold, allHolds time.Duration
}

func (o *Options) limits() limits {
	if o.Patient {
		return limits{queue: 10 * time.Minute, lookup: o.Timeout, connect: o.Timeout, hold: 2 * time.Minute, allHolds: time.Hour}
	}
	short := min(o.Timeout, 5*time.Second)
	return limits{queue: short, lookup: o.Timeout, connect: short, hold: 4 * time.Second, allHolds: 4 * time.Second}
}

// Manifest identifies what a target refers to.
type Manifest struct {
	Digest    digest.Digest
	MediaType types.MediaType
	// Index is set for a child that Target.Platform has picked.
	Index digest.Digest
}

// Observer is told about the traffic to registries.
type Observer interface {
	// RegistryRequest has status 0 if no response came.
	RegistryRequest(host string, status int)
	RegistryFailure(host string, reason image.Reason)
	RegistryQuota(host string, remaining int)
}

// Options configure a Client; the zero value uses the real network and clock.
type Options struct {
	Timeout time.Duration
	// Patient is for a command line, where no pod is waiting. It waits out rate limits and long queues.
	Patient   bool
	UserAgent string
	Observer  Observer
	Now       func() time.Time
	Dial      func(ctx context.Context, network, address string) (net.Conn, error)
	LookupIP  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Proxy     func(*http.Request) (*url.URL, error)
}

// Client reuses connections and tokens. It is safe for concurrent use.
type Client struct {
	options Options
	gate    *gate
	// running lets callers of different tenants share a lookup that has its slot. It keeps nothing.
	running    cache.Cache[lookupKey, Manifest]
	pools      cache.Cache[string, *pool]
	hostInfos  cache.Cache[Endpoint, hostInfo]
	challenges cache.Cache[repository, challenge]
	redirects  cache.Cache[repository, credentials.Repo]
	tokens     cache.Cache[tokenKey, string]
	// hasReferrers says which hosts have answered the referrers API.
	hasReferrers cache.Cache[Endpoint, bool]
	unfinished   cache.Cache[lookupKey, *Progress]
	budget       *budget
	listBudget   *budget
}

// New returns a Client.
func New(o Options) *Client {
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	o.UserAgent = cmp.Or(o.UserAgent, "pinner")
	if o.Observer == nil {
		o.Observer = noObserver{}
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Dial == nil {
		o.Dial = (&net.Dialer{Timeout: o.limits().connect}).DialContext
	}
	if o.LookupIP == nil {
		o.LookupIP = net.DefaultResolver.LookupNetIP
	}
	if o.Proxy == nil {
		o.Proxy = http.ProxyFromEnvironment
	}
	c := &Client{
		options:      o,
		running:      cache.New[lookupKey, Manifest](1, o.Now),
		pools:        cache.New[string, *pool](maxHosts, o.Now),
		hostInfos:    cache.New[Endpoint, hostInfo](maxHosts, o.Now),
		challenges:   cache.New[repository, challenge](maxTokens, o.Now),
		redirects:    cache.New[repository, credentials.Repo](maxTokens, o.Now),
		tokens:       cache.New[tokenKey, string](maxTokens, o.Now),
		hasReferrers: cache.New[Endpoint, bool](maxHosts, o.Now),
		unfinished:   cache.New[lookupKey, *Progress](16, o.Now),
		budget:       newBudget(),
		listBudget:   newBudget(),
	}
	c.gate = newGate(o.limits(), o.Now, c.askV2)
	return c
}

type lookupKey struct {
	target Target
	login  credentials.Fingerprint
}

// Lookup returns the top-level manifest of a target, or its child for Target.Platform.
func (c *Client) Lookup(ctx context.Context, t Target, caller Caller) (Manifest, *image.Problem) {
	load := c.running.Load
	if caller.Afresh {
		load = c.running.Reload
	}
	var manifest Manifest
	problem := c.ask(ctx, t, caller, func(ctx context.Context) error {
		entry, err := load(ctx, lookupKey{t, caller.Login.Fingerprint}, func(context.Context) (Manifest, time.Duration, error) {
			found, err := c.lookup(ctx, t, caller.Login)
			return found, 0, err
		})
		manifest = entry.Value
		return err
	})
	if problem != nil {
		return Manifest{}, problem
	}
	return manifest, nil
}

// ask runs requests behind the gate, and words their failure. It may run them more than once.
func (c *Client) ask(ctx context.Context, t Target, caller Caller, requests func(context.Context) error) *image.Problem {
	failed := c.gate.gatePass(t, caller).run(ctx, func(ctx context.Context) *failure {
		return classify(requests(ctx), t, caller.Login, c.options.Timeout)
	})
	if failed == nil {
		return nil
	}
	if failed.Reason.IsLookupFailure() {
		c.options.Observer.RegistryFailure(t.metricHost(), failed.Reason)
	}
	return failed.Problem
}

// IsSilent reports whether a target's host or repository has lately left requests unanswered.
func (c *Client) IsSilent(t Target, login credentials.Login) bool {
	return c.gate.gatePass(t, Caller{Login: login}).isSilent()
}

func (c *Client) lookup(ctx context.Context, t Target, login credentials.Login) (Manifest, error) {
	s, err := c.open(ctx, t, login)
	if err != nil {
		return Manifest{}, err
	}
	manifest, err := s.identify(ctx, t.Reference)
	if err == nil && t.ConfirmDigest {
		err = s.confirm(ctx, manifest.Digest)
	}
	if err != nil || t.Platform == "" {
		return manifest, err
	}
	platform, err := v1.ParsePlatform(t.Platform)
	if err != nil {
		return Manifest{}, err
	}
	child, err := s.child(ctx, manifest, *platform)
	child.Index = manifest.Digest
	return child, err
}

type noObserver struct{}

func (noObserver) RegistryRequest(string, int)          {}
func (noObserver) RegistryFailure(string, image.Reason) {}
func (noObserver) RegistryQuota(string, int)            {}
