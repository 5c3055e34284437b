package registry_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// neighbours are the ways in which tenant a is at fault. Each gives a's n-th image.
// In the last two, its login is the cause.
var neighbours = map[string]func(n int) string{
	"three repositories hang":        func(n int) string { return fmt.Sprintf("hang%d:%d", n%3, n) },
	"ever new repositories give 502": func(n int) string { return fmt.Sprintf("gateway%d:1", n) },
	"a 503 asks for an hour":         func(int) string { return "busy:1" },
	"missing tags at a slow one":     func(n int) string { return fmt.Sprint("slow:", n) },
	"the token service gives 500":    func(n int) string { return fmt.Sprintf("token500/app%d:1", n) },
	"the token service hangs":        func(n int) string { return fmt.Sprintf("tokenhang/app%d:1", n) },
}

// shared is one registry and one pinner for two tenants.
type shared struct {
	*servicetest.Pinner
	registry *registrytest.Registry
	faults   atomic.Int32
}

func startShared(t *testing.T) *shared {
	r, cluster := registrytest.New(t), kubetest.New(t)
	cluster.Put(kube.Secrets, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "pull"}, Type: corev1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{corev1.DockerConfigJsonKey: fmt.Appendf(nil,
			`{"auths":{"%[1]s/token500":{"username":"500","password":"p"},"%[1]s/tokenhang":{"username":"hang","password":"p"}}}`, r.Host)},
	})
	s := &shared{registry: r, Pinner: servicetest.Start(t, servicetest.Allow(r), func(o *service.Options) { o.Cluster = cluster.Client })}
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		user, _, _ := req.BasicAuth()
		var fault registrytest.Interceptor
		switch path := strings.TrimPrefix(req.URL.Path, "/v2/"); {
		case user == "hang", strings.HasPrefix(path, "hang"):
			fault = registrytest.Hang
		case user == "500":
			fault = registrytest.Status(http.StatusInternalServerError)
		case strings.HasPrefix(path, "gateway"):
			fault = registrytest.Status(http.StatusBadGateway)
		case strings.HasPrefix(path, "busy"):
			fault = registrytest.Status(http.StatusServiceUnavailable, "Retry-After", "3600")
		case strings.HasPrefix(path, "slow"):
			fault = registrytest.Delay(500 * time.Millisecond)
		default:
			return false
		}
		s.faults.Add(1)
		return fault(w, req)
	})
	return s
}

// flood sends a's pods, and returns once they have been answered. Lookups that hang go on.
func (s *shared) flood(pods int, image func(n int) string) {
	var sent sync.WaitGroup
	for i := range pods {
		var images []string
		for j := range 16 {
			images = append(images, s.registry.Image(image(16*i+j)))
		}
		pod := servicetest.Pod(images...)
		pod.Namespace, pod.Spec.ImagePullSecrets = "a", []corev1.LocalObjectReference{{Name: "pull"}}
		sent.Go(func() { s.Review("/mutate?timeout=2s", servicetest.Create(pod)) })
	}
	sent.Wait()
}

// admitB checks that b's pods, each with a tag that is new, are admitted during a flood and after it.
func (s *shared) admitB(t *testing.T, flood func()) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		flood()
	}()
	servicetest.Eventually(t, "a's first fault", func() bool { return s.faults.Load() > 0 })
	for i := range 10 {
		if i == 5 {
			<-ended
		}
		name := fmt.Sprintf("b%d:%d", i%3, i)
		want, pod := s.registry.Pinned(name), servicetest.Pod(s.registry.Image(name))
		pod.Namespace = "b"
		s.Admit(pod).MustRun(t, want)
	}
}

func TestNoTenantCanStopAnother(t *testing.T) {
	for name, image := range neighbours {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startShared(t)
			s.admitB(t, func() { s.flood(8, image) })
		})
	}
}

func TestNoMixOfFaultsStopsAnotherTenant(t *testing.T) {
	random, names := rand.New(rand.NewPCG(12, 1)), slices.Sorted(maps.Keys(neighbours))
	s := startShared(t)
	s.admitB(t, func() { s.flood(24, func(n int) string { return neighbours[names[random.IntN(len(names))]](n) }) })
}
