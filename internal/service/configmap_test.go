package service_test

import (
	"net/http"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestTheConfigMapAppliesBeforeTheKubeletDeliversIt(t *testing.T) {
	t.Parallel()
	cluster, dir := kubetest.New(t), t.TempDir()
	path := filepath.Join(dir, "policy.yaml")
	servicetest.WriteFile(t, path, allowing("first.example"))
	p := servicetest.Start(t, "", func(o *service.Options) {
		o.Cluster = cluster.Client
		o.Config = []string{path}
		o.Namespace = "pinner-system"
		o.ConfigMap = "pinner"
	})
	store := func(data map[string]string) {
		meta := metav1.ObjectMeta{Namespace: "pinner-system", Name: "pinner"}
		cluster.Put(kube.Resource{APIVersion: "v1", Plural: "configmaps"}, &corev1.ConfigMap{ObjectMeta: meta, Data: data})
	}
	awaitList := func() {
		cluster.Requests()
		cluster.Refuse("configmaps", http.StatusGone) // ends the watch
		servicetest.AwaitRequests(t, cluster, "configmaps", 1)
		cluster.Refuse("configmaps", 0)
		servicetest.AwaitRequests(t, cluster, "configmaps", 2) // a list, and the watch after it
	}
	awaitAllowed := func(host string) {
		t.Helper()
		servicetest.Eventually(t, host+" to be allowed", func() bool { return admits(p, host) })
	}

	store(map[string]string{"policy.yaml": allowing("other.example")})
	awaitList()
	if admits(p, "other.example") {
		t.Error("a ConfigMap is in force that the file may not come from")
	}

	store(map[string]string{"policy.yaml": allowing("first.example")})
	awaitList()
	store(map[string]string{"policy.yaml": allowing("second.example")})
	awaitAllowed("second.example")

	store(map[string]string{"policy.yaml": "registries: 7"})
	awaitFailing(t, p, "policy", 1)
	awaitAllowed("second.example")

	store(map[string]string{"policy.yaml": allowing("third.example"), "2027.pub": "a new key"})
	awaitList()
	if admits(p, "third.example") {
		t.Error("the policy is in force before its key has arrived")
	}
	servicetest.WriteFile(t, filepath.Join(dir, "2027.pub"), "a new key")
	awaitAllowed("third.example")
	awaitFailing(t, p, "policy", 0)

	servicetest.WriteFile(t, path, allowing("second.example"))
	awaitList()
	if admits(p, "second.example") {
		t.Error("a late delivery has brought an older policy back")
	}

	cluster.Forbid("configmaps")
	servicetest.WriteFile(t, path, allowing("fourth.example"))
	awaitAllowed("fourth.example")
	awaitLog(t, p, "cannot watch the policy's ConfigMap")
}
