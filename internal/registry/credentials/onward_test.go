package credentials_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestARedirectGetsTheLoginForItsOwnHost(t *testing.T) {
	back, cluster, network := registrytest.New(t, "front.example", "back.example"), kubetest.New(t), new(registrytest.Network)
	network.Add("front.example", "203.0.113.7", back)
	network.Add("back.example", "203.0.113.8", back)
	want := "front.example/app:1@" + back.Push("team/app:1").String()
	back.Private("team/app", "user", password)
	back.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		_, sent, _ := req.BasicAuth()
		if req.Host == "front.example" && sent == password || req.Host == "back.example" && sent == "front" {
			t.Errorf("%s was sent the other host's login", req.Host)
		}
		redirect := registrytest.Status(http.StatusTemporaryRedirect, "Location", "https://back.example/v2/team/app/manifests/1")
		return req.URL.Path == "/v2/app/manifests/1" && redirect(w, req)
	})
	cluster.Put(kube.Secrets, secret("front", "front.example", "front"))
	cluster.Put(kube.Secrets, secret("back", "back.example/team", password))
	cluster.Put(kube.Secrets, secret("wrong", "back.example", "wrong horse"))
	policy := fmt.Sprintf("registries: {allow: [front.example], hosts: [{host: front.example, caFile: %q}]}\nrevisionPins: {enabled: false}", back.CAFile)
	p := servicetest.Start(t, policy, func(o *service.Options) {
		o.Cluster = cluster.Client
		network.Install(&o.Registry)
	})
	pod := func(secrets ...string) *corev1.Pod {
		pod := servicetest.Pod("front.example/app:1")
		pod.Name = strings.Join(secrets, "-")
		for _, name := range secrets {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
		return pod
	}

	p.Admit(pod("front", "back")).MustRun(t, want)
	// Another tenant gets nothing from the cache, and its refusal is its own.
	p.Admit(pod("front")).MustBeDenied(t, "Unauthorized")
	servicetest.AwaitEvent(t, cluster, `"back.example", where registry front.example sent pinner, wants a login`)
	p.Admit(pod("front", "wrong")).MustBeDenied(t, "Unauthorized")
	servicetest.AwaitEvent(t, cluster, `"back.example", where registry front.example sent pinner, refused`, `"wrong"`)
	back.Counts()
	p.Admit(pod("front", "back")).MustRun(t, want)
	back.Expect(t, registrytest.Counts{})
}
