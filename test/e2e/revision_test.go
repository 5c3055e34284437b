//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

func TestADeploymentKeepsItsDigest(t *testing.T) {
	t.Parallel()
	f := startFleet(t, true)
	image, first := f.registry.Image("app:1"), f.registry.Pinned("app:1")

	t.Run("200 replicas cost one lookup a process", func(t *testing.T) {
		f.Apply(deployment("shop", image, 0)).OK(t)
		equal(t, "manifest requests for the template", f.registry.Counts().Manifests(), len(f.replicas))
		allRun(t, f.rollout(t, "deployment", "shop", 200, "scale", "--replicas=200"), first)
		if n := f.registry.Counts().Manifests(); n < 1 || n > len(f.replicas) {
			t.Errorf("%d manifest requests", n)
		}
		equal(t, "templates", f.Field("deployments,replicasets", ".items[*].spec.template.spec.containers[*].image"), image+" "+image)
		contains(t, f.Kubectl("get", "imagepins").OK(t), "OWNER", "AGE", "ReplicaSet", "shop-", image, first[len(image)+1:])
	})

	second := f.registry.Pinned("app:1")
	t.Run("scaling and eviction keep it, with no call once a pod runs", func(t *testing.T) {
		calls := func() float64 {
			page := f.Kubectl("get", "--raw", "/metrics").OK(t)
			return servicetest.SumMetric(page, "apiserver_request_total", `resource="imagepins"`, `verb="GET"`) +
				servicetest.SumMetric(page, "apiserver_request_total", `resource="imagepins"`, `verb="POST"`)
		}
		before := calls()
		f.rollout(t, "deployment", "shop", 0, "scale", "--replicas=0")
		allRun(t, f.rollout(t, "deployment", "shop", 1, "scale", "--replicas=1"), first)
		if n := f.registry.Counts().Manifests(); n > 2*len(f.replicas) { // whether the tag has moved, and the digest is still there
			t.Errorf("the first pod cost %d manifest requests", n)
		}
		allRun(t, f.rollout(t, "deployment", "shop", 3, "scale", "--replicas=3"), first)
		allRun(t, f.replace(t, "shop", 3), first)
		f.registry.Expect(t, registrytest.Counts{})
		equal(t, "calls for pins", calls(), before)
	})

	t.Run("restart takes the new digest and undo the old", func(t *testing.T) {
		f.registry.Intercept(registrytest.OnManifests(registrytest.Delay(2500 * time.Millisecond))) // slow is not down
		allRun(t, f.rollout(t, "deployment", "shop", 3, "rollout", "restart"), second)
		f.registry.Intercept(nil)
		allRun(t, f.rollout(t, "deployment", "shop", 3, "rollout", "undo"), first)
	})

	t.Run("a new revision in an outage takes a stale answer, and says so", func(t *testing.T) {
		known := f.registry.Pinned("known:1")
		created(t, f.Cluster, rig.Pod(f.registry.Image("known:1")))
		f.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
		f.Apply(deployment("known", f.registry.Image("known:1"), 2)).OK(t)
		allRun(t, awaitPods(t, f.Cluster, "known", 2), known)
		equal(t, "source", f.pinsOf("known:1")[0].Spec.Source, "stale")
		event := awaitEvents(t, f.Cluster, "StaleDigest")[0]
		contains(t, event.InvolvedObject.Kind+" "+event.Message, "ReplicaSet using a stale digest", "HTTP 503")
	})

	t.Run("with the registry down and both processes restarted", func(t *testing.T) {
		f.restart()
		allRun(t, f.rollout(t, "deployment", "shop", 5, "scale", "--replicas=5"), first)
		allRun(t, f.rollout(t, "deployment", "shop", 5, "rollout", "undo"), second)
		f.registry.Intercept(nil)
	})

	t.Run("a pin cannot change, and a deleted one is made afresh", func(t *testing.T) {
		pin := "imagepin/" + f.pinsOf("known:1")[0].Metadata.Name
		f.Kubectl("patch", pin, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"digest":%q}}`, first[len(image)+1:])).Refused(t, "a pin cannot change")
		want := f.registry.Pinned("known:1")
		f.Kubectl("delete", pin).OK(t)
		f.awaitPins(t, "known:1", 0)
		f.rollout(t, "deployment", "known", 0, "scale", "--replicas=0")
		allRun(t, f.rollout(t, "deployment", "known", 2, "scale", "--replicas=2"), want)
	})

	t.Run("a registry taken off the list is denied despite its pin", func(t *testing.T) {
		f.setPolicy("registries: {allow: [registry.example]}")
		f.Kubectl("scale", "--replicas=6", "deployment/shop").OK(t)
		contains(t, awaitEvents(t, f.Cluster, "FailedCreate")[0].Message, "RegistryNotAllowed")
		equal(t, "pods", len(f.Pods("app=shop")), 5)
	})

	t.Run("pins go with their ReplicaSets", func(t *testing.T) {
		f.awaitPins(t, "app:1", 2)
		f.Kubectl("delete", "deployment/shop").OK(t)
		f.awaitPins(t, "app:1", 0)
	})
}

func TestRacingReplicasAgreeWhileTheTagMoves(t *testing.T) {
	t.Parallel()
	const revisions, replicas = 50, 6
	f := startFleet(t, true)
	var lookups atomic.Int32
	midway := make(chan struct{})
	f.registry.Intercept(registrytest.OnManifests(func(http.ResponseWriter, *http.Request) bool {
		f.registry.Push("app:1")
		if lookups.Add(1) == revisions {
			close(midway)
		}
		return false
	}))
	var manifest strings.Builder
	for i := range revisions {
		manifest.WriteString(deployment(fmt.Sprint("app", i), f.registry.Image("app:1"), replicas))
	}
	applied := make(chan rig.Output)
	go func() { applied <- f.Apply(manifest.String()) }()
	select {
	case <-midway:
	case out := <-applied:
		go func() { applied <- out }()
	}
	f.replicas[0].Kill()
	f.replicas[0].Start()
	(<-applied).OK(t)

	digests := map[string]types.UID{}
	for i := range revisions {
		pods := awaitPods(t, f.Cluster, fmt.Sprint("app", i), replicas)
		allRun(t, pods, pods[0].Spec.Containers[0].Image)
		digests[pods[0].Spec.Containers[0].Image] = pods[0].UID
	}
	equal(t, "distinct digests", len(digests), revisions)
	lost := servicetest.SumMetric(f.Kubectl("get", "--raw", "/metrics").OK(t), "apiserver_request_total", `resource="imagepins"`, `verb="POST"`, `code="409"`)
	if t.Logf("%d lookups, %v races lost", lookups.Load(), lost); lost == 0 {
		t.Error("the replicas never raced")
	}
}

func workload(kind, app, image, more string) string {
	apiVersion, selector, restart := "apps/v1", "selector: {matchLabels: {app: "+app+"}}", "Always"
	switch kind {
	case "ReplicationController":
		apiVersion, selector = "v1", ""
	case "Job":
		apiVersion, selector, restart = "batch/v1", "", "Never"
	}
	return fmt.Sprintf(`
apiVersion: %s
kind: %s
metadata: {name: %s}
spec:
  %s
  %s
  template:
    metadata: {labels: {app: %[3]s}}
    spec: {restartPolicy: %[6]s, containers: [{name: web, image: %[7]q}]}
---`, apiVersion, kind, app, selector, more, restart, image)
}

func TestEveryKindKeepsItsDigest(t *testing.T) {
	t.Parallel()
	f := startFleet(t, true)
	f.AddNode("one")
	for kind, grow := range map[string]func(){
		"StatefulSet": func() { f.Kubectl("scale", "--replicas=2", "statefulset/statefulset").OK(t) },
		"DaemonSet":   func() { f.AddNode("two") },
	} {
		t.Run(kind, func(t *testing.T) {
			app := strings.ToLower(kind)
			first := f.registry.Pinned(app + ":1")
			f.Apply(workload(kind, app, f.registry.Image(app+":1"), "")).OK(t)
			allRun(t, awaitPods(t, f.Cluster, app, 1), first)
			second := f.registry.Pinned(app + ":1")
			grow()
			allRun(t, f.replace(t, app, 2), first)
			allRun(t, f.rollout(t, app, app, 2, "rollout", "restart"), second)

			f.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
			f.restart()
			allRun(t, f.rollout(t, app, app, 2, "rollout", "undo"), first)
			f.registry.Intercept(nil)

			f.Kubectl("delete", "--cascade=orphan", app+"/"+app).OK(t)
			f.Apply(workload(kind, app, f.registry.Image(app+":1"), map[string]string{"StatefulSet": "replicas: 2"}[kind])).OK(t)
			allRun(t, f.replace(t, app, 2), first)

			f.awaitPins(t, app+":1", 2)
			equal(t, "owner", f.pinsOf(app + ":1")[0].Metadata.OwnerReferences[0].Kind, "ControllerRevision")
			f.Kubectl("delete", app+"/"+app).OK(t)
			f.awaitPins(t, app+":1", 0)
		})
	}

	t.Run("ReplicationController", func(t *testing.T) {
		first := f.registry.Pinned("rc:1")
		f.Apply(workload("ReplicationController", "rc", f.registry.Image("rc:1"), "")).OK(t)
		awaitPods(t, f.Cluster, "rc", 1)
		f.registry.Push("rc:1")
		f.restart()
		allRun(t, f.replace(t, "rc", 1), first)
		f.Kubectl("delete", "--cascade=orphan", "rc/rc").OK(t)
		f.awaitPins(t, "rc:1", 0)
	})

	t.Run("a Job's retries", func(t *testing.T) {
		first := f.registry.Pinned("job:1")
		f.Apply(workload("Job", "job", f.registry.Image("job:1"), "")).OK(t)
		f.Kubectl("wait", "--for=condition=Ready", "pod/"+awaitPods(t, f.Cluster, "job", 1)[0].Name).OK(t)
		f.registry.Push("job:1")
		f.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
		f.restart()
		rig.Must(t, f.Report(t.Context(), &f.Pods("app=job")[0], corev1.PodFailed))
		allRun(t, awaitPods(t, f.Cluster, "job", 2), first)
		f.registry.Intercept(nil)
		f.Kubectl("delete", "job/job").OK(t)
		f.awaitPins(t, "job:1", 0)
	})

	t.Run("each run of a CronJob resolves afresh", func(t *testing.T) {
		f.registry.Push("cron:1")
		f.Kubectl("create", "cronjob", "cron", "--schedule=@every 3s", "--image", f.registry.Image("cron:1")).OK(t)
		for range 2 {
			want := f.registry.Pinned("cron:1")
			rig.Eventually(t, func() error {
				if !strings.Contains(f.Field("pods", ".items[*].spec.containers[*].image"), want) {
					return fmt.Errorf("no run has %s", want)
				}
				return nil
			})
		}
	})
}
