package revision_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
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

// startReady returns once pinner has the pins.
func startReady(t *testing.T, cluster *kubetest.Server, policy string) *servicetest.Pinner {
	t.Helper()
	p := servicetest.Start(t, policy, func(o *service.Options) { o.Cluster = cluster.Client })
	servicetest.Eventually(t, "readiness", func() bool { return p.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
	return p
}

func TestAnUnansweredReadIsNoProofThatThereIsNoPin(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	cluster.Fail(http.StatusServiceUnavailable)
	p := servicetest.Start(t, servicetest.Allow(registry), func(o *service.Options) { o.Cluster = cluster.Client })
	want := registry.Pinned("app:1")
	p.Run(registry.Image("app:1")).MustRun(t, want) // it has no revision, and fills the cache
	p.Admit(owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")).MustBeDenied(t, "Unavailable", `whether ReplicaSet "shop" has a pin`)
}

func TestPodsArePinnedWhileTheAPIServerFails(t *testing.T) {
	for status, cause := range map[int32]string{
		http.StatusServiceUnavailable: "the API server did not answer pinner",
		http.StatusForbidden:          "the API server refused pinner; check its role",
	} {
		registry, cluster := registrytest.New(t), kubetest.New(t)
		p := startReady(t, cluster, servicetest.Allow(registry))
		cluster.Fail(status)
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
		p := startReady(t, cluster, servicetest.Allow(registry)+c.policy)
		// Without pins pinner is ready before it has the locks, and a pod would make it read them.
		servicetest.AwaitRequests(t, cluster, "imagelocks", 2) // the list, and the watch after it
		registry.Push("app:1")
		a := p.Admit(owned(registry.Image("app:1"), c.apiVersion, c.kind))
		if asked := slices.ContainsFunc(cluster.Requests(), func(r string) bool { return strings.Contains(r, "/namespaces/") }); asked || !a.Allowed || a.Warnings != nil {
			t.Errorf("%s: asked the API server: %t, got %+v", name, asked, a)
		}
	}
}

func TestAStatefulSetKeepsItsPinWhileTheAPIServerFails(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	ref, _ := image.Parse(registry.Image("app:1"))
	old := registry.Push("app:1")
	pin := revision.NewPin(servicetest.Namespace, revision.Revision{APIVersion: "apps/v1", Kind: "ControllerRevision", Name: "shop-abc", UID: "2"}, ref, resolve.Answer{Digest: old})
	putPin(t, cluster, pin)
	want, moved := ref.Pin(old).String(), registry.Pinned("app:1")
	p := servicetest.Start(t, servicetest.Allow(registry), func(o *service.Options) { o.Cluster = cluster.Client })
	servicetest.Eventually(t, "the pin", func() bool { return p.Metric("pinner_revision_pins") == 1 })
	pod := owned(ref.String(), "apps/v1", "StatefulSet")
	pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: "shop-abc"}

	dryRun := servicetest.Create(pod)
	dryRun.DryRun = new(true)
	if got, _ := p.Mutate(dryRun); got.Spec.Containers[0].Image != want {
		t.Errorf("a dry run got %s", got.Spec.Containers[0].Image)
	}
	cluster.Fail(http.StatusServiceUnavailable)
	p.Admit(pod).MustRun(t, want)
	cluster.Fail(0) // and now it says that the revision is gone
	p.Admit(pod).MustRun(t, moved)
}

func TestANewRevisionTakesWhatTheCacheStillServes(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	cluster.Put(kube.Resource{APIVersion: "apps/v1", Plural: "replicasets"},
		&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "shop", UID: "1"}})
	p := servicetest.Start(t, servicetest.Allow(registry)+"cache: {staleFor: 0s}", func(o *service.Options) { o.Cluster = cluster.Client })
	want := registry.Pinned("app:1")
	p.Run(registry.Image("app:1"))
	registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	p.Admit(owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")).MustRun(t, want)
}

func TestNoPinIsMadeOfADigestThatWillBeRefused(t *testing.T) {
	for _, c := range []struct {
		name, policy, breakGlass string
		admitted                 bool
	}{
		{name: "Deny"},
		{name: "Warn", policy: "actions: [Warn]", admitted: true},
		{name: "break-glass", policy: "breakGlass: {namespaces: [team]}", breakGlass: "outage", admitted: true},
	} {
		registry, cluster := registrytest.New(t), kubetest.New(t)
		cluster.Put(kube.Resource{APIVersion: "apps/v1", Plural: "replicasets"},
			&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "shop", UID: "1"}})
		bad := registry.Pinned("app:1")
		p := servicetest.Start(t, servicetest.Allow(registry)+"deniedDigests: [{digest: '"+bad+"'}]\n"+c.policy, func(o *service.Options) { o.Cluster = cluster.Client })
		pod := owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")
		pod.Annotations = map[string]string{policy.BreakGlassAnnotation: c.breakGlass}
		a := p.Admit(pod)
		created := slices.Contains(cluster.Requests(), "POST /apis/pinner.dev/v1alpha1/namespaces/team/imagepins")
		if a.Image() != bad || a.Allowed != c.admitted || created != c.admitted {
			t.Errorf("%s: got %s, allowed %t, pin created %t", c.name, a.Image(), a.Allowed, created)
		}
		if !c.admitted {
			p.Admit(pod)
			mended := registry.Pinned("app:1")
			p.Admit(pod).MustRun(t, mended)
		}
	}
}

func putPin(t *testing.T, cluster *kubetest.Server, pin *revision.Pin) {
	t.Helper()
	var stored unstructured.Unstructured
	if encoded, err := json.Marshal(pin); err != nil || stored.UnmarshalJSON(encoded) != nil {
		t.Fatalf("%s: %v", encoded, err)
	}
	cluster.Put(revision.Pins, &stored)
}
