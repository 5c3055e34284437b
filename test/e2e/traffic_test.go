//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/test/rig"
)

// traffic moves the tags of some trios and replaces their pods, round after round.
// It fails the test if a pod has another digest than its revision's first.
type traffic struct {
	*fleet
	rounds, replaced atomic.Int64
	// stop returns how many pods were replaced.
	stop func() int64

	mu    sync.Mutex
	trios []trio
}

func startTraffic(t *testing.T, f *fleet, trios ...trio) *traffic {
	t.Helper()
	tr := &traffic{fleet: f, trios: trios}
	var stopped atomic.Bool
	var loop sync.WaitGroup
	loop.Go(func() {
		for !stopped.Load() {
			if err := tr.round(t.Context()); err != nil {
				if t.Context().Err() == nil {
					t.Error(err)
				}
				return
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	tr.stop = func() int64 {
		stopped.Store(true)
		loop.Wait()
		return tr.replaced.Load()
	}
	t.Cleanup(func() { tr.stop() })
	return tr
}

func (tr *traffic) add(trios ...trio) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.trios = append(tr.trios, trios...)
}

// awaitRounds waits until every workload has had a pod replaced n more times.
func (tr *traffic) awaitRounds(t *testing.T, n int64) {
	t.Helper()
	want := tr.rounds.Load() + n
	rig.Eventually(t, func() error {
		if tr.rounds.Load() < want {
			return errors.New("pods are not being replaced")
		}
		return nil
	})
}

// round deletes one pod of each workload, and checks the pods once it has two again.
func (tr *traffic) round(ctx context.Context) error {
	tr.mu.Lock()
	trios := slices.Clone(tr.trios)
	tr.mu.Unlock()
	var apps []string
	builds := map[string]string{}
	for _, w := range trios {
		w.moveTag()
		for _, kind := range trioKinds {
			apps = append(apps, w.app(kind))
			builds[w.app(kind)] = w.first
		}
	}
	pods, err := tr.awaitPairs(ctx, apps)
	if err != nil {
		return err
	}
	for _, pair := range pods {
		if err := tr.Client.Delete(ctx, kube.Pods, rig.Namespace, pair[tr.rounds.Load()%2].Name); err != nil {
			return err
		}
		tr.replaced.Add(1)
	}
	if pods, err = tr.awaitPairs(ctx, apps); err != nil {
		return err
	}
	for app, pair := range pods {
		for _, pod := range pair {
			if image := pod.Spec.Containers[0].Image; image != builds[app] {
				return fmt.Errorf("%s has %s, and its revision began with %s", pod.Name, image, builds[app])
			}
		}
	}
	tr.rounds.Add(1)
	return nil
}

// awaitPairs returns the pods by app, once each app has two.
func (tr *traffic) awaitPairs(ctx context.Context, apps []string) (map[string][]corev1.Pod, error) {
	query := kube.Query{Namespace: rig.Namespace, Labels: "app in (" + strings.Join(apps, ",") + ")"}
	for {
		pods := map[string][]corev1.Pod{}
		_, err := kube.List(ctx, tr.Client, kube.Pods, query, func(pod *corev1.Pod) {
			pods[pod.Labels["app"]] = append(pods[pod.Labels["app"]], *pod)
		})
		if err != nil || !slices.ContainsFunc(apps, func(app string) bool { return len(pods[app]) != 2 }) {
			return pods, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
