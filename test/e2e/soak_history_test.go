//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/test/rig"
)

// soakHistory is what the test has done, and every pod that was stored. A build is a pinned image.
type soakHistory struct {
	mu     sync.Mutex
	pods   []storedPod
	signed map[string]bool
	// older has the build that each revision ran before pinner came.
	older map[string]string
	// bans has the builds that are banned now, the oldest first.
	bans []string
	// bannedAt is when every replica had a build's ban. liftedAt is before any had lost it.
	bannedAt, liftedAt map[string]time.Time
	// locked has each repository's builds that a lock has listed, in order.
	locked map[string][]string
	// unlockedAt has all of those. It is when every replica had the next lock, or zero until then.
	unlockedAt  map[string]time.Time
	restartedAt time.Time
}

// storedPod was validated between created and seen. The API server sets the creation
// time before it calls /validate, and rounds it down.
type storedPod struct {
	namespace, name, image string
	// revision is empty for a pod with no owner.
	revision      string
	created, seen time.Time
	// asked is no later than the start of its revision, or else is created.
	asked time.Time
}

func newSoakHistory() *soakHistory {
	return &soakHistory{
		signed: map[string]bool{}, older: map[string]string{}, locked: map[string][]string{},
		bannedAt: map[string]time.Time{}, liftedAt: map[string]time.Time{}, unlockedAt: map[string]time.Time{},
	}
}

func revisionOfPod(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return string(owner.UID) + pod.Labels["controller-revision-hash"]
	}
	return ""
}

func (h *soakHistory) with(use func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	use()
}

func (h *soakHistory) notePod(pod *corev1.Pod) {
	stored := storedPod{
		namespace: pod.Namespace, name: pod.Name, image: pod.Spec.Containers[0].Image, revision: revisionOfPod(pod),
		created: pod.CreationTimestamp.Time, seen: time.Now(), asked: pod.CreationTimestamp.Time,
	}
	if stored.revision != "" { // a workload's first revision has no such annotation, and gets the zero time
		stored.asked, _ = time.Parse(time.RFC3339, pod.Annotations["kubectl.kubernetes.io/restartedAt"])
	}
	h.with(func() { h.pods = append(h.pods, stored) })
}

func (h *soakHistory) noteOlder(pod *corev1.Pod, build string) {
	h.with(func() { h.older[revisionOfPod(pod)] = build })
}

func (h *soakHistory) noteSigned(build string) { h.with(func() { h.signed[build] = true }) }

func (h *soakHistory) noteRestart() { h.with(func() { h.restartedAt = time.Now() }) }

func (h *soakHistory) noteBanned(build string) {
	h.with(func() {
		if !slices.Contains(h.bans, build) {
			h.bans = append(h.bans, build)
			h.bannedAt[build] = time.Now()
		}
	})
}

func (h *soakHistory) noteLifting(build string) {
	h.with(func() {
		h.bans = slices.DeleteFunc(h.bans, func(banned string) bool { return banned == build })
		h.liftedAt[build] = time.Now()
	})
}

func (h *soakHistory) noteLocking(app soakApp, build string) {
	h.with(func() {
		h.locked[app.repository()] = append(h.locked[app.repository()], build)
		h.unlockedAt[build] = time.Time{}
	})
}

func (h *soakHistory) noteUnlocked(build string) {
	h.with(func() { h.unlockedAt[build] = time.Now() })
}

func (h *soakHistory) bannedNow() (builds []string) {
	h.with(func() { builds = slices.Clone(h.bans) })
	return builds
}

func (h *soakHistory) everLocked(app soakApp) (builds []string) {
	h.with(func() { builds = slices.Clone(h.locked[app.repository()]) })
	return builds
}

// buildToBan is that of the broken tenant's newest pod with a revision. No build is banned twice.
func (h *soakHistory) buildToBan() (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pod := range slices.Backward(h.pods) {
		if pod.namespace == "broken" && pod.revision != "" && h.bannedAt[pod.image].IsZero() {
			return pod.image, nil
		}
	}
	return "", errors.New("the broken tenant has run no new build")
}

// startWitness notes every pod that is stored from now on.
func (s *soak) startWitness(t *testing.T) {
	t.Helper()
	version, err := kube.List(t.Context(), s.Client, kube.Pods, kube.Query{}, func(*corev1.Pod) {})
	rig.Must(t, err)
	var loop sync.WaitGroup
	t.Cleanup(loop.Wait)
	loop.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			// After any other error, the next watch goes on from the same version.
			err := s.Client.Watch(ctx, kube.Pods, kube.Query{}, version, func(event watch.EventType, object kube.Raw) {
				pod := new(corev1.Pod)
				if err := json.Unmarshal(object, pod); err != nil {
					t.Error(err)
				}
				if version = pod.ResourceVersion; event == watch.Added {
					s.history.notePod(pod)
				}
			})
			if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
				t.Error("pods may have gone unseen:", err)
			}
		}, 200*time.Millisecond)
	})
}

// awaitWitness waits until the history has every pod so far.
func (s *soak) awaitWitness(t *testing.T) {
	t.Helper()
	last := rig.Pod(s.apps[0].image())
	last.Namespace = s.apps[0].namespace
	last = created(t, s.Cluster, last)
	rig.Eventually(t, func() (err error) {
		s.history.with(func() {
			if !slices.ContainsFunc(s.history.pods, func(pod storedPod) bool { return pod.name == last.Name }) {
				err = errors.New("the watch of pods is behind")
			}
		})
		return err
	})
}
