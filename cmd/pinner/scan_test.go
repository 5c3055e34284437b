package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// scannedCluster has a pod for each "namespace/name=image", and is in $KUBECONFIG.
func scannedCluster(t *testing.T, pods ...string) *kubetest.Server {
	t.Helper()
	cluster := kubetest.New(t)
	for _, pod := range pods {
		place, image, _ := strings.Cut(pod, "=")
		namespace, name, _ := strings.Cut(place, "/")
		_, d, _ := strings.Cut(image, "@")
		cluster.Put(kube.Pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "app", ImageID: d}}},
		})
	}
	t.Setenv("KUBECONFIG", tempFile(t, fmt.Sprintf(`
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: test, context: {cluster: test, namespace: shop}}]
current-context: test
`, cluster.URL)))
	return cluster
}

func TestScanPrintsATable(t *testing.T) {
	cluster := scannedCluster(t, "shop/web=a.test/web", "shop/odd=a\tb\n\x1b[2J", "kube-system/dns=a.test/dns", "mesh/proxy=a.test/proxy")
	cluster.Forbid("cronjobs")
	equal(t, "outcome", execute(t, "scan", "--offline", "--exempt", "Mesh"), outcome{Code: 2, Stdout: `NAMESPACE  WORKLOAD  FINDING   PODS  CONTAINER  IMAGE          DETAIL
shop       Pod/odd   denied    1/1   app        a\tb\n\x1b[2J  InvalidReference: the reference contains white space; write [host/]path:tag or [host/]path:tag@sha256:digest
shop       Pod/web   denied    1/1   app        a.test/web     ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest
shop       Pod/web   unpinned  1/1   app        a.test/web     each node decides what the tag means; replace the pods with pinner running, or add a digest

Not checked:
  you may not list cronjobs, so their templates were not judged

Scanned 2 workloads and 2 pods in all namespaces but kube-system, pinner-system, mesh, against the default policy, asking no registry.
Workloads: 2 denied, missing not checked, 0 mixed, moved not checked, 1 unpinned.
`})
}

func TestScanGuardsInternalAddressesAndGivesACauseOnce(t *testing.T) {
	r := registrytest.New(t)
	var pods []string
	for i := range 5 {
		pods = append(pods, fmt.Sprint("shop/p", i, "=", r.Image("app:1")))
	}
	scannedCluster(t, pods...)
	equal(t, "outcome", execute(t, "scan", "--only", "Denied", "-n", "shop"), outcome{Code: 2, Stdout: strings.ReplaceAll(`Not checked:
  RegistryNotAllowed: registry REG has an internal address; if it is yours, give --allow '*,REG'
    shop/Pod/p0, app: REG/app:1
    shop/Pod/p1, app: REG/app:1
    shop/Pod/p2, app: REG/app:1
    and 2 more, which -o json lists

Scanned 5 workloads and 5 pods in namespace shop, against the default policy.
Workloads: 0 denied.
`, "REG", r.Host)})
	r.Expect(t, registrytest.Counts{})
}

func TestScanJSONAndExitStatus(t *testing.T) {
	r := registrytest.New(t)
	old, current := r.Push("app:1"), r.Push("app:1")
	scannedCluster(t, "shop/behind="+r.Image("app:1@")+old.String(), "shop/current="+r.Image("app:1@")+current.String())
	flags := policyFlags{config: []string{tempFile(t, servicetest.Allow(r))}}
	pol, err := flags.load(new(cobra.Command))
	if err != nil {
		t.Fatal(err)
	}
	expand := strings.NewReplacer("REG", r.Host, "OLD", old.String(), "NEW", current.String(), "REV", string(pol.Revision), "\n", "", "\t", "").Replace
	for selector, want := range map[string]outcome{
		"app=current": {Stdout: `"summary":{"workloads":1,"pods":1,"denied":0,"missing":0,"mixed":0,"moved":0,"unpinned":0},"workloads":[]`},
		"app=behind": {Code: 1, Stdout: `"summary":{"workloads":1,"pods":1,"denied":0,"missing":0,"mixed":0,"moved":1,"unpinned":0},
			"workloads":[{"namespace":"shop","apiVersion":"v1","kind":"Pod","name":"behind","pods":1,"findings":[
			{"finding":"moved","container":"app","image":"REG/app:1@OLD","digest":"OLD","current":"NEW",
			"message":"the tag has moved from OLD to NEW; pinner pin --update takes it","pods":1}]}]`},
	} {
		got := execute(t, "scan", "--config", flags.config[0], "-l", selector, "-o", "json")
		compact, _ := json.Marshal(json.RawMessage(got.Stdout))
		got.Stdout = string(compact)
		want.Stdout = expand(`{"scope":{"namespace":"","selector":"` + selector + `","exempt":["kube-system","pinner-system"],"only":[],"offline":false},
			"policyRevision":"REV",` + want.Stdout + `,"unchecked":[]}`)
		equal(t, selector, got, want)
	}
}

func TestScanIsNotRedirectedByTheVariablesOfOtherCommands(t *testing.T) {
	scannedCluster(t, "shop/web=a.test/web:1", "blog/web=a.test/web:1", "admission/pinner=a.test/pinner:1")
	other := kubetest.New(t)
	t.Setenv("PINNER_SERVER", other.URL)
	t.Setenv("PINNER_NAMESPACE", "admission")
	pods := func(args ...string) int {
		var report audit.Report
		got := execute(t, append([]string{"scan", "--offline", "-o", "json"}, args...)...)
		if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil {
			t.Fatalf("%v: %+v", err, got)
		}
		return report.Summary.Pods
	}
	equal(t, "by default, with -n, and with -A", []int{pods(), pods("-n", "blog"), pods("-n", "blog", "-A")}, []int{2, 1, 2})
	equal(t, "requests to the other server", other.Requests(), nil)
	equal(t, "with --server", pods("--server", other.URL), 0)
}

func TestScanRefusals(t *testing.T) {
	scannedCluster(t)
	for args, message := range map[string]string{
		"--only stale":        `--only: "stale" is not one of [denied missing mixed off-lock moved unpinned]`,
		"--exempt a/b":        `"a/b" is not the name of a namespace`,
		"--namespace=":        `"" is not the name of a namespace`,
		"--context elsewhere": `kubeconfig: context "elsewhere" does not exist`,
		"-l !":                `the selector "!": unable to parse requirement: found '', expected: identifier`,
	} {
		got := execute(t, append([]string{"scan"}, strings.Fields(args)...)...)
		equal(t, args, got, refusal(message))
	}
	t.Setenv("KUBECONFIG", tempFile(t, ""))
	equal(t, "an empty kubeconfig", execute(t, "scan"), refusal("no cluster is configured; give --kubeconfig, or set KUBECONFIG"))
}

func TestPublishRefusals(t *testing.T) {
	scannedCluster(t)
	for args, message := range map[string]string{
		"--publish -l app=web":                     "--publish takes no -l, since it would remove the results of the pods that are left out; select with -n",
		"--publish --offline":                      "--publish takes no --offline, since it would remove the results that need a registry",
		"--publish-group openreports.io":           "--publish-group needs --publish",
		"--publish --publish-group kyverno.io":     `--publish-group: "kyverno.io" is neither openreports.io nor wgpolicyk8s.io`,
		"--publish --publish-group WGPolicyK8s.io": "--publish: the cluster has no CRD policyreports.wgpolicyk8s.io; Kyverno installs it; or apply the CRD from github.com/kubernetes-sigs/wg-policy-prototypes, in policy-report/crd/v1alpha2",
	} {
		equal(t, args, execute(t, append([]string{"scan"}, strings.Fields(args)...)...), refusal(message))
	}
}

func TestExitZeroStillFailsForAMissingRight(t *testing.T) {
	cluster := scannedCluster(t, "shop/web=a.test/web")
	equal(t, "with findings", execute(t, "scan", "--offline", "--exit-zero").Code, 0)
	cluster.Forbid("cronjobs")
	equal(t, "without a right", execute(t, "scan", "--offline", "--exit-zero").Code, 2)
}
