//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

// soak is the cluster of TestSoak.
type soak struct {
	*release
	// steady is the replica that is never killed.
	steady *rig.Pinner
	// ownRegistry is the broken tenant's alone. Both tenants use the release's.
	ownRegistry   *registrytest.Registry
	key, otherKey *sigstoretest.Key
	apps          []soakApp
	history       *soakHistory
	auditLog      string
	// direct reaches a replica with no API server in between.
	direct *http.Client

	kills, reloads, promotions, restarts int
}

// soakApp is a workload with a repository of its own.
type soakApp struct {
	namespace, kind, name string
	registry              *registrytest.Registry
	// isOlder is set if it ran before pinner came. It is never restarted.
	isOlder bool
}

func (a soakApp) repository() string { return a.namespace + "/" + a.name }
func (a soakApp) image() string      { return a.registry.Image(a.repository() + ":1") }

// A namespace's name says whose it is, and whether it requires a lock.
func isHealthy(namespace string) bool { return strings.HasPrefix(namespace, "healthy") }
func isLocked(namespace string) bool  { return strings.HasSuffix(namespace, "-locked") }

var soakNamespaces = []string{"healthy", "healthy-locked", "broken", "broken-locked"}

const soakAuditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  verbs: [create, update, patch]
  resources: [{resources: [pods]}, {group: apps, resources: [deployments, statefulsets]}]
`

func startSoak(t *testing.T) *soak {
	t.Helper()
	dir := t.TempDir()
	s := &soak{
		ownRegistry: registrytest.New(t), key: sigstoretest.NewKey(t), otherKey: sigstoretest.NewKey(t),
		history: newSoakHistory(), auditLog: filepath.Join(dir, "audit.jsonl"),
	}
	// Without the cache, a watch of pods can resume after a restart and miss none.
	cluster := rig.StartCluster(t, "--watch-cache-sizes=pods#0",
		"--audit-log-path", s.auditLog, "--audit-log-maxsize=10000", "--audit-policy-file", rig.WriteFile(t, dir, "audit.yaml", soakAuditPolicy))
	s.release = &release{fleet: &fleet{Cluster: cluster, registry: registrytest.New(t)}, service: rig.StartService(t)}
	s.StartControllers()
	s.ReportPodsReady()
	for _, namespace := range soakNamespaces {
		s.CreateNamespace(namespace)
		s.apps = append(s.apps,
			soakApp{namespace: namespace, kind: "Deployment", name: "web", registry: s.registry},
			soakApp{namespace: namespace, kind: "StatefulSet", name: "db", registry: s.registry})
	}
	s.apps = append(s.apps,
		soakApp{namespace: "broken", kind: "Deployment", name: "far", registry: s.ownRegistry},
		soakApp{namespace: "broken", kind: "Deployment", name: "old", registry: s.registry, isOlder: true},
		soakApp{namespace: "healthy", kind: "Deployment", name: "old", registry: s.registry, isOlder: true},
		soakApp{namespace: "healthy", kind: "StatefulSet", name: "old-db", registry: s.registry, isOlder: true})

	older := s.runOlderApps(t)
	s.install(t)
	rig.Eventually(t, func() error {
		if n := len(rig.List[pin.Object](s.Cluster, pin.Resource, kube.Query{Labels: "pinner.dev/adopted=true"})); n != older {
			return fmt.Errorf("%d of %d revisions are adopted", n, older)
		}
		return nil
	})
	s.startWitness(t)
	s.promote(t, rand.New(rand.NewPCG(0, 0)))
	for _, app := range s.apps {
		if !app.isOlder {
			s.pushBuild(app, s.key)
			s.applyApp(t, app)
		}
	}
	// The first ban needs a build that runs.
	rig.Eventually(t, func() error { _, err := s.history.buildToBan(); return err })
	return s
}

func (s *soak) applyApp(t *testing.T, app soakApp) {
	t.Helper()
	// History is long enough that no StatefulSet comes back to a pruned revision's name.
	history := map[string]string{"Deployment": "3", "StatefulSet": "1000"}[app.kind]
	s.Apply(workload(app.kind, app.name, app.image(), "revisionHistoryLimit: "+history), "-n", app.namespace).OK(t)
}

// runOlderApps starts them unpinned, moves their tags, and returns their number.
func (s *soak) runOlderApps(t *testing.T) (n int) {
	t.Helper()
	for _, app := range s.apps {
		if !app.isOlder {
			continue
		}
		n++
		running := s.pushBuild(app, s.key)
		s.applyApp(t, app)
		var pods []corev1.Pod
		rig.Eventually(t, func() error {
			if pods = rig.List[corev1.Pod](s.Cluster, kube.Pods, kube.Query{Namespace: app.namespace, Labels: "app=" + app.name}); pods == nil {
				return fmt.Errorf("%s has no pod", app.repository())
			}
			return nil
		})
		s.ReportImageID(&pods[0], strings.Replace(running, ":1@", "@", 1))
		s.history.noteOlder(&pods[0], running)
		s.pushBuild(app, s.key)
	}
	return n
}

func (s *soak) install(t *testing.T) {
	t.Helper()
	s.values = fmt.Sprintf(`
enforce: true
webhooks: {url: 'https://%s'}
policy:
  registries: {allow: [%[2]q, %[4]q], hosts: [{host: %[2]q, caFile: %[3]q}, {host: %[4]q, caFile: %[5]q}]}
  signers: {release: {keys: [%[6]q]}}
  verify: [{images: [%[2]q, %[4]q], namespaces: ["healthy*", "broken*"], signedBy: [release]}]
  namespaces: [{match: ["*-locked"], requireLock: true}]
`, s.service.Address, s.registry.Host, s.registry.CAFile, s.ownRegistry.Host, s.ownRegistry.CAFile, s.key.PEM())
	s.Helm(s.values, "--set", "policy.cache.ttl=2s").OK(t)
	s.start(t)
	s.steady = s.Replica()
	s.steady.Args = append(s.steady.Args, "--pprof")
	s.steady.Launch()
	s.service.Add(s.steady)
	roots, err := certs.Pool(s.secret(t)["signer.crt"])
	rig.Must(t, err)
	s.direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}}
}
