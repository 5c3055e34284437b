package watch_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// These tests are of the one repair that admission makes itself: that of a revision in which no pod runs.

// nextPod is one that the ReplicaSet submits.
func (s *shop) nextPod() *corev1.Pod {
	pod := servicetest.Pod(s.tag)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: revision.Name, UID: revision.UID, Controller: new(true)}}
	return pod
}

// pinAnother gives another revision of the Deployment the tag's present build, some time from now.
func (s *shop) pinAnother(after time.Duration) {
	object := servicetest.Pin(pin.Revision{Kind: workload.ReplicaSet, Name: "web-2", UID: "2"}, s.next)
	object.Spec.ResolvedAt.Time = time.Now().Add(after)
	kubetest.PutValue(s.cluster, pin.Resource, object)
}

// refusePins has the API server forbid one method on pins.
func (s *shop) refusePins(method string) {
	s.cluster.Before(func(req *http.Request) int32 {
		if req.Method == method && strings.Contains(req.URL.Path, "/imagepins") {
			return http.StatusForbidden
		}
		return 0
	})
}

// startLater starts pinner a minute after the revision has got its pin. Its watcher asks no registry meanwhile.
func (s *shop) startLater(policy string) *servicetest.Pinner {
	s.pin(s.old)
	p := s.start(policy)
	p.Advance(time.Minute)
	return p
}

func TestARevisionsOnlyPodGetsNoDigestThatIsGone(t *testing.T) {
	for name, prepare := range map[string]func(*shop){
		"it has no pod":                                  func(*shop) {},
		"its pod has not started":                        func(s *shop) { s.pod("unscheduled", s.old, corev1.PodStatus{Phase: corev1.PodPending}) },
		"the tag is back at an earlier revision's build": func(s *shop) { s.pinAnother(-time.Hour) },
		"its pod is being deleted": func(s *shop) {
			pod := s.pod("last", s.old, running).DeepCopy()
			pod.DeletionTimestamp = new(metav1.Now())
			s.cluster.Put(kube.Pods, pod)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.registry.Collect(s.old)
			prepare(s)
			p := s.startLater("")
			dryRun := servicetest.Create(s.nextPod())
			dryRun.DryRun = new(true)
			if got, _ := p.Mutate(dryRun); got.Spec.Containers[0].Image != s.next || !s.isPinned(s.old) {
				t.Errorf("a dry run got %s, and left the pin %+v", got.Spec.Containers[0].Image, s.pinned())
			}
			if p.Admit(s.nextPod()).MustRun(t, s.next).MustWarn(t, "no longer has "+s.old); !s.isPinned(s.next) {
				t.Errorf("the pin is %+v", s.pinned())
			}
			servicetest.AwaitEvent(t, s.cluster, "Deployment/web PinReplaced")
		})
	}
}

func TestWhenARevisionsNextPodKeepsADigestThatIsGone(t *testing.T) {
	for name, prepare := range map[string]func(*shop) (policy string){
		"a pod runs":       func(s *shop) string { s.pod("a", s.old, running); return "" },
		"whenGone: Keep":   func(*shop) string { return "revisionPins: {whenGone: Keep}" },
		"watch.every: 0":   func(*shop) string { return "watch: {every: 0}" },
		"a banned build":   func(s *shop) string { return "deniedDigests: [{digest: '" + s.next + "'}]" },
		"a ban that warns": func(s *shop) string { return "actions: [Warn]\ndeniedDigests: [{digest: '" + s.next + "'}]" },
		"no tag":           func(s *shop) string { s.registry.Delete("app:1"); return "" },
		"a 401":            func(s *shop) string { s.registry.Private("app", "user", "password"); return "" },
		"a 503": func(s *shop) string {
			s.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
			return ""
		},
		"a hang":       func(s *shop) string { s.registry.Intercept(registrytest.Hang); return "" },
		"unknown pods": func(s *shop) string { s.cluster.Forbid("pods"); return "" },
		"a lock": func(s *shop) string {
			ref, _ := image.Parse(s.next)
			locks := &lock.Object{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "images"}}
			locks.Spec.Images = []lock.Entry{{Image: s.tag, Digest: ref.Digest()}}
			s.cluster.Put(lock.Resource, locks)
			return ""
		},
		"a rollback from the tag's build": func(s *shop) string {
			s.pinAnother(10 * time.Second)
			return ""
		},
		"no right to replace it": func(s *shop) string { s.refusePins(http.MethodDelete); return "" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.registry.Collect(s.old)
			if s.startLater(prepare(s)).Admit(s.nextPod()).MustRun(t, s.old); !s.isPinned(s.old) {
				t.Errorf("the pin is %+v", s.pinned())
			}
		})
	}
}

func TestAPinIsCheckedOnceForABurstOfPods(t *testing.T) {
	s := newShop(t)
	p := s.startLater("")
	burst := func(heads int) {
		t.Helper()
		for range 5 {
			p.Admit(s.nextPod()).MustRun(t, s.old)
		}
		if got := s.registry.Counts().Manifests(); got != heads {
			t.Errorf("a burst cost %d requests for manifests, not %d", got, heads)
		}
		p.Advance(time.Minute)
	}
	burst(2) // the tag, which has moved, and the digest
	burst(2)
	s.pod("a", s.old, running)
	s.await("the pod", func() bool { return p.Metric("pinner_inventory_objects", `"pods"`) == 1 })
	burst(0)
	s.cluster.Remove(kube.Pods, servicetest.Namespace, "a")
	s.await("its end", func() bool { return p.Metric("pinner_inventory_objects", `"pods"`) == 0 })
	burst(2)
}

func TestReplicasAgreeOnWhatReplacesAPin(t *testing.T) {
	s := newShop(t)
	s.registry.Collect(s.old)
	first, second := s.startLater(""), s.startLater("")
	defer s.cluster.Lag()() // neither hears of the new pin
	first.Admit(s.nextPod()).MustRun(t, s.next)
	s.registry.Push("app:1")
	for _, p := range []*servicetest.Pinner{second, first} {
		p.Advance(time.Minute)
		p.Admit(s.nextPod()).MustRun(t, s.next)
	}
	if !s.isPinned(s.next) {
		t.Errorf("the pin is %+v", s.pinned())
	}
}

func TestAPodIsPinnedThoughItsNewPinCannotBeStored(t *testing.T) {
	s := newShop(t)
	s.registry.Collect(s.old)
	s.refusePins(http.MethodPost)
	s.startLater("requireDigest: true").Admit(s.nextPod()).MustRun(t, s.next).MustWarn(t, "is suspended")
	servicetest.AwaitEvent(t, s.cluster, "PinSuspended")
}

func TestOnlyACooldownThatBindsKeepsADigestThatIsGone(t *testing.T) {
	for actions, isReplaced := range map[string]bool{"Deny": false, "Warn": true} {
		t.Run(actions, func(t *testing.T) {
			s := newShop(t)
			s.registry.Collect(s.old)
			s.cluster.Keep(sighting.Resource)
			s.pin(s.old)
			p := s.start(`cooldown: [{images: ["*"], age: 72h, actions: [`+actions+"]}]", func(o *service.Options) { o.Namespace = "own" })
			p.Advance(time.Minute)
			p.Admit(s.nextPod()).MustRun(t, map[bool]string{false: s.old, true: s.next}[isReplaced])
		})
	}
}

func TestContainersThatShareATagKeepItsPinIfOneNeverPulls(t *testing.T) {
	s := newShop(t)
	s.registry.Collect(s.old)
	p, pod := s.startLater(""), s.nextPod()
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "side", Image: s.tag, ImagePullPolicy: corev1.PullNever})
	if got := p.Admit(pod).MustRun(t, s.old).Pod.Spec.Containers[1].Image; got != s.old || !s.isPinned(s.old) {
		t.Errorf("the second got %s, and the pin is %+v", got, s.pinned())
	}
	s.registry.Counts()
	p.Advance(2 * time.Second) // the answers are out of date, and the outcome is not
	p.Admit(pod).MustRun(t, s.old)
	s.registry.Expect(t, registrytest.Counts{})
}
