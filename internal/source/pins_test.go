package source_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/service"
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
		if got := (pin.Revision{Name: name, UID: "1234"}).PinName("docker.io/library/nginx:1.27"); got != want {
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
	cluster.Refuse("imagepins", http.StatusServiceUnavailable)
	p := servicetest.Start(t, servicetest.Allow(registry), func(o *service.Options) { o.Cluster = cluster.Client })
	want := registry.Pinned("app:1")
	p.Run(registry.Image("app:1")).MustRun(t, want) // it has no revision, and fills the cache
	cluster.Fail(http.StatusServiceUnavailable)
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
	kubetest.PutValue(cluster, pin.Resource, servicetest.Pin(pin.Revision{Kind: "ControllerRevision", Name: "shop-abc", UID: "2"}, ref.Pin(old).String()))
	want, moved := ref.Pin(old).String(), registry.Pinned("app:1")
	p := servicetest.Start(t, servicetest.Allow(registry), func(o *service.Options) { o.Cluster = cluster.Client })
	servicetest.Eventually(t, "the pin", func() bool { return p.Metric("pinner_revision_pins") == 1 })
	pod := owned(ref.String(), "apps/v1", "StatefulSet")
	pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: "shop-abc"}

	cluster.Fail(http.StatusServiceUnavailable)
	dryRun := servicetest.Create(pod)
	dryRun.DryRun = new(true)
	if got, _ := p.Mutate(dryRun); got.Spec.Containers[0].Image != want {
		t.Errorf("a dry run got %s", got.Spec.Containers[0].Image)
	}
	p.Admit(pod).MustRun(t, want)
	cluster.Fail(0) // and now it says that the revision is gone
	p.Admit(pod).MustRun(t, moved)
}

func TestANewRevisionTakesWhatTheCacheStillServes(t *testing.T) {
	t.Parallel()
	registry, cluster := registrytest.New(t), kubetest.New(t)
	putRevision(cluster)
	p := servicetest.Start(t, servicetest.Allow(registry)+"cache: {staleFor: 0s}", func(o *service.Options) { o.Cluster = cluster.Client })
	want := registry.Pinned("app:1")
	p.Run(registry.Image("app:1"))
	registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	p.Admit(owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")).MustRun(t, want)
}

func TestANewRevisionOutwaitsAShortFault(t *testing.T) {
	for name, fault := range map[string]registrytest.Interceptor{
		"503": registrytest.Status(http.StatusServiceUnavailable), "429": registrytest.Status(http.StatusTooManyRequests, "Retry-After", "5"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, cluster := registrytest.New(t), kubetest.New(t)
			putRevision(cluster)
			p := startReady(t, cluster, servicetest.Allow(registry))
			registry.Push("app:1")
			p.Run(registry.Image("app:1"))
			want := registry.Pinned("app:1")
			registry.Intercept(fault)
			time.AfterFunc(2*time.Second, func() { registry.Intercept(nil) })
			p.Admit(owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")).MustRun(t, want)
		})
	}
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
		putRevision(cluster)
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

// putRevision stores the ReplicaSet that owned names.
func putRevision(cluster *kubetest.Server) {
	cluster.Put(workload.ReplicaSet.Resource(), &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "shop", UID: "1"}})
}

func TestNoPinIsMadeForAPodThatAnotherImageGetsRefused(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	putRevision(cluster)
	registry.Push("app:1")
	pod := owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "side", Image: registry.Image("side:missing")})
	if a := startReady(t, cluster, servicetest.Allow(registry)).Admit(pod); a.Allowed || cluster.Created(pin.Resource) != nil {
		t.Errorf("got %+v, and the pins %s", a, cluster.Created(pin.Resource))
	}
}

func TestARollbackIsJudgedByItsRevisionsPin(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	kept, bad := registry.Pinned("app:1"), registry.Pinned("app:1")
	deployment := func(written, note string) *appsv1.Deployment {
		d := &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1"}, ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "web"}}
		d.Spec.Template.Spec, d.Spec.Template.Labels = servicetest.Pod(registry.Image(written)).Spec, map[string]string{"note": note}
		return d
	}
	old := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: servicetest.Namespace, Name: "web-1", UID: "1", OwnerReferences: []metav1.OwnerReference{{Kind: "Deployment", Name: "web", Controller: new(true)}},
	}}
	old.Spec.Template = deployment("app:1", "first").Spec.Template
	old.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "1"
	cluster.Put(workload.ReplicaSet.Resource(), old)
	kubetest.PutValue(cluster, pin.Resource, servicetest.Pin(pin.Revision{Kind: workload.ReplicaSet, Name: "web-1", UID: "1"}, kept))
	p := startReady(t, cluster, servicetest.Allow(registry)+"deniedDigests: [{digest: '"+bad+"'}]")
	for note, want := range map[string]bool{"first": false, "another": true} {
		warnings := p.Review("/validate", servicetest.Update(deployment("app:2", "second"), deployment("app:1", note))).Warnings
		if strings.Contains(strings.Join(warnings, ""), "DeniedDigest") != want {
			t.Errorf("the template %s got the warnings %q", note, warnings)
		}
	}
}

func TestALostRestartGoesBackFromABannedBuildWithNoWordOfTheBan(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	builds := []string{registry.Pinned("app:1"), registry.Pinned("app:1")}
	registry.Push("app:1")
	registry.Collect(builds[1]) // it is still the banned one that would be copied, and not what would replace it
	var deployments []*appsv1.Deployment
	for i, annotations := range []map[string]string{nil, {"kubectl.kubernetes.io/restartedAt": "2027-01-01T00:00:00Z"}} {
		d := &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1"}, ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "web"}}
		d.Spec.Template.Spec, d.Spec.Template.Annotations = servicetest.Pod(registry.Image("app:1")).Spec, annotations
		revision := pin.Revision{Kind: workload.ReplicaSet, Name: fmt.Sprint("web-", i), UID: types.UID(fmt.Sprint("uid-", i))}
		cluster.Put(workload.ReplicaSet.Resource(), &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: d.Spec.Template}, ObjectMeta: metav1.ObjectMeta{
			Namespace: servicetest.Namespace, Name: revision.Name, UID: revision.UID, OwnerReferences: []metav1.OwnerReference{{Kind: "Deployment", Name: "web", Controller: new(true)}},
		}})
		object := servicetest.Pin(revision, builds[i])
		object.Spec.ResolvedAt = metav1.Unix(int64(1e9+i), 0)
		kubetest.PutValue(cluster, pin.Resource, object)
		deployments = append(deployments, d)
	}
	update := servicetest.Update(deployments[1], deployments[0])
	update.Options.Raw = []byte(`{"fieldManager": "helm"}`)
	p := startReady(t, cluster, servicetest.Allow(registry)+"deniedDigests: [{digest: '"+builds[1]+"'}]")
	if warnings := strings.Join(p.Review("/validate", update).Warnings, "\n"); strings.Contains(warnings, "DeniedDigest") || !strings.Contains(warnings, "goes back to the older build") {
		t.Errorf("got the warnings %q", warnings)
	}
}
