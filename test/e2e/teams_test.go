//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

func podIn(namespace, image string) *corev1.Pod {
	pod := rig.Pod(image)
	pod.Namespace = namespace
	return pod
}

func TestTeams(t *testing.T) {
	t.Parallel()
	c, registry, certs := rig.StartCluster(t), rig.StartRegistry(t), rig.NewCerts(t)
	common, extra := registry.Push("common/app:1"), registry.Push("payments/app:1")
	tag := registry.Image("payments/app:1")
	rules := fmt.Sprintf(`
registries: {allow: [%q], hosts: [{host: %q, caFile: ca.pem}]}
namespaces: [{selector: {matchLabels: {team: payments}}, allowAlso: [%q]}]
`, registry.Image("common"), registry.Host, registry.Image("payments"))
	folder := t.TempDir()
	rig.WriteFile(t, folder, "ca.pem", rig.ReadFile(t, registry.CAFile))
	config := rig.WriteFile(t, folder, "policy.yaml", rules)

	// The chart gives the ConfigMap and pinner's rights. Its webhooks give way to two replicas on loopback.
	c.Helm("enforce: true\npolicy:"+strings.ReplaceAll(rules, "\n", "\n  ")+"requireDigest: false",
		"--set-file", "trustFiles.ca.pem="+registry.CAFile).OK(t)
	c.Kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all").OK(t)
	served := strings.Replace(rules, "ca.pem", registry.CAFile, 1)
	replicas := []*rig.Pinner{
		rig.StartPinner(t, certs, served, "--kubeconfig", c.KubeconfigOf(rig.OwnNamespace, "pinner")),
		rig.StartPinner(t, certs, served, "--kubeconfig", c.KubeconfigOf(rig.OwnNamespace, "pinner")),
	}
	service := rig.StartService(t)
	service.Add(replicas...)
	c.Register("https://"+service.Address, certs, "v1")
	newTeam := func(name string) {
		c.Apply(fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, labels: {team: payments}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %[1]s}}`, name)).OK(t)
	}
	awaitRefusal := func(namespace, by string) {
		rig.Eventually(t, func() error {
			if _, err := c.CreatePod(podIn(namespace, extra)); err == nil || !strings.Contains(err.Error(), by) {
				return errors.Join(errors.New("no refusal by "+by), err)
			}
			return nil
		})
	}

	t.Run("a label gives a registry from the first pod, until it goes", func(t *testing.T) {
		for i := range 5 {
			name := fmt.Sprint("pay-", i)
			newTeam(name)
			equal(t, "image", created(t, c, podIn(name, tag)).Spec.Containers[0].Image, extra)
		}
		refused(t, c, rig.Pod(tag), "RegistryNotAllowed")
		c.Kubectl("label", "namespace", "pay-0", "team-").OK(t)
		awaitRefusal("pay-0", "RegistryNotAllowed")
		created(t, c, podIn("pay-0", common))
		for _, replica := range replicas {
			if log := rig.ReadFile(t, replica.LogFile); strings.Contains(log, "cannot watch namespaces") {
				t.Error("the chart's rights do not cover namespaces:", log)
			}
		}
	})

	t.Run("scan, images and check read the cluster's policy", func(t *testing.T) {
		own := scanned(t, 1, "--kubeconfig", c.Kubeconfig, "--config", config)
		contains(t, own, "denied 1/1 RegistryNotAllowed")
		equal(t, "findings", scanned(t, 1, "--kubeconfig", c.Kubeconfig, "--cluster-policy"), own)

		c.Kubectl("-n", "pay-1", "create", "role", "reader", "--verb=get,list", "--resource=namespaces,pods,replicationcontrollers,"+
			"deployments,replicasets,statefulsets,daemonsets,controllerrevisions,cronjobs,jobs,imagepins,imagerulesets").OK(t)
		c.Kubectl("-n", "pay-1", "create", "rolebinding", "reader", "--role=reader", "--serviceaccount=pay-1:default").OK(t)
		team := []string{"--kubeconfig", c.KubeconfigOf("pay-1", "default"), "--cluster-policy", "-n", "pay-1"}
		rig.Eventually(t, func() error {
			if out := rig.CLI(t, append([]string{"images"}, team...)...); !strings.Contains(out.Stdout, "payments/app") {
				return errors.New(out.String())
			}
			return nil
		})
		equal(t, "the team's findings", scanned(t, 0, team...), "")
		file := rig.WriteFile(t, t.TempDir(), "web.yaml", deployment("web", tag, 1))
		rig.CLI(t, append([]string{"check", file}, team...)...).OK(t)
		contains(t, rig.CLI(t, "check", file, "--kubeconfig", c.Kubeconfig, "--cluster-policy", "-n", "pay-0").Stdout, "RegistryNotAllowed")

		c.Kubectl("-n", rig.OwnNamespace, "delete", "rolebinding/pinner-policy-reader").OK(t)
		servicetest.Eventually(t, "a refusal", func() bool {
			return strings.Contains(rig.CLI(t, append([]string{"scan"}, team...)...).Stderr, "takes the right to get the ConfigMap pinner-system/pinner")
		})
	})

	t.Run("the backstop agrees, with no pinner alive", func(t *testing.T) {
		contains(t, rig.CLI(t, "backstop", "--kubeconfig", c.Kubeconfig, "--cluster-policy").OK(t), "payments")
		applyBackstop(t, c, config)
		for _, replica := range replicas {
			replica.Kill()
		}
		failOpen(t, c, common)
		newTeam("late")
		created(t, c, podIn("late", extra))
		created(t, c, podIn("late", common))
		refused(t, c, podIn("pay-0", extra), "RegistryNotAllowed", "pinner's backstop")
		c.Kubectl("label", "namespace", "late", "team-").OK(t)
		awaitRefusal("late", "pinner's backstop")
	})

	t.Run("helm refuses a bad pattern", func(t *testing.T) {
		c.Helm("policy: {registries: {allow: [nginx]}}").Refused(t, "/policy/registries/allow/0")
	})
}
