//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/test/rig"
)

func TestAdmission(t *testing.T) {
	t.Parallel()
	c, registry, certs := rig.StartCluster(t), rig.StartRegistry(t), rig.NewCerts(t)
	c.StartControllers()
	app, tool := registry.Push("app:1"), registry.Push("tool:1")
	registry.Push("app:latest")
	old := rig.Pod("docker.io/library/nginx:latest")
	old.Finalizers = []string{"example.com/hold"}
	old = created(t, c, old)
	pinner := rig.StartPinner(t, certs, rig.Allow(registry.Host, registry.CAFile)+"requireDigest: true")
	c.Register(pinner.URL(), certs, "v1")

	t.Run("a Deployment's pods are pinned and its templates are not", func(t *testing.T) {
		c.Apply(deployment("shop", registry.Image("app:1"), 3)).OK(t)
		pods := awaitPods(t, c, "shop", 3)
		allRun(t, pods, app)
		equal(t, "annotation", pods[0].Annotations["pinner.dev/original-images"], fmt.Sprintf(`{"web":%q}`, registry.Image("app:1")))
		equal(t, "Deployment", c.Field("deployment/shop", ".spec.template.spec.containers[*].image"), registry.Image("app:1"))
		equal(t, "ReplicaSets", c.Field("replicasets", ".items[*].spec.template.spec.containers[*].image"), registry.Image("app:1"))
		contains(t, c.Apply(deployment("shop", registry.Image("app:1"), 3)).OK(t), "unchanged")
	})

	t.Run("bad images are refused with their reason", func(t *testing.T) {
		for image, reason := range map[string]string{
			registry.Image("app"):        "ForbiddenTag: Images using latest tag are not allowed",
			registry.Image("app:latest"): "ForbiddenTag: Images using latest tag are not allowed",
			registry.Image("app:2"):      "NotFound: registry " + registry.Host + " has no app:2",
			"registry.example/app:1":     "RegistryNotAllowed: Images from a non whitelisted registry",
			registry.Image("App:1"):      "InvalidReference",
		} {
			refused(t, c, rig.Pod(image), fmt.Sprintf(`container "c0", image %q: %s`, image, reason))
			pod := rig.Pod(registry.Image("app:1"))
			pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Image: image}}
			refused(t, c, pod, fmt.Sprintf(`init container "setup", image %q: %s`, image, reason))
		}
	})

	t.Run("a template fails on latest and only warns of a missing tag", func(t *testing.T) {
		c.Apply(deployment("bad", registry.Image("app:latest"), 1)).Refused(t, "ForbiddenTag")
		early := c.Apply(deployment("early", registry.Image("app:3"), 0))
		early.OK(t)
		contains(t, early.Stderr, "Warning:", "NotFound")
	})

	t.Run("kubectl debug is pinned twice in a row", func(t *testing.T) {
		pod := "pod/" + created(t, c, rig.Pod(registry.Image("app:1"))).Name
		c.Kubectl("debug", pod, "--profile=general", "--image", registry.Image("tool:1")).OK(t)
		c.Kubectl("debug", pod, "--profile=general", "--image", registry.Image("app:1")).OK(t)
		c.Kubectl("debug", pod, "--profile=general", "--image", registry.Image("app")).Refused(t, "ephemeral container", "ForbiddenTag")
		equal(t, "debuggers", c.Field(pod, ".spec.ephemeralContainers[*].image"), tool+" "+app)
	})

	t.Run("an image volume is pinned and survives a second apply", func(t *testing.T) {
		data := registry.Push("data:1")
		manifest := fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {
  containers: [{name: web, image: %q}], volumes: [{name: data, image: {reference: %q}}]}}`, registry.Image("app:1"), registry.Image("data:1"))
		c.Apply("---\n" + manifest).OK(t)
		registry.Push("data:1")
		c.Apply("---\n" + manifest).OK(t)
		equal(t, "volume", c.Field("pod/reader", ".spec.volumes[*].image.reference"), data)
		equal(t, "generation", c.Field("pod/reader", ".metadata.generation"), "1")
	})

	t.Run("a pod from before pinner can be labelled and finalized", func(t *testing.T) {
		pod := "pod/" + old.Name
		c.Kubectl("label", pod, "seen=yes").OK(t)
		c.Kubectl("patch", pod, "--type=json", "-p", `[{"op":"remove","path":"/metadata/finalizers"}]`).OK(t)
		equal(t, "image", c.Field(pod, ".spec.containers[0].image"), "docker.io/library/nginx:latest")
		c.Kubectl("set", "image", pod, "c0="+registry.Image("app")).Refused(t, "ForbiddenTag")
		c.Kubectl("set", "image", pod, "c0="+registry.Image("app:1")).OK(t)
		equal(t, "new image", c.Field(pod, ".spec.containers[0].image"), app)
	})

	t.Run("a sidecar from a later webhook is pinned", func(t *testing.T) {
		injector := startInjector(t, certs, registry.Image("tool:1"))
		c.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: sorts-after-pinner}
webhooks:
  - name: inject.example.com
    clientConfig: {url: %q, caBundle: %s}
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector: {matchLabels: {inject: "yes"}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]`, injector, c.Bundle(certs))).OK(t)
		pod := rig.Pod(registry.Image("app:1"))
		pod.Labels = map[string]string{"inject": "yes"}
		var stored *corev1.Pod
		rig.Eventually(t, func() error {
			if stored = created(t, c, pod); len(stored.Spec.Containers) != 2 {
				return fmt.Errorf("%s has no sidecar", stored.Name)
			}
			return nil
		})
		equal(t, "sidecar", stored.Spec.Containers[1].Image, tool)
		contains(t, stored.Annotations["pinner.dev/original-images"], `"c0"`, `"sidecar"`)
	})

	t.Run("v1beta1 reviews work too", func(t *testing.T) {
		c.Kubectl("delete", "mutatingwebhookconfiguration,validatingwebhookconfiguration", "pinner").OK(t)
		rig.Eventually(t, func() error { _, err := c.CreatePod(rig.Pod("nginx")); return err })
		c.Register(pinner.URL(), certs, "v1beta1")
		rig.Eventually(t, func() error {
			stored, err := c.CreatePod(rig.Pod(registry.Image("app:1")))
			_, refusal := c.CreatePod(rig.Pod("nginx"))
			if err != nil || stored.Spec.Containers[0].Image != app || refusal == nil || !strings.Contains(refusal.Error(), "RegistryNotAllowed") {
				return fmt.Errorf("not pinned and refused: %w, %w", err, refusal)
			}
			return nil
		})
	})

	t.Run("the resolve API sees a push at once", func(t *testing.T) {
		for range 3 {
			want := registry.Push("release:1")
			body, err := rig.Get(t, certs.Client(t), pinner.URL()+"/v1/resolve?image="+registry.Image("release:1"))
			rig.Must(t, err)
			var result api.Result
			rig.Must(t, json.Unmarshal([]byte(body), &result))
			equal(t, "pinned", result.Pinned, want)
		}
	})
}

func startInjector(t *testing.T, certs rig.Certs, image string) string {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op":"add","path":"/spec/containers/-","value":{"name":"sidecar","image":%q}}]`, image),
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.TLS = certs.Serving(t)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}
