package registry_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// once applies a fault to the first request that it sees.
func once(fault registrytest.Interceptor) registrytest.Interceptor {
	var done atomic.Bool
	return func(w http.ResponseWriter, req *http.Request) bool { return !done.Swap(true) && fault(w, req) }
}

func cutConnection(w http.ResponseWriter, _ *http.Request) bool {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err == nil {
		_, _ = conn.Write([]byte("HTTP/1.1 2")) // or the client would retry by itself
		_ = conn.Close()
	}
	return true
}

func TestAPassingFailureIsRetried(t *testing.T) {
	for name, fault := range map[string]registrytest.Interceptor{
		"408": registrytest.Status(408), "500": registrytest.Status(500), "503": registrytest.Status(503), "504": registrytest.Status(504),
		"429": registrytest.Status(429), "429 for a moment": registrytest.Status(429, "Retry-After", "1.2ms"),
		"503 for a second": registrytest.Status(503, "Retry-After", "1"), "cut connection": cutConnection,
	} {
		for _, path := range []string{"/v2/", "/token", "/v2/app/manifests/1"} {
			t.Run(name+" at "+path, func(t *testing.T) {
				t.Parallel()
				r, p := start(t)
				want, first := r.Pinned("app:1"), once(fault)
				r.Intercept(func(w http.ResponseWriter, req *http.Request) bool { return req.URL.Path == path && first(w, req) })
				if pod, response := p.Mutate(servicetest.Create(servicetest.Pod(r.Image("app:1")))); pod.Spec.Containers[0].Image != want {
					t.Errorf("not pinned: %q", response.Warnings)
				}
			})
		}
	}
}

func TestASlowLookupAnswersTheNextTry(t *testing.T) {
	for _, owned := range []bool{false, true} {
		r, cluster := registrytest.New(t), kubetest.New(t)
		cluster.Put(kube.Resource{APIVersion: "apps/v1", Plural: "replicasets"}, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "shop", UID: "1"}})
		p := servicetest.Start(t, servicetest.Allow(r), func(o *service.Options) { o.Cluster = cluster.Client })
		want, synced := r.Pinned("app:1"), make(chan struct{})
		r.Intercept(registrytest.OnManifests(func(http.ResponseWriter, *http.Request) bool {
			<-synced
			return false
		}))
		pod := servicetest.Pod(r.Image("app:1"))
		if owned {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "shop", UID: "1", Controller: new(true)}}
		}
		first := p.Review("/mutate?timeout=2s", servicetest.Create(pod))
		close(synced)
		if strings.Contains(string(first.Patch), "sha256") {
			t.Fatal("the first try was answered")
		}
		servicetest.Eventually(t, "the answer", func() bool { return p.Metric("pinner_cache_entries") == 1 })
		p.Admit(pod).MustRun(t, want)
		if heads := r.Counts().Heads; heads != 1 {
			t.Errorf("owned %t: the registry was asked %d times", owned, heads)
		}
	}
}

func TestARegistrysOwnRefusalIsNoOutage(t *testing.T) {
	r := registrytest.New(t)
	p := servicetest.Start(t, servicetest.Allow(r)+"onLookupFailure: Allow")
	want := r.Pinned("app:1")
	p.Run(r.Image("app:1")).MustRun(t, want)
	p.Advance(time.Minute)
	r.Intercept(registrytest.OnManifests(registrytest.Status(http.StatusPreconditionFailed)))
	p.Run(r.Image("app:1")).MustBeDenied(t, "Unauthorized", "by its own policy")
}

func TestAProxyWithNoRegistryBehindItIsAnOutage(t *testing.T) {
	r, p := start(t)
	want := r.Pinned("app:1")
	for range 2 {
		p.Advance(time.Minute)
		r.Intercept(nil)
		p.Run(r.Image("app:1")).MustRun(t, want)
		p.Advance(time.Minute)
		r.Intercept(registrytest.Status(http.StatusNotFound))
		p.Run(r.Image("app:1")).MustRun(t, want).MustWarn(t, "stale", "404 to everything")
	}
}

func TestAFileServersMissingTagIsNotFound(t *testing.T) {
	r, p := start(t)
	d := r.Push("app:1")
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		if req.URL.Path == "/v2/app/manifests/1" {
			return claimIndex(d.String())(w, req)
		}
		return registrytest.Status(http.StatusNotFound)(w, req)
	})
	p.Run(r.Image("app:1")).MustRun(t, r.Image("app:1@"+d.String()))
	p.Run(r.Image("app:2")).MustBeDenied(t, "NotFound")
}
