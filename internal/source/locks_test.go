package source_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

var tested, other = digest.FromString("tested"), digest.FromString("other")

// The fixture's watches report nothing after the start. So these tests show what holds while a watch lags.
type fixture struct {
	*servicetest.Pinner
	registry *registrytest.Registry
	cluster  *kubetest.Server
	app      string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{registry: registrytest.New(t), cluster: kubetest.New(t)}
	f.app = f.registry.Image("app:1")
	return f
}

func (f *fixture) start(t *testing.T, policy string, options ...func(*service.Options)) *fixture {
	t.Helper()
	f.Pinner = servicetest.Start(t, servicetest.Allow(f.registry)+policy, append(options, func(o *service.Options) { o.Cluster = f.cluster.Client })...)
	servicetest.Eventually(t, "readiness", func() bool { return f.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
	f.cluster.Lag()
	return f
}

func (f *fixture) apply(name string, entries ...lock.Entry) {
	object := new(lock.Object)
	object.Name, object.Namespace = name, servicetest.Namespace
	object.Spec.Images = entries
	f.cluster.Put(lock.Resource, object)
}

func mustRefuse(t *testing.T, got servicetest.Admission, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got.Allowed || !strings.Contains(got.Message, part) {
			t.Errorf("want a refusal with %q, got allowed %t: %s", part, got.Allowed, got.Message)
		}
	}
}

func TestALockAnswersInItsNamespaceAlone(t *testing.T) {
	f := newFixture(t)
	moved := f.registry.Pinned("app:1")
	f.apply("images", lock.Entry{Image: f.app, Digest: tested}, lock.Entry{Image: f.registry.Image("app:latest"), Digest: tested})
	f.start(t, "")
	f.Run(f.app).MustRun(t, f.app+"@"+tested.String())
	f.Run(moved).MustRun(t, moved)
	f.Run(f.registry.Image("app:latest")).MustBeDenied(t, "ForbiddenTag")
	f.registry.Expect(t, registrytest.Counts{})
	elsewhere := servicetest.Pod(f.app)
	elsewhere.Namespace = "other"
	f.Admit(elsewhere).MustRun(t, moved)
	if got := f.Records()[1].Images[0].Source; got != "lock" {
		t.Errorf("the record's source is %q", got)
	}
}

func TestTheAPIServerIsAskedBeforeARefusal(t *testing.T) {
	for _, policy := range []string{"", "requireLock: true"} {
		f := newFixture(t).start(t, policy)
		f.registry.Intercept(registrytest.Status(http.StatusBadGateway))
		f.apply("images", lock.Entry{Image: f.app, Digest: tested})
		f.Run(f.app).MustRun(t, f.app+"@"+tested.String())
	}
}

func TestRequireLock(t *testing.T) {
	f := newFixture(t)
	f.registry.Push("app:2")
	f.apply("images", lock.Entry{Image: f.app, Digest: tested})
	f.start(t, fmt.Sprintf("requireLock: true\nonLookupFailure: Allow\nexceptions: [{name: e, images: [%q], effect: CheckOnly}]", f.registry.Host))
	f.Run(f.app).MustRun(t, f.app+"@"+tested.String())
	untagged := f.registry.Image("app@" + tested.String())
	f.Run(untagged).MustRun(t, untagged)
	mustRefuse(t, f.Run(f.registry.Image("copy@"+tested.String())), "NotLocked")
	mustRefuse(t, f.Run(f.registry.Image("app:2@"+tested.String())), "NotLocked")
	mustRefuse(t, f.Run(f.registry.Image("app:2")), `NotLocked: the lock "images" does not list `+f.registry.Image("app:2")+"; add it with pinner lock")
	mustRefuse(t, f.Run(f.registry.Image("app:missing")), "NotLocked")
	mustRefuse(t, f.Run(f.app+"@"+other.String()), fmt.Sprintf(`NotLocked: the lock "images" has %s for %s, not %s`, tested, f.app, other))
	if got := f.Review("/validate", servicetest.Create(servicetest.Pod(f.app))); got.Allowed || !strings.Contains(got.Result.Message, "NotPinned") {
		t.Errorf("an unpinned pod: %+v", got)
	}
	f.cluster.Fail(http.StatusInternalServerError)
	f.Run(f.app).MustRun(t, f.app+"@"+tested.String())
	mustRefuse(t, f.Run(f.registry.Image("app:2")), "Unavailable")
}

func TestDroppingTagsHidesNoUnlockedOne(t *testing.T) {
	f := newFixture(t)
	d := f.registry.Push("app:2")
	f.apply("images", lock.Entry{Image: f.app, Digest: d})
	f.start(t, "requireLock: true\npinnedForm: Digest")
	f.Run(f.app).MustRun(t, f.registry.Image("app@"+d.String()))
	mustRefuse(t, f.Run(f.registry.Image("app:2")), "NotLocked")
}

func TestAPlatformIsPickedFromTheLockedIndex(t *testing.T) {
	f := newFixture(t)
	index, children := f.registry.PushPlatforms("app:1", "amd64", "arm64")
	f.registry.PushPlatforms("app:1", "amd64", "arm64")
	f.apply("images", lock.Entry{Image: f.app, Digest: index})
	tokens := filepath.Join(t.TempDir(), "tokens")
	servicetest.WriteFile(t, tokens, "token")
	f.start(t, "", func(o *service.Options) { o.APITokenFile = tokens })
	reply := f.Do(http.MethodGet, "/v1/resolve?namespace=team&platform=linux/arm64&image="+f.app, nil, "Authorization", "Bearer token")
	if !strings.Contains(string(reply.Body), children[1].String()) {
		t.Errorf("got %s", reply.Body)
	}
}

func TestAnAnonymousCallerLearnsNothingOfALock(t *testing.T) {
	f := newFixture(t)
	f.registry.Private("app", "user", "password")
	f.apply("images", lock.Entry{Image: f.app, Digest: tested})
	for _, policy := range []string{"", "requireLock: true"} {
		f.start(t, policy)
		for _, written := range []string{f.app, f.app + "@" + tested.String()} {
			ask := func(namespace string) string {
				reply := f.Do(http.MethodGet, "/v1/resolve?namespace="+namespace+"&image="+written, nil, "Accept", "text/plain")
				return string(reply.Body)
			}
			if got, want := ask("team"), ask("other"); got != want {
				t.Errorf("under the policy %q, the lock's namespace gives\n%s\nand another\n%s", policy, got, want)
			}
		}
	}
}

func TestReplicasAgreeOnARevisionThatWasMadeAgain(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	locked := registry.Pinned("app:1")
	revise := func(uid types.UID) {
		cluster.Put(workload.ControllerRevision.Resource(), &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{
			Namespace: servicetest.Namespace, Name: "shop-abc", UID: uid, OwnerReferences: owned("", "apps/v1", "StatefulSet").OwnerReferences,
		}})
	}
	revise("first")
	held := servicetest.Pin(pin.Revision{Kind: workload.ControllerRevision, Name: "shop-abc", UID: "first"}, locked)
	held.Metadata.Annotations.Lock = "removed"
	kubetest.PutValue(cluster, pin.Resource, held)
	pod := owned(locked, "apps/v1", "StatefulSet")
	pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: "shop-abc"}
	policy := servicetest.Allow(registry) + "requireLock: true"
	older := startReady(t, cluster, policy)
	older.Admit(pod).MustRun(t, locked)

	revise("second") // the pin is left over, until the garbage collector comes
	for _, replica := range []*servicetest.Pinner{older, startReady(t, cluster, policy)} {
		servicetest.Eventually(t, "a refusal", func() bool { return !replica.Review("/validate", servicetest.Create(pod)).Allowed })
		mustRefuse(t, replica.Admit(pod), "NotLocked")
	}
}

func TestAPinFromWhileTheWatchWasBrokenStillCounts(t *testing.T) {
	f := newFixture(t)
	putRevision(f.cluster)
	f.apply("images", lock.Entry{Image: f.app, Digest: other})
	f.start(t, "requireLock: true")
	f.cluster.Before(func(req *http.Request) int32 {
		if strings.HasSuffix(req.URL.Path, "/imagepins") {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	f.cluster.Forbid("imagepins") // ends the watch
	servicetest.Eventually(t, "the break", func() bool { return strings.Contains(f.Log.String(), "cannot watch imagepins") })
	f.cluster.Refuse("imagepins", 0)

	earlier := f.app + "@" + tested.String()
	pod := owned(earlier, "apps/v1", "ReplicaSet")
	isAllowed := func() bool { return f.Review("/validate", servicetest.Create(pod)).Allowed }
	if isAllowed() {
		t.Fatal("admitted with no pin")
	}
	owner := pod.OwnerReferences[0]
	held := servicetest.Pin(pin.Revision{Kind: workload.ReplicaSet, Name: owner.Name, UID: owner.UID}, earlier)
	held.Metadata.Annotations.Lock = "images"
	if kubetest.PutValue(f.cluster, pin.Resource, held); !isAllowed() {
		t.Error("refused, although another replica has pinned it under a lock")
	}
}

func TestLocksThatDisagreeNameEachOther(t *testing.T) {
	f := newFixture(t)
	f.apply("a", lock.Entry{Image: f.app, Digest: tested}, lock.Entry{Image: "x:1", Digest: tested}, lock.Entry{Image: "docker.io/library/x:1", Digest: other})
	f.apply("b", lock.Entry{Image: f.app, Digest: other})
	f.start(t, "namespaces: [{match: [team], allow: [docker.io, '"+f.registry.Host+"']}]")
	f.Run(f.app).MustBeDenied(t, fmt.Sprintf(`NotLocked: the locks "a" (%s) and "b" (%s) disagree`, tested, other))
	f.Run("x:1").MustBeDenied(t, `the lock "a" lists docker.io/library/x:1 twice`)
}

func TestWithoutTheCRDOrTheRightOnlyRequireLockRefuses(t *testing.T) {
	for status, cause := range map[int32]string{http.StatusNotFound: "the ImageLock CRD is not installed", http.StatusForbidden: "pinner may not read ImageLocks"} {
		f := newFixture(t)
		f.cluster.Refuse("imagelocks", status)
		pinned := f.registry.Pinned("app:1")
		f.start(t, "namespaces: [{match: [prod], requireLock: true}]")
		servicetest.Eventually(t, "the log line", func() bool { return strings.Contains(f.Log.String(), "imagelocks") })
		if got := f.Run(f.app).MustRun(t, pinned); got.Warnings != nil {
			t.Error(got.Warnings)
		}
		pod := servicetest.Pod(f.app)
		pod.Namespace = "prod"
		mustRefuse(t, f.Admit(pod), "NotLocked: a lock is required, and "+cause)
	}
}

func TestAFloodOfRefusalsSharesItsReads(t *testing.T) {
	f := newFixture(t).start(t, "requireLock: true")
	const pods = 200
	var group sync.WaitGroup
	for i := range pods {
		group.Go(func() { mustRefuse(t, f.Run(f.app+"@"+digest.FromString(fmt.Sprint(i)).String()), "NotLocked") })
	}
	group.Wait()
	if reads := strings.Count(strings.Join(f.cluster.Requests(), " "), "/namespaces/team/imagelocks"); reads == 0 || reads > pods/2 {
		t.Errorf("%d pods cost %d reads", pods, reads)
	}
}

func TestNoRevisionIsPinnedWhileItsLocksAreUnknown(t *testing.T) {
	f := newFixture(t)
	f.registry.Push("app:1")
	putRevision(f.cluster)
	f.apply("images", lock.Entry{Image: f.app, Digest: tested})
	f.cluster.Refuse("imagelocks", http.StatusInternalServerError)
	f.Pinner = servicetest.Start(t, servicetest.Allow(f.registry), func(o *service.Options) { o.Cluster = f.cluster.Client })
	pod := owned(f.app, "apps/v1", "ReplicaSet")
	if f.Admit(pod); f.cluster.Created(pin.Resource) != nil {
		t.Fatalf("made the pin %s", f.cluster.Created(pin.Resource))
	}
	f.cluster.Refuse("imagelocks", 0)
	f.Admit(pod).MustRun(t, f.app+"@"+tested.String())
}
