package inventory_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// teams is a pinner whose policy gives namespaces labelled team=payments one more registry,
// lets tier=dev off with a warning, and forbids a tag in tier=prod.
type teams struct {
	*servicetest.Pinner
	cluster       *kubetest.Server
	common, extra *registrytest.Registry
}

func startTeams(t *testing.T, prepare func(*kubetest.Server)) *teams {
	t.Helper()
	s := &teams{cluster: kubetest.New(t), common: registrytest.New(t), extra: registrytest.New(t)}
	s.common.Push("app:1")
	s.common.Push("app:rc")
	s.extra.Push("app:1")
	prepare(s.cluster)
	s.Pinner = servicetest.Start(t, fmt.Sprintf(`
registries:
  allow: [%[1]q]
  hosts: [{host: %[1]q, caFile: %[2]q}, {host: %[3]q, caFile: %[4]q}]
revisionPins: {enabled: false}
namespaces:
  - {match: [fixed], forbiddenTags: []}
  - {selector: {matchLabels: {team: payments}}, allowAlso: [%[3]q]}
  - {selector: {matchLabels: {tier: dev}}, actions: [Warn]}
  - {selector: {matchExpressions: [{key: tier, operator: In, values: [prod]}]}, forbiddenTags: [rc]}
`, s.common.Host, s.common.CAFile, s.extra.Host, s.extra.CAFile), func(o *service.Options) { o.Cluster = s.cluster.Client })
	return s
}

func (s *teams) run(namespace, image string) servicetest.Admission {
	pod := servicetest.Pod(image)
	pod.Namespace = namespace
	return s.Admit(pod)
}

func (s *teams) asked(name string) int {
	return len(slices.DeleteFunc(s.cluster.Requests(), func(r string) bool { return r != "GET /api/v1/namespaces/"+name }))
}

func TestLabelsChooseTheRules(t *testing.T) {
	s := startTeams(t, func(cluster *kubetest.Server) {
		cluster.Lag()
		cluster.PutNamespace("pay", map[string]string{"team": "payments", "tier": "prod"})
		cluster.PutNamespace("dev", map[string]string{"tier": "dev"})
		cluster.PutNamespace("prod", map[string]string{"tier": "prod"})
		cluster.PutNamespace("plain", nil)
	})
	extra, rc := s.extra.Host+"/app:1", s.common.Host+"/app:rc"
	for _, image := range []string{extra, rc, s.common.Host + "/app:1"} {
		if got := s.run("pay", image).Image(); !strings.HasPrefix(got, image+"@sha256:") {
			t.Errorf("the first entry that selects pay did not pin %s: %s", image, got)
		}
	}
	s.run("pay", "quay.io/other:1").MustBeDenied(t, "namespaces[1].allowAlso (the entry that selects team=payments)")
	s.run("plain", extra).MustBeDenied(t, "RegistryNotAllowed", "added to registries.allow")
	s.run("dev", extra).MustWarn(t, "RegistryNotAllowed")
	s.run("prod", rc).MustBeDenied(t, "ForbiddenTag")

	servicetest.Eventually(t, "answers from the watch", func() bool {
		s.Advance(time.Minute)
		s.run("plain", rc)
		return s.asked("plain") == 0
	})
	s.cluster.PutNamespace("new", map[string]string{"team": "payments"})
	if got := s.run("new", extra).Image(); !strings.Contains(got, "@sha256:") || s.asked("new") == 0 {
		t.Errorf("a namespace that the watch has not heard of ran %s", got)
	}
	if reply := s.Do(http.MethodGet, "/v1/resolve?namespace=pay&image="+extra, nil); reply.Status != http.StatusOK {
		t.Errorf("the resolve API did not apply the labels: %s", reply.Body)
	}
}

func TestLabelsThatCannotBeReadGiveTheStrictestRules(t *testing.T) {
	t.Parallel()
	s := startTeams(t, func(cluster *kubetest.Server) {
		cluster.PutNamespace("pay", map[string]string{"team": "payments"})
		cluster.PutNamespace("dev", map[string]string{"tier": "dev"})
	})
	extra := s.extra.Host + "/app:1"
	if got := s.run("pay", extra).Image(); !strings.Contains(got, "@sha256:") {
		t.Fatalf("pay ran %s", got)
	}
	s.cluster.Forbid("namespaces")
	s.Advance(time.Minute)
	servicetest.Eventually(t, "the end of the watch", func() bool { return s.run("pay", extra).Image() == extra })
	s.run("pay", extra).MustBeDenied(t, "RegistryNotAllowed", `the labels of the namespace "pay" are not known`)
	s.run("dev", s.common.Host+"/app:rc").MustBeDenied(t, "ForbiddenTag")
	for namespace, image := range map[string]string{"dev": s.common.Host + "/app:1", "fixed": s.common.Host + "/app:rc"} {
		if got := s.run(namespace, image).Image(); !strings.Contains(got, "@sha256:") {
			t.Errorf("every entry that could apply in %s admits %s, but it ran as %s", namespace, image, got)
		}
	}
}

func TestNoSelectorNoRequest(t *testing.T) {
	cluster, registry := kubetest.New(t), registrytest.New(t)
	pinned := registry.Push("app:1")
	p := servicetest.Start(t, servicetest.Allow(registry)+"namespaces: [{match: [team], allowAlso: [quay.io]}]", func(o *service.Options) { o.Cluster = cluster.Client })
	p.Run(registry.Host+"/app:1").MustRun(t, registry.Host+"/app:1@"+pinned.String())
	p.Close()
	for _, request := range cluster.Requests() {
		if strings.HasSuffix(request, "/namespaces") || strings.HasSuffix(request, "/namespaces/team") {
			t.Error("a policy with no selector made the request", request)
		}
	}
}
