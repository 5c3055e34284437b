//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

func pullSecret(c *rig.Cluster, name, server, password string) rig.Output {
	return c.Apply(c.Kubectl("create", "secret", "docker-registry", name, "--dry-run=client", "-o", "yaml",
		"--docker-server", server, "--docker-username=user", "--docker-password", password).Stdout)
}

func podWith(image string, secrets ...string) *corev1.Pod {
	pod := rig.Pod(image)
	for _, name := range secrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return pod
}

func TestLogins(t *testing.T) {
	t.Parallel()
	c, registry, certs := rig.StartCluster(t), rig.StartRegistry(t), rig.NewCerts(t)
	registry.RequireLogin("user", "first-password")
	app, image := registry.Push("team/app:1"), registry.Image("team/app:1")
	c.Kubectl("create", "serviceaccount", "pinner").OK(t)
	c.Kubectl("create", "clusterrole", "pinner", "--verb=get,create", "--resource=secrets,serviceaccounts,events").OK(t)
	c.Kubectl("create", "clusterrolebinding", "pinner", "--clusterrole=pinner", "--serviceaccount=team:pinner").OK(t)
	policy := rig.Allow(registry.Host, registry.CAFile) + "revisionPins: {enabled: false}\ncache: {ttl: 1h}"
	pinner := rig.StartPinner(t, certs, policy, "--kubeconfig", c.KubeconfigOf("team", "pinner"))
	c.Register(pinner.URL(), certs, "v1")
	pullSecret(c, "wrong", registry.Host, "wrong-password").OK(t)
	pullSecret(c, "right", registry.Host, "first-password").OK(t)

	t.Run("absent, wrong, right", func(t *testing.T) {
		out := c.Kubectl("run", "web", "--image", image, "--overrides", `{"spec":{"imagePullSecrets":[{"name":"absent"},{"name":"wrong"},{"name":"right"}]}}`)
		equal(t, "warnings", out.Stderr, "")
		contains(t, awaitEvents(t, c, "PullSecretUnusable")[0].Message, `pull secret "absent" does not exist`)
		equal(t, "image", c.Field("pod/web", ".spec.containers[0].image"), app)
	})

	t.Run("a warm pod costs no call", func(t *testing.T) {
		calls := func() float64 {
			return pinner.Metric("pinner_registry_requests_total") +
				servicetest.SumMetric(c.Kubectl("get", "--raw", "/metrics").OK(t), "apiserver_request_total", `resource="secrets"`, `verb="GET"`)
		}
		before := calls()
		for range 10 {
			allRun(t, []corev1.Pod{*created(t, c, podWith(image, "right"))}, app)
		}
		equal(t, "calls", calls(), before)
	})

	t.Run("keys match as the kubelet's do", func(t *testing.T) {
		for i, key := range []string{"https://" + registry.Host, registry.Host + "/team", "*." + registry.Host[len("127."):]} {
			pullSecret(c, fmt.Sprint("key", i), key, "first-password").OK(t)
			equal(t, key, created(t, c, podWith(image, fmt.Sprint("key", i))).Spec.Containers[0].Image, app)
		}
		pullSecret(c, "elsewhere", registry.Host+"/other", "first-password").OK(t)
		refused(t, c, podWith(image, "elsewhere"), "Unauthorized", "see the namespace's Events")
		contains(t, awaitEvents(t, c, "LoginRefused")[0].Message, "no pull secret has a key for")
		c.Kubectl("create", "secret", "generic", "old", "--type=kubernetes.io/dockercfg", "--from-literal",
			fmt.Sprintf(`.dockercfg={%q:{"username":"user","password":"first-password"}}`, registry.Host)).OK(t)
		equal(t, "dockercfg", created(t, c, podWith(image, "old")).Spec.Containers[0].Image, app)
	})

	t.Run("another namespace gets nothing from the cache", func(t *testing.T) {
		c.CreateNamespace("other")
		stranger := podWith(image, "right")
		stranger.Namespace = "other"
		refused(t, c, stranger, "Unauthorized")
	})

	t.Run("a service account's secrets reach pods and templates", func(t *testing.T) {
		c.Kubectl("patch", "serviceaccount", "default", "-p", `{"imagePullSecrets":[{"name":"right"}]}`).OK(t)
		equal(t, "warnings", c.Apply(deployment("shop", image, 0)).Stderr, "")
		rig.Eventually(t, func() error { _, err := c.CreatePod(rig.Pod(image)); return err })
	})

	t.Run("a rotated secret needs no restart", func(t *testing.T) {
		registry.RequireLogin("user", "second-password")
		pullSecret(c, "right", registry.Host, "second-password").OK(t)
		want := registry.Push("team/app:2")
		equal(t, "image", created(t, c, podWith(registry.Image("team/app:2"), "right")).Spec.Containers[0].Image, want)
	})

	t.Run("the command line uses Docker's logins", func(t *testing.T) {
		rig.CLI(t, "resolve", "--config", pinner.PolicyFile, image).Refused(t, "Unauthorized")
		dir := t.TempDir()
		rig.WriteFile(t, dir, "config.json", fmt.Sprintf(`{"auths":{%q:{"username":"user","password":"second-password"}}}`, registry.Host))
		cmd := rig.Command(t.Context(), t, rig.Binary(), "resolve", "--config", pinner.PolicyFile, image)
		cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+dir)
		equal(t, "output", rig.Run(t, cmd).OK(t), app+"\n")
	})

	if pinner.Kill(); strings.Contains(rig.ReadFile(t, pinner.LogFile)+rig.ReadFile(t, pinner.Decisions), "-password") {
		t.Error("a password is in the log or the records")
	}
}
