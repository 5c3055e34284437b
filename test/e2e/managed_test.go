//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/test/rig"
)

// TestTheRecipesForManagedClusters applies each over the oldest chart's values, which lack the new ones.
func TestTheRecipesForManagedClusters(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	installOldestChart(t, c)
	deployed := func(path string) string {
		return c.Kubectl("-n", rig.OwnNamespace, "get", "deployment/pinner", "-o", "jsonpath={"+path+"}").OK(t)
	}
	const container, configurations = ".spec.template.spec.containers[0]", "mutatingwebhookconfigurations,validatingwebhookconfigurations"

	t.Run("no recipe", func(t *testing.T) {
		c.Helm("", "--reuse-values").OK(t)
		equal(t, "ports", deployed(container+".ports[*].containerPort"), "8443 8444 9090")
		equal(t, "group", deployed(container+".securityContext.runAsGroup"), "65532")
		equal(t, "DNS", deployed(".spec.template.spec.dnsPolicy"), "ClusterFirst")
	})

	t.Run("GKE", func(t *testing.T) {
		c.Helm(recipe(t, "GKE"), "--reuse-values").OK(t)
		equal(t, "ports", deployed(container+".ports[*].containerPort"), "10250 8444 9090")
		contains(t, deployed(container+".args"), "--listen=:10250")
	})

	t.Run("AKS", func(t *testing.T) {
		c.Helm(recipe(t, "AKS"), "--reuse-values", "--set", "webhooks.labels.owner=platform").OK(t)
		equal(t, "annotations", c.Field(configurations, `.items[*].metadata.annotations.admissions\.enforcer/disabled`), "true true")
		equal(t, "labels", c.Field(configurations, ".items[*].metadata.labels.owner"), "platform platform")
	})

	t.Run("EKS", func(t *testing.T) {
		c.Kubectl("label", "namespace", rig.OwnNamespace, "pod-security.kubernetes.io/enforce=baseline").OK(t)
		c.Helm("hostNetwork: true", "--reuse-values").Refused(t, "the kubelet has port 10250")
		contains(t, c.Helm(recipe(t, "EKS"), "--reuse-values").OK(t), "enforce=privileged")
		equal(t, "pods that may be missing", deployed(".spec.strategy.rollingUpdate.maxUnavailable"), "1")
		shell(t, c, commandsUnder(t, "docs/managed-clusters.md", "The host's network")).OK(t)
		c.StartControllers()
		var pods []corev1.Pod
		rig.Eventually(t, func() error {
			if pods = rig.List[corev1.Pod](c, kube.Pods, kube.Query{Namespace: rig.OwnNamespace}); len(pods) != 2 {
				return fmt.Errorf("pinner has %d pods", len(pods))
			}
			return nil
		})
		pod := pods[0].Spec
		equal(t, "DNS", pod.DNSPolicy, corev1.DNSClusterFirstWithHostNet)
		// The scheduler keeps the replicas apart because of these.
		for _, port := range pod.Containers[0].Ports {
			equal(t, "the host's port for "+port.Name, port.HostPort, port.ContainerPort)
			contains(t, strings.Join(pod.Containers[0].Args, " "), fmt.Sprint("listen=:", port.ContainerPort))
		}
	})
}
