//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

func TestPinsHoldThroughTrouble(t *testing.T) {
	t.Parallel()
	f := startFleet(t, true)
	f.AddNode("one")
	f.AddNode("two")
	proxy := f.StartProxy()

	t.Run("a new replica behind a slow API server", func(t *testing.T) {
		w := f.applyTrio(t, "slow")
		allRun(t, w.pods(t, 2), w.first)
		w.moveTag()
		release := proxy.Hold()
		f.relaunch(proxy.Kubeconfig)
		for _, replica := range f.replicas {
			servicetest.Eventually(t, "/readyz to name what it lacks", func() bool {
				return strings.Contains(fmt.Sprint(replica.Ready()), "waiting for the rule sets")
			})
		}
		// A Service sends nothing to a replica that is not ready, but this test does.
		var pods sync.WaitGroup
		for _, kind := range trioKinds {
			sibling, pod := f.Pods("app=" + w.app(kind))[0], rig.Pod(f.registry.Image(w.tag))
			pod.Labels, pod.OwnerReferences = sibling.Labels, sibling.OwnerReferences
			pods.Go(func() {
				_, err := f.CreatePod(pod)
				contains(t, fmt.Sprint(err), "has not yet told pinner whether", sibling.OwnerReferences[0].Name)
			})
		}
		pods.Wait()
		proxy.Intercept(registrytest.Delay(2500 * time.Millisecond)) // longer than a pod waits for a read
		defer proxy.Intercept(nil)
		time.AfterFunc(2500*time.Millisecond, release)
		f.awaitReady()
		allRun(t, w.renew(t, 1), w.first)
	})

	t.Run("a failed Event is created later", func(t *testing.T) {
		f.relaunch(proxy.Kubeconfig)
		f.awaitReady()
		proxy.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
			return req.Method == http.MethodPost && registrytest.Status(http.StatusServiceUnavailable)(w, req)
		})
		w := f.applyTrio(t, "untold")
		w.pods(t, 2)
		f.awaitLogs(t, "cannot create an Event", len(trioKinds))
		proxy.Intercept(nil)
		w.awaitEventOnEach(t, "PinSuspended")
	})

	t.Run("a rewrite to a copy of the repository", func(t *testing.T) {
		w := f.applyTrio(t, "origin")
		allRun(t, w.pods(t, 2), w.first)
		f.registry.Copy(w.tag, "copy/app:1")
		w.moveTag()
		f.registry.Copy(w.tag, "copy/app:1")
		f.setPolicy(f.policy + fmt.Sprintf("rewrites: [{from: %q, to: %q}]", f.registry.Image("origin"), f.registry.Image("copy")))
		allRun(t, w.renew(t, 2), strings.Replace(w.first, "/origin/", "/copy/", 1))
	})

	t.Run("a DaemonSet that is orphaned and made again under another name", func(t *testing.T) {
		first := f.registry.Pinned("agent:1")
		manifest := workload("DaemonSet", "agent", f.registry.Image("agent:1"), "")
		f.Apply(manifest).OK(t)
		allRun(t, awaitPods(t, f.Cluster, "agent", 2), first)
		f.registry.Push("agent:1")
		f.Kubectl("delete", "--cascade=orphan", "daemonset/agent").OK(t)
		f.Apply(strings.Replace(manifest, "{name: agent}", "{name: heir}", 1)).OK(t)
		f.Kubectl("rollout", "status", "--timeout=1m", "daemonset/heir").OK(t)
		allRun(t, f.replace(t, "agent", 2), first)
	})

	t.Run("imagePullPolicy Never gets a warning", func(t *testing.T) {
		f.registry.Push("local:1")
		image := f.registry.Image("local:1")
		outputs := []rig.Output{f.Kubectl("run", "local", "--image", image, "--image-pull-policy=Never")}
		for _, kind := range trioKinds {
			manifest := workload(kind, "local", image, "")
			equal(t, "warnings for an ordinary "+kind, f.Apply(manifest, "--dry-run=server").Stderr, "")
			outputs = append(outputs, f.Apply(strings.Replace(manifest, "name: web,", "name: web, imagePullPolicy: Never,", 1), "--dry-run=server"))
		}
		for _, out := range outputs {
			out.OK(t)
			contains(t, out.Stderr, "Warning:", "Never", "Skip")
		}
	})

	t.Run("etcd is restored from a backup", func(t *testing.T) {
		f.relaunch(proxy.Kubeconfig)
		f.awaitReady()
		kept := f.applyTrio(t, "kept")
		allRun(t, kept.pods(t, 2), kept.first)
		backup := f.Backup()
		// The restored etcd must stay behind the watches' version to the end.
		for range 500 {
			_, err := kube.Create(t.Context(), f.Client, kube.Secrets, rig.Namespace, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "filler-"}})
			rig.Must(t, err)
		}
		reflected := reflectPins(t, proxy.Kubeconfig)
		lost := f.applyTrio(t, "lost")
		f.awaitPins(t, lost.tag, len(trioKinds))
		before := len(f.pins())
		servicetest.Eventually(t, "the Reflector", func() bool { return len(reflected.List()) == before })

		release := proxy.Hold()
		f.Restore(backup)
		f.Kubectl("get", "imagepins").OK(t) // so that no watch is turned away while the API server warms up
		release()
		f.awaitPins(t, lost.tag, 0)
		for _, held := range f.pinsOf(kept.tag) {
			rig.Must(t, f.Client.Delete(t.Context(), pin.Resource, rig.Namespace, held.Metadata.Name))
		}
		f.awaitPins(t, kept.tag, 0)
		second := kept.moveTag()
		allRun(t, kept.renew(t, 1), second)

		// This is why kube.Follower exists.
		stale := 0
		for _, key := range reflected.ListKeys() {
			stale += strings.Count(key, "/"+lost.name+"-")
		}
		equal(t, "lost pins that client-go's Reflector still has", stale, len(trioKinds))
	})
}

// reflectPins runs client-go's Reflector until the test ends.
func reflectPins(t *testing.T, kubeconfig string) cache.Store {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	rig.Must(t, err)
	client, err := dynamic.NewForConfig(config)
	rig.Must(t, err)
	pins := client.Resource(schema.FromAPIVersionAndKind(pin.Resource.APIVersion, "").GroupVersion().WithResource(pin.Resource.Plural))
	source := &cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return pins.List(ctx, o) },
		WatchFuncWithContext: pins.Watch,
	}
	store := cache.NewStore(cache.MetaNamespaceKeyFunc)
	go cache.NewReflector(source, &unstructured.Unstructured{}, store, 0).RunWithContext(t.Context())
	return store
}
