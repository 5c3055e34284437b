package registry

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/cache"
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

// retryBudgets has one budget for each tenant at each host.
type retryBudgets struct {
	now func() time.Time

	mu      sync.Mutex
	budgets *cache.Cache[scope, *rate.Limiter]
}

func newRetryBudgets(now func() time.Time) *retryBudgets {
	return &retryBudgets{now: now, budgets: cache.New[scope, *rate.Limiter](maxScopes, now)}
}

func (r *retryBudgets) spend(e Endpoint, tenant Tenant) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := scope{endpoint: e, tenant: tenant}
	entry, ok := r.budgets.Stale(key)
	if !ok {
		entry.Value = rate.NewLimiter(retriesPerSecond, retryBurst)
		r.budgets.Put(key, entry.Value, 0)
	}
	return entry.Value.AllowN(r.now(), 1)
}
