package source_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

const age = 72 * time.Hour

// cooling is a cluster whose tag app:1 has had one build so far.
type cooling struct {
	*testing.T
	cluster    *kubetest.Server
	registry   *registrytest.Registry
	clock      *servicetest.Clock
	tag, first string
}

func newCooling(t *testing.T) *cooling {
	t.Parallel()
	c := &cooling{T: t, cluster: kubetest.New(t), registry: registrytest.New(t), clock: servicetest.NewClock()}
	c.cluster.Keep(sighting.Resource)
	c.cluster.Keep(pin.Resource)
	c.tag, c.first = c.registry.Image("app:1"), c.push()
	return c
}

func (c *cooling) push() string { return c.registry.Pinned("app:1") }

// start takes more keys for the rule, and more of the policy.
func (c *cooling) start(rule, policy string) *servicetest.Pinner {
	p := servicetest.Start(c.T, servicetest.Allow(c.registry)+"cache: {ttl: 0s}\nwatch: {every: 0}\ncooldown: [{name: wait, images: ['*'], age: 3d, "+rule+"}]\n"+policy,
		c.clock.Install, func(o *service.Options) { o.Cluster, o.Namespace = c.cluster.Client, "pinner-system" })
	servicetest.Eventually(c.T, "readiness", func() bool {
		return p.Do(http.MethodGet, p.URL(service.OpsPort)+"/readyz", nil).Status == http.StatusOK
	})
	return p
}

// runs gives a namespace the pin of a build.
func (c *cooling) runs(namespace, pinned string) {
	object := servicetest.Pin(pin.Revision{Kind: workload.ReplicaSet, Name: "web", UID: "1"}, pinned)
	object.Metadata.Namespace = namespace
	kubetest.PutValue(c.cluster, pin.Resource, object)
}

func hexOf(pinned string) string { return pinned[strings.Index(pinned, "@")+1:] }

func TestAMovedTagIsHeldForItsAgeOnEveryReplica(t *testing.T) {
	c := newCooling(t)
	one := c.start("", "")
	one.Run(c.tag).MustRun(t, c.first)
	c.clock.Advance(time.Hour)
	second := c.push()
	due := c.clock.Now().Add(age + time.Second).UTC().Format("2006-01-02T15:")
	one.Run(c.tag).MustRun(t, c.first).MustWarn(t, "the rule wait holds "+hexOf(second)+" until "+due, "waive the rule")
	one.Run(second).MustRun(t, second)

	c.clock.Advance(age - time.Minute)
	two := c.start("", "")
	two.Run(c.tag).MustRun(t, c.first)
	var result api.Result
	if err := json.Unmarshal(two.Do(http.MethodGet, "/v1/resolve?image="+c.tag, nil).Body, &result); err != nil ||
		result.Pinned != c.first || result.Source != verdict.FromCooldown || result.Held.Digest.String() != hexOf(second) {
		t.Errorf("the resolve API gave %+v, %v", result, err)
	}
	third := c.push()
	two.Run(c.tag).MustRun(t, c.first)
	c.clock.Advance(2 * time.Minute)
	one.Run(c.tag).MustRun(t, second).MustWarn(t, hexOf(third))
	c.clock.Advance(age)
	one.Run(c.tag).MustRun(t, third)
	if !slices.ContainsFunc(one.Records(), func(r servicetest.Record) bool {
		return len(r.Images) > 0 && r.Images[0].Source == verdict.FromCooldown && r.Images[0].Held.Rule == "wait"
	}) {
		t.Error("no record has the hold")
	}
}

func TestWhatGetsPastACooldown(t *testing.T) {
	for name, way := range map[string]func(c *cooling, next string) (rule, policy string){
		"a waiver of its digest": func(_ *cooling, next string) (string, string) {
			return "", "exceptions: [{name: fix, effect: Waive, waive: [wait], digests: ['" + next + "']}]"
		},
		"a waiver of the reason": func(*cooling, string) (string, string) {
			return "", "exceptions: [{name: fix, effect: Waive, waive: [toonew], namespaces: [team]}]"
		},
		"a rule that only warns": func(*cooling, string) (string, string) { return "actions: [Warn]", "" },
		"another namespace's":    func(*cooling, string) (string, string) { return "namespaces: [prod]", "" },
		"a lock": func(c *cooling, next string) (string, string) {
			kubetest.PutValue(c.cluster, lock.Resource, json.RawMessage(fmt.Sprintf(`{"metadata": {"namespace": "team", "name": "fix"}, "spec": {"images": [{"image": %q, "digest": %q}]}}`, c.tag, hexOf(next))))
			return "", ""
		},
		"what runs there already": func(c *cooling, next string) (string, string) { c.runs("team", next); return "", "" },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCooling(t)
			c.start("", "").Run(c.tag).MustRun(t, c.first)
			next := c.push()
			p := c.start(way(c, next))
			admitted := p.Run(c.tag).MustRun(t, next)
			if isWarned := strings.Contains(fmt.Sprint(admitted.Warnings), "TooNew"); isWarned != (name == "a rule that only warns") {
				t.Errorf("the warnings are %q", admitted.Warnings)
			}
			if isNoted := slices.ContainsFunc(p.Records(), func(r servicetest.Record) bool { return len(r.Images) > 0 && r.Images[0].Waivers != nil }); isNoted != strings.Contains(name, "waiver") {
				t.Errorf("a record names a waiver: %t", isNoted)
			}
		})
	}
}

func TestABannedOrLostDigestIsNoFallback(t *testing.T) {
	for name, lose := range map[string]func(*cooling) string{
		"banned": func(c *cooling) string { return "deniedDigests: [{digest: '" + c.first + "'}]\n" },
		"gone":   func(c *cooling) string { c.registry.Collect(c.first); return "" },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCooling(t)
			c.start("", "").Run(c.tag).MustRun(t, c.first)
			next := c.push()
			policy := lose(c)
			c.start("", policy).Run(c.tag).MustBeDenied(t, "TooNew", "no earlier digest", hexOf(next))
			c.start("", policy+"actions: [Warn]").Run(c.tag).MustRun(t, next).MustWarn(t, "TooNew")
		})
	}
}

func TestABuildThatWasBannedInTimeIsPassedOver(t *testing.T) {
	c := newCooling(t)
	c.runs("team", c.first)
	p := c.start("", "")
	hostile := c.push()
	p.Run(c.tag).MustRun(t, c.first)
	c.clock.Advance(age)
	c.push()
	c.start("", "deniedDigests: [{digest: '"+hostile+"'}]").Run(c.tag).MustRun(t, c.first)
}

func TestAWorkloadKeepsItsOwnBuildWhileTheTagIsHeld(t *testing.T) {
	c := newCooling(t)
	second := c.push()
	c.push()
	for i, one := range []struct{ name, runs string }{{"api", second}, {"web", c.first}} {
		object := servicetest.Pin(pin.Revision{Kind: workload.ReplicaSet, Name: one.name + "-old", UID: types.UID(one.name)}, one.runs)
		object.Spec.ResolvedAt = metav1.NewTime(c.clock.Now().Add(time.Duration(i-5) * time.Minute))
		kubetest.PutValue(c.cluster, pin.Resource, object)
	}
	c.cluster.Put(workload.ReplicaSet.Resource(), &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "api-new", UID: "new", OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "api", Controller: new(true)}},
	}})
	pod := servicetest.Pod(c.tag)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "api-new", UID: "new", Controller: new(true)}}
	c.start("", "").Admit(pod).MustRun(t, second)
}

func TestATagThatIsTakenBackDoesNotStandInLater(t *testing.T) {
	c := newCooling(t)
	p := c.start("", "")
	p.Run(c.tag).MustRun(t, c.first)
	c.registry.Copy("app:1", "app:good")
	c.push()
	p.Run(c.tag).MustRun(t, c.first)
	c.registry.Copy("app:good", "app:1")
	p.Run(c.tag).MustRun(t, c.first)
	c.clock.Advance(2 * age)
	c.push()
	p.Run(c.tag).MustRun(t, c.first)
}

func TestNewTagsWaitAndADryRunStartsNoClock(t *testing.T) {
	c := newCooling(t)
	p := c.start("newTags: true", "")
	dry := servicetest.Create(servicetest.Pod(c.tag))
	dry.DryRun = new(true)
	p.Mutate(dry)
	if reply := p.Do(http.MethodGet, "/v1/resolve?image="+c.tag, nil); reply.Status != http.StatusForbidden || !strings.Contains(string(reply.Body), `"held"`) || c.cluster.Kept(sighting.Resource) != nil {
		t.Errorf("got %s, and stored %v", reply.Body, c.cluster.Kept(sighting.Resource))
	}
	p.Run(c.tag).MustBeDenied(t, "TooNew")
	c.clock.Advance(age)
	p.Run(c.tag).MustRun(t, c.first)
}

func TestAStandInIsOldEnoughForEveryRule(t *testing.T) {
	c := newCooling(t)
	p := c.start("newTags: true}, {images: ['*'], age: 4d", "")
	p.Run(c.tag).MustBeDenied(t, "TooNew")
	c.push()
	p.Run(c.tag).MustBeDenied(t, "TooNew")
}

func TestOneTenantChoosesNothingForAnother(t *testing.T) {
	c := newCooling(t)
	c.runs("other", c.first)
	next := c.push()
	p := c.start("", "")
	theirs := servicetest.Pod(c.tag)
	theirs.Namespace = "other"
	p.Admit(theirs).MustRun(t, c.first)
	p.Run(c.tag).MustRun(t, next)

	c.registry.Private("app", "user", "password")
	if refused := p.Run(c.tag).MustBeDenied(t, "Unauthorized"); strings.Contains(fmt.Sprint(refused.Message, refused.Warnings), "sha256") {
		t.Errorf("a tenant with no login was told %s %q", refused.Message, refused.Warnings)
	}
}

func TestAnUnpinnedPodIsRefusedWhileItsTagIsHeld(t *testing.T) {
	c := newCooling(t)
	p := c.start("", "")
	p.Run(c.tag).MustRun(t, c.first)
	c.push()
	if response := p.Review("/validate", servicetest.Create(servicetest.Pod(c.tag))); response.Allowed || !strings.Contains(response.Result.Message, "use "+c.first) {
		t.Errorf("got %+v", response)
	}
	c.start("", "exceptions: [{name: operator, images: ['*'], effect: CheckOnly}]").Run(c.tag).MustRun(t, c.tag)
}

func TestWithoutTheSightings(t *testing.T) {
	c := newCooling(t)
	c.runs("team", c.first)
	next := c.push()
	c.cluster.Refuse(sighting.Resource.Plural, http.StatusInternalServerError)
	p := c.start("", "")
	p.Run(c.tag).MustBeDenied(t, "Unavailable", "first saw")
	scaled := servicetest.Pod(c.tag)
	scaled.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "1", Controller: new(true)}}
	p.Admit(scaled).MustRun(t, c.first)

	c.cluster.Refuse(sighting.Resource.Plural, http.StatusNotFound)
	servicetest.Eventually(t, "the log", func() bool { return strings.Contains(p.Log.String(), "CRD is not installed") })
	p.Run(c.tag).MustRun(t, next).MustWarn(t, "the cooldown is not in force")
	if p.Metric("pinner_sightings_failing") != 1 {
		t.Error("the gauge is not set")
	}
}

func TestARefreshCountsForItsOwnRevisionAndNotPastACooldown(t *testing.T) {
	c := newCooling(t)
	p := c.start("exclude: ["+c.registry.Image("free")+"]", "")
	p.Run(c.tag).MustRun(t, c.first)
	judged, young := c.registry.Pinned("free:1"), c.push()
	present := c.registry.Pinned("free:1")
	annotation := (&workload.Refresh{UID: "web", Serial: 2, Moved: []string{judged, young}}).Template().Metadata.Annotations.Refreshed
	for i, one := range []struct{ owner, serial, want string }{{"web", "2", judged}, {"web", "3", present}, {"copy", "2", present}} {
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: fmt.Sprint("web-", i), UID: types.UID(fmt.Sprint(i)), Annotations: map[string]string{workload.DeploymentSerialAnnotation: one.serial},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: types.UID(one.owner), Controller: new(true)}},
		}}
		set.Spec.Template.Annotations = map[string]string{workload.RefreshedAnnotation: annotation}
		c.cluster.Put(workload.ReplicaSet.Resource(), set)
		pod := servicetest.Pod(c.registry.Image("free:1"), c.tag)
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set.Name, UID: set.UID, Controller: new(true)}}
		if got := p.Admit(pod).MustRun(t, one.want).Pod.Spec.Containers[1].Image; got != c.first {
			t.Errorf("revision %s of %s got %s", one.serial, one.owner, got)
		}
	}
}
