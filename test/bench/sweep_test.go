//go:build e2e

package bench

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

func awaitSweep(b *testing.B, p *rig.Pinner) {
	b.Helper()
	for began := time.Now(); !strings.Contains(rig.ReadFile(b, p.LogFile), "swept the cluster"); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > 10*time.Minute {
			b.Fatal("the sweep has not ended")
		}
	}
}

func awaitLeading(b *testing.B, p *rig.Pinner) {
	b.Helper()
	rig.Eventually(b, func() error {
		if p.Metric("pinner_leader") == 0 {
			return errors.New("it does not lead")
		}
		return nil
	})
}

// BenchmarkSweep starts pinner in a cluster whose every tag has moved since its pods
// started. It fails if the registry gets any manifest request twice.
func BenchmarkSweep(b *testing.B) {
	const images = 20
	for _, pods := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(pods, "-pods"), func(b *testing.B) {
			registry, cluster := registrytest.New(b), &madeUpCluster{pods: pods, workloads: pods / 25, namespaces: 50}
			for i := range images {
				running, _ := image.Parse(registry.Pinned(fmt.Sprintf("app%d:1", i)))
				cluster.running = append(cluster.running, running)
				registry.Push(fmt.Sprintf("app%d:1", i))
			}
			var asked sync.Map
			registry.Intercept(registrytest.OnManifests(func(_ http.ResponseWriter, req *http.Request) bool {
				if _, again := asked.LoadOrStore(req.Method+req.URL.Path, true); again {
					b.Errorf("%s %s was asked twice", req.Method, req.URL.Path)
				}
				return false
			}))
			p, began := rig.NewPinner(b, rig.Allow(registry.Host, registry.CAFile), "--kubeconfig", cluster.start(b, registry.Host)), time.Now()
			p.Start()
			awaitSweep(b, p)
			took, peak := time.Since(began), p.Memory(b, "VmHWM")
			if adopted := p.Metric("pinner_revision_pins_adopted_total"); int(adopted) != cluster.workloads || cluster.pins.Load() != int64(adopted) || peak > 100 {
				b.Errorf("%v revisions were adopted, with %d pins created and a peak of %.0f MiB", adopted, cluster.pins.Load(), peak)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took.Seconds(), "seconds")
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(float64(registry.Counts().Manifests())/images, "requests/image")
		})
	}
}

// BenchmarkWatch runs a leader and a follower for two periods, each a tenth of the default. Every
// image has two platforms and a repository of its own, and half of the tags have moved.
func BenchmarkWatch(b *testing.B) {
	const images, period = 2000, time.Minute
	registry, cluster, certs := registrytest.New(b), &madeUpCluster{pods: 50_000, workloads: 2000, namespaces: 50, isPinned: true}, rig.NewCerts(b)
	for i := range images {
		name := fmt.Sprintf("app%d:1", i)
		d, _ := registry.PushPlatforms(name, "amd64", "arm64")
		running, _ := image.Parse(registry.Image(name) + "@" + d.String())
		if cluster.running = append(cluster.running, running); i%2 == 0 {
			registry.Push(name)
		}
	}
	for _, name := range []string{"migrate:1", "shop:1", "proxy:1"} {
		registry.Push(name)
	}
	var mu sync.Mutex
	perImage, perSecond := map[string]int{}, map[int64]int{}
	registry.Intercept(registrytest.OnManifests(func(_ http.ResponseWriter, req *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if repository := strings.Split(req.URL.Path, "/")[2]; strings.HasPrefix(repository, "app") {
			perImage[repository]++
			perSecond[time.Now().Unix()]++
		}
		return false
	}))
	policy, kubeconfig := rig.Allow(registry.Host, registry.CAFile)+"watch: {every: 1m}", cluster.start(b, registry.Host)
	leader := rig.StartPinner(b, certs, policy, "--kubeconfig", kubeconfig, "--namespace", rig.OwnNamespace)
	awaitLeading(b, leader)
	began := time.Now()
	follower := rig.StartPinner(b, certs, policy, "--kubeconfig", kubeconfig, "--namespace", rig.OwnNamespace)
	time.Sleep(period / 2)
	all := takeTurns(b, review(b, registry.Host), leader.URL()+"/mutate", follower.URL()+"/mutate")
	rate, _ := all[0].against(all[1])
	time.Sleep(time.Until(began.Add(2 * period)))

	mu.Lock()
	defer mu.Unlock()
	counts, moved, peak := registry.Counts(), leader.Metric("pinner_findings", `finding="moved"`), leader.Memory(b, "VmHWM")
	most := slices.Max(slices.Collect(maps.Values(perImage)))
	if len(perImage) != images || most > 2*2 || moved != images/2 || peak > 100 || follower.Metric("pinner_leader") != 0 {
		b.Errorf("%d images were asked for, one %d times; %v have moved; the peak is %.0f MiB", len(perImage), most, moved, peak)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(counts.Manifests())/images/2, "manifests/image/period")
	b.ReportMetric(float64(counts.Tokens)/images, "tokens/image")
	b.ReportMetric(float64(slices.Max(slices.Collect(maps.Values(perSecond))))/(float64(counts.Manifests())/(2*period).Seconds()), "busiest/mean-second")
	b.ReportMetric(float64(cluster.events.Load())/moved, "events/finding")
	b.ReportMetric(peak, "leader-MiB")
	b.ReportMetric(follower.Memory(b, "VmHWM"), "follower-MiB")
	b.ReportMetric(100*rate, "%-of-follower")
}
