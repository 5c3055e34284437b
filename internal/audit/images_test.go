package audit_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/registrytest"
)

// pushIndex names a new index $word, and its children $amdword and $armword.
func (f *fixture) pushIndex(word, tag string) {
	index, children := f.registry.PushPlatforms(tag, "amd64", "arm64")
	f.name(word, index)
	f.name("amd"+word, children[0])
	f.name("arm"+word, children[1])
}

func (f *fixture) images(pol *policy.Policy, scope audit.Scope, words ...string) *audit.ImageList {
	f.t.Helper()
	var digests []digest.Digest
	for _, word := range words {
		digests = append(digests, digest.Digest(f.expand(word)))
	}
	list, err := f.scanner(pol).Images(f.t.Context(), scope, digests, audit.ContentQuery{})
	f.must(err)
	return list
}

// expectImages compares a line for each image, and then for each gap.
func (f *fixture) expectImages(list *audit.ImageList, want ...string) {
	f.t.Helper()
	var got []string
	for _, use := range list.Images {
		words := []string{strings.TrimPrefix(use.String(), "team/"), cmp.Or(use.Container, "-"), use.Image, cmp.Or(string(use.Digest), "-"), fmt.Sprint(use.Pods)}
		got = append(got, strings.Join(append(words, use.Revisions...), " "))
	}
	for _, gap := range list.Unchecked {
		got = append(got, strings.TrimSpace("unchecked "+gap.Resource+gap.Workload.Name+" "+string(gap.Reason)))
	}
	for i := range want {
		want[i] = f.expand(want[i])
	}
	equal(f.t, got, want)
}

func TestImagesListsEveryPodThatMayRunCode(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Pod/all", `spec: {initContainers: [{name: init, image: "REG/app:1@$A"}], containers: [{name: c0, image: "REG/app:1"}],
  ephemeralContainers: [{name: debug, image: busybox}], volumes: [{name: data, image: {reference: "REG/app@$A"}}]}`,
		`status: {ephemeralContainerStatuses: [{name: debug, imageID: "docker-pullable://busybox@$A"}]}`)
	f.put("Pod/leaving", `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`, spec("REG/app:1@$A"))
	f.put("Pod/done", spec("REG/app:1@$A"), "status: {phase: Succeeded}")
	f.put("Pod/odd", spec("not an image"))
	f.put("kube-system:Pod/etcd of Node/one", "metadata: {annotations: {kubernetes.io/config.mirror: x}}", spec("REG/app:1"), reporting("REG/app@$A"))
	f.expectImages(f.images(nil, audit.Scope{}),
		"kube-system/Pod/etcd c0 REG/app:1 $A 1",
		"Pod/all c0 REG/app:1 - 1",
		"Pod/all debug docker.io/library/busybox:latest $A 1",
		"Pod/all init REG/app:1 $A 1",
		"Pod/all volume/data REG/app $A 1",
		"Pod/leaving c0 REG/app:1 $A 1",
		"Pod/odd c0 not an image - 1")
	f.registry.Expect(t, registrytest.Counts{})
}

func TestImagesListsWhatARollbackWouldUse(t *testing.T) {
	f := newFixture(t)
	for _, word := range []string{"A", "B", "C"} {
		f.pushIndex(word, "app:1")
	}
	labelled := func(written string) string {
		return "{template: {metadata: {labels: {app: db}}, " + spec(written) + "}}"
	}
	f.put("Deployment/web", replicas(2, "REG/app:1"))
	f.put("ReplicaSet/web-3 of Deployment/web", replicas(2, "REG/app:1"))
	f.put("ReplicaSet/web-2 of Deployment/web", replicas(0, "REG/app:1"))
	f.put("ReplicaSet/web-1 of Deployment/web", replicas(0, "REG/app@$A"))
	f.pin("ReplicaSet/web-3", "REG/app:1@$C")
	f.pin("ReplicaSet/web-2", "REG/app:1@$B")
	f.pin("ReplicaSet/web-2", "REG/sidecar:1@$A")
	f.put("Pod/a of ReplicaSet/web-3", spec("REG/app:1@$C"))
	f.put("Pod/b of ReplicaSet/web-3", spec("REG/app:1@$C"))
	f.put("ControllerRevision/db-1 of StatefulSet/db", "data: {spec: "+labelled("REG/app:0@$A")+"}")
	f.put("ControllerRevision/db-2 of StatefulSet/db", "data: {spec: "+labelled("REG/app:1")+"}")
	f.put("ControllerRevision/foreign of Rollout/vm", "data: {spec: {template: [1]}}")
	f.pin("ControllerRevision/db-2", "REG/app:1@$B")
	f.pin("ReplicaSet/gone", "REG/app:1@$C")
	f.put("Job/done", replicas(0, "REG/app@$A"), `status: {conditions: [{type: Complete, status: "True"}]}`)
	db := []string{"StatefulSet/db c0 REG/app:0 $A 0 ControllerRevision/db-1", "StatefulSet/db c0 REG/app:1 $B 0 ControllerRevision/db-2"}

	f.expectImages(f.images(nil, audit.Scope{Offline: true}, "$A"),
		"Deployment/web - REG/sidecar:1 $A 0 ReplicaSet/web-2", "Deployment/web c0 REG/app $A 0 ReplicaSet/web-1", db[0])
	f.expectImages(f.images(nil, audit.Scope{Offline: true}, "$C"),
		"Deployment/web c0 REG/app:1 $C 2 ReplicaSet/web-3", "ReplicaSet/gone - REG/app:1 $C 0 ReplicaSet/gone")
	f.expectImages(f.images(nil, audit.Scope{Selector: "app=db"}), db...)
	f.expectImages(f.images(nil, audit.Scope{Exempt: []string{"team"}}))
	f.registry.Expect(t, registrytest.Counts{})
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$armB"), "Deployment/web c0 REG/app:1 $B 0 ReplicaSet/web-2", db[1])
}

func TestAPinJoinsItsPodsUnderARewriteThatIsNotKnown(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("ReplicaSet/web-1 of Deployment/web", replicas(1, "old.test/app:1"))
	f.pin("ReplicaSet/web-1", "REG/app:1@$A")
	f.put("Pod/a of ReplicaSet/web-1", spec("REG/app:1@$A"))
	f.expectImages(f.images(nil, audit.Scope{}), "Deployment/web c0 REG/app:1 $A 1 ReplicaSet/web-1")
}

func TestAPodPinnedWithoutItsTagGetsItBack(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("Pod/a of ReplicaSet/web", spec("REG/app:1@$A"))
	f.put("Pod/b of ReplicaSet/web", spec("REG/app@$A"), `metadata: {annotations: {pinner.dev/pinned-images: '{"c0": "REG/app:1@$A"}'}}`)
	f.expectImages(f.images(nil, audit.Scope{}), "ReplicaSet/web c0 REG/app:1 $A 2 ReplicaSet/web")
}

func TestAChildFindsItsIndexWhichIsReadOnce(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("A", "app:1")
	f.pushIndex("B", "app:2")
	f.pushSingle("S", "app:3")
	f.name("N", f.registry.PushRaw("app:4", types.OCIImageIndex,
		[]byte(f.expand(`{"schemaVersion":2,"manifests":[{"mediaType":"application/vnd.oci.image.index.v1+json","digest":"$B"}]}`))))
	for _, namespace := range []string{"one", "two"} {
		f.put(namespace+":Pod/p", spec("REG/app:1@$A", "REG/app:3@$S", "REG/app:4@$N"))
	}
	f.put("Pod/node", spec("REG/app:1"), reporting("REG/app@$amdA"))
	list := f.images(f.policy(""), audit.Scope{}, "$amdA")
	f.expectImages(list, "one/Pod/p c0 REG/app:1 $A 1", "Pod/node c0 REG/app:1 $amdA 1", "two/Pod/p c0 REG/app:1 $A 1")
	equal(t, list.Images[0].Children, []digest.Digest{digest.Digest(f.expand("$amdA"))})
	counts := f.registry.Counts()
	equal(t, []int{counts.Heads, counts.Gets}, []int{3, 3}) // A, S and N; then A, N and B
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$armB"), "one/Pod/p c2 REG/app:4 $N 1", "two/Pod/p c2 REG/app:4 $N 1")
}

func TestIndexesAreReadWithTheLoginsOfTheirWorkloads(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("A", "private:1")
	f.registry.Private("private", "user", "password")
	f.put("other:Pod/none", spec("REG/private:1@$A"))
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$amdA"), "unchecked none Unauthorized")

	config := base64.StdEncoding.EncodeToString([]byte(f.expand(`{"auths": {"REG": {"username": "user", "password": "password"}}}`)))
	f.put("Secret/pull", "type: kubernetes.io/dockerconfigjson", "data: {.dockerconfigjson: "+config+"}")
	f.put("ServiceAccount/puller", "imagePullSecrets: [{name: pull}]")
	f.put("ReplicaSet/old", "spec: {template: {spec: {serviceAccountName: puller, "+containers("REG/private:1")+"}}}")
	f.pin("ReplicaSet/old", "REG/private:1@$A")
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$amdA"), "other/Pod/none c0 REG/private:1 $A 1", "ReplicaSet/old c0 REG/private:1 $A 0 ReplicaSet/old")
}

func TestIndexesAreReadFromMirrors(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("A", "hub/app:1")
	f.put("Pod/p", spec("upstream.test/app:1@$A"))
	file, err := policy.Parse(fmt.Appendf(nil, `registries: {allow: [upstream.test], hosts: [{host: upstream.test, mirrors: ["https://%s/hub"]}, {host: %[1]q, caFile: %q}]}`,
		f.registry.Host, f.registry.CAFile))
	f.must(err)
	f.expectImages(f.images(policy.New(file), audit.Scope{}, "$amdA"), "Pod/p c0 upstream.test/app:1 $A 1")
}

func TestOneTenantsRegistryCannotHideAnothersIndex(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("A", "app:1")
	f.registry.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		if !strings.HasPrefix(req.URL.Path, "/v2/liar/") {
			return false
		}
		w.Header().Set("Content-Type", string(types.OCIManifestSchema1))
		w.Header().Set("Docker-Content-Digest", f.expand("$A"))
		return true
	})
	f.put("first:Pod/liar", spec("REG/liar@$A"))
	f.put("Pod/web", spec("REG/app:1@$A"))
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$amdA"), "first/Pod/liar c0 REG/liar $A 1", "Pod/web c0 REG/app:1 $A 1")
}

func TestWhatCannotBeSearchedIsListed(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("A", "app:1")
	f.name("X", digest.FromString("deleted"))
	f.name("M", f.registry.PushRaw("app:2", types.OCIImageIndex, []byte(`{"schemaVersion":2,"manifests":[{"digest":"sha256:short"}]}`)))
	f.put("Pod/config-id", spec("REG/app:1"), reporting("$X"))
	f.put("Pod/deleted", spec("REG/app@$X"))
	f.put("Pod/elsewhere", spec("elsewhere.test/app@$X"))
	f.put("Pod/malformed", spec("REG/app@$M"))
	f.put("Pod/pending", spec("REG/app:1"))
	f.put("Pod/volume", `spec: {volumes: [{name: v, image: {reference: "REG/app:1"}}]}`, "status: {phase: Running}")
	f.cluster.Forbid("controllerrevisions")
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$amdA"), "unchecked controllerrevisions",
		"unchecked config-id NotPinned", "unchecked deleted NotFound", "unchecked elsewhere RegistryNotAllowed",
		"unchecked malformed Unavailable", "unchecked volume NotPinned")
}

func TestAnIndexWithOtherContentIsNotBelieved(t *testing.T) {
	f := newFixture(t)
	f.pushIndex("A", "app:1")
	f.put("Pod/web", spec("REG/app:1@$A"))
	f.registry.Intercept(registrytest.OnManifests(func(w http.ResponseWriter, _ *http.Request) bool {
		_, _ = w.Write([]byte(`{"schemaVersion":2,"manifests":[]}`))
		return true
	}, http.MethodGet))
	f.expectImages(f.images(f.policy(""), audit.Scope{}, "$amdA"), "unchecked web Unavailable")
}
