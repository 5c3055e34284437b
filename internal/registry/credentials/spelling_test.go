package credentials_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// A node matches keys to the host as it is stored, so pinning must not respell it.
func TestAPodWithPullSecretsKeepsTheSpellingOfItsHost(t *testing.T) {
	for _, c := range []struct{ canonical, dialled, written string }{
		{"reg.example", "reg.example", "Reg.example"},
		{"docker.io", "registry-1.docker.io", "registry-1.docker.io"},
		{"docker.io", "registry-1.docker.io", "registry.hub.docker.com"},
	} {
		t.Run(c.written, func(t *testing.T) {
			registry, cluster := registrytest.New(t, c.dialled), kubetest.New(t)
			var network registrytest.Network
			network.Add(c.dialled, "127.0.0.1", registry)
			name := "/acme/app:1"
			pinned := name + "@" + registry.Push(name[1:]).String()
			registry.Private("acme/app", "user", password)
			cluster.Put(kube.Secrets, secret("written", c.written, password))
			cluster.Put(kube.Secrets, secret("canonical", c.canonical, password))
			p := servicetest.Start(t, fmt.Sprintf("registries: {allow: [%[1]q], hosts: [{host: %[1]q, caFile: %q}]}", c.canonical, registry.CAFile),
				func(o *service.Options) { o.Cluster = cluster.Client; network.Install(&o.Registry) })
			admit := func(secret string, images ...string) servicetest.Admission {
				pod := servicetest.Pod(images...)
				pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: secret}}
				return p.Admit(pod)
			}
			admit("written", c.written+name).MustRun(t, c.written+pinned)
			admit("written", c.written+pinned).MustRun(t, c.written+pinned)
			admit("written", c.canonical+pinned, c.written+pinned).MustRun(t, c.canonical+pinned)
			admit("canonical", c.written+name).MustBeDenied(t, "Unauthorized")
			servicetest.AwaitEvent(t, cluster, "no pull secret has a key for "+c.written+"/acme/app")
			p.Run(c.written+pinned).MustRun(t, c.canonical+pinned)
		})
	}
}
