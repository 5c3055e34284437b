package mutate_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

const (
	given = "sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	// pastCache outlasts the cache.ttl of the default policy.
	pastCache = time.Minute
)

// fixture is a pinner that allows one registry, and Docker Hub's official
// images, which it cannot reach.
type fixture struct {
	*servicetest.Pinner
	registry *registrytest.Registry
	// expand replaces REG with the registry's host, and DIGEST with the digest
	// of app:1, app:latest and moved/app:1.
	expand func(string) string
}

func start(t *testing.T, policy string) fixture {
	t.Helper()
	r := registrytest.New(t)
	var digest string
	for _, name := range []string{"app:1", "app:latest", "moved/app:1"} {
		digest = r.PushRaw(name, "application/vnd.oci.image.index.v1+json", []byte(`{"schemaVersion":2,"manifests":[]}`)).String()
	}
	hub, err := image.ParsePatterns("docker.io/library")
	if err != nil {
		t.Fatal(err)
	}
	expand := strings.NewReplacer("REG", r.Host, "DIGEST", digest).Replace
	return fixture{servicetest.Start(t, servicetest.Allow(r)+expand(policy), func(o *service.Options) { o.Allow = hub }), r, expand}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func volume(name, reference string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: reference}}}
}

func TestWhatBecomesOfAnImage(t *testing.T) {
	f := start(t, `
rewrites:
  - {from: "nginx:latest", to: "REG/app:1"}
  - {from: "redis:latest", to: "redis:7@`+given+`"}
  - {from: old.example/acme, to: REG/moved}
  - {from: old.example/db, to: REG/db}
  - {from: old.example/away, to: foreign.example/away}
  - {from: kept.example, to: REG/kept}
exceptions:
  - {name: db, images: [REG/db], effect: CheckOnly}
  - {name: kept, images: [kept.example], effect: Skip}
  - {name: elsewhere, namespaces: [other], effect: Skip}
  - {name: over, images: [REG/app], effect: Skip, expires: 2020-01-31}
`)
	for _, c := range []struct {
		name, image string
		want        string // empty for no patch
		lookups     int
		warning     string
	}{
		{name: "tag", image: "REG/app:1", want: "REG/app:1@DIGEST", lookups: 1},
		{name: "latest", image: "REG/app:latest"},
		{name: "no tag", image: "REG/app"},
		{name: "foreign", image: "foreign.example/app:1"},
		{name: "foreign with a digest", image: "acme/app@" + given},
		{name: "placeholder", image: "auto"},
		{name: "empty", image: ""},
		{name: "malformed", image: "REG/App:1"},
		{name: "image ID", image: given},
		{name: "digest", image: "REG/app:1@" + given},
		{name: "digest, short name", image: "nginx@" + given, want: "docker.io/library/nginx@" + given},
		{name: "digest, latest", image: "index.docker.io/nginx:latest@" + given, want: "docker.io/library/nginx:latest@" + given},
		{
			name: "missing", image: "REG/app:2", lookups: 1,
			warning: `container "c0", image "REG/app:2": NotFound: registry REG has no app:2; check the spelling, or push it first`,
		},
		{name: "tag rewrite", image: "nginx", want: "REG/app:1@DIGEST", lookups: 1},
		{name: "rewrite to a digest", image: "redis", want: "docker.io/library/redis:7@" + given},
		{name: "prefix rewrite", image: "old.example/acme/app:1", want: "REG/moved/app:1@DIGEST", lookups: 1},
		{name: "prefix rewrite keeps a digest", image: "old.example/acme/app:1@" + given, want: "REG/moved/app:1@" + given},
		{name: "rewrite does not launder latest", image: "old.example/acme/app:latest", want: "REG/moved/app:latest"},
		{name: "rewrite off the list", image: "old.example/away/app:1", want: "foreign.example/away/app:1"},
		{
			name: "rewrite that cannot be pinned", image: "old.example/acme/app:2", want: "REG/moved/app:2", lookups: 1,
			warning: `container "c0", image "old.example/acme/app:2": NotFound: registry REG has no moved/app:2; check the spelling, or push it first`,
		},
		{name: "CheckOnly", image: "REG/db:1"},
		{name: "Skip outranks a rewrite", image: "kept.example/app:1"},
		{name: "rewrite into an exception", image: "old.example/db:1", want: "REG/db:1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f.Advance(pastCache)
			f.registry.Counts()
			pod, response := f.Mutate(servicetest.Create(servicetest.Pod(f.expand(c.image))))
			equal(t, "lookups", f.registry.Counts().Heads, c.lookups)
			equal(t, "warnings", strings.Join(response.Warnings, "\n"), f.expand(c.warning))
			if c.want == "" {
				equal(t, "patch", string(response.Patch), "")
				return
			}
			equal(t, "image", pod.Spec.Containers[0].Image, f.expand(c.want))
			equal(t, "annotations", pod.Annotations, map[string]string{workload.OriginalImagesAnnotation: f.expand(`{"c0":"` + c.image + `"}`)})
			_, again := f.Mutate(servicetest.Create(pod))
			equal(t, "second patch", string(again.Patch), "")
		})
	}
}

func TestEveryImageFieldIsPinnedWithOneLookup(t *testing.T) {
	f := start(t, "")
	build := func(image string) *corev1.Pod {
		pod := servicetest.Pod(image, "foreign.example/app:1", image)
		pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Image: image}}
		pod.Spec.Volumes = []corev1.Volume{
			{Name: "disk", VolumeSource: corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{RBDImage: f.expand("REG/app:1")}}},
			volume("c0", image),
		}
		return pod
	}
	want := build(f.expand("REG/app:1@DIGEST"))
	want.Annotations = map[string]string{
		workload.OriginalImagesAnnotation: f.expand(`{"c0":"REG/app:1","c2":"REG/app:1","setup":"REG/app:1","volume/c0":"REG/app:1"}`),
	}
	got, _ := f.Mutate(servicetest.Create(build(f.expand("REG/app:1"))))
	equal(t, "pod", got, want)
	equal(t, "lookups", f.registry.Counts().Heads, 1)
}

func TestFailedLookupWarnsAndTheRestIsPinned(t *testing.T) {
	f := start(t, "")
	f.registry.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.HasSuffix(req.URL.Path, "/broken/manifests/1") && registrytest.Status(http.StatusBadGateway)(w, req)
	})
	pod, response := f.Mutate(servicetest.Create(servicetest.Pod(f.expand("REG/broken:1"), f.expand("REG/app:1"))))
	equal(t, "spec", pod.Spec, servicetest.Pod(f.expand("REG/broken:1"), f.expand("REG/app:1@DIGEST")).Spec)
	equal(t, "warnings", response.Warnings, []string{f.expand(
		`container "c0", image "REG/broken:1": Unavailable: registry REG answered HTTP 502; try again, or add mirrors under registries.hosts`)})
}

func TestImagesAreLookedUpInParallel(t *testing.T) {
	const n = 8
	f := start(t, "")
	var images, want []string
	for i := range n {
		name := fmt.Sprintf("app%d:1", i)
		images, want = append(images, f.registry.Image(name)), append(want, f.registry.Pinned(name))
	}
	// No lookup is answered until all have arrived.
	var arrived atomic.Int32
	all := make(chan struct{})
	f.registry.Intercept(registrytest.OnManifests(func(_ http.ResponseWriter, req *http.Request) bool {
		if arrived.Add(1) == n {
			close(all)
		}
		select {
		case <-all:
			return false
		case <-req.Context().Done():
			return true
		}
	}))
	pod, _ := f.Mutate(servicetest.Create(servicetest.Pod(images...)))
	equal(t, "spec", pod.Spec, servicetest.Pod(want...).Spec)
}

func TestMirrorPodIsLeftAloneOnlyFromANode(t *testing.T) {
	f := start(t, "")
	for _, c := range []struct {
		name, user, group  string
		annotated, patched bool
	}{
		{"node", "system:node:a", "system:nodes", true, false},
		{"developer", "developer", "developers", true, true},
		{"name of a node", "system:node:a", "developers", true, true},
		{"group of a node", "developer", "system:nodes", true, true},
		{"node, ordinary pod", "system:node:a", "system:nodes", false, true},
	} {
		pod := servicetest.Pod(f.expand("REG/app:1"))
		if c.annotated {
			pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
		}
		req := servicetest.Create(pod)
		req.UserInfo.Username, req.UserInfo.Groups = c.user, []string{c.group}
		_, response := f.Mutate(req)
		equal(t, c.name+": patched", response.Patch != nil, c.patched)
	}
}

func TestOnlyWritesOfAPodsSpecArePatched(t *testing.T) {
	f := start(t, "")
	pod := servicetest.Pod(f.expand("REG/app:1"))
	template := corev1.PodTemplateSpec{Spec: pod.Spec}
	apps, batch := metav1.TypeMeta{APIVersion: "apps/v1"}, metav1.TypeMeta{APIVersion: "batch/v1"}
	status, deletion, custom := servicetest.Update(servicetest.Pod("other"), pod), servicetest.Create(pod), servicetest.Create(pod)
	status.SubResource, deletion.Operation, custom.Kind.Group = "status", admissionv1.Delete, "example.com"
	requests := []*admissionv1.AdmissionRequest{status, deletion, custom}
	for _, object := range []servicetest.Object{
		&appsv1.Deployment{TypeMeta: apps, Spec: appsv1.DeploymentSpec{Template: template}},
		&appsv1.ReplicaSet{TypeMeta: apps, Spec: appsv1.ReplicaSetSpec{Template: template}},
		&appsv1.StatefulSet{TypeMeta: apps, Spec: appsv1.StatefulSetSpec{Template: template}},
		&appsv1.DaemonSet{TypeMeta: apps, Spec: appsv1.DaemonSetSpec{Template: template}},
		&batchv1.Job{TypeMeta: batch, Spec: batchv1.JobSpec{Template: template}},
		&batchv1.CronJob{TypeMeta: batch, Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: template}}}},
		&corev1.ReplicationController{Spec: corev1.ReplicationControllerSpec{Template: &template}},
		&corev1.PodTemplate{Template: template},
	} {
		requests = append(requests, servicetest.Create(object))
	}
	for _, req := range requests {
		if response := f.Review("/mutate", req); !response.Allowed || response.Patch != nil {
			t.Errorf("%s %v %s: allowed %t, patch %s", req.Operation, req.Kind, req.SubResource, response.Allowed, response.Patch)
		}
	}
	equal(t, "requests", f.registry.Counts().Total(), 0)
}
