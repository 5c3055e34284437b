//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// TestTheCronJobPublishes turns it on over the oldest chart's values, which lack its defaults.
func TestTheCronJobPublishes(t *testing.T) {
	t.Parallel()
	c, registry := rig.StartCluster(t), registrytest.New(t)
	installOldestChart(t, c)
	c.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds")).OK(t)
	c.Kubectl("label", "namespace", rig.OwnNamespace, "pod-security.kubernetes.io/enforce=restricted").OK(t)
	c.Helm(fmt.Sprintf(`
replicas: 0
excludedNamespaces: [storage]
policy:
  registries: {allow: [%[1]q], hosts: [{host: %[1]q, caFile: %[2]q}]}
  namespaces: [{selector: {matchLabels: {tier: lab}}, requireDigest: false}]`, registry.Host, registry.CAFile), "--reuse-values").OK(t)
	equal(t, "CronJobs by default", c.Kubectl("get", "cronjobs", "-A", "-o", "name").OK(t), "")

	c.StartControllers()
	shell(t, c, commandsUnder(t, "docs/install.md", "Scheduled reports")).OK(t)
	var pods []corev1.Pod
	rig.Eventually(t, func() error {
		if pods = rig.List[corev1.Pod](c, kube.Pods, kube.Query{Namespace: rig.OwnNamespace, Labels: "job-name=first-report"}); len(pods) == 0 {
			return errors.New("the job has no pod")
		}
		return nil
	})
	job := pods[0].Spec
	equal(t, "pods behind the Service", c.Kubectl("-n", rig.OwnNamespace, "get", "pods", "-l", "app.kubernetes.io/name=pinner", "-o", "name").OK(t), "")
	c.RunToEnd(job).Refused(t, "the cluster has no CRD")

	c.CreateNamespace("storage")
	c.Apply(deployment("driver", "elsewhere.example/driver:1", 0), "-n", "storage").OK(t)
	c.Apply(deployment("stray", "elsewhere.example/stray:1", 0) + deployment("clean", registry.Pinned("clean:1"), 0)).OK(t)
	for _, api := range []reportAPI{wgReports, openReports} {
		api.install(t, c)
		c.RunToEnd(job).OK(t)
		equal(t, "results in "+api.group, api.results(c), "team stray denied RegistryNotAllowed fail")
	}
	equal(t, "results left in the older API", wgReports.results(c), "")

	c.Kubectl("set", "image", "deployment/stray", "web=elsewhere.example/stray:2").OK(t)
	contains(t, c.RunToEnd(job).Stderr, "1 updated")

	may := func(verb string) bool {
		account := "--as=system:serviceaccount:pinner-system:" + job.ServiceAccountName
		return c.Kubectl(append([]string{"auth", "can-i", account}, strings.Fields(verb)...)...).Stdout == "yes\n"
	}
	for verb, want := range map[string]bool{
		"get secrets": true, "get nodes": true, "list secrets": false, "create imagepins": false,
		"create imageevidences -n pinner-system": false, "patch mutatingwebhookconfigurations/zzz-pinner": false,
	} {
		equal(t, verb, may(verb), want)
	}
	c.Helm("credentials: {readPullSecrets: false}", "--reuse-values").OK(t)
	equal(t, "get secrets, without readPullSecrets", may("get secrets"), false)
	c.RunToEnd(job).OK(t)
}
