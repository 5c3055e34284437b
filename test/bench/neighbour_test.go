//go:build e2e

package bench

import (
	"context"
	"fmt"
	"net/http"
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

const (
	neighbourRoundTrip = 20 * time.Millisecond
	// neighbourTurn outlasts a lookup's timeout, so that b meets what follows from one.
	neighbourTurn = 7 * time.Second
	neighbourRate = 50
)

// neighbour is a way for tenant a to be at fault.
type neighbour struct {
	name string
	// image is the path:tag of a's pod i, below the registry's folder a/.
	image func(i int) string
	// fault meets the requests for a's manifests or, with atLogin, those for a token with a's login.
	fault   registrytest.Interceptor
	atLogin bool
	once    bool
}

func BenchmarkNeighbour(b *testing.B) {
	threeRepositories := func(i int) string { return fmt.Sprintf("app%d:%d", i%3, i) }
	oneRepository := func(i int) string { return fmt.Sprint("app:", i) }
	newRepositories := func(i int) string { return fmt.Sprintf("app%d:1", i) }
	for _, a := range []neighbour{
		{name: "repositories-hang", image: threeRepositories, fault: registrytest.Hang},
		{name: "new-repositories-502", image: newRepositories, fault: registrytest.Status(http.StatusBadGateway)},
		{name: "one-503-retry-after", image: oneRepository, fault: registrytest.Status(http.StatusServiceUnavailable, "Retry-After", "3600"), once: true},
		{name: "slow-missing-tags", image: oneRepository, fault: registrytest.Delay(3 * time.Second)},
		{name: "login-500", image: threeRepositories, fault: registrytest.Status(http.StatusInternalServerError), atLogin: true},
		{name: "login-hangs", image: threeRepositories, fault: registrytest.Hang, atLogin: true},
	} {
		b.Run(a.name, func(b *testing.B) {
			var alone, beside admissions
			tenantTurn(b, nil, &alone)
			tenantTurn(b, &a, &beside)
			tenantTurn(b, &a, &beside)
			tenantTurn(b, nil, &alone)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(alone.p99(), "alone-p99-ms")
			b.ReportMetric(beside.p99(), "beside-p99-ms")
			b.ReportMetric(beside.p99()/alone.p99(), "beside/alone")
			if len(alone.refusals)+len(beside.refusals) > 0 {
				b.Errorf("of b's %d pods, %d were refused or unpinned alone and %d beside a, such as %s",
					len(beside.millis), len(alone.refusals), len(beside.refusals), append(alone.refusals, beside.refusals...)[0])
			}
		})
	}
}

// tenantTurn sends tenant b's pods to a new pinner, beside those of a unless that is nil.
func tenantTurn(b *testing.B, a *neighbour, results *admissions) {
	b.Helper()
	registry, cluster := registrytest.New(b), kubetest.New(b)
	cluster.Put(kube.Secrets, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "login"},
		Type:       corev1.SecretTypeDockerConfigJson,
		Data:       map[string][]byte{corev1.DockerConfigJsonKey: fmt.Appendf(nil, `{"auths":{%q:{"username":"a","password":"a"}}}`, registry.Host)},
	})
	p := servicetest.Start(b, servicetest.Allow(registry)+"revisionPins: {enabled: false}", func(o *service.Options) { o.Cluster = cluster.Client })
	defer p.Close()
	const repositories = 5
	sendB := func(i int, results *admissions) {
		name := fmt.Sprintf("b/app%d:%d", i%repositories, i)
		results.admit(p, podIn("b", registry.Image(name)), registry.Pinned(name))
	}
	for i := range repositories {
		sendB(i, new(admissions))
	}

	turn, end := context.WithCancel(b.Context())
	var faults atomic.Int64
	registry.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		time.Sleep(neighbourRoundTrip)
		if a == nil || turn.Err() != nil || !a.meets(req) || faults.Add(1) > 1 && a.once {
			return false
		}
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(turn, cancel)() // nothing hangs past the turn
		return a.fault(w, req.WithContext(ctx))
	})
	var neighbours sync.WaitGroup
	if a != nil {
		neighbours.Go(func() { arrive(neighbourRate, neighbourTurn, func(i int) { p.Admit(a.pod(registry, i)) })() })
	}
	arrive(neighbourRate, neighbourTurn, func(i int) { sendB(repositories+i, results) })()
	end()
	neighbours.Wait()
	if a != nil && faults.Load() == 0 {
		b.Fatal("no request of a's met the fault")
	}
}

func (a *neighbour) pod(registry *registrytest.Registry, i int) *corev1.Pod {
	pod := podIn("a", registry.Image("a/"+a.image(i)))
	if a.atLogin {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "login"}}
	}
	return pod
}

func (a *neighbour) meets(req *http.Request) bool {
	if a.atLogin {
		user, _, _ := req.BasicAuth()
		return user == "a"
	}
	return strings.HasPrefix(req.URL.Path, "/v2/a/")
}
