//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/test/rig"
)

// watched is the chart with a short watch.every, and nodes that pull from the registry.
type watched struct {
	*release
	// unpulled has the images that nodes fail to pull, although the registry has them.
	unpulled sync.Map
}

const watchPeriod = time.Second

func startWatched(t *testing.T, morePolicy string) *watched {
	t.Helper()
	w := &watched{release: newRelease(t)}
	w.Helm(w.values + fmt.Sprintf("  watch: {every: %s}\n  cache: {ttl: 0s}\n  %s", watchPeriod, morePolicy)).OK(t)
	w.StartControllers()
	w.RunPods(func(image string) bool {
		_, fails := w.unpulled.Load(image)
		return !fails && w.registry.Has(image)
	})
	w.AddNode("one")
	w.AddNode("two")
	w.start(t)
	return w
}

// startTrio returns once its pods run, and both replicas have its pins.
func (w *watched) startTrio(t *testing.T, name string) trio {
	t.Helper()
	three := w.applyTrio(t, name)
	three.awaitRunning(t, three.first)
	w.awaitPins(t, three.tag, len(trioKinds))
	t.Cleanup(func() {
		w.registry.Intercept(nil)
		w.Kubectl(append([]string{"delete", "--ignore-not-found"}, three.names()...)...).OK(t)
	})
	return three
}

func (w *watched) leader(t *testing.T) (leader *rig.Pinner) {
	t.Helper()
	rig.Eventually(t, func() error {
		leaders := slices.DeleteFunc(slices.Clone(w.replicas), func(p *rig.Pinner) bool { return p.Ready() != nil || p.Metric("pinner_leader") == 0 })
		if len(leaders) != 1 {
			return fmt.Errorf("%d replicas lead", len(leaders))
		}
		leader = leaders[0]
		return nil
	})
	return leader
}

func (w *watched) awaitMetric(t *testing.T, want float64, name string, labels ...string) {
	t.Helper()
	leader := w.leader(t)
	rig.Eventually(t, func() error {
		if got := leader.Metric(name, labels...); got != want {
			return fmt.Errorf("%s%v is %v, not %v", name, labels, got, want)
		}
		return nil
	})
}

// letLooksPass gives the watcher time to do what it must not.
func letLooksPass() { time.Sleep(3 * watchPeriod) }

func (w trio) names() (names []string) {
	for _, kind := range trioKinds {
		names = append(names, kind+"/"+w.app(kind))
	}
	return names
}

// awaitPodsWith waits until the trio has n pods in a phase that have an image.
func (w trio) awaitPodsWith(t *testing.T, n int, phase corev1.PodPhase, image string) (pods []corev1.Pod) {
	t.Helper()
	rig.Eventually(t, func() error {
		pods = nil
		for _, kind := range trioKinds {
			pods = append(pods, slices.DeleteFunc(w.Pods("app="+w.app(kind)), func(p corev1.Pod) bool {
				return p.Status.Phase != phase || p.Spec.Containers[0].Image != image || phase == corev1.PodPending && p.Status.ContainerStatuses == nil
			})...)
		}
		if len(pods) != n {
			return fmt.Errorf("%d pods, not %d, are %s with %s", len(pods), n, phase, image)
		}
		return nil
	})
	return pods
}

func (w trio) awaitRunning(t *testing.T, image string) []corev1.Pod {
	t.Helper()
	w.awaitPodsWith(t, 2*len(trioKinds), corev1.PodRunning, image)
	return w.pods(t, 2)
}

// roll runs a command of kubectl rollout, waits for its end, and returns its warnings.
func (w trio) roll(t *testing.T, command ...string) string {
	t.Helper()
	out := w.Kubectl(slices.Concat([]string{"rollout"}, command, w.names())...)
	out.OK(t)
	w.awaitRollouts(t)
	return out.Stderr
}

func (w trio) awaitRollouts(t *testing.T) {
	t.Helper()
	for _, name := range w.names() {
		w.Kubectl("rollout", "status", "--timeout=1m", name).OK(t)
	}
}

// events are those on the workloads themselves.
func (w trio) events(reason string) (events []corev1.Event) {
	for _, kind := range trioKinds {
		fields := fmt.Sprintf("reason=%s,involvedObject.kind=%s,involvedObject.name=%s", reason, kind, w.app(kind))
		events = append(events, rig.List[corev1.Event](w.Cluster, kube.Events, kube.Query{Fields: fields})...)
	}
	return events
}

// awaitOneEventEach waits until each workload has exactly one Event with a reason and all the given words.
func (w trio) awaitOneEventEach(t *testing.T, reason string, parts ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		all, told := w.events(reason), ""
		for _, e := range all {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(e.Message, part) }) {
				told += " " + e.InvolvedObject.Kind
			}
		}
		if told != " "+strings.Join(trioKinds, " ") {
			return fmt.Errorf("of %d %s Events, those with %q are on%s", len(all), reason, parts, told)
		}
		return nil
	})
}

func digestIn(pinned string) string { return pinned[strings.Index(pinned, "@")+1:] }
