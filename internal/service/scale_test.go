package service_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// BenchmarkScale admits a warm pod with one dimension at two sizes, ten times apart.
func BenchmarkScale(b *testing.B) {
	for _, c := range []struct {
		name                          string
		containers, patterns, entries int
	}{
		{"100-containers", 100, 0, 0}, {"1000-containers", 1000, 0, 0},
		{"1000-patterns", 3, 1000, 0}, {"10000-patterns", 3, 10_000, 0},
		{"5000-entries", 3, 0, 5000}, {"50000-entries", 3, 0, 50_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := registrytest.New(b)
			var patterns strings.Builder
			for i := range c.patterns {
				fmt.Fprintf(&patterns, "registry-%d.example/team, ", i)
			}
			policy := strings.Replace(servicetest.Allow(r), "allow: [", "allow: ["+patterns.String(), 1) + "cache: {size: 100000, ttl: 1h}"
			p := servicetest.Start(b, policy, func(o *service.Options) { o.Decisions, o.PollInterval = io.Discard, 0 })
			images := make([]string, max(c.containers, c.entries))
			for i := range images {
				images[i] = r.Image(fmt.Sprint("app:", i))
				r.Push(fmt.Sprint("app:", i))
			}
			before := liveHeap()
			for batch := range slices.Chunk(images, 1000) {
				p.Mutate(servicetest.Create(servicetest.Pod(batch...)))
			}
			held := liveHeap() - before
			body := servicetest.Encode(servicetest.Create(servicetest.Pod(images[:c.containers]...)))
			b.ReportAllocs()
			for b.Loop() {
				if reply := p.Do(http.MethodPost, "/mutate", body); !bytes.Contains(reply.Body, []byte(`"patch"`)) {
					b.Fatalf("%.300s", reply.Body)
				}
			}
			if c.entries > 0 {
				b.ReportMetric(held/p.Metric("pinner_cache_entries"), "B/entry")
			}
		})
	}
}

// BenchmarkCallers admits a warm pod with and without the check on callers, and fails if that costs 2%.
// The two take turns at each request, as whole processes differ by more than that.
func BenchmarkCallers(b *testing.B) {
	r, cluster := registrytest.New(b), kubetest.New(b)
	r.Push("app:1")
	body := servicetest.Encode(servicetest.Create(servicetest.Pod(r.Image("app:1"))))
	start := func(anyCaller bool) *servicetest.Pinner {
		return servicetest.Start(b, servicetest.Allow(r), func(o *service.Options) {
			o.Decisions, o.PollInterval, o.Cluster, o.AnyCaller = io.Discard, 0, cluster.Client, anyCaller
		})
	}
	checked, open := start(false), start(true)
	times := map[*servicetest.Pinner][]time.Duration{}
	for range 20_000 {
		for _, p := range []*servicetest.Pinner{checked, open} {
			began := time.Now()
			if reply := p.Do(http.MethodPost, "/mutate", body); !bytes.Contains(reply.Body, []byte(`"patch"`)) {
				b.Fatalf("%.300s", reply.Body)
			}
			times[p] = append(times[p], time.Since(began))
		}
	}
	median := func(p *servicetest.Pinner) float64 {
		return float64(slices.Sorted(slices.Values(times[p]))[len(times[p])/2])
	}
	cost := 100 * (median(checked)/median(open) - 1)
	if b.ReportMetric(cost, "%-more-time"); cost >= 2 {
		b.Errorf("the check costs %.1f%%", cost)
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
