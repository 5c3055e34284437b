package source_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// older is a cluster with the ReplicaSet shop, of the Deployment web. In its texts,
// REG is the registry, and $OLD and so on are digests.
type older struct {
	t        *testing.T
	cluster  *kubetest.Server
	registry *registrytest.Registry
	expand   func(string) string
}

func newOlder(t *testing.T) *older {
	t.Parallel()
	o := &older{t: t, cluster: kubetest.New(t), registry: registrytest.New(t)}
	o.cluster.PutNode("one", "amd64")
	o.cluster.Put(kube.Resource{APIVersion: "apps/v1", Plural: "replicasets"}, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: servicetest.Namespace, Name: "shop", UID: "1", OwnerReferences: []metav1.OwnerReference{{Kind: "Deployment", Name: "web", Controller: new(true)}},
	}})
	r := o.registry
	old, oldParts := r.PushPlatforms("app:1", "amd64", "arm64")
	r.Copy("app:1", "copy/app:1")
	current, parts := r.PushPlatforms("app:1", "amd64", "arm64")
	twin := r.PushIndex("app:z", map[string]digest.Digest{"amd64": oldParts[0]})
	o.expand = strings.NewReplacer(
		"$TWIN", twin.String(), "$GREATER", max(old, twin).String(),
		"REG", r.Host, "$OLD", old.String(), "$PART", oldParts[0].String(), "$NEW", current.String(), "$AMD", parts[0].String(),
		"$SHARED", r.PushIndex("app:y", map[string]digest.Digest{"amd64": parts[0]}).String(),
		"$FOREIGN", r.Push("other:1").String(), "$COPY", r.Push("copy/app:1").String(), "$EMPTY", r.Push("empty/app:1").String(),
	).Replace
	return o
}

// runs stores a pod of the revision for each imageID.
func (o *older) runs(image string, imageIDs ...string) {
	for i, id := range imageIDs {
		pod := owned(o.expand(image), "apps/v1", "ReplicaSet")
		pod.Name, pod.Spec.NodeName = fmt.Sprint("shop-", i), "one"
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "c0", ImageID: o.expand(id)}}
		o.cluster.Put(kube.Pods, pod)
	}
}

// caughtUp returns once pinner's watches have reported what has been stored.
func (o *older) caughtUp(p *servicetest.Pinner) {
	pods := float64(len(o.cluster.Kept(kube.Pods)))
	servicetest.Eventually(o.t, "the pods", func() bool { return p.Metric("pinner_inventory_objects", `resource="pods"`) == pods })
}

func (o *older) start(policy string) *servicetest.Pinner {
	return startReady(o.t, o.cluster, servicetest.Allow(o.registry)+o.expand(policy))
}

// startFollower returns a replica that never leads, once it has the pods.
func (o *older) startFollower() *servicetest.Pinner {
	o.cluster.Forbid("leases")
	p := servicetest.Start(o.t, servicetest.Allow(o.registry), func(so *service.Options) { so.Cluster, so.Namespace = o.cluster.Client, "own" })
	servicetest.AwaitRequests(o.t, o.cluster, "imagepins", 2) // the list, and the watch after it
	o.caughtUp(p)
	return p
}

// startSwept returns once the sweep has ended.
func (o *older) startSwept(policy string) *servicetest.Pinner {
	p := o.start(policy)
	servicetest.Eventually(o.t, "the sweep", func() bool { return strings.Contains(p.Log.String(), "swept the cluster") })
	return p
}

func (o *older) admit(p *servicetest.Pinner, want string) servicetest.Admission {
	o.t.Helper()
	return p.Admit(owned(o.expand("REG/app:1"), "apps/v1", "ReplicaSet")).MustRun(o.t, o.expand(want))
}

func (o *older) pins() []pin.Object {
	var pins []pin.Object
	for _, text := range o.cluster.Created(pin.Resource) {
		var made pin.Object
		if err := json.Unmarshal([]byte(text), &made); err != nil {
			o.t.Fatal(err)
		}
		pins = append(pins, made)
	}
	return pins
}

func (o *older) awaitEvent(text string) { servicetest.AwaitEvent(o.t, o.cluster, text) }

func TestWhatIsAdopted(t *testing.T) {
	for name, c := range map[string]struct {
		imageIDs    []string
		want, event string
	}{
		"an earlier index":           {imageIDs: []string{"REG/app@$OLD", "docker-pullable://REG/app@$OLD", ""}, want: "$OLD"},
		"under another name":         {imageIDs: []string{"a.example/b@$OLD"}, want: "$OLD"},
		"a child of the tag's index": {imageIDs: []string{"REG/app@$AMD", "REG/app@$NEW"}, want: "$NEW"},
		"an index with that child":   {imageIDs: []string{"REG/app@$SHARED", "REG/app@$NEW"}, want: "$NEW"},
		"two with one earlier child": {imageIDs: []string{"REG/app@$OLD", "REG/app@$TWIN"}, want: "$GREATER"},
		"pods that disagree":         {imageIDs: []string{"REG/app@$OLD", "REG/app@$NEW"}, event: "its pods run both"},
		"part of an earlier index":   {imageIDs: []string{"REG/app@$PART"}, event: "one platform's part"},
		"only in another repository": {imageIDs: []string{"REG/other@$FOREIGN"}, event: "does not confirm"},
	} {
		for _, bySweep := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", by the sweep: ", bySweep), func(t *testing.T) {
				o := newOlder(t)
				if o.runs("REG/app:1", c.imageIDs...); bySweep {
					o.startSwept("")
				} else {
					o.admit(o.startFollower(), "REG/app:1@"+cmp.Or(c.want, "$NEW"))
				}
				pins := o.pins()
				if c.event != "" {
					if o.awaitEvent(c.event); (len(pins) == 0) != bySweep || !bySweep && pins[0].Metadata.Labels.Adopted != "" {
						t.Errorf("got %+v", pins)
					}
					return
				}
				labels := pin.Labels{Workload: "web", WorkloadKind: "Deployment", Adopted: "true"}
				if len(pins) != 1 || pins[0].Spec.Digest.String() != o.expand(c.want) || pins[0].Metadata.Labels != labels || pins[0].Spec.Source != "registry" {
					t.Errorf("got %+v", pins)
				}
			})
		}
	}
}

func TestTheSweepKeepsToThePolicy(t *testing.T) {
	for name, c := range map[string]struct{ policy, image string }{
		"a pod that is pinned":     {"", "REG/app:1@$OLD"},
		"a forbidden tag":          {"forbiddenTags: ['1']", "REG/app:1"},
		"off the allow-list":       {"namespaces: [{match: [team], allow: [a.example]}]", "REG/app:1"},
		"an exception":             {"exceptions: [{name: e, images: [REG], effect: CheckOnly}]", "REG/app:1"},
		"a rewrite to another tag": {"rewrites: [{from: 'REG/app:0', to: 'REG/app:1'}]", "REG/app:0"},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOlder(t)
			o.runs(c.image, "REG/app@$OLD")
			o.startSwept(c.policy)
			if o.registry.Expect(t, registrytest.Counts{}); o.pins() != nil {
				t.Errorf("got %+v", o.pins())
			}
		})
	}
}

func TestANewPolicyAdoptsWhatTheOldOneDidNotAllow(t *testing.T) {
	o := newOlder(t)
	o.runs("REG/app:1", "REG/app@$OLD")
	p := o.startSwept("namespaces: [{match: [team], allow: [a.example]}]")
	servicetest.WriteFile(t, p.PolicyFile, servicetest.Allow(o.registry))
	servicetest.Eventually(t, "a pin", func() bool { return o.pins() != nil })
	if pins := o.pins(); len(pins) != 1 || pins[0].Spec.Digest.String() != o.expand("$OLD") {
		t.Errorf("got %+v", pins)
	}
}

func TestAnAdoptedDigestCanBeDenied(t *testing.T) {
	o := newOlder(t)
	o.runs("REG/app:1", "REG/app@$OLD")
	a := o.startSwept("deniedDigests: [{digest: $OLD}]").Admit(owned(o.expand("REG/app:1"), "apps/v1", "ReplicaSet"))
	if a.Allowed || !strings.Contains(a.Message, "DeniedDigest") || o.pins() != nil {
		t.Errorf("got %+v and the pins %+v", a, o.pins())
	}
}

func TestAdoptionCanBeOffOrForbidden(t *testing.T) {
	o := newOlder(t)
	o.runs("REG/app:1", "REG/app@$OLD")
	o.admit(o.start("revisionPins: {adopt: false}"), "REG/app:1@$NEW")
	o.cluster.Forbid("pods")
	p := o.start("")
	o.admit(p, "REG/app:1@$NEW")
	o.admit(p, "REG/app:1@$NEW")
	if n := strings.Count(p.Log.String(), "may not list or watch pods"); n != 1 || len(o.pins()) != 3 {
		t.Errorf("it was said %d times, and %d pins were made", n, len(o.pins()))
	}
}

func TestNoPinIsGuessedWhileANodeCannotBeRead(t *testing.T) {
	o := newOlder(t)
	o.runs("REG/app:1", "REG/app@$SHARED")
	p := o.startFollower()
	o.cluster.Refuse("nodes", http.StatusInternalServerError)
	if o.admit(p, "REG/app:1@$NEW").MustWarn(t, "is suspended"); o.pins() != nil {
		t.Errorf("got %+v", o.pins())
	}
}

func TestANewRevisionIsPinnedWhilePodsCannotBeListed(t *testing.T) {
	o := newOlder(t)
	o.cluster.Put(kube.Resource{APIVersion: "apps/v1", Plural: "replicasets"}, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: servicetest.Namespace, Name: "shop", UID: "1", CreationTimestamp: metav1.Now(),
	}})
	p := o.startSwept("")
	o.cluster.Refuse("pods", http.StatusInternalServerError)
	if o.admit(p, "REG/app:1@$NEW"); len(o.pins()) != 1 {
		t.Errorf("got %+v", o.pins())
	}
}

func TestAPlatformThatCRIOReportsLeadsToItsIndex(t *testing.T) {
	o := newOlder(t)
	o.cluster.Put(kube.Resource{APIVersion: "v1", Plural: "nodes"}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one"}, Status: corev1.NodeStatus{
		Images: []corev1.ContainerImage{{Names: strings.Fields(o.expand("REG/app@$PART REG/app@$OLD other.example/app@$FOREIGN REG/app:1"))}},
	}})
	o.runs("REG/app:1", "REG/app@$PART", "REG/app@$OLD")
	o.admit(o.startSwept(""), "REG/app:1@$OLD")
}

func TestTheNinthNodeMayHaveAnotherPlatform(t *testing.T) {
	o := newOlder(t)
	shared := digest.Digest(o.expand("$AMD"))
	earlier := o.registry.PushIndex("app:y", map[string]digest.Digest{"amd64": shared, "arm64": digest.Digest(o.expand("$PART"))})
	for i, architecture := range strings.Fields(strings.Repeat("amd64 ", 8) + "arm64") {
		pod := owned(o.expand("REG/app:1"), "apps/v1", "ReplicaSet")
		pod.Name, pod.Spec.NodeName = fmt.Sprint("shop-", i), fmt.Sprint("node-", i)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "c0", ImageID: o.expand("REG/app@") + earlier.String()}}
		o.cluster.PutNode(pod.Spec.NodeName, architecture)
		o.cluster.Put(kube.Pods, pod)
	}
	o.admit(o.startSwept(""), "REG/app:1@"+earlier.String())
}

func TestNoPinIsGuessedWhileTheRegistryCannotConfirm(t *testing.T) {
	o := newOlder(t)
	o.runs("REG/app:1", "REG/app@$OLD")
	p := o.startFollower()
	p.Run(o.expand("REG/app:1"))
	o.registry.Intercept(registrytest.OnManifests(registrytest.Status(http.StatusBadGateway)))
	o.admit(p, "REG/app:1@$NEW").MustWarn(t, "is suspended")
	if o.pins() != nil {
		t.Errorf("got %+v", o.pins())
	}
	o.registry.Intercept(nil)
	o.admit(p, "REG/app:1@$OLD")
}

func TestARevisionKeepsItsDigestWhenRewritesChange(t *testing.T) {
	for name, c := range map[string]struct{ pinned, original, policy, want, event string }{
		"added":             {pinned: "REG/app:1", policy: "rewrites: [{from: REG/app, to: REG/copy/app}]", want: "REG/copy/app:1@$OLD"},
		"removed":           {pinned: "REG/copy/app:1", original: "REG/app:1", want: "REG/app:1@$OLD"},
		"a copy without it": {pinned: "REG/app:1", policy: "rewrites: [{from: REG/app, to: REG/empty/app}]", want: "REG/empty/app:1@$EMPTY", event: "PinNotKept"},
		"another tag":       {pinned: "REG/app:1", policy: "rewrites: [{from: 'REG/app:1', to: 'REG/app:y'}]", want: "REG/app:y@$SHARED"},
		"another container": {pinned: "REG/copy/app:1", want: "REG/app:1@$NEW"},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOlder(t)
			held := servicetest.Pin(pin.Revision{Kind: "ReplicaSet", Name: "shop", UID: "1"}, o.expand(c.pinned+"@$OLD"))
			held.Metadata.Annotations.Original = o.expand(c.original)
			kubetest.PutValue(o.cluster, pin.Resource, held)
			o.admit(o.start(c.policy), c.want)
			if got := o.pins()[0].Metadata.Annotations.Original; (got == o.expand("REG/app:1")) != (c.policy != "") {
				t.Errorf("the new pin's original image is %q", got)
			}
			if c.event != "" {
				o.awaitEvent(c.event)
			}
		})
	}
}

func TestAnImageThatIsNeverPulledIsWarnedOf(t *testing.T) {
	o := newOlder(t)
	pod := servicetest.Pod(o.expand("REG/app:1"))
	pod.Spec.Containers[0].ImagePullPolicy = corev1.PullNever
	o.start("").Admit(pod).MustWarn(t, `container "c0"`, "ErrImageNeverPull", "Skip exception")
	if a := o.start("exceptions: [{name: e, images: [REG], effect: Skip}]").Admit(pod); a.Warnings != nil {
		t.Errorf("under the exception: %q", a.Warnings)
	}
	o.start("actions: [Warn, Audit]").Admit(pod).MustRun(t, o.expand("REG/app:1"))
}
