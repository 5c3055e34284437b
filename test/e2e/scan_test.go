//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/test/rig"
)

// scanned runs pinner scan, and returns a line for each finding and gap.
func scanned(t *testing.T, code int, args ...string) string {
	t.Helper()
	out := rig.CLI(t, append([]string{"scan", "-o", "json"}, args...)...)
	var report audit.Report
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || out.Code != code || out.Stderr != "" {
		t.Fatalf("want exit %d and a report, got %s", code, out)
	}
	var lines []string
	for _, w := range report.Workloads {
		for _, f := range w.Findings {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s/%s %s %d/%d %s", w.Kind, w.Name, f.Kind, f.Pods, w.Pods, f.Reason)))
		}
	}
	for _, gap := range report.Unchecked {
		lines = append(lines, "unchecked "+gap.Resource+gap.Workload.Name)
	}
	return strings.Join(lines, "\n")
}

func TestScanFindsItsFiveCases(t *testing.T) {
	t.Parallel()
	c, registry := rig.StartCluster(t), rig.StartRegistry(t)
	(&fleet{Cluster: c}).installCRD(t)
	c.StartControllers()
	first := map[string]string{}
	for _, name := range []string{"clean:1", "legacy:1", "edge:dev", "mixed:1", "moved:1", "missing:1", "retired:1"} {
		first[name] = registry.Push(name)
	}

	// Before pinner is installed.
	c.Apply(deployment("legacy", registry.Image("legacy:1"), 1) + fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "@yearly"
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: %q}]}}}}`, registry.Image("clean:absent"))).OK(t)
	legacy := awaitPods(t, c, "legacy", 1)[0]
	c.Kubectl("patch", "pod", legacy.Name, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
		`{"status": {"containerStatuses": [{"name": "web", "image": "legacy", "imageID": %q}]}}`, strings.Replace(first["legacy:1"], ":1@", "@", 1))).OK(t)
	rig.Must(t, c.Report(t.Context(), created(t, c, rig.Pod(registry.Image("finished"))), corev1.PodSucceeded))
	c.Apply(deployment("exempt", registry.Image("exempt"), 0), "-n", "kube-system").OK(t)

	certs, allow := rig.NewCerts(t), rig.Allow(registry.Host, registry.CAFile)+"requireDigest: true\n"
	pinner := rig.StartPinner(t, certs, allow, "--kubeconfig", c.Kubeconfig)
	c.Register(pinner.URL(), certs, "v1")
	for _, name := range []string{"clean:1", "edge:dev", "mixed:1", "moved:1", "missing:1", "retired:1"} {
		app, _, _ := strings.Cut(name, ":")
		c.Apply(deployment(app, registry.Image(name), 1)).OK(t)
		allRun(t, awaitPods(t, c, app, 1), first[name])
	}
	c.Kubectl("scale", "deployment/retired", "--replicas=0").OK(t)
	awaitPods(t, c, "retired", 0)

	for _, name := range []string{"legacy:1", "mixed:1", "moved:1", "missing:1", "retired:1"} {
		registry.Push(name)
	}
	registry.Delete(first["missing:1"])
	registry.Delete(first["retired:1"])
	pinner.SetPolicy(allow + "revisionPins: {enabled: false}\ncache: {ttl: 0s}\n")
	c.Kubectl("scale", "deployment/mixed", "--replicas=2").OK(t)
	awaitPods(t, c, "mixed", 2)

	stricter := allow + "forbiddenTags: [latest, dev]\n"
	flags := []string{"--kubeconfig", c.Kubeconfig, "--config", rig.WriteFile(t, t.TempDir(), "policy.yaml", stricter+"actions: [Audit]\n")}
	equal(t, "findings", scanned(t, 1, flags...), `CronJob/nightly denied 0/0 NotFound
Deployment/edge denied 1/1 ForbiddenTag
Deployment/legacy moved 1/1
Deployment/legacy unpinned 1/1
Deployment/missing missing 1/1
Deployment/missing moved 1/1
Deployment/mixed mixed 2/2
Deployment/mixed moved 1/2
Deployment/moved moved 1/1
Deployment/retired missing 0/0
Deployment/retired moved 0/0`)
	equal(t, "a clean workload", scanned(t, 0, append(flags, "-l", "app=clean")...), "")
	table := rig.CLI(t, append([]string{"scan"}, flags...)...)
	t.Log(table)
	contains(t, table.Stdout, "Scanned 8 workloads and 7 pods in all namespaces but kube-system, pinner-system",
		"Workloads: 2 denied, 2 missing, 1 mixed, 5 moved, 1 unpinned.")

	// The webhooks do as the scan has said.
	pinner.SetPolicy(stricter)
	refused(t, c, rig.Pod(registry.Image("edge:dev")), "ForbiddenTag")
	refused(t, c, rig.Pod(registry.Image("clean:absent")), "NotFound")
	created(t, c, rig.Pod(registry.Image("legacy:1")))
}

func TestScanSaysWhatTheCallerMayNotRead(t *testing.T) {
	t.Parallel()
	c, registry := rig.StartCluster(t), rig.StartRegistry(t)
	registry.RequireLogin("user", "password")
	c.Kubectl("create", "secret", "docker-registry", "pull", "--docker-server", registry.Host, "--docker-username=user", "--docker-password=password").OK(t)
	pod := rig.Pod(registry.Push("app:1"))
	pod.Name, pod.Spec.ImagePullSecrets = "web", []corev1.LocalObjectReference{{Name: "pull"}}
	created(t, c, pod)
	flags := []string{"--kubeconfig", c.Kubeconfig, "--config", rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(registry.Host, registry.CAFile)), "--request-timeout=30s"}
	equal(t, "as the administrator", scanned(t, 0, flags...), "")

	c.Kubectl("create", "role", "viewer", "--verb=list", "--resource=pods,replicationcontrollers,deployments,replicasets,statefulsets,daemonsets,jobs").OK(t)
	c.Kubectl("create", "rolebinding", "viewer", "--role=viewer", "--user=viewer").OK(t)
	rig.Eventually(t, func() error {
		if out := c.Kubectl("auth", "can-i", "list", "pods", "--as=viewer"); out.Code != 0 {
			return fmt.Errorf("the role is not in force: %s", out)
		}
		return nil
	})
	flags = append(flags, "--as=viewer")
	out := rig.CLI(t, append([]string{"scan"}, flags...)...)
	equal(t, "exit status in all namespaces", out.Code, 2)
	contains(t, out.Stderr, `User "viewer" cannot list resource "pods"`, "to scan one namespace, give -n")
	flags = append(flags, "-n", rig.Namespace)
	equal(t, "before the CRD is installed", scanned(t, 2, flags...), "unchecked cronjobs\nunchecked web")
	(&fleet{Cluster: c}).installCRD(t)
	equal(t, "with the CRD", scanned(t, 2, flags...), "unchecked cronjobs\nunchecked imagepins\nunchecked web")
}
