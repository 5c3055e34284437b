//go:build e2e && linux

package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

func (l *lab) aTenantsPodGainsNothingAtEitherPort(t *testing.T) {
	l.installChart(t, "TagAndDigest")
	open := l.registry.Put("open:1", build(t, "open"))
	l.awaitPinning(t, l.registry.Image("open:1"), open)

	// The other tenant has a private image, a lock on it, and a ReplicaSet with no pin yet.
	l.Kubectl("create", "namespace", "bank").OK(t)
	tag, private := l.private.Image("vault:1"), digestOf(l.private.Put("vault:1", build(t, "vault")))
	l.Kubectl("-n", "bank", "create", "secret", "docker-registry", "pull", "--docker-server", l.private.Host, "--docker-username", user, "--docker-password", password).OK(t)
	l.Apply(fmt.Sprintf(`
---
{apiVersion: pinner.dev/v1alpha1, kind: ImageLock, metadata: {name: images}, spec: {images: [{image: %[1]q, digest: %[2]q}]}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: vault}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c0, image: %[1]q}]}}}}`, tag, private), "-n", "bank").OK(t)
	forged := servicetest.Pod(tag)
	forged.Namespace, forged.Spec.ImagePullSecrets = "bank", []corev1.LocalObjectReference{{Name: "pull"}}
	uid := l.Kubectl("-n", "bank", "get", "replicaset/vault", "-o", "jsonpath={.metadata.uid}").OK(t)
	forged.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "vault", UID: types.UID(uid), Controller: new(true)}}
	review := string(servicetest.Encode(servicetest.Create(forged)))

	l.registry.Put("caller:1", callerImage(t))
	l.deploy(t, "caller", l.registry.Image("caller:1"))
	tenant := l.running(t, "caller", 1)[0].Name
	callBothPorts := func() {
		replica := l.readyReplica(t)
		for _, c := range []struct{ method, target, status string }{
			{"POST", ":8443/mutate", "403"}, {"POST", ":8443/validate", "403"}, {"POST", ":8443/image_policy", "403"},
			{"GET", ":8444/v1/resolve?namespace=bank&image=" + tag, "502"},
		} {
			answer := l.Kubectl("exec", tenant, "--", "/caller", c.method, "https://"+replica.Status.PodIP+c.target, review).OK(t)
			if !strings.HasPrefix(answer, c.status+"\n") || strings.Contains(answer, private) {
				t.Errorf("%s answered %s", c.target, answer)
			}
		}
		if log := l.Kubectl("-n", rig.OwnNamespace, "logs", replica.Name).OK(t); !strings.Contains(log, "is turned away") || strings.Contains(log, `"user":"developer"`) {
			t.Errorf("the log and the records are:\n%s", log)
		}
		equal(t, "the other tenant's pins", l.Kubectl("-n", "bank", "get", "imagepins", "-o", "name").OK(t), "")
	}
	callBothPorts()

	old := l.readyReplica(t).Name
	l.Helm("podAnnotations: {example.com/upgrade: second}", "--reuse-values", "--set", "image.repository="+l.registry.Image("pinner")).OK(t)
	await(t, func() error {
		equal(t, "a pod during the upgrade", l.Kubectl("run", "probe", "--image", l.registry.Image("open:1"), "--dry-run=server", "-o", "jsonpath={.spec.containers[0].image}").OK(t), open)
		if l.Kubectl("-n", rig.OwnNamespace, "get", "pod", old).Code == 0 {
			return fmt.Errorf("%s is still there", old)
		}
		return nil
	})
	callBothPorts()
}

func (l *lab) readyReplica(t *testing.T) corev1.Pod {
	t.Helper()
	for _, pod := range rig.List[corev1.Pod](l.Cluster, kube.Pods, kube.Query{Namespace: rig.OwnNamespace}) {
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, isReady) {
			return pod
		}
	}
	t.Fatal("no replica is ready")
	return corev1.Pod{}
}

// callerImage waits, and has the program caller.
func callerImage(t *testing.T) v1.Image {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "caller")
	compile := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-ldflags=-s", "-tags", "e2e", "-o", binary, "./caller")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	rig.Run(t, compile).OK(t)
	config := v1.Config{Entrypoint: []string{"/busybox", "sleep", "86400"}, User: "65535:65535"}
	return imageOf(t, config, map[string]string{"busybox": packaged("bin/busybox"), "caller": binary})
}
