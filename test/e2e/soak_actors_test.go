//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

// The tenants' steps may fail. What was stored or refused is counted afterwards.

// pushBuild signs a new build, unless key is nil, and then moves the tag to it. It returns the pinned image.
func (s *soak) pushBuild(app soakApp, key *sigstoretest.Key) string {
	d := app.registry.Push(app.repository() + ":latest")
	if key != nil {
		app.registry.Attach(app.repository(), d, key.Signature(d))
	}
	pinned := app.image() + "@" + d.String()
	if key == s.key {
		s.history.noteSigned(pinned)
	}
	app.registry.Copy(app.repository()+":"+d.String(), app.repository()+":1")
	return pinned
}

// keyFor leaves some of the broken tenant's builds unsigned, or signed by a stranger.
func (s *soak) keyFor(app soakApp, random *rand.Rand) *sigstoretest.Key {
	if isHealthy(app.namespace) {
		return s.key
	}
	return pickOne(random, []*sigstoretest.Key{s.key, s.key, s.key, s.key, s.otherKey, nil})
}

func (s *soak) moveTag(random *rand.Rand) {
	app := pickOne(random, s.apps)
	s.pushBuild(app, s.keyFor(app, random))
}

func (s *soak) changeWorkload(random *rand.Rand) {
	app := pickOne(random, s.apps)
	verb := []string{"scale", fmt.Sprint("--replicas=", random.IntN(6))}
	if !app.isOlder {
		verb = pickOne(random, [][]string{verb, {"rollout", "restart"}, {"rollout", "undo"}})
	}
	s.Kubectl(append(verb, "-n", app.namespace, app.kind+"/"+app.name)...)
}

// deletePod makes a revision start a pod long after its first.
func (s *soak) deletePod(ctx context.Context, random *rand.Rand) {
	namespace := pickOne(random, soakNamespaces)
	var names []string
	_, _ = kube.List(ctx, s.Client, kube.Pods, kube.Query{Namespace: namespace, Labels: "app"}, func(pod *corev1.Pod) { names = append(names, pod.Name) })
	if names != nil {
		_ = s.Client.Delete(ctx, kube.Pods, namespace, pickOne(random, names))
	}
}

func (s *soak) createBarePod(ctx context.Context, random *rand.Rand) {
	app := pickOne(random, s.apps)
	images := []string{app.image()}
	switch app.namespace {
	case "healthy-locked":
		return // a promotion between /mutate and /validate rightly refuses a pod that has no revision
	case "broken":
		repository := app.registry.Image(app.repository())
		images = append(images, app.image(), repository+":latest", repository+":2", "registry.example/app:1")
		images = append(images, s.history.bannedNow()...)
	case "broken-locked":
		images = append(images, s.pushBuild(app, s.key), pickOne(random, s.history.everLocked(app)))
	}
	pod := rig.Pod(pickOne(random, images))
	pod.Namespace = app.namespace
	if stored, err := s.CreatePod(pod); err == nil {
		_ = s.Client.Delete(context.WithoutCancel(ctx), kube.Pods, stored.Namespace, stored.Name)
	}
}

// registryFault hits the broken tenant's own registry, and its repositories in the shared one.
type registryFault struct{ own, shared registrytest.Interceptor }

var registryFaults = []registryFault{
	{}, {}, {},
	{registrytest.Hang, registrytest.Hang},
	{registrytest.Status(http.StatusServiceUnavailable), registrytest.Status(http.StatusServiceUnavailable)},
	// A 429 is meant for a login, and at the shared registry both tenants have none.
	{registrytest.Status(http.StatusTooManyRequests, "Retry-After", "2"), registrytest.Status(http.StatusInternalServerError)},
}

func (s *soak) breakRegistries(fault registryFault) {
	s.ownRegistry.Intercept(fault.own)
	s.registry.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		return fault.shared != nil && strings.HasPrefix(req.URL.Path, "/v2/broken") && fault.shared(w, req)
	})
}

// The operator's steps must succeed.

// changeBans bans a build that runs, and lifts the oldest ban if there are then more than three.
func (s *soak) changeBans(t *testing.T) {
	t.Helper()
	s.reloads++
	bans := s.history.bannedNow()
	if build, err := s.history.buildToBan(); err == nil {
		bans = append(bans, build)
	}
	if len(bans) > 3 {
		s.history.noteLifting(bans[0])
		bans = bans[1:]
	}
	values := s.values + "  deniedDigests:\n"
	for _, pinned := range bans {
		values += fmt.Sprintf("  - {digest: %q}\n", pinned)
	}
	s.Helm(values, "--set", fmt.Sprint("policy.cache.ttl=2s,policy.cache.size=", 100+s.reloads)).OK(t)
	for _, replica := range s.allReplicas() {
		s.Mount(replica)
	}
	newest := bans[len(bans)-1]
	s.awaitRefusal(t, "broken", newest, image.DeniedDigest)
	s.history.noteBanned(newest)
}

// promote gives each locked namespace a lock of new builds.
func (s *soak) promote(t *testing.T, random *rand.Rand) {
	t.Helper()
	s.promotions++
	for _, namespace := range soakNamespaces {
		if !isLocked(namespace) {
			continue
		}
		manifest := "apiVersion: pinner.dev/v1alpha1\nkind: ImageLock\nmetadata: {name: images}\nspec:\n  images:\n"
		var replaced []string
		for _, app := range s.apps {
			if app.namespace != namespace {
				continue
			}
			if earlier := s.history.everLocked(app); earlier != nil {
				replaced = append(replaced, earlier[len(earlier)-1])
			}
			pinned := s.pushBuild(app, s.keyFor(app, random))
			s.history.noteLocking(app, pinned)
			tag, d, _ := strings.Cut(pinned, "@")
			manifest += fmt.Sprintf("  - {image: %q, digest: %q}\n", tag, d)
		}
		s.Apply(manifest, "-n", namespace).OK(t)
		for _, pinned := range replaced {
			s.awaitRefusal(t, namespace, pinned, image.NotLocked)
			s.history.noteUnlocked(pinned)
		}
	}
}

func (s *soak) killReplica(random *rand.Rand) {
	s.kills++
	victim := pickOne(random, s.replicas)
	victim.Kill()
	victim.Start()
}

func (s *soak) restartAPIServer() {
	s.restarts++
	s.RestartAPIServer()
	s.history.noteRestart()
}

func (s *soak) allReplicas() []*rig.Pinner { return append([]*rig.Pinner{s.steady}, s.replicas...) }

// awaitRefusal waits until every replica refuses a pod that has no owner.
func (s *soak) awaitRefusal(t *testing.T, namespace, pinned string, reason image.Reason) {
	t.Helper()
	review := fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","kind":{"kind":"Pod"},
		"operation":"CREATE","dryRun":true,"namespace":%q,"object":{"spec":{"containers":[{"name":"web","image":%q}]}}}}`, namespace, pinned)
	for _, replica := range s.allReplicas() {
		rig.Eventually(t, func() error {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, replica.URL()+"/validate", strings.NewReader(review))
			rig.Must(t, err)
			resp, err := s.direct.Do(req)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			reply, _ := io.ReadAll(resp.Body) // a reply that is cut short is asked for again
			if !strings.Contains(string(reply), string(reason)) {
				return fmt.Errorf("want %s for %s, got %s", reason, pinned, reply)
			}
			return nil
		})
	}
}
