package audit_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/verdict"
)

func TestScope(t *testing.T) {
	f := newFixture(t)
	f.put("kube-system:Pod/dns", spec("REG/dns"))
	f.put("shop:Pod/web", spec("REG/web:1"), "metadata: {labels: {app: web}}")
	f.put("Deployment/web", "spec: {template: {metadata: {labels: {app: web}}, "+spec("REG/web")+"}}")
	f.put("Deployment/db", replicas(0, "REG/db"))
	const web, db, shop = "Deployment/web denied 0 c0 REG/web ForbiddenTag", "Deployment/db denied 0 c0 REG/db ForbiddenTag", "shop/Pod/web unpinned 1 c0 REG/web:1"
	within := func(namespace, selector string) *audit.Report {
		return f.scan(f.policy(""), audit.Scope{Namespace: namespace, Selector: selector, Exempt: []string{"kube-system"}, Offline: true})
	}
	f.expect(within("", ""), shop, db, web)
	f.expect(within("team", ""), db, web)
	f.expect(within("", "app=web"), shop, web)
	f.expect(within("kube-system", ""), "kube-system/Pod/dns unpinned 1 c0 REG/dns")
}

func TestManyPodsTakePagesAndOneLookupForEachQuestion(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:1")
	for i := range 1100 {
		f.put(fmt.Sprintf("Pod/p%d of Job/j%d", i, i%100), spec("REG/app:1@$A"), submitted("REG/app:1"))
	}
	equal(t, f.scan(f.policy("cache: {ttl: 0s}"), audit.Scope{}).Summary, audit.Summary{Workloads: 100, Pods: 1100, Moved: 100})
	counts := f.registry.Counts()
	equal(t, []int{counts.Heads, counts.Gets}, []int{3, 1}) // the tag, the digest and its child; and the index
	equal(t, strings.Count(strings.Join(f.cluster.Requests(), "\n"), "GET /api/v1/pods"), 3)
}

func TestRegistriesOffTheAllowListAreNeverAsked(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Pod/web", spec("REG/app:1", "REG/app:1@$A"), reporting("REG/app@$A"))
	f.expect(f.scan(f.policy("namespaces: [{match: [team], allow: [other.test]}]"), audit.Scope{}),
		"Pod/web denied 1 c0 REG/app:1 RegistryNotAllowed",
		"Pod/web denied 1 c1 REG/app:1@$A RegistryNotAllowed",
		"Pod/web unpinned 1 c0 REG/app:1",
	)
	equal(t, f.registry.Counts().Total(), 0)
}

func TestWithNoPolicyInternalAddressesAreLeftUnchecked(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Pod/web", spec("REG/app:1@$A"), submitted("REG/app:1"))
	report := f.scan(nil, audit.Scope{})
	f.expect(report, "unchecked web RegistryNotAllowed")
	equal(t, report.Unchecked[0].Message, f.expand("RegistryNotAllowed: registry REG has an internal address; if it is yours, give --allow '*,REG'"))
	equal(t, f.registry.Counts().Total(), 0)
}

func TestPullSecretsAreUsedWhereTheyMayBeRead(t *testing.T) {
	f := newFixture(t)
	f.push("A", "private:1")
	f.registry.Private("private", "user", "password")
	config := base64.StdEncoding.EncodeToString([]byte(f.expand(`{"auths": {"REG": {"username": "user", "password": "password"}}}`)))
	f.put("Secret/pull", "type: kubernetes.io/dockerconfigjson", "data: {.dockerconfigjson: "+config+"}")
	f.put("ServiceAccount/puller", "imagePullSecrets: [{name: pull}]")
	f.put("Pod/own", "spec: {imagePullSecrets: [{name: pull}], "+containers("REG/private:1@$A")+"}")
	f.put("Deployment/account", "spec: {template: {spec: {serviceAccountName: puller, "+containers("REG/private:1")+"}}}")
	f.put("Pod/none", spec("REG/private:1@$A"), submitted("REG/private:1"))
	f.put("Pod/node-login", spec("REG/private@$A"))
	f.put("Pod/hidden", "spec: {imagePullSecrets: [{name: pull}], "+containers("REG/hidden@$A")+"}")
	const denied = "Pod/none denied 1 c0 REG/private:1 Unauthorized"
	f.expect(f.scan(f.policy(""), audit.Scope{}), "Pod/hidden missing 1 c0 REG/hidden@$A", denied, "unchecked node-login Unauthorized")

	f.cluster.Forbid("secrets")
	report := f.scan(f.policy(""), audit.Scope{})
	f.expect(report, denied, "unchecked account Unavailable", "unchecked hidden Unavailable", "unchecked node-login Unauthorized", "unchecked own Unavailable")
	for _, gap := range report.Unchecked {
		equal(t, strings.Contains(gap.Message, `pull secret "pull" could not be read: the role in use lacks get on secrets`), gap.Workload.Name != "node-login")
	}
}

func TestAFailedLookupIsNoFinding(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Pod/web", spec("REG/app:1@$A"), submitted("REG/app:1"))
	f.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	f.expect(f.scan(f.policy(""), audit.Scope{}), "unchecked web Unavailable")
}

func TestOnlyPodsMustBeListable(t *testing.T) {
	f := newFixture(t)
	f.put("ReplicaSet/web-1 of Deployment/web", replicas(1, "REG/app"))
	f.put("Pod/web-1-a of ReplicaSet/web-1", spec("REG/app"))
	f.cluster.Forbid("replicasets")
	f.cluster.Refuse("imagepins", http.StatusNotFound)
	f.expect(f.scan(f.policy(""), only(verdict.Denied)), "ReplicaSet/web-1 denied 1 c0 REG/app ForbiddenTag", "unchecked replicasets")

	f.cluster.Forbid("pods")
	if _, err := f.scanner(f.policy("")).Scan(t.Context(), audit.Scope{}); err == nil || !strings.HasPrefix(err.Error(), "listing pods: ") {
		t.Errorf("got %v, want a failure to list pods", err)
	}
}

func TestAnInterruptedScanGivesNoReport(t *testing.T) {
	f := newFixture(t)
	f.put("Pod/web", spec("REG/app:1"))
	ctx, interrupt := context.WithCancel(t.Context())
	f.registry.Intercept(func(http.ResponseWriter, *http.Request) bool {
		interrupt()
		return false
	})
	if report, err := f.scanner(f.policy("")).Scan(ctx, audit.Scope{}); report != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v and %v", report, err)
	}
}
