//go:build e2e

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

const webhookPair = `
apiVersion: admissionregistration.k8s.io/v1
kind: %[1]sWebhookConfiguration
metadata: {name: %[2]s}
webhooks:
  - name: %[2]s.pinner.dev
    clientConfig: {url: %[3]q, caBundle: %[4]s}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    %[5]s
---`

// BenchmarkAPIServer creates the review's pod in one namespace after another.
// Behind "idle" are two webhooks that do nothing. Behind "fixed" the mutating one
// returns a constant patch like pinner's, which shows what the API server spends
// on any webhook that pins. That of "least" changes only the images. pinner has every rule on.
func BenchmarkAPIServer(b *testing.B) {
	s := newFullStage(b, 1)
	urls := map[string][2]string{rig.Namespace: {s.pinner.URL() + "/mutate", s.pinner.URL() + "/validate"}}
	for name, path := range map[string]string{"idle": "/idle", "fixed": "/patch", "least": "/images"} {
		floor := startFloor(b, s.certs) // one that served all three would be warmer than pinner
		urls[name] = [2]string{floor + path, floor + "/idle"}
	}
	for name, pair := range urls {
		if name != rig.Namespace {
			s.CreateNamespace(name)
		}
		s.Apply(fmt.Sprintf(webhookPair, "Mutating", name, pair[0], s.Bundle(s.certs), "reinvocationPolicy: IfNeeded") +
			fmt.Sprintf(webhookPair, "Validating", name, pair[1], s.Bundle(s.certs), "")).OK(b)
	}
	var sample struct{ Request struct{ Object corev1.Pod } }
	rig.Must(b, json.Unmarshal([]byte(s.owned), &sample))
	pod := &sample.Request.Object
	pod.Name, pod.GenerateName, pod.ManagedFields = "", "shop-", nil
	times, names, random := map[string][]float64{}, slices.Sorted(maps.Keys(urls)), rand.New(rand.NewPCG(1, 0))
	for round := range 3100 {
		// What one pod leaves the API server to do slows the next, so none may always follow the same.
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			pod.Namespace = name
			began := time.Now()
			stored, err := s.CreatePod(pod)
			took := time.Since(began)
			rig.Must(b, err)
			if round < 100 {
				continue
			}
			if times[name] = append(times[name], took.Seconds()*1000); strings.Contains(stored.Spec.Containers[0].Image, "@") == (name == "idle") {
				b.Fatalf("a pod in %s has %s", name, stored.Spec.Containers[0].Image)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times["idle"]), "idle-ms")
	b.ReportMetric(median(times[rig.Namespace])/median(times["idle"]), "pinner/idle")
	b.ReportMetric(median(times["least"])/median(times["idle"]), "least/idle")
	b.ReportMetric(median(times["fixed"])/median(times["idle"]), "fixed/idle")
	b.ReportMetric(median(times[rig.Namespace])/median(times["fixed"]), "pinner/fixed")
	if *profiles == "" {
		return
	}
	profile := make(chan rig.Output)
	go func() { profile <- s.Kubectl("get", "--raw", "/debug/pprof/profile?seconds=10") }()
	for pod.Namespace = rig.Namespace; ; {
		select {
		case out := <-profile:
			rig.WriteFile(b, *profiles, "kube-apiserver.prof", out.OK(b))
			return
		default:
			_, err := s.CreatePod(pod)
			rig.Must(b, err)
		}
	}
}

// BenchmarkCold pins five images of five repositories, with each request to the
// registry held up for one round trip.
func BenchmarkCold(b *testing.B) {
	const roundTrip = 50 * time.Millisecond
	var unseen, known []float64
	for range 9 {
		registry := registrytest.New(b)
		p := servicetest.Start(b, servicetest.Allow(registry))
		registry.Intercept(registrytest.Delay(roundTrip))
		trips := func(tag string) float64 {
			var images []string
			for i := range 5 {
				name := fmt.Sprintf("app%d:%s", i, tag)
				registry.Push(name)
				images = append(images, registry.Image(name))
			}
			began := time.Now()
			if _, response := p.Mutate(servicetest.Create(servicetest.Pod(images...))); response.Warnings != nil {
				b.Fatal(response.Warnings)
			}
			return float64(time.Since(began)) / float64(roundTrip)
		}
		unseen, known = append(unseen, trips("1")), append(known, trips("2"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(unseen), "trips-unseen")
	b.ReportMetric(median(known), "trips-known")
}
