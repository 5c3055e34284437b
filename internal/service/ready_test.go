package service_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

const (
	pinsOn  = "registries: {allow: [registry.example]}\n"
	pinsOff = pinsOn + "revisionPins: {enabled: false}\n"
)

func startInOutage(t *testing.T, policy string) (*servicetest.Pinner, *kubetest.Server) {
	t.Helper()
	cluster := kubetest.New(t)
	cluster.Refuse("imagepins", http.StatusServiceUnavailable)
	cluster.Refuse("imagelocks", http.StatusServiceUnavailable)
	return servicetest.Start(t, policy, func(o *service.Options) { o.Cluster = cluster.Client }), cluster
}

func expectReadiness(t *testing.T, p *servicetest.Pinner, status int, body string) {
	t.Helper()
	if reply := p.Do(http.MethodGet, "/readyz", nil); reply.Status != status || string(reply.Body) != body {
		t.Errorf("got %d %q, want %d %q", reply.Status, reply.Body, status, body)
	}
}

func TestReadinessWaitsForAnAnswerAboutPins(t *testing.T) {
	for name, status := range map[string]int32{"a list": 0, "no CRD": http.StatusNotFound, "no right": http.StatusForbidden} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, cluster := startInOutage(t, pinsOn)
			awaitLog(t, p, "cannot watch imagepins")
			expectReadiness(t, p, http.StatusServiceUnavailable, "waiting for the revision pins\n")
			cluster.Refuse("imagepins", status)
			cluster.Refuse("imagelocks", status)
			servicetest.Eventually(t, "readiness", func() bool { return p.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
			if log := p.Log.String(); strings.Contains(log, "ready without") {
				t.Errorf("it waited until the bound: %s", log)
			}
		})
	}
}

func TestReadinessWaitsUntilCallersCanBeTold(t *testing.T) {
	t.Parallel()
	cluster := kubetest.New(t)
	cluster.Refuse("pods", http.StatusServiceUnavailable)
	p := servicetest.Start(t, pinsOff, func(o *service.Options) { o.Cluster = cluster.Client })
	servicetest.Eventually(t, "the wait for pods", func() bool {
		return string(p.Do(http.MethodGet, "/readyz", nil).Body) == "waiting for the pods' addresses\n"
	})
	cluster.Refuse("pods", 0)
	servicetest.Eventually(t, "readiness", func() bool { return p.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
}

func TestPinsThatCannotBeListedKeepNoReplicaOut(t *testing.T) {
	p, _ := startInOutage(t, pinsOn)
	p.Advance(20 * time.Second)
	expectReadiness(t, p, http.StatusServiceUnavailable, "waiting for the revision pins\n")
	p.Advance(10 * time.Second)
	expectReadiness(t, p, http.StatusOK, "ok\n")
	expectReadiness(t, p, http.StatusOK, "ok\n")
	if n := strings.Count(p.Log.String(), "ready without the revision pins"); n != 1 {
		t.Errorf("it said so %d times", n)
	}
}

func TestTurningPinsOnTakesNoReplicaOut(t *testing.T) {
	p, _ := startInOutage(t, pinsOff)
	p.Advance(30 * time.Second)
	expectReadiness(t, p, http.StatusOK, "ok\n")
	servicetest.WriteFile(t, p.PolicyFile, pinsOn)
	awaitLog(t, p, "msg=reloaded")
	expectReadiness(t, p, http.StatusOK, "ok\n")
}
