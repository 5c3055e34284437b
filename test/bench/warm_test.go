//go:build e2e

package bench

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/uuid"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
	"pinner.dev/pinner/test/rig"
)

// stage is a pinner with cluster access, records and metrics, and the review's images.
type stage struct {
	*rig.Cluster
	pinner   *rig.Pinner
	registry *registrytest.Registry
	certs    rig.Certs
	client   *http.Client
	// The review as it is, as a ReplicaSet's pod, and as /mutate leaves it.
	bare, owned, pinned string
	// images are the review's, pinned.
	images []string
}

func newStage(b *testing.B) *stage {
	b.Helper()
	s := &stage{Cluster: rig.StartCluster(b), registry: registrytest.New(b), certs: rig.NewCerts(b)}
	s.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds")).OK(b)
	s.Kubectl("wait", "--for=condition=Established", "crd/imagepins.pinner.dev").OK(b)
	s.Apply(`
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: shop}
spec: {selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: shop, image: shop}]}}}`).OK(b)
	s.bare = review(b, s.registry.Host)
	owner := fmt.Sprintf(`"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"shop","uid":%q,"controller":true}],`, s.Field("replicaset/shop", ".metadata.uid"))
	s.owned, s.pinned = strings.Replace(s.bare, `"managedFields"`, owner+`"managedFields"`, 1), s.bare
	for _, name := range []string{"migrate:1", "shop:1", "proxy:1"} {
		s.images = append(s.images, s.registry.Pinned(name))
		s.pinned = strings.Replace(s.pinned, s.registry.Image(name), s.images[len(s.images)-1], 1)
	}
	s.pinner = rig.StartPinner(b, s.certs, rig.Allow(s.registry.Host, s.registry.CAFile), "--kubeconfig", s.Kubeconfig, fmt.Sprint("--pprof=", *profiles != ""))
	s.client = s.certs.Client(b)
	s.post(b, "/mutate", s.owned)
	s.awaitPins(b, 3)
	return s
}

func (s *stage) post(b *testing.B, path, body string) {
	b.Helper()
	req, err := http.NewRequestWithContext(b.Context(), http.MethodPost, s.pinner.URL()+path, strings.NewReader(body))
	rig.Must(b, err)
	resp, err := s.client.Do(req)
	rig.Must(b, err)
	defer resp.Body.Close()
	if reply, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK || strings.Contains(string(reply), "warnings") && !strings.Contains(string(reply), `"allowed":false`) {
		b.Fatalf("%s: %.300s", resp.Status, reply)
	}
}

func (s *stage) awaitPins(b *testing.B, n float64) {
	b.Helper()
	servicetest.Eventually(b, "the pins", func() bool { return s.pinner.Metric("pinner_revision_pins") == n })
}

func BenchmarkWarm(b *testing.B) {
	const cpuSeconds = "process_cpu_seconds_total"
	s := newStage(b)
	floor := startFloor(b, s.certs)
	released := rig.StartBinary(b, rig.ReleasedBinary(b), s.certs, rig.ReadFile(b, s.pinner.PolicyFile), "--kubeconfig", s.Kubeconfig)
	servicetest.Eventually(b, "the released build's pins", func() bool { return released.Metric("pinner_revision_pins") == 3 })
	const timeout = "timeout=10s"
	migrate, shop, proxy := s.registry.Image("migrate:1"), s.registry.Image("shop:1"), s.registry.Image("proxy:1")
	imageReview := fmt.Sprintf(`{"apiVersion":"imagepolicy.k8s.io/v1alpha1","kind":"ImageReview","spec":{"namespace":"team","containers":[{"image":%q},{"image":%q},{"image":%q}]}}`, migrate, shop, proxy)
	for _, c := range []struct {
		name, route, query, source, body string
		images                           float64
	}{
		{"mutate-cache", "/mutate", timeout, "cache", s.bare, 3}, {"mutate-pin", "/mutate", timeout, "pin", s.owned, 3},
		{"validate-cache", "/validate", timeout, "cache", s.bare, 3}, {"validate-pin", "/validate", timeout, "pin", s.owned, 3},
		{"validate-given", "/validate", timeout, "given", s.pinned, 3},
		{"image-policy", "/image_policy", timeout, "cache", imageReview, 3},
		{"resolve-one", "/v1/resolve", "maxAge=30s&image=" + shop, "cache", "", 1},
		{"resolve-batch", "/v1/resolve", "maxAge=30s", "cache", fmt.Sprintf(`{"images":[%q,%q,%q]}`, migrate, shop, proxy), 3},
	} {
		b.Run(c.name, func(b *testing.B) {
			path := c.route + "?" + c.query
			own, theirs := s.pinner.Metric(cpuSeconds), released.Metric(cpuSeconds)
			all := takeTurns(b, c.body, s.pinner.URL()+path, released.URL()+path, floor+"/")
			own, theirs = s.pinner.Metric(cpuSeconds)-own, released.Metric(cpuSeconds)-theirs
			b.ReportMetric(own/all[0].requests()/(theirs/all[1].requests()), "CPU/released")
			reportAgainstFloor(b, all[0], all[2])
			rate, _ := all[0].against(all[1])
			b.ReportMetric(100*rate, "%-of-released")
			if *profiles != "" {
				s.profile(b, c.name+".prof", path, c.body)
			}
			for i, p := range []*rig.Pinner{s.pinner, released} {
				digests := p.Metric("pinner_digests_total", `route="`+c.route, `source="`+c.source)
				if dropped := p.Metric("pinner_records_dropped_total"); digests < (c.images-0.01)*all[i].requests() || dropped > 0 {
					b.Fatalf("%s: %v requests got %v digests from that source, and %v records were dropped", p.Binary, all[i].requests(), digests, dropped)
				}
				rig.Must(b, os.Truncate(p.Decisions, 0))
			}
		})
	}
}

// BenchmarkCooldown compares two replicas that differ only in a cooldown rule. In the last row one of the three tags is being held.
func BenchmarkCooldown(b *testing.B) {
	s := newStage(b)
	s.Kubectl("wait", "--for=condition=Established", "crd/imagesightings.pinner.dev").OK(b)
	plain, policy := s.pinner, rig.ReadFile(b, s.pinner.PolicyFile)+`cooldown: [{images: ["*"], age: 72h}]`
	s.pinner = rig.StartPinner(b, s.certs, policy, "--kubeconfig", s.Kubeconfig, "--namespace", rig.Namespace)
	s.post(b, "/mutate", s.bare)
	await := func(what string, condition func() bool) { servicetest.Eventually(b, what, condition) }
	await("the sightings", func() bool { return s.pinner.Metric("pinner_sightings") == 3 })
	writes := func() float64 {
		page := s.Kubectl("get", "--raw", "/metrics").OK(b)
		return servicetest.SumMetric(page, "etcd_requests_total", "pinner.dev") - servicetest.SumMetric(page, "etcd_requests_total", "pinner.dev", `operation="get"`) -
			servicetest.SumMetric(page, "etcd_requests_total", "pinner.dev", `operation="list`)
	}
	compare := func(name, route, body string) {
		b.Run(name, func(b *testing.B) {
			before := writes()
			all := takeTurns(b, body, s.pinner.URL()+route, plain.URL()+route)
			rate, _ := all[0].against(all[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*rate, "%-of-plain")
			if b.ReportMetric(writes()-before, "etcd-writes"); before == 0 {
				b.Fatal("the API server's metric does not count the sightings' writes")
			}
			rig.Must(b, cmp.Or(os.Truncate(s.pinner.Decisions, 0), os.Truncate(plain.Decisions, 0)))
		})
	}
	compare("mutate-pin", "/mutate", s.owned)
	compare("mutate-cache", "/mutate", s.bare)
	compare("validate", "/validate", s.pinned)
	s.registry.Push("shop:1")
	s.pinner.Kill()
	s.pinner.Start()
	load(b, s.pinner.URL()+"/mutate", s.bare, 1)
	compare("mutate-held", "/mutate", s.bare)
	if s.pinner.Metric("pinner_digests_total", `source="cooldown"`) == 0 {
		b.Fatal("no tag was held")
	}
}

func (s *stage) profile(b *testing.B, name, path, body string) {
	b.Helper()
	var profile string
	var fetch errgroup.Group
	fetch.Go(func() (err error) {
		profile, err = rig.Get(b, http.DefaultClient, "http://"+s.pinner.OpsAddress+"/debug/pprof/profile?seconds=5")
		return err
	})
	load(b, s.pinner.URL()+path, body, 5)
	rig.Must(b, fetch.Wait())
	rig.WriteFile(b, *profiles, name, profile)
}

func (s *stage) fillCacheAndLoad(b *testing.B) {
	b.Helper()
	for batch := range 10 {
		var images []string
		for i := range 1000 {
			name := fmt.Sprintf("team-%d/service-%d:v1.%d.0", batch, i%100, i)
			s.registry.Push(name)
			images = append(images, s.registry.Image(name))
		}
		s.post(b, "/v1/resolve", `{"images":["`+strings.Join(images, `","`)+`"]}`)
	}
	load(b, s.pinner.URL()+"/mutate", s.bare, 5)
	load(b, s.pinner.URL()+"/mutate", s.owned, 5)
}

func (s *stage) reportPeak(b *testing.B) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(s.pinner.Metric("pinner_cache_entries"), "entries")
	b.ReportMetric(s.pinner.Memory(b, "VmHWM"), "peak-MiB")
}

func BenchmarkMemory(b *testing.B) {
	s := newStage(b)
	peak := func(b *testing.B) {
		b.Helper()
		s.fillCacheAndLoad(b)
		s.reportPeak(b)
	}
	b.Run("full-cache", peak)
	stored := 3
	s.CreateNamespace("other")
	for _, pins := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(pins, "-pins"), func(b *testing.B) {
			var group errgroup.Group
			for group.SetLimit(16); stored < pins; stored++ {
				ref, _ := image.Parse(s.registry.Image(fmt.Sprintf("team/service-%d:v1.0.0", stored)))
				owner := pin.Revision{Kind: "ReplicaSet", Name: fmt.Sprint("service-", stored), UID: uuid.NewUUID()}
				namespace := []string{rig.Namespace, "other"}[stored%2] // one holds only about 45,000
				object := pin.New(owner.Kind.Named(namespace, owner.Name), owner, ref, digest.FromString(ref.String()), verdict.FromRegistry, time.Now())
				group.Go(func() error {
					_, err := kube.Create(b.Context(), s.Client, pin.Resource, namespace, object)
					return err
				})
			}
			rig.Must(b, group.Wait())
			s.pinner.Kill() // so that the peak includes listing them
			began := time.Now()
			s.pinner.Start()
			s.awaitPins(b, float64(pins))
			b.ReportMetric(float64(time.Since(began).Microseconds())/float64(pins), "µs-to-list/pin")
			peak(b)
		})
	}
}
