//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

func TestTheClustersPolicyBringsTheChartsDefaults(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	c.CreateNamespace("storage")
	for namespace, image := range map[string]string{"storage": "nginx", rig.Namespace: "ghcr.io/cloudnative-pg/postgresql:17"} {
		c.Kubectl("-n", namespace, "run", "web", "--image", image).OK(t)
	}
	c.Helm("policy: {registries: {allow: [ghcr.io]}}\nexcludedNamespaces: [storage]").OK(t)
	rig.CLI(t, "scan", "--cluster-policy", "--kubeconfig", c.Kubeconfig, "--offline").OK(t)
	contains(t, rig.CLI(t, "backstop", "--cluster-policy", "--kubeconfig", c.Kubeconfig).OK(t), "storage")
}

func TestAServiceAccountResolvesUnderItsOwnLocks(t *testing.T) {
	t.Parallel()
	c, registry := rig.StartCluster(t), registrytest.New(t)
	c.StartControllers() // for the role view
	c.Helm(fmt.Sprintf("policy: {registries: {allow: [%[1]q], hosts: [{host: %[1]q, caFile: %q}]}}\ncertificates: {extraNames: [127.0.0.1]}", registry.Host, registry.CAFile)).OK(t)
	pinner := c.Replica()
	pinner.Start()
	tag := registry.Image("app:1")
	registry.Private("app", "user", "password")
	c.CreateNamespace("other")
	locked := map[string]string{}
	for _, namespace := range []string{rig.Namespace, "other"} {
		locked[namespace] = registry.Pinned("app:1")
		c.Apply(imageLock("images", locked[namespace]), "-n", namespace).OK(t)
	}
	c.Kubectl("create", "serviceaccount", "ci").OK(t)
	c.Kubectl("create", "rolebinding", "ci", "--clusterrole=view", "--serviceaccount=team:ci").OK(t)

	dir := t.TempDir()
	secret, err := c.Client.Secret(t.Context(), rig.OwnNamespace, "pinner-tls")
	rig.Must(t, err)
	ca := rig.WriteFile(t, dir, "ca.crt", string(secret.Data["ca.crt"]))
	resolve := func(token, namespace string) rig.Output {
		args := []string{"resolve", "--server", "https://" + pinner.APIAddress, "--server-ca", ca, "--namespace", namespace, tag}
		if token != "" {
			args = append(args, "--api-token-file", rig.WriteFile(t, dir, "token", token))
		}
		return rig.CLI(t, args...)
	}
	token := c.Kubectl("create", "token", "ci", "--audience=pinner.dev").OK(t)
	rig.Eventually(t, func() error {
		if out := resolve(token, rig.Namespace); out.Stdout != locked[rig.Namespace]+"\n" {
			return fmt.Errorf("its own lock gives %s", out)
		}
		return nil
	})
	reviews := func() float64 {
		page := c.Kubectl("get", "--raw", "/metrics").OK(t)
		return servicetest.SumMetric(page, "apiserver_request_total", `resource="tokenreviews"`) + servicetest.SumMetric(page, "apiserver_request_total", `resource="subjectaccessreviews"`)
	}
	before := reviews()
	resolve(token, rig.Namespace).OK(t)
	equal(t, "the reviews of a known token", reviews(), before)

	resolve(token, "other").Refused(t, "403", "may not list imagelocks")
	resolve(c.Kubectl("create", "token", "default", "--audience=pinner.dev").OK(t), rig.Namespace).Refused(t, "403")
	resolve(c.Kubectl("create", "token", "ci").OK(t), rig.Namespace).Refused(t, "401")
	if out := resolve("", rig.Namespace); out.Code == 0 || strings.Contains(out.String(), "sha256:") {
		t.Errorf("with no token: %s", out)
	}
	pinner.Signal(syscall.SIGTERM)
	written := rig.ReadFile(t, pinner.Decisions) + rig.ReadFile(t, pinner.LogFile)
	if contains(t, written, `"user":"system:serviceaccount:team:ci"`); strings.Contains(written, strings.TrimSpace(token)) {
		t.Error("the token is in the log or the records")
	}
}
