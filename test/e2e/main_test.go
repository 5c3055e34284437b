//go:build e2e

// Package e2e drives the built binary through a real API server.
package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

func refused(t *testing.T, c *rig.Cluster, pod *corev1.Pod, parts ...string) {
	t.Helper()
	_, err := c.CreatePod(pod)
	if err == nil {
		t.Fatalf("a pod with %s was admitted", pod.Spec.Containers[0].Image)
	}
	contains(t, err.Error(), parts...)
}

func created(t *testing.T, c *rig.Cluster, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	stored, err := c.CreatePod(pod)
	rig.Must(t, err)
	return stored
}

func deployment(name, image string, replicas int) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: web, image: %[2]q}]}
---`, name, image, replicas)
}

// awaitPods waits until an app has n pods, and none that is being deleted.
func awaitPods(t *testing.T, c *rig.Cluster, app string, n int) []corev1.Pod {
	t.Helper()
	var pods []corev1.Pod
	rig.Eventually(t, func() error {
		if pods = c.Pods("app=" + app); len(pods) != n {
			return fmt.Errorf("%s has %d pods, not %d", app, len(pods), n)
		}
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil {
				return fmt.Errorf("%s is still terminating", pod.Name)
			}
		}
		return nil
	})
	return pods
}

func allRun(t *testing.T, pods []corev1.Pod, image string) {
	t.Helper()
	for _, pod := range pods {
		equal(t, pod.Name, pod.Spec.Containers[0].Image, image)
	}
}
