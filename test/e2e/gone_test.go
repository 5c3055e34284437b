//go:build e2e

package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

const noEvictions = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-evictions}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-evictions}
spec: {policyName: no-evictions, validationActions: [Deny]}`

// loseDigest moves the tag, and has the registry collect the first build.
func (w trio) loseDigest() (next string) {
	next = w.moveTag()
	w.registry.Collect(w.first)
	return next
}

// staysStuck deletes a pod of each workload, and checks that its successor is left as it is.
func (w trio) staysStuck(t *testing.T) {
	t.Helper()
	w.renew(t, 1)
	stuck := identities(w.awaitPodsWith(t, len(trioKinds), corev1.PodPending, w.first))
	letLooksPass()
	equal(t, "the stuck pods", identities(w.awaitPodsWith(t, len(trioKinds), corev1.PodPending, w.first)), stuck)
	for _, p := range w.pinsOf(w.tag) {
		equal(t, "the pin", p.Spec.Digest.String(), digestIn(w.first))
	}
	equal(t, "PinReplaced Events", len(w.events("PinReplaced")), 0)
}

func TestADigestThatIsGone(t *testing.T) {
	t.Parallel()
	w := startWatched(t, "")

	t.Run("it is reported early, and healed once a pod cannot pull it", func(t *testing.T) {
		three := w.startTrio(t, "healed")
		running := identities(three.pods(t, 2))
		next := three.loseDigest()
		three.awaitOneEventEach(t, "DigestGone", digestIn(three.first), "no longer has")
		three.awaitOneEventEach(t, "TagMoved", digestIn(next))
		w.awaitMetric(t, 3, "pinner_findings", `finding="missing"`, `namespace="team"`)
		letLooksPass()
		equal(t, "the pods, while all run", identities(three.pods(t, 2)), running)
		three.awaitOneEventEach(t, "DigestGone")

		three.renew(t, 1)
		three.awaitPodsWith(t, 3, corev1.PodRunning, next)
		three.awaitOneEventEach(t, "PinReplaced", digestIn(next), "no longer has that digest")
		three.awaitOneEventEach(t, "MixedBuilds", digestIn(next))
		contains(t, running, strings.Split(identities(three.awaitPodsWith(t, 3, corev1.PodRunning, three.first)), "\n")...)
	})

	t.Run("a revision's only pod never gets it", func(t *testing.T) {
		three := w.startTrio(t, "alone")
		kinds := []string{"Deployment", "StatefulSet"}
		for _, kind := range kinds {
			w.Kubectl("scale", "--replicas=1", kind+"/"+three.app(kind)).OK(t)
			awaitPods(t, w.Cluster, three.app(kind), 1)
		}
		next := three.loseDigest()
		three.awaitOneEventEach(t, "DigestGone")
		time.Sleep(5 * time.Second) // for that long, a new pin is taken on trust
		for _, kind := range kinds {
			w.Kubectl("delete", "pod", "-l", "app="+three.app(kind), "--wait=false").OK(t)
		}
		three.awaitPodsWith(t, len(kinds), corev1.PodRunning, next)
		letLooksPass()
		equal(t, "PinReplaced Events", len(three.events("PinReplaced")), len(kinds))
		equal(t, "evictions", strings.Count(rig.ReadFile(t, w.leader(t).LogFile), `"pod":"alone-`), 0)
	})

	t.Run("not in an outage, but after it", func(t *testing.T) {
		three := w.startTrio(t, "outage")
		w.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
		next := three.loseDigest()
		three.staysStuck(t)
		w.registry.Intercept(nil)
		three.awaitPodsWith(t, 3, corev1.PodRunning, next)
	})

	t.Run("not on a 401", func(t *testing.T) {
		three := w.startTrio(t, "closed")
		w.registry.Private("closed/app", "user", "password")
		three.loseDigest()
		three.staysStuck(t)
	})

	t.Run("not under a lock", func(t *testing.T) {
		three := w.startTrio(t, "locked")
		w.Apply(imageLock("images", three.first)).OK(t)
		three.loseDigest()
		three.staysStuck(t)
		rig.Eventually(t, func() error {
			if !slices.ContainsFunc(awaitEvents(t, w.Cluster, "DigestGone"), func(e corev1.Event) bool { return e.InvolvedObject.Kind == "ImageLock" }) {
				return errors.New("the lock has no Event")
			}
			return nil
		})
	})

	t.Run("a leader that crashes keeps its Lease, and only it holds Deployments", func(t *testing.T) {
		w.startTrio(t, "crashed")
		holder := func() string {
			return w.Kubectl("-n", rig.OwnNamespace, "get", "lease/pinner", "-o", "jsonpath={.spec.holderIdentity} {.spec.leaseTransitions}").OK(t)
		}
		leader, before := w.leader(t), holder()
		for _, replica := range w.replicas {
			equal(t, "it holds Deployments", replica.Metric("pinner_inventory_objects", `"deployments"`) > 0, replica == leader)
		}
		leader.Kill()
		leader.Start()
		equal(t, "the leader", w.leader(t), leader)
		equal(t, "the Lease", holder(), before)
	})

	t.Run("another leader finishes the repair, once", func(t *testing.T) {
		three := w.startTrio(t, "handed")
		w.Apply(noEvictions).OK(t)
		rig.Eventually(t, func() error {
			eviction := `{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"absent"}}`
			if out := w.Tool("kubectl", eviction, "create", "--raw", "/api/v1/namespaces/team/pods/absent/eviction", "-f", "-"); !strings.Contains(out.Stderr, "no-evictions") {
				return errors.New(out.String())
			}
			return nil
		})
		next := three.loseDigest()
		three.renew(t, 1)
		three.awaitOneEventEach(t, "PinReplaced")
		pins, first := fmt.Sprint(w.pinsOf(three.tag)), w.leader(t)
		w.service.Remove(first)
		first.Kill()
		three.moveTag() // a second repair would take this build
		w.Kubectl("delete", "validatingadmissionpolicybinding/no-evictions").OK(t)

		three.awaitPodsWith(t, 3, corev1.PodRunning, next)
		letLooksPass()
		three.awaitOneEventEach(t, "PinReplaced")
		equal(t, "the pins", fmt.Sprint(w.pinsOf(three.tag)), pins)
		equal(t, "evictions", strings.Count(rig.ReadFile(t, w.leader(t).LogFile), `"pod":"handed-`), 3)
	})
}

func TestAShortFaultPinsNoOldBuild(t *testing.T) {
	t.Parallel()
	w := startWatched(t, "")
	// A new revision finds a stale answer only if the replica has asked before, and the watcher must not ask after the tag has moved.
	moveUnseen := func(t *testing.T, three trio, fault registrytest.Interceptor) string {
		t.Helper()
		roots, err := certs.Pool(w.secret(t)["ca.crt"])
		rig.Must(t, err)
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		for _, replica := range w.replicas {
			send(t, client, replica, call{http.MethodPost, "/mutate", servicetest.Encode(servicetest.Create(servicetest.Pod(w.registry.Image(three.tag))))})
		}
		w.registry.Intercept(fault)
		return three.moveTag()
	}

	t.Run("two seconds of 503", func(t *testing.T) {
		three := w.startTrio(t, "blip")
		next := moveUnseen(t, three, registrytest.Status(http.StatusServiceUnavailable))
		time.AfterFunc(2*time.Second, func() { w.registry.Intercept(nil) })
		three.roll(t, "restart")
		three.awaitRunning(t, next)
	})

	t.Run("a revision with no started pod is pinned afresh", func(t *testing.T) {
		three := w.startTrio(t, "waiting")
		w.unpulled.Store(three.first, true)
		next := moveUnseen(t, three, registrytest.Status(http.StatusServiceUnavailable))
		w.Kubectl(append([]string{"rollout", "restart"}, three.names()...)...).OK(t)
		three.awaitPodsWith(t, 3, corev1.PodPending, three.first)
		w.registry.Intercept(nil)
		three.awaitRunning(t, next)
		three.awaitOneEventEach(t, "PinReplaced", "while the registry was down")
	})

	t.Run("any other is told", func(t *testing.T) {
		three := w.startTrio(t, "started")
		next := moveUnseen(t, three, registrytest.Status(http.StatusServiceUnavailable))
		three.roll(t, "restart")
		running := identities(three.awaitRunning(t, three.first))
		w.registry.Intercept(nil)
		three.awaitOneEventEach(t, "TagMoved", digestIn(next))
		letLooksPass()
		equal(t, "the pods", identities(three.pods(t, 2)), running)
	})
}
