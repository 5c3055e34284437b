package registry

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
)

// slowAfter is when a lookup counts as overdue.
const slowAfter = 2 * time.Second

// Tenant is whoever gets one share of a registry: a namespace, or the resolve API.
type Tenant string

// Caller is who wants a lookup, and how.
type Caller struct {
	Login  credentials.Login
	Tenant Tenant
	// Afresh joins no lookup that began earlier.
	Afresh bool
	// HasFallback is set if another host can be asked next. Nothing is then tried twice.
	HasFallback bool
}

// gate decides whether, and when, a lookup goes to its registry.
type gate struct {
	limits   limits
	now      func() time.Time
	askV2    func(e Endpoint, mayRetry bool) (hostInfo, *failure)
	holds    *holds
	breakers *breakers

	mu      sync.Mutex
	hosts   *simplelru.LRU[Endpoint, *host]
	retries *simplelru.LRU[scope, *rate.Limiter]
}

func newGate(l limits, now func() time.Time, askV2 func(Endpoint, bool) (hostInfo, *failure)) *gate {
	hosts, _ := simplelru.NewLRU[Endpoint, *host](maxHosts, nil) // fails only for a size below 1
	retries, _ := simplelru.NewLRU[scope, *rate.Limiter](maxScopes, nil)
	return &gate{limits: l, now: now, askV2: askV2, holds: newHolds(now, l.hold), breakers: newBreakers(now), hosts: hosts, retries: retries}
}

func (g *gate) host(e Endpoint) *host {
	g.mu.Lock()
	defer g.mu.Unlock()
	h, ok := g.hosts.Get(e)
	if !ok {
		h = newHost(g.now, func(mayRetry bool) (hostInfo, *failure) { return g.askV2(e, mayRetry) })
		g.hosts.Add(e, h)
	}
	return h
}

// gatePass is one lookup's way through the gate.
type gatePass struct {
	*gate
	Caller
	target Target
	host   *host
	// A 429 holds login. Other failures count against repository. Those of a token
	// service also count against ownLogin, which is one tenant's use of the login:
	// logins are shared, and a token service can fail for one repository alone.
	login, repository, ownLogin scope
}

func (g *gate) gatePass(t Target, caller Caller) *gatePass {
	id := caller.Login.Identity
	return &gatePass{
		gate: g, Caller: caller, target: t, host: g.host(t.Endpoint),
		login:      loginScope(t, caller.Login),
		repository: scope{endpoint: t.Endpoint, login: id, path: t.Path},
		ownLogin:   scope{endpoint: t.Endpoint, login: id, tenant: caller.Tenant},
	}
}

// loginScope is what a 429 holds: the login, however the host is reached.
func loginScope(t Target, login credentials.Login) scope {
	return scope{endpoint: Endpoint{Host: t.Host}, login: login.Identity}
}

// isSilent reports whether the lookup is likely to wait in vain.
func (p *gatePass) isSilent() bool {
	return p.host.isSilent() || p.breakers.isSilent(p.repository)
}

// run makes the requests once they have a slot, and waits out short holds.
func (p *gatePass) run(ctx context.Context, requests func(context.Context) *failure) *failure {
	began := time.Now()
	for {
		failed := p.once(ctx, requests)
		if failed == nil || failed.waitOut == 0 || p.HasFallback && failed.waitOut > leastPause ||
			time.Since(began)+failed.waitOut > p.limits.allHolds || !sleep(ctx, failed.waitOut) {
			return failed
		}
	}
}

func (p *gatePass) once(ctx context.Context, requests func(context.Context) *failure) *failure {
	if refused := p.held(); refused != nil {
		return refused
	}
	if refused := p.host.admit(p.Afresh); refused != nil {
		return refused
	}
	isTrial := false
	for _, s := range [...]scope{p.repository, p.ownLogin} {
		endTrial, refused := p.breakers.admit(s)
		if refused != nil {
			return refused
		}
		if endTrial != nil {
			isTrial = true
			defer endTrial()
		}
	}
	if refused := p.takeSlot(ctx, isTrial); refused != nil {
		return refused
	}
	return p.report(p.send(ctx, isTrial, requests))
}

func (p *gatePass) held() *failure {
	return cmp.Or(p.holds.refusal(p.login), p.holds.refusal(p.repository))
}

// takeSlot also refuses a lookup whose scope was held or cut off while it waited.
func (p *gatePass) takeSlot(ctx context.Context, isTrial bool) *failure {
	ctx, cancel := context.WithTimeout(ctx, p.limits.queue)
	defer cancel()
	if !p.host.slots.Take(ctx, p.Tenant, 1) {
		return fail(image.Unavailable, "registry %s did not answer the lookups ahead of this one within %s; try again, with fewer new images at once", p.target.Host, p.limits.queue)
	}
	refused := cmp.Or(p.held(), p.host.refusal())
	if !isTrial {
		refused = cmp.Or(refused, p.breakers.refusal(p.repository), p.breakers.refusal(p.ownLogin))
	}
	if refused != nil {
		p.host.slots.Release(p.Tenant, 1)
	}
	return refused
}

// send needs a slot, and gives it back.
func (p *gatePass) send(ctx context.Context, isTrial bool, requests func(context.Context) *failure) *failure {
	defer p.host.slots.Release(p.Tenant, 1)
	defer p.watchForDelay()()
	ctx, stop := p.host.whileAlive(ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, p.limits.lookup)
	defer cancel()
	mayRetry := func() bool {
		return !isTrial && !p.HasFallback && p.host.refusal() == nil && p.spendRetry(p.target.Endpoint, p.Tenant)
	}
	failed := withRetries(ctx, mayRetry, func() *failure { return requests(ctx) })
	if outage, ok := errors.AsType[*failure](context.Cause(ctx)); ok && failed != nil {
		return outage
	}
	return failed
}

// watchForDelay acts on a lookup that is overdue, long before it times out. Known
// images then get their stale answers sooner, and a host that hangs is found out.
func (p *gatePass) watchForDelay() (stop func()) {
	marked := make(chan func(), 1)
	timer := time.AfterFunc(slowAfter, func() {
		marked <- p.breakers.markSlow(p.repository)
		p.host.probe(suspicionGap)
	})
	return func() {
		if !timer.Stop() {
			(<-marked)()
		}
	}
}

// report counts a result against the narrowest scope that explains it.
func (p *gatePass) report(failed *failure) *failure {
	switch {
	case failed == nil:
		p.host.noteManifest()
	case failed.blameless:
		return failed
	case failed.Reason == image.RateLimited:
		return p.holds.start(p.login, failed)
	case failed.isPlain404:
		if p.host.check(0); p.host.lacksV2() {
			failed = fail(image.Unavailable, "%s answers 404 to everything, also to /v2/; check the host, and the registry behind any proxy there", p.target.Host).striking(1)
		}
	}
	if failed == nil || failed.strikes == 0 {
		p.breakers.clear(p.repository)
		p.breakers.clear(p.ownLogin)
		p.holds.answered(p.repository)
		return failed
	}
	if p.host.check(suspicionGap); p.host.refusal() != nil {
		return failed
	}
	p.breakers.strike(p.repository, p.target.Path, failed)
	if failed.atTokenService {
		p.breakers.strike(p.ownLogin, p.target.Path, failed)
	}
	if failed.retryAfter > 0 {
		return p.holds.start(p.repository, failed)
	}
	return failed
}
