package revision_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/kubetest"
	"pinner.dev/pinner/internal/registrytest"
	"pinner.dev/pinner/internal/revision"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/servicetest"
)

// Replicas of different releases must agree on these. The hash is what
// printf 'UID\nIMAGE' | sha256sum gives.
func TestPinNamesAreStable(t *testing.T) {
	for name, want := range map[string]string{
		"shop-5d8f":                        "shop-5d8f-8725db7e77412d941ef9",
		strings.Repeat("a", 199) + ".long": strings.Repeat("a", 199) + "-8725db7e77412d941ef9",
	} {
		if got := (revision.Revision{Name: name, UID: "1234"}).PinName("docker.io/library/nginx:1.27"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func owned(image, apiVersion, kind string) *corev1.Pod {
	pod := servicetest.Pod(image)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "shop", UID: "1", Controller: new(true)}}
	return pod
}

func TestPodsArePinnedWhileTheAPIServerFails(t *testing.T) {
	for status, cause := range map[int32]string{
		http.StatusServiceUnavailable: "the API server did not answer pinner",
		http.StatusForbidden:          "the API server refused pinner; check its role",
	} {
		registry, cluster := registrytest.New(t), kubetest.New(t)
		cluster.Fail(status)
		p := servicetest.Start(t, servicetest.Allow(registry), func(o *service.Options) { o.Cluster = cluster.Client })
		want := registry.Pinned("app:1")
		for range 3 {
			p.Admit(owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")).MustRun(t, want).
				MustWarn(t, `"one revision, one digest" is suspended for ReplicaSet "shop": `+cause)
		}
		registry.Expect(t, registrytest.Counts{Pings: 1, Tokens: 1, Heads: 1})
		if n := p.Metric("pinner_revision_pins_suspended_total"); n != 3 {
			t.Errorf("%v were counted", n)
		}
	}
}

func TestOtherPodsUseTheCache(t *testing.T) {
	for name, c := range map[string]struct{ policy, apiVersion, kind string }{
		"pins are off":          {"revisionPins: {enabled: false}", "apps/v1", "ReplicaSet"},
		"a custom ReplicaSet":   {"", "example.com/v1", "ReplicaSet"},
		"no revision label":     {"", "apps/v1", "StatefulSet"},
		"a kind with no pins":   {"", "batch/v1", "CronJob"},
		"a CheckOnly exception": {"exceptions: [{name: x, namespaces: [team], effect: CheckOnly}]", "apps/v1", "ReplicaSet"},
	} {
		registry, cluster := registrytest.New(t), kubetest.New(t)
		p := servicetest.Start(t, servicetest.Allow(registry)+c.policy, func(o *service.Options) { o.Cluster = cluster.Client })
		registry.Push("app:1")
		a := p.Admit(owned(registry.Image("app:1"), c.apiVersion, c.kind))
		if asked := slices.ContainsFunc(cluster.Requests(), func(r string) bool { return strings.Contains(r, "/namespaces/") }); asked || !a.Allowed || a.Warnings != nil {
			t.Errorf("%s: asked the API server: %t, got %+v", name, asked, a)
		}
	}
}
