package trust_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

const lenient = "onLookupFailure: Allow\nexceptions: [{name: operator, images: [REG], effect: CheckOnly}]\n"

// failSignatures lets tags resolve, and fails the requests for their signatures.
func failSignatures(w http.ResponseWriter, req *http.Request) bool {
	return (strings.Contains(req.URL.Path, "/sha256-") || strings.Contains(req.URL.Path, "/referrers/")) && registrytest.Status(http.StatusBadGateway)(w, req)
}

func TestASignedTagThatIsNotPinnedIsRefused(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease + lenient)
	b := w.push(w.release.Signature)
	if got := p.Review("/validate", servicetest.Create(servicetest.Pod(b.tag))); got.Allowed || !strings.Contains(got.Result.Message, "NotPinned") {
		t.Errorf("got %+v", got)
	}
	w.mustRun(p, b) // pinned in spite of CheckOnly
}

func TestAFailedLookupIsNeitherUnverifiedNorWavedThrough(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease + lenient)
	b := w.push(w.release.Signature)
	w.registry.Intercept(failSignatures)
	w.mustRefuse(p.Run(b.tag), "Unavailable: the signatures cannot be fetched")
	w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	w.mustRefuse(p.Run(w.registry.Image("app:new")), "Unavailable")
}

func TestOnlyAnExemptionGetsPastTheRule(t *testing.T) {
	w := newWorld(t)
	unsigned := w.push()
	pod := servicetest.Pod(unsigned.pinned)
	pod.Annotations = map[string]string{"pinner.dev/original-images": `{"c0":"x"}`, "pinner.dev/signer": "release", "pinner.dev/verified": "true"}
	w.mustRefuse(w.start(byRelease+lenient).Admit(pod), "Unverified")
	w.start(byRelease+"exceptions: [{name: e, images: [REG], effect: Skip}]").Run(unsigned.tag).MustRun(t, unsigned.tag)
	w.start(byRelease+"actions: [Warn]").Run(unsigned.tag).MustRun(t, unsigned.pinned).MustWarn(t, "Unverified")
	w.registry.AttachmentCounts()
	w.mustRun(w.start(`verify: [{images: ["REG/other"], signedBy: [release]}]`), unsigned)
	if got := w.registry.AttachmentCounts(); got.Total() != 0 {
		t.Errorf("an image that no rule covers cost %+v", got)
	}
}

func TestATemplateIsOnlyWarned(t *testing.T) {
	w := newWorld(t)
	deployment := &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1"}, ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace}}
	deployment.Spec.Template.Spec = servicetest.Pod(w.push().pinned).Spec
	got := w.start(byRelease).Review("/validate", servicetest.Create(deployment))
	if !got.Allowed || !strings.Contains(strings.Join(got.Warnings, ""), "Unverified") {
		t.Errorf("got %+v", got)
	}
}

func TestSignaturesAreFetchedOnceForManyPodsContainersAndKeys(t *testing.T) {
	w := newWorld(t)
	p := w.start("signers: {release: {keys: [NEXT, RELEASE]}}\nverify: [{images: [REG], signedBy: [release]}, {images: ['*'], signedBy: [release]}]")
	b := w.push(w.release.Signature)
	var pods sync.WaitGroup
	for range 100 {
		pods.Go(func() { p.Run(b.tag, b.tag, b.pinned).MustRun(t, b.pinned) })
	}
	pods.Wait()
	if got, want := w.registry.AttachmentCounts(), (registrytest.AttachmentCounts{Lists: 3, Manifests: 1, Blobs: 1}); got != want {
		t.Errorf("fetched %+v, want %+v", got, want)
	}
}

func TestOneTenantsRefusalIsNotAnothers(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease, w.inCluster)
	b := w.push(w.release.Signature)
	w.registry.Private("app", "user", "password")
	w.cluster.Put(kube.Secrets, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "pull"}, Type: corev1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths":{"` + w.registry.Host + `":{"username":"user","password":"password"}}}`)},
	})
	pod := servicetest.Pod(b.pinned)
	w.mustRefuse(p.Admit(pod), "Unauthorized: the signatures cannot be fetched")
	pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}}
	p.Admit(pod).MustRun(t, b.pinned)
}

func TestARevisionGetsAPinOnlyOfAVerifiedDigest(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease+"revisionPins: {adopt: false}", w.inCluster)
	w.cluster.Put(kube.Resource{APIVersion: "apps/v1", Plural: "replicasets"}, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "shop", UID: "1"}})
	servicetest.Eventually(t, "readiness", func() bool { return p.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
	admit := func(b build) servicetest.Admission {
		pod := servicetest.Pod(b.tag)
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "shop", UID: "1", Controller: new(true)}}
		return p.Admit(pod)
	}
	w.mustRefuse(admit(w.push()), "Unverified")
	signed := w.push(w.release.Signature)
	w.registry.Intercept(failSignatures)
	admit(signed).MustBeDenied(t, "Unavailable")
	if pins := w.cluster.Kept(pin.Resource); pins != nil {
		t.Errorf("pins were made: %v", pins)
	}
	w.registry.Intercept(nil)
	p.Advance(time.Minute)
	admit(signed).MustRun(t, signed.pinned)
	if pins := w.cluster.Kept(pin.Resource); len(pins) != 1 {
		t.Errorf("pins: %v", pins)
	}
}
