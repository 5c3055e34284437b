package watch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/internal/verdict"
)

var revision = pin.Revision{Kind: workload.ReplicaSet, Name: "web-1", UID: "1"}

// shop is a cluster with one ReplicaSet of the Deployment web. Its tag has moved from old to next.
type shop struct {
	*testing.T
	cluster        *kubetest.Server
	registry       *registrytest.Registry
	tag, old, next string
}

func newShop(t *testing.T) *shop {
	t.Parallel()
	s := &shop{T: t, cluster: kubetest.New(t), registry: registrytest.New(t)}
	s.tag, s.old, s.next = s.registry.Image("app:1"), s.registry.Pinned("app:1"), s.registry.Pinned("app:1")
	s.cluster.Keep(pin.Resource)
	s.revise(s.tag)
	return s
}

func (s *shop) revise(written string, secrets ...corev1.LocalObjectReference) {
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: servicetest.Namespace, Name: revision.Name, UID: revision.UID,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: "0", Controller: new(true)}},
	}}
	set.Spec.Template.Spec = servicetest.Pod(written).Spec
	set.Spec.Template.Spec.ImagePullSecrets = secrets
	s.cluster.Put(workload.ReplicaSet.Resource(), set)
}

func (s *shop) pin(pinned string) {
	kubetest.PutValue(s.cluster, pin.Resource, servicetest.Pin(revision, pinned))
}

func (s *shop) pod(name, image string, status corev1.PodStatus) *corev1.Pod {
	pod := servicetest.Pod(image)
	pod.Name, pod.Status = name, status
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: revision.Name, UID: revision.UID, Controller: new(true)}}
	s.cluster.Put(kube.Pods, pod)
	return pod
}

var (
	cannotPull = corev1.ContainerStatus{Name: "c0", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}}
	hasRun     = corev1.ContainerStatus{Name: "other", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}
	running    = corev1.PodStatus{Phase: corev1.PodRunning}
	stuck      = corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{cannotPull}}
)

// start returns once the leader has looked at everything.
func (s *shop) start(policy string, options ...func(*service.Options)) *servicetest.Pinner {
	if !strings.Contains(policy, "registries:") {
		policy = servicetest.Allow(s.registry) + policy
	}
	p := servicetest.Start(s.T, policy, append(options, func(o *service.Options) { o.Cluster = s.cluster.Client })...)
	s.await("the sweep", func() bool { return strings.Contains(p.Log.String(), "swept the cluster") })
	return p
}

func (s *shop) await(what string, condition func() bool) {
	s.Helper()
	servicetest.Eventually(s.T, what, condition)
}

// pinned is the revision's pin as it is stored, or the zero object.
func (s *shop) pinned() *pin.Object {
	object, err := kube.Get[pin.Object](s.Context(), s.cluster.Client, pin.Resource, servicetest.Namespace, revision.PinName(s.tag))
	if err != nil {
		return new(pin.Object)
	}
	return object
}

func (s *shop) isPinned(image string) bool { return s.tag+"@"+s.pinned().Spec.Digest.String() == image }

func (s *shop) evicted() (names []string) {
	for _, text := range s.cluster.Created(kube.Resource{Plural: "eviction"}) {
		var eviction policyv1.Eviction
		if err := json.Unmarshal([]byte(text), &eviction); err != nil || *eviction.DeleteOptions.Preconditions.ResourceVersion == "" {
			s.Errorf("an eviction has no precondition: %s", text)
		}
		names = append(names, eviction.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestOnlyPodsThatHaveNotStartedAreReplaced(t *testing.T) {
	s := newShop(t)
	s.pin(s.old)
	s.registry.Collect(s.old)
	s.pod("stuck", s.old, stuck)
	s.pod("unscheduled", s.old, corev1.PodStatus{Phase: corev1.PodPending})
	s.pod("after-init", s.old, corev1.PodStatus{Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{hasRun}, ContainerStatuses: stuck.ContainerStatuses})
	s.pod("running", s.old, running)
	s.pod("restarting", s.old, corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: stuck.ContainerStatuses})
	s.pod("half-started", s.old, corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{cannotPull, hasRun}})
	s.pod("initialising", s.old, corev1.PodStatus{Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{{Name: "other", ImageID: "id"}}})
	s.pod("being-debugged", s.old, corev1.PodStatus{
		Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{{Name: "other", ImageID: "id"}}, EphemeralContainerStatuses: []corev1.ContainerStatus{{Name: "debug", State: cannotPull.State}},
	})
	s.start("")
	servicetest.AwaitEvent(t, s.cluster, "Deployment/web PinReplaced")
	if got := fmt.Sprint(s.evicted()); got != "[after-init stuck unscheduled]" || !s.isPinned(s.next) {
		t.Errorf("evicted %s, with the pin %+v", got, s.pinned())
	}
}

func TestARepairIsFinishedFromAnyStep(t *testing.T) {
	for name, leave := range map[string]func(*shop){
		"the old pin is deleted":     func(*shop) {},
		"a pod has made the new one": func(s *shop) { s.pin(s.next) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.registry.Collect(s.old)
			s.pod("stuck", s.old, stuck)
			leave(s)
			s.start("")
			servicetest.AwaitEvent(t, s.cluster, "PinReplaced")
			if len(s.evicted()) != 1 || !s.isPinned(s.next) {
				t.Errorf("evicted %s, with the pin %+v", s.evicted(), s.pinned())
			}
		})
	}
}

func TestWhenNoPinIsReplaced(t *testing.T) {
	for name, prepare := range map[string]func(*shop) (policy string){
		"whenGone: Keep": func(*shop) string { return "revisionPins: {whenGone: keep}" },
		"watch.every: 0": func(*shop) string { return "watch: {every: 0}" },
		"requireLock":    func(*shop) string { return "requireLock: true" },
		"a banned build": func(s *shop) string { return "deniedDigests: [{digest: '" + s.next + "'}]" },
		"a typed digest": func(s *shop) string { s.revise(s.old); return "" },
		"a tag that is gone too": func(s *shop) string {
			s.registry.Delete("app:1")
			return ""
		},
		"a digest that is there": func(s *shop) string {
			s.old = s.registry.Pinned("app:1")
			s.registry.Push("app:1")
			return ""
		},
		"a mirror's word": func(s *shop) string {
			return fmt.Sprintf("registries: {allow: [%[1]q], hosts: [{host: %[1]q, caFile: %[2]q, mirrors: [%[1]q], mirrorsOnly: true}]}", s.registry.Host, s.registry.CAFile)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.registry.Collect(s.old)
			policy := prepare(s)
			s.pin(s.old)
			s.pod("stuck", s.old, stuck)
			if s.start(policy); s.evicted() != nil || !s.isPinned(s.old) {
				t.Errorf("evicted %s, with the pin %+v", s.evicted(), s.pinned())
			}
			if asked := s.registry.Counts().Total() > 0; asked == (name == "watch.every: 0") {
				t.Errorf("the registry was asked: %t", asked)
			}
		})
	}
}

func TestAnIndexIsGoneOnlyWithTheChildThatTheNodeNeeds(t *testing.T) {
	for lost, architecture := range []string{"amd64", "arm64"} {
		t.Run(architecture, func(t *testing.T) {
			s := newShop(t)
			index, children := s.registry.PushPlatforms("app:1", "amd64", "arm64")
			s.old, s.next = s.tag+"@"+index.String(), s.registry.Pinned("app:1")
			s.registry.Delete("app@" + children[lost].String())
			s.cluster.PutNode("one", "amd64")
			s.pin(s.old)
			pod := s.pod("stuck", s.old, stuck).DeepCopy()
			pod.Spec.NodeName = "one"
			s.cluster.Put(kube.Pods, pod)
			s.start("")
			if servicetest.AwaitEvent(t, s.cluster, "DigestGone", children[lost].String()); s.isPinned(s.next) != (architecture == "amd64") {
				t.Errorf("the pin is %+v", s.pinned())
			}
		})
	}
}

func TestAJobKeepsAStalePin(t *testing.T) {
	s, job := newShop(t), pin.Revision{Kind: workload.Job, Name: "once", UID: "2"}
	held := servicetest.Pin(job, s.old)
	held.Spec.Source = verdict.Stale
	kubetest.PutValue(s.cluster, pin.Resource, held)
	pod := servicetest.Pod(s.old)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID, Controller: new(true)}}
	pod.Annotations = map[string]string{workload.OriginalImagesAnnotation: fmt.Sprintf(`{"c0":%q}`, s.tag)}
	s.cluster.Put(kube.Pods, pod)
	s.start("")
	if servicetest.AwaitEvent(t, s.cluster, "Job/once TagMoved"); s.evicted() != nil || servicetest.CountEvents(s.cluster, "PinReplaced") > 0 {
		t.Errorf("evicted %s", s.evicted())
	}
}

func TestAPinWhoseWriteFailedIsWrittenLater(t *testing.T) {
	s := newShop(t)
	p := s.start("revisionPins: {adopt: false}")
	s.cluster.Before(func(req *http.Request) int32 {
		if req.Method == http.MethodPost && path.Base(req.URL.Path) == "imagepins" {
			return http.StatusInternalServerError
		}
		return 0
	})
	pod := s.pod("first", s.tag, running)
	s.cluster.Remove(kube.Pods, servicetest.Namespace, "first")
	s.cluster.Put(kube.Pods, p.Admit(pod).MustRun(t, s.next).MustWarn(t, "is suspended").Pod)
	s.registry.Push("app:1")
	s.cluster.Requests()
	servicetest.AwaitRequests(t, s.cluster, "imagepins", 1) // the leader's first try
	s.cluster.Before(nil)
	s.await("the pin", func() bool { return s.isPinned(s.next) })
}

func TestATagNeverSeemsToMoveBack(t *testing.T) {
	s := newShop(t)
	s.start("watch: {every: 5s}").Run(s.tag).MustRun(t, s.next)
	s.pin(s.registry.Pinned("app:1")) // as another replica would
	_, newest, _ := strings.Cut(s.registry.Pinned("app:1"), "@")
	servicetest.AwaitEvent(t, s.cluster, "Deployment/web TagMoved", newest)
	if n := servicetest.CountEvents(s.cluster, "TagMoved"); n != 1 {
		t.Errorf("the tag is said to have moved to %d builds", n)
	}
}

func TestEachPeriodCostsARequestForTheTagAndOneForTheDigest(t *testing.T) {
	s := newShop(t)
	settled := servicetest.Pin(revision, s.old)
	settled.Spec.ResolvedAt.Time = settled.Spec.ResolvedAt.Add(-time.Minute)
	kubetest.PutValue(s.cluster, pin.Resource, settled)
	s.pod("a", s.old, running)
	began := time.Now()
	p := s.start("watch: {every: 1s}")
	servicetest.AwaitEvent(t, s.cluster, "Deployment/web TagMoved")
	for i := range 20 { // a change asks no registry
		s.pod(fmt.Sprint("b", i), s.old, running)
		time.Sleep(100 * time.Millisecond)
	}
	if counts, periods := s.registry.Counts(), int(time.Since(began)/time.Second)+1; counts.Gets > 0 || counts.Heads > 2*periods || servicetest.CountEvents(s.cluster) != 1 {
		t.Errorf("%d periods cost %+v and %d Events", periods, counts, servicetest.CountEvents(s.cluster))
	}

	s.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	s.await("two failures", func() bool { return p.Metric("pinner_registry_failures_total") > 4 })
	if got := p.Metric("pinner_findings", `finding="moved"`, `namespace="team"`); got != 1 {
		t.Errorf("in an outage the finding counts %v", got)
	}
}

func TestOldRevisionsPushNoAnswerOutOfTheCache(t *testing.T) {
	s := newShop(t)
	s.pin(s.next)
	s.pod("a", s.next, running)
	var old string
	for i := range 10 {
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
			Namespace: servicetest.Namespace, Name: fmt.Sprint("web-old", i), UID: types.UID(fmt.Sprint("old", i)),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: "0", Controller: new(true)}},
		}}
		old = s.registry.Pinned(fmt.Sprint("app:0.", i))
		set.Spec.Replicas, set.Spec.Template.Spec = new(int32(0)), servicetest.Pod(old).Spec
		s.cluster.Put(workload.ReplicaSet.Resource(), set)
	}
	ref, _ := image.Parse(old)
	s.registry.Delete("app:0.9")
	s.registry.Delete("app@" + ref.Digest().String())
	p := s.start("watch: {every: 1s}")
	servicetest.AwaitEvent(t, s.cluster, "Deployment/web", "web-old9 could not start after a rollback")
	if got := p.Metric("pinner_cache_entries"); got != 1 {
		t.Errorf("the cache holds %v answers, and one tag is in use", got)
	}
}

func TestAChangeOfRulesIsLookedAtAtOnce(t *testing.T) {
	s := newShop(t)
	s.pin(s.old)
	s.pod("a", s.old, running)
	s.cluster.PutNamespace(servicetest.Namespace, nil)
	policy := servicetest.Allow(s.registry) + "watch: {every: 300d}\nnamespaces: [{selector: {matchLabels: {tier: prod}}, forbiddenTags: ['1']}]\n"
	p := s.start(policy)
	counts := func(kind string, want float64) {
		t.Helper()
		s.await(kind, func() bool { return p.Metric("pinner_findings", `finding="`+kind+`"`) == want })
	}
	s.registry.Expect(t, registrytest.Counts{}) // a new leader sends no burst

	s.cluster.PutNamespace(servicetest.Namespace, map[string]string{"tier": "prod"})
	servicetest.AwaitEvent(t, s.cluster, "Deployment/web WouldBeDenied", "ForbiddenTag")
	counts("denied", 1)
	s.cluster.PutNamespace(servicetest.Namespace, nil)
	counts("denied", 0)

	ref, _ := image.Parse(s.next)
	locks := &lock.Object{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "images"}}
	locks.Spec.Images = []lock.Entry{{Image: s.tag, Digest: ref.Digest()}}
	s.cluster.Put(lock.Resource, locks)
	counts("off-lock", 1)

	servicetest.WriteFile(t, p.PolicyFile, policy+"deniedDigests: [{digest: '"+s.old+"'}]")
	servicetest.AwaitEvent(t, s.cluster, "WouldBeDenied", "DeniedDigest")
	s.await("the pin's children", func() bool { return s.pinned().Metadata.Annotations.Children == image.NoChildren })
}

func TestAnIdleWorkloadWithAPrivateImageGetsEvidence(t *testing.T) {
	s := newShop(t)
	key := sigstoretest.NewKey(t)
	ref, _ := image.Parse(s.old)
	s.registry.Attach("app", ref.Digest(), key.Signature(ref.Digest()))
	s.registry.Private("app", "user", "password")
	s.cluster.Put(kube.Secrets, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "pull"}, Type: corev1.SecretTypeDockercfg,
		Data: map[string][]byte{corev1.DockerConfigKey: fmt.Appendf(nil, `{%q:{"username":"user","password":"password"}}`, s.registry.Host)},
	})
	s.revise(s.tag, corev1.LocalObjectReference{Name: "pull"})
	s.pin(s.old)
	s.cluster.Keep(evidence.Resource)
	s.start(fmt.Sprintf("signers: {ci: {keys: [%q]}}\nverify: [{images: [%q], signedBy: [ci]}]", key.PEM(), s.registry.Host), func(o *service.Options) { o.Namespace = "own" })
	s.await("the evidence", func() bool { return len(s.cluster.Kept(evidence.Resource)) == 1 })
}

func TestARegistryThatHangsHoldsUpOnlyItsOwnTenant(t *testing.T) {
	s, hanging := newShop(t), registrytest.New(t)
	hanging.Intercept(registrytest.Hang)
	for i := range 100 {
		pod := servicetest.Pod(hanging.Pinned(fmt.Sprint("app", i, ":1")))
		pod.Namespace, pod.Name, pod.Status = "a-team", fmt.Sprint("pod-", i), stuck
		s.cluster.Put(kube.Pods, pod)
	}
	p := servicetest.Start(t, servicetest.Allow(s.registry, hanging), func(o *service.Options) { o.Cluster = s.cluster.Client })
	s.await("a request that hangs", func() bool { return hanging.Counts().Total() > 0 })
	s.registry.Collect(s.old)
	s.pin(s.old)
	s.pod("stuck", s.old, stuck)
	if s.await("an eviction", func() bool { return s.evicted() != nil }); strings.Contains(p.Log.String(), "swept the cluster") {
		t.Error("the other tenant's registry has not held its visit up")
	}
}
