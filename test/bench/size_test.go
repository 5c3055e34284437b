//go:build e2e

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// chartLimit is the chart's memory limit, in MiB.
const chartLimit = 512

// newLargeCluster has Kubernetes' most pods, divided by a factor. A tenth of its tags have moved.
// Each workload has as many old revisions as history says, each of another tag.
func newLargeCluster(b *testing.B, factor, history int) (*registrytest.Registry, *madeUpCluster) {
	b.Helper()
	registry, cluster := registrytest.New(b), &madeUpCluster{pods: 150_000 / factor, workloads: 15_000 / factor, namespaces: 500 / factor, isPinned: true}
	cluster.old = make([][]image.Ref, history)
	for i := range 5000 / factor {
		name := fmt.Sprintf("team/service-%d:v1.0.0", i)
		running, _ := image.Parse(registry.Pinned(name))
		if cluster.running = append(cluster.running, running); i%10 == 0 {
			registry.Push(name)
		}
		for age := range history {
			old, _ := image.Parse(registry.Pinned(fmt.Sprintf("team/service-%d:v0.%d.0", i, age)))
			cluster.old[age] = append(cluster.old[age], old)
		}
	}
	return registry, cluster
}

// BenchmarkLargest runs a leader and a follower, with the chart's memory limit, until the leader has looked at every workload.
func BenchmarkLargest(b *testing.B) {
	b.Run("no-history", func(b *testing.B) { runLargest(b, 0, 128) })
	b.Run("full-history", func(b *testing.B) { runLargest(b, 10, chartLimit*3/4) }) // a Deployment's default revisionHistoryLimit
}

func runLargest(b *testing.B, history int, mostMiB float64) {
	b.Helper()
	const period = 2 * time.Minute
	registry, cluster := newLargeCluster(b, 1, history)
	for _, name := range []string{"migrate:1", "shop:1", "proxy:1"} {
		registry.Push(name)
	}
	certs, kubeconfig := rig.NewCerts(b), cluster.start(b, registry.Host)
	start := func(role, namespace string) *rig.Pinner {
		p := rig.NewPinner(b, rig.Allow(registry.Host, registry.CAFile)+fmt.Sprintf("watch: {every: %s}", period),
			"--cert", certs.File("tls.crt"), "--key", certs.File("tls.key"), "--kubeconfig", kubeconfig, "--namespace", namespace, fmt.Sprint("--pprof=", *profiles != ""))
		p.Env = []string{fmt.Sprint("GOMEMLIMIT=", chartLimit<<20)}
		began, before := time.Now(), cluster.requests.Load()
		p.Start()
		ready := time.Since(began)
		if b.ReportMetric(ready.Seconds(), role+"-ready-s"); ready > 30*time.Second {
			b.Errorf("the %s was ready after %s", role, ready)
		}
		b.ReportMetric(float64(cluster.requests.Load()-before), role+"-requests-to-start")
		return p
	}
	// The follower starts first, since a leader's first look would leave it less than a core.
	follower := start("follower", ledElsewhere)
	leader := start("leader", rig.OwnNamespace)
	replicas := map[string]*rig.Pinner{"leader": leader, "follower": follower}
	for deadline := time.Now().Add(3 * period); int(cluster.events.Load()) < cluster.workloads/10; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			b.Fatalf("only %d Events for %v moved tags", cluster.events.Load(), leader.Metric("pinner_findings", `finding="moved"`))
		}
	}
	const rest = 20 * time.Second
	before := cluster.requests.Load()
	time.Sleep(rest)
	b.ReportMetric(float64(cluster.requests.Load()-before)/rest.Seconds(), "requests/s")
	for role, p := range replicas {
		load(b, p.URL()+"/mutate", review(b, registry.Host), 3)
		if held := p.Metric("pinner_inventory_objects", `"pods"`); int(held) != cluster.pods {
			b.Errorf("the %s holds %v pods", role, held)
		}
		peak := p.Memory(b, "VmHWM")
		if b.ReportMetric(peak, role+"-MiB"); peak > mostMiB {
			b.Errorf("the %s has taken %.0f MiB", role, peak)
		}
		if *profiles != "" {
			heap, err := rig.Get(b, http.DefaultClient, "http://"+p.OpsAddress+"/debug/pprof/heap?gc=1")
			rig.Must(b, err)
			rig.WriteFile(b, *profiles, fmt.Sprint(role, history, ".heap"), heap)
		}
	}
	both := cluster.watches.Load()
	follower.Kill()
	time.Sleep(time.Second) // until the server has seen its connections close
	b.ReportMetric(float64(cluster.watches.Load()), "leader-watches")
	b.ReportMetric(float64(both-cluster.watches.Load()), "follower-watches")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkLargestScan(b *testing.B) {
	scan := func(factor, history int) (seconds, peakMiB float64) {
		registry, cluster := newLargeCluster(b, factor, history)
		policy := rig.WriteFile(b, b.TempDir(), "policy.yaml", rig.Allow(registry.Host, registry.CAFile))
		cmd := rig.Command(b.Context(), b, rig.Binary(), "scan", "-A", "--only", "moved", "--config", policy, "--kubeconfig", cluster.start(b, registry.Host))
		cmd.Env = append(cmd.Env, fmt.Sprint("GOMEMLIMIT=", chartLimit<<20)) // as in the chart's CronJob
		resetOwnPeak(b)
		began := time.Now()
		out := rig.Run(b, cmd)
		if found := strings.Count(out.Stdout, "/shop-"); found < cluster.workloads/10 {
			b.Fatalf("%d findings: %.2000s", found, out)
		}
		usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
		return time.Since(began).Seconds(), float64(usage.Maxrss) / 1024
	}
	tenth, _ := scan(10, 0)
	whole, peak := scan(1, 0)
	_, peakWithHistory := scan(1, 10)
	b.ReportMetric(peak, "MiB")
	if b.ReportMetric(peakWithHistory, "MiB-with-history"); peakWithHistory > chartLimit {
		b.Errorf("scan has taken %.0f MiB", peakWithHistory)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(whole, "seconds")
	if b.ReportMetric(whole/tenth, "times-a-tenth"); whole > 12*tenth {
		b.Errorf("scan took %.1f times as long as at a tenth of the size", whole/tenth)
	}
}
