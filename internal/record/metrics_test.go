package record_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func scrape(p *servicetest.Pinner) string {
	return string(p.Do(http.MethodGet, p.URL(service.OpsPort)+"/metrics", nil).Body)
}

// expectSums takes a metric's name and labels, separated by spaces, for each sum.
func expectSums(t *testing.T, page string, sums map[string]int) {
	t.Helper()
	for series, want := range sums {
		words := strings.Fields(series)
		if got := servicetest.SumMetric(page, words[0], words[1:]...); got != float64(want) {
			t.Errorf("%s is %v, want %d", series, got, want)
		}
	}
}

func TestMetricsFollowTheTraffic(t *testing.T) {
	r := registrytest.New(t)
	pinned, host := r.Pinned("app:1"), fmt.Sprintf("host=%q", r.Host)
	p := servicetest.Start(t, servicetest.Allow(r), servicetest.NewClock().Install)
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("RateLimit-Remaining", "76;w=21600")
		return false
	})
	p.Run(r.Image("app:1")).MustRun(t, pinned)
	p.Run(r.Image("app:1")).MustRun(t, pinned)
	p.Run(r.Image("app")).MustBeDenied(t, "ForbiddenTag")
	p.Do(http.MethodGet, "/v1/resolve?image="+r.Image("app:2"), nil)
	r.Intercept(registrytest.Status(http.StatusTooManyRequests, "Retry-After", "60"))
	p.Do(http.MethodGet, "/v1/resolve?image="+r.Image("app:3"), nil)
	p.Do(http.MethodPost, "/validate", []byte("no review"))

	page := scrape(p)
	expectSums(t, page, map[string]int{
		`pinner_decisions_total`: 8,
		`pinner_decisions_total route="/mutate" result="pinned" reason="" action="Patch"`:                 2,
		`pinner_decisions_total route="/validate" result="passed" reason="" action="None"`:                2,
		`pinner_decisions_total route="/validate" result="violation" reason="ForbiddenTag" action="Deny"`: 1,
		`pinner_decisions_total route="/v1/resolve" result="lookup-failed" reason="RateLimited"`:          1,
		`pinner_decision_duration_seconds_count route="/mutate"`:                                          3,
		`pinner_digests_total route="/mutate" source="registry"`:                                          1,
		`pinner_digests_total route="/mutate" source="cache"`:                                             1,
		`pinner_digests_total route="/validate" source="given"`:                                           2,
		`pinner_rejected_requests_total code="400"`:                                                       1,
		`pinner_registry_requests_total ` + host:                                                          r.Counts().Total(),
		`pinner_registry_requests_total code="429"`:                                                       1,
		`pinner_registry_failures_total`:                                                                  1,
		`pinner_registry_failures_total reason="RateLimited" ` + host:                                     1,
		`pinner_registry_quota_remaining ` + host:                                                         76,
		`pinner_cache_entries`: 1,
		`pinner_build_info`:    1,
	})
	documented := manual(t, "metrics.md")
	for _, match := range regexp.MustCompile(`# TYPE (pinner_\w+) (\w+)`).FindAllStringSubmatch(page, -1) {
		if row := fmt.Sprintf("- `%s` (%s", match[1], match[2]); !strings.Contains(documented, row) {
			t.Errorf("the manual has no row %s", row)
		}
	}
}

func TestStaleAnswersAreCounted(t *testing.T) {
	r := registrytest.New(t)
	pinned := r.Pinned("app:1")
	p := servicetest.Start(t, servicetest.Allow(r))
	p.Run(r.Image("app:1"))
	p.Advance(time.Minute)
	r.Intercept(registrytest.Status(http.StatusTooManyRequests, "Retry-After", "60"))
	p.Run(r.Image("app:1")).MustRun(t, pinned)
	expectSums(t, scrape(p), map[string]int{`pinner_digests_total source="stale"`: 1})
}

func TestPolicyInfoHasOnlyTheRevisionInForce(t *testing.T) {
	p := servicetest.Start(t, offline)
	change(t, p, offline+"actions: [Warn]")
	page := scrape(p)
	expectSums(t, page, map[string]int{"pinner_policy_info": 1, fmt.Sprintf("pinner_policy_info revision=%q", p.Records()[1].Revision): 1})
}

func TestMadeUpHostsAddFewSeries(t *testing.T) {
	const hosts = 200
	for _, pattern := range []string{"*", "*.example"} {
		p := servicetest.Start(t, fmt.Sprintf("registries: {allow: [%q]}", pattern))
		var images []string
		for i := range hosts {
			images = append(images, fmt.Sprintf(`"h%d.example/app:1"`, i))
		}
		p.Do(http.MethodPost, "/v1/resolve", []byte(`{"images":[`+strings.Join(images, ",")+`]}`))
		page := scrape(p)
		expectSums(t, page, map[string]int{"pinner_registry_failures_total": hosts})
		if n := strings.Count(page, "\npinner_registry_failures_total{"); n > 65 {
			t.Errorf("%s gives %d series", pattern, n)
		}
	}
}

func TestRegistriesCannotAddSeriesWithoutBound(t *testing.T) {
	r := record.New(io.Discard, slog.New(slog.DiscardHandler))
	for i := range 100 {
		r.RegistryRequest("first.example", 600+i)
		r.RegistryFailure(fmt.Sprintf("h%d.example", i), image.Unavailable)
	}
	r.RegistryFailure("first.example", image.Unavailable)
	page := httptest.NewRecorder()
	r.Handler().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	expectSums(t, page.Body.String(), map[string]int{
		`pinner_registry_requests_total code="600"`:           100,
		`pinner_registry_failures_total host="first.example"`: 1,
		`pinner_registry_failures_total host="other"`:         37,
	})
	if err := r.Close(t.Context()); err != nil {
		t.Error(err)
	}
}
