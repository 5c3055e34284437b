package registry

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pinner.dev/pinner/internal/registry/credentials"
)

// lab is a gate with no network behind it. Its tests run in a synctest bubble.
type lab struct {
	*gate
	t *testing.T
	// answerProbe gives the result of each probe.
	answerProbe      atomic.Pointer[func() *failure]
	probes, requests atomic.Int32
	lookups          sync.WaitGroup
}

func inLab(t *testing.T, test func(*lab)) {
	synctest.Test(t, func(t *testing.T) {
		l := &lab{t: t}
		l.answerProbes(func() *failure { return nil })
		options := Options{Timeout: DefaultTimeout}
		l.gate = newGate(options.limits(), time.Now, func(Endpoint, bool) (hostInfo, *failure) {
			l.probes.Add(1)
			return hostInfo{}, (*l.answerProbe.Load())()
		})
		test(l)
		l.lookups.Wait()
		time.Sleep(time.Minute) // for probes and timers to end
	})
}

func (l *lab) answerProbes(answer func() *failure) { l.answerProbe.Store(&answer) }

func (l *lab) at(tenant Tenant, path string) *gatePass {
	return l.gatePass(Target{Endpoint: Endpoint{Host: "registry.test"}, Path: path}, Caller{Tenant: tenant})
}

func (l *lab) ask(tenant Tenant, path string, answer func(context.Context) *failure) *failure {
	return l.at(tenant, path).run(l.t.Context(), func(ctx context.Context) *failure {
		l.requests.Add(1)
		return answer(ctx)
	})
}

func (l *lab) start(tenant Tenant, path string, answer func(context.Context) *failure) {
	l.lookups.Go(func() { _ = l.ask(tenant, path, answer) })
}

// expect checks the requests since the last call, once every goroutine waits.
func (l *lab) expect(what string, want int32) {
	l.t.Helper()
	synctest.Wait()
	if got := l.requests.Swap(0); got != want {
		l.t.Errorf("%s: %d requests, want %d", what, got, want)
	}
}

func (l *lab) mustPass(tenant Tenant, path string) {
	l.t.Helper()
	began := time.Now()
	if failed := l.ask(tenant, path, succeeds); failed != nil || time.Since(began) > 0 {
		l.t.Errorf("%s at %s: %v after %s", tenant, path, failed, time.Since(began))
	}
	l.requests.Add(-1)
}

func succeeds(context.Context) *failure { return nil }

func hangs(ctx context.Context) *failure {
	<-ctx.Done()
	return classify(ctx.Err(), Target{}, credentials.Login{}, DefaultTimeout)
}

func answers(status int, retryAfter time.Duration) func(context.Context) *failure {
	return func(context.Context) *failure {
		return classify(&statusError{status: status, retryAfter: retryAfter}, Target{}, credentials.Login{}, 0)
	}
}

func TestEachTenantLeavesSlotsForTheNext(t *testing.T) {
	inLab(t, func(l *lab) {
		for i, want := range []int32{16, 8, 4} {
			for j := range 100 {
				l.start(Tenant(fmt.Sprint("flood", i)), fmt.Sprint("app", j), hangs)
			}
			l.expect("a flood", want)
			l.mustPass("b", "healthy")
		}
	})
}

func TestABrokenRepositoryIsTriedOnceInFiveSeconds(t *testing.T) {
	inLab(t, func(l *lab) {
		for range strikeLimit {
			_ = l.ask("a", "broken", answers(502, 0))
		}
		l.expect("until it is cut off", strikeLimit)
		for range 2001 {
			l.start("a", "broken", answers(503, 0))
			time.Sleep(10 * time.Millisecond)
		}
		l.expect("in 20 s", 4)
		l.mustPass("a", "healthy")

		time.Sleep(CutOffFor)
		slowly := func(context.Context) *failure { time.Sleep(time.Second); return nil }
		for range 3 {
			l.start("a", "broken", slowly)
		}
		l.expect("the trial", 1)
		time.Sleep(time.Second)
		l.expect("those that waited for it", 2)
	})
}

func TestAHostThatIsDownGetsOnlyProbes(t *testing.T) {
	inLab(t, func(l *lab) {
		down := answers(503, 0)
		l.answerProbes(func() *failure { return down(t.Context()) })
		_ = l.ask("a", "app", down)
		l.expect("the first lookup", maxTries)
		time.Sleep(time.Millisecond)
		for i := range 3000 {
			if i == 1000 {
				l.probes.Store(0)
			}
			l.start("b", fmt.Sprint("app", i), down)
			time.Sleep(10 * time.Millisecond)
		}
		l.expect("in 30 s", 0)
		if probes := l.probes.Load(); probes != 4 {
			t.Errorf("%d probes in the last 20 s", probes)
		}
		l.answerProbes(func() *failure { return nil })
		time.Sleep(CutOffFor)
		l.mustPass("a", "app")
	})
}

func TestAHostThatHangsIsFoundOutAndFreesItsSlots(t *testing.T) {
	inLab(t, func(l *lab) {
		l.answerProbes(func() *failure {
			ctx, cancel := context.WithTimeout(context.Background(), l.limits.connect)
			defer cancel()
			return hangs(ctx)
		})
		began := time.Now()
		l.lookups.Go(func() {
			time.Sleep(slowAfter + time.Millisecond)
			if !l.at("b", "app").isSilent() || l.at("b", "other").isSilent() {
				t.Error("an overdue lookup must mark its own repository, and no other")
			}
		})
		if failed := l.ask("a", "app", hangs); failed == nil || time.Since(began) != slowAfter+l.limits.connect {
			t.Errorf("got %v after %s", failed, time.Since(began))
		}
		if !l.at("b", "other").isSilent() || l.ask("b", "other", succeeds) == nil {
			t.Error("the host is not cut off")
		}
	})
}

func TestATokenServiceFailureCutsOffOnlyThatTenantsLogin(t *testing.T) {
	inLab(t, func(l *lab) {
		for i := range 50 {
			_ = l.ask("a", fmt.Sprint("app", i), func(context.Context) *failure {
				return classify(&tokenError{&statusError{status: 502}}, Target{}, credentials.Login{}, 0)
			})
		}
		l.expect("ever new repositories", strikeLimit)
		l.mustPass("b", "app0")
	})
}

func TestRetriesHaveABudgetForEachTenant(t *testing.T) {
	inLab(t, func(l *lab) {
		for i := range 16 {
			l.start("a", fmt.Sprint("app", i), answers(500, 0))
		}
		l.lookups.Wait()
		l.expect("16 lookups", 16+retryBurst)
		_ = l.ask("b", "other", answers(500, 0))
		l.expect("another tenant", maxTries)
	})
}

func TestRetryAfterOnA5xxHoldsOneRepositoryForSeconds(t *testing.T) {
	inLab(t, func(l *lab) {
		pause := retryAfter(&http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"3600"}}}, time.Now())
		_ = l.ask("a", "busy", answers(503, pause))
		if l.ask("a", "busy", succeeds) == nil {
			t.Error("the repository is not held")
		}
		l.expect("while it is held", 1)
		l.mustPass("a", "other")
		time.Sleep(CutOffFor)
		l.mustPass("a", "busy")
	})
}

func TestAFloodOfNamesLeavesBoundedState(t *testing.T) {
	inLab(t, func(l *lab) {
		for i := range 2 * maxScopes {
			_ = l.ask(Tenant(fmt.Sprint(i)), fmt.Sprint("app", i), answers(503, CutOffFor))
		}
		if breakers, holds := l.breakers.scopes.Len(), l.holds.scopes.Len(); breakers != maxScopes || holds != maxScopes {
			t.Errorf("%d breakers and %d holds", breakers, holds)
		}
		ctx, cancel := context.WithTimeout(l.t.Context(), time.Second)
		defer cancel()
		if !l.at("", "").host.slots.Take(ctx, "", MaxLookupsPerHost) {
			t.Error("idle tenants still hold slots")
		}
	})
}
