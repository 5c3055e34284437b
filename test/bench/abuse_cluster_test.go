//go:build e2e

package bench

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/test/rig"
)

// BenchmarkAbuseCluster starts pinner in a cluster where one tenant has stored all that it can.
func BenchmarkAbuseCluster(b *testing.B) {
	cluster, healthy := rig.StartCluster(b), newOrdinaryRegistry(b)
	cluster.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds")).OK(b)
	cluster.Kubectl("wait", "--for=condition=Established", "crd/imagelocks.pinner.dev").OK(b)
	cluster.CreateNamespace("flood")
	policy := rig.Allow(healthy.Host, healthy.CAFile) + `namespaces: [{match: [flood], requireLock: true}]`
	start := func(b *testing.B) {
		b.Helper()
		p := rig.NewPinner(b, policy, "--kubeconfig", cluster.Kubeconfig)
		p.Env = []string{fmt.Sprint("GOMEMLIMIT=", memoryLimit<<20)}
		p.Start()
		rig.Eventually(b, func() error {
			if !strings.Contains(rig.ReadFile(b, p.LogFile), "swept the cluster") {
				return errors.New("it has not read the pods")
			}
			return nil
		})
		b.ReportMetric(0, "ns/op")
		if b.ReportMetric(p.Memory(b, "VmHWM"), "peak-MiB"); p.Memory(b, "VmHWM") > 160 {
			b.Error("the peak is over 160 MiB")
		}
	}
	storePods := func() {
		for i := range 200 {
			pod := rig.Pod(healthy.Image("shop:1"))
			pod.Namespace, pod.Spec.Containers[0].Args = "flood", []string{strings.Repeat("a", 450_000)}
			// pinner has no use for the first half, but must keep the names of pull secrets.
			for j := range 1800 {
				pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: fmt.Sprintf("%0120d-%0120d", i, j)})
			}
			_, err := cluster.CreatePod(pod)
			rig.Must(b, err)
		}
	}
	for i := range 130 {
		_, err := kube.Create(b.Context(), cluster.Client, lock.Resource, "flood", lockObject(fmt.Sprint("lock-", i), lock.MaxEntries, 16))
		rig.Must(b, err)
	}
	b.Run("130-full-locks", start)
	storePods()
	b.Run("both-and-reviews", func(b *testing.B) {
		p := rig.NewPinner(b, policy, "--kubeconfig", cluster.Kubeconfig)
		flood{clients: 256, bodies: []string{reviewOf("flood", healthy.Pinned("unlisted:1"))}}.run(b, p, healthy)
		if p.Memory(b, "VmHWM") > 200 {
			b.Error("the peak is over 200 MiB")
		}
	})
	cluster.Kubectl("delete", "--raw", "/apis/pinner.dev/v1alpha1/namespaces/flood/imagelocks").OK(b)
	b.Run("200-large-pods", start)
}
