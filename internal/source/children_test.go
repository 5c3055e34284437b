package source_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestABanOnAChildRefusesItsIndex(t *testing.T) {
	registry := registrytest.New(t)
	index, children := registry.PushPlatforms("app:1", "amd64", "arm64")
	tag, pinned := registry.Image("app:1"), registry.Image("app:1@"+index.String())

	servicetest.Start(t, servicetest.Allow(registry)).Run(tag).MustRun(t, pinned)
	if counts := registry.Counts(); counts.Gets != 0 {
		t.Errorf("with no ban, the registry got %+v", counts)
	}

	p := servicetest.Start(t, servicetest.Allow(registry)+"deniedDigests: [{digest: "+children[1].String()+"}]")
	for _, written := range []string{tag, pinned, tag, pinned} {
		mustRefuse(t, p.Run(written), "DeniedDigest", children[1].String()+", which is a part of "+index.String())
	}
	p.Run(registry.Image("app@"+children[0].String())).MustRun(t, registry.Image("app@"+children[0].String()))
	if counts := registry.Counts(); counts.Gets != 1 {
		t.Errorf("for an index and a child, the registry got %+v", counts)
	}
}

// A runtime matches keys in any letter case and takes the last, and so would run the child.
func TestAnIndexCannotHideABannedChildUnderASecondKey(t *testing.T) {
	registry := registrytest.New(t)
	child := registry.Push("app:child")
	registry.PushRaw("app:1", "application/vnd.oci.image.index.v1+json", fmt.Appendf(nil, `{"schemaVersion":2,"manifests":[],"Manifests":[{"digest":%q}]}`, child))
	p := servicetest.Start(t, servicetest.Allow(registry)+"deniedDigests: [{digest: "+child.String()+"}]")
	mustRefuse(t, p.Run(registry.Image("app:1")), "Unavailable", "has a malformed index")
}

func TestABanReachesTheChildOfAnIndexWithMuchText(t *testing.T) {
	registry := registrytest.New(t)
	child := registry.Push("app:child")
	registry.PushRaw("app:1", "application/vnd.oci.image.index.v1+json",
		fmt.Appendf(nil, `{"schemaVersion":2,"manifests":[{"digest":%q}],"annotations":{"list":%q}}`, child, strings.Repeat("a,", 100_000)))
	p := servicetest.Start(t, servicetest.Allow(registry)+"deniedDigests: [{digest: "+child.String()+"}]")
	mustRefuse(t, p.Run(registry.Image("app:1")), "DeniedDigest", child.String())
}

func TestAPinKeepsItsChildrenThroughAnOutageAndARestart(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	cluster.Keep(pin.Resource)
	putRevision(cluster)
	index, children := registry.PushPlatforms("app:1", "amd64", "arm64")
	pod, pinned := owned(registry.Image("app:1"), "apps/v1", "ReplicaSet"), registry.Image("app:1@"+index.String())
	banning := func(banned string) *servicetest.Pinner {
		return startReady(t, cluster, servicetest.Allow(registry)+"deniedDigests: [{digest: "+banned+"}]")
	}
	banning(other.String()).Admit(pod).MustRun(t, pinned)

	registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	if a := banning(other.String()).Admit(pod).MustRun(t, pinned); a.Warnings != nil {
		t.Errorf("got the warnings %q", a.Warnings)
	}
	mustRefuse(t, banning(children[0].String()).Admit(pod), "DeniedDigest")
}

func TestABanMakesNoLockedPodDependOnItsRegistry(t *testing.T) {
	f := newFixture(t)
	f.apply("images", lock.Entry{Image: f.app, Digest: tested})
	f.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	f.start(t, "deniedDigests: [{digest: "+other.String()+"}]").Run(f.app).MustRun(t, f.app+"@"+tested.String())
}

func TestAnOutageStopsNoPinFromBeforeTheFirstBan(t *testing.T) {
	registry, cluster := registrytest.New(t), kubetest.New(t)
	putRevision(cluster)
	pinned := registry.Pinned("app:1")
	kubetest.PutValue(cluster, pin.Resource, servicetest.Pin(pin.Revision{Kind: "ReplicaSet", Name: "shop", UID: "1"}, pinned))
	registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	p := startReady(t, cluster, servicetest.Allow(registry)+"deniedDigests: [{digest: "+other.String()+"}]")
	p.Admit(owned(registry.Image("app:1"), "apps/v1", "ReplicaSet")).MustRun(t, pinned).MustWarn(t, "could not be searched for denied digests")
	if a := p.Run(pinned); a.Allowed || !strings.Contains(a.Message, "Unavailable") {
		t.Errorf("a pod with no revision: %+v", a)
	}
}
