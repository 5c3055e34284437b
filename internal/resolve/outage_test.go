package resolve_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestAStaleAnswerRidesOutAnOutage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault registrytest.Interceptor
		heads int
	}{
		"503":     {registrytest.Status(http.StatusServiceUnavailable), 3},
		"429":     {registrytest.Status(http.StatusTooManyRequests, "Retry-After", "60"), 1},
		"hanging": {registrytest.Hang, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, p := start(t, "")
			want := r.Pinned("app:1")
			p.Run(r.Image("app:1")).MustRun(t, want)
			r.Expect(t, cold)
			p.Advance(time.Minute)
			r.Intercept(c.fault)
			p.Run(r.Image("app:1")).MustRun(t, want).MustWarn(t, "using a stale digest for "+r.Image("app:1"), "registry "+r.Host)
			if got := r.Counts(); got.Manifests() != c.heads {
				t.Errorf("the registry got %+v", got)
			}
		})
	}
}

func TestAStaleAnswerHasALimit(t *testing.T) {
	r, p := start(t, "cache: {staleFor: 10m}")
	want := r.Pinned("app:1")
	p.Run(r.Image("app:1"))
	r.Intercept(registrytest.Status(http.StatusBadGateway))
	p.Advance(9 * time.Minute)
	p.Run(r.Image("app:1")).MustRun(t, want)
	if reply := p.Do(http.MethodGet, "/v1/resolve?image="+r.Image("app:1"), nil); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("the resolve API answered %d: %s", reply.Status, reply.Body)
	}
	p.Advance(time.Minute)
	p.Run(r.Image("app:1")).MustBeDenied(t, "Unavailable", "HTTP 502")
}

func TestARefusalEndsAKnownTag(t *testing.T) {
	for reason, change := range map[string]func(*registrytest.Registry){
		"NotFound":     func(r *registrytest.Registry) { r.Delete("app:1") },
		"Unauthorized": func(r *registrytest.Registry) { r.Private("app", "user", "password") },
	} {
		t.Run(reason, func(t *testing.T) {
			r, p := start(t, "")
			want := r.Pinned("app:1")
			p.Run(r.Image("app:1")).MustRun(t, want)
			change(r)
			p.Advance(time.Minute)
			p.Run(r.Image("app:1")).MustBeDenied(t, reason)
			r.Intercept(registrytest.Status(http.StatusServiceUnavailable))
			p.Advance(time.Minute)
			p.Run(r.Image("app:1")).MustBeDenied(t, "Unavailable")
		})
	}
}

func TestOnLookupFailureAllowAdmitsUnpinned(t *testing.T) {
	r, p := start(t, "onLookupFailure: Allow\nrequireDigest: true")
	p.Run(r.Image("app:1")).MustBeDenied(t, "NotFound")
	r.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	p.Run(r.Image("app:2")).MustRun(t, r.Image("app:2")).MustWarn(t, "Unavailable", "HTTP 503")
}

func TestAHangingRegistryIsNamedAndSparesTheOthers(t *testing.T) {
	t.Parallel()
	hanging, healthy := registrytest.New(t), registrytest.New(t)
	p := servicetest.Start(t, servicetest.Allow(hanging, healthy))
	want, release := healthy.Pinned("app:1"), make(chan struct{})
	defer close(release)
	const share = registry.MaxLookupsPerHost / 2 // of one namespace
	var waiting atomic.Int32
	hanging.Intercept(registrytest.OnManifests(func(http.ResponseWriter, *http.Request) bool {
		waiting.Add(1)
		<-release
		return false
	}))
	var pods sync.WaitGroup
	for i := range 3 * registry.MaxLookupsPerHost {
		pods.Go(func() {
			response := p.Review("/validate?timeout=4s", servicetest.Create(servicetest.Pod(hanging.Image(fmt.Sprint("app:", i)))))
			if message := response.Result.Message; !strings.Contains(message, "registry "+hanging.Host+" did not answer within") {
				t.Errorf("got %q", message)
			}
		})
	}
	servicetest.Eventually(t, "every slot to be taken", func() bool { return waiting.Load() >= share })
	p.Run(healthy.Image("app:1")).MustRun(t, want)
	healthy.Expect(t, cold)
	if n := waiting.Load(); n != share {
		t.Errorf("%d lookups were under way at one registry", n)
	}
	pods.Wait()
}
