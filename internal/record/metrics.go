package record

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/version"
	"pinner.dev/pinner/internal/verdict"
)

// maxHostLabels bounds the hosts that a pattern such as *.example.com can bring
// into labels; the rest count as "other".
const maxHostLabels = 64

// Metrics have labels from fixed sets, so that no request can add a series.
type Metrics struct {
	registry *prometheus.Registry
	factory  promauto.Factory

	decisions, lookups, rejected, requests, failures, verifications *prometheus.CounterVec
	latency                                                         *prometheus.HistogramVec
	quota, broken                                                   *prometheus.GaugeVec
	dropped                                                         prometheus.Counter

	revision atomic.Pointer[policy.Revision]

	mu    sync.Mutex
	hosts map[string]bool
}

func newMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m := &Metrics{registry: registry, factory: promauto.With(registry), hosts: map[string]bool{}}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return m.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return m.factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m.decisions = counter("pinner_decisions_total", "Requests answered.", "route", "result", "reason", "action")
	m.lookups = counter("pinner_digests_total", "Digests given, by where they came from.", "route", "source")
	m.rejected = counter("pinner_rejected_requests_total", "Requests turned away before any image was judged.", "code")
	m.requests = counter("pinner_registry_requests_total", "HTTP requests to registries; code 0 means no response.", "host", "code")
	m.verifications = counter("pinner_verifications_total", "Digests whose signatures were verified, where memory had no answer.", "source", "result")
	m.failures = counter("pinner_registry_failures_total", "Lookups that learned nothing about their image.", "host", "reason")
	m.dropped = counter("pinner_records_dropped_total", "Decision records lost to a slow or failing sink.").WithLabelValues()
	m.quota = gauge("pinner_registry_quota_remaining", "The RateLimit-Remaining that a registry last sent.", "host")
	m.broken = gauge("pinner_reload_failing", "1 while a changed file is refused and its old content stays in force.", "file")
	m.latency = m.factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "pinner_decision_duration_seconds", Help: "Time from a request's arrival to its decision.",
		Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	}, []string{"route"})
	m.Gauges("pinner_policy_info", "The revision of the policy in force.", []string{"revision"}, func(set SetGauge) {
		if revision := m.revision.Load(); revision != nil {
			set(1, string(*revision))
		}
	})
	build := version.Get()
	gauge("pinner_build_info", "The running build.", "version", "commit").WithLabelValues(build.Version, build.Commit).Set(1)
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// Gauge exports a value that is read at each scrape.
func (m *Metrics) Gauge(name, help string, value func() float64) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
}

// SetGauge gives one series its value.
type SetGauge func(value float64, labels ...string)

// Gauges exports series that are read together at each scrape, so that none sees a change half made.
func (m *Metrics) Gauges(name, help string, labels []string, read func(SetGauge)) {
	desc := prometheus.NewDesc(name, help, labels, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(into chan<- prometheus.Metric) {
		read(func(value float64, labels ...string) {
			into <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		})
	}))
}

// Counter exports a total that is read at each scrape.
func (m *Metrics) Counter(name, help string, value func() float64) {
	m.factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, value)
}

// Observe counts an answer, and every image of it.
func (m *Metrics) Observe(d *Decision, took time.Duration) {
	route := string(d.Route)
	m.decisions.WithLabelValues(route, string(d.Result), string(d.Reason), string(d.Action)).Inc()
	m.latency.WithLabelValues(route).Observe(took.Seconds())
	var last verdict.Source // a pod's images mostly have one source
	var counter prometheus.Counter
	for i := range d.Images {
		source := d.Images[i].Source
		if source == "" {
			continue
		}
		if source != last {
			last, counter = source, m.lookups.WithLabelValues(route, string(source))
		}
		counter.Inc()
	}
}

// Rejected counts a request that never got as far as an image.
func (m *Metrics) Rejected(status int) { m.rejected.WithLabelValues(strconv.Itoa(status)).Inc() }

// Reloaded notes whether the present content of a file is in force.
func (m *Metrics) Reloaded(file string, ok bool) {
	if ok {
		m.broken.WithLabelValues(file).Set(0)
	} else {
		m.broken.WithLabelValues(file).Set(1)
	}
}

// RegistryRequest counts one HTTP request.
func (m *Metrics) RegistryRequest(host string, status int) {
	if http.StatusText(status) == "" { // a registry chooses it
		status -= status % 100
	}
	m.requests.WithLabelValues(m.hostLabel(host), strconv.Itoa(status)).Inc()
}

// RegistryFailure counts one failed lookup.
func (m *Metrics) RegistryFailure(host string, reason image.Reason) {
	m.failures.WithLabelValues(m.hostLabel(host), string(reason)).Inc()
}

// RegistryQuota notes what is left of a registry's quota.
func (m *Metrics) RegistryQuota(host string, remaining int) {
	m.quota.WithLabelValues(m.hostLabel(host)).Set(float64(remaining))
}

func (m *Metrics) hostLabel(host string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.hosts[host] && len(m.hosts) >= maxHostLabels {
		return "other"
	}
	m.hosts[host] = true
	return host
}

// Verification counts one digest whose signatures were verified.
func (m *Metrics) Verification(source verdict.Source, result verdict.Result) {
	m.verifications.WithLabelValues(string(source), string(result)).Inc()
}
