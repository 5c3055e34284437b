package registry

import (
	"context"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxTries is for a failure that may be gone a moment later.
	maxTries     = 3
	firstBackoff = 50 * time.Millisecond

	// Each tenant may retry ten times at a host, and then once a second. So an outage
	// adds hardly any requests, and no tenant can spend another's retries.
	retryBurst       = 10
	retriesPerSecond = 1
)

// withRetries tries again after a passing failure, for as long as permitted says.
func withRetries(ctx context.Context, permitted func() bool, try func() *failure) *failure {
	backoff := firstBackoff
	for tries := 1; ; tries++ {
		failed := try()
		if failed == nil || !failed.passing || tries == maxTries || !permitted() || !sleep(ctx, max(backoff, failed.retryAfter)) {
			return failed
		}
		backoff *= 2
	}
}

// sleep waits for d and up to a quarter more. It reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d + rand.N(d/4+1)): //nolint:gosec // jitter
		return true
	case <-ctx.Done():
		return false
	}
}

// spendRetry reports whether a tenant has a retry left at a host, and takes it.
func (g *gate) spendRetry(e Endpoint, tenant Tenant) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := scope{endpoint: e, tenant: tenant}
	budget, ok := g.retries.Get(key)
	if !ok {
		budget = rate.NewLimiter(retriesPerSecond, retryBurst)
		g.retries.Add(key, budget)
	}
	return budget.AllowN(g.now(), 1)
}
