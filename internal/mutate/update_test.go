package mutate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestUpdate(t *testing.T) {
	f := start(t, `
rewrites:
  - {from: "redis:latest", to: "REG/app:1"}
  - {from: old.example/acme, to: REG/moved}
`)
	const old = "@" + given // not what any tag points at now
	places := map[string]func(string) *corev1.Pod{
		"container": func(image string) *corev1.Pod { return servicetest.Pod(f.expand(image)) },
		"volume": func(image string) *corev1.Pod {
			pod := servicetest.Pod()
			pod.Spec.Volumes = []corev1.Volume{volume("data", f.expand(image))}
			return pod
		},
	}
	for _, c := range []struct {
		name, stored, applied, want string
		lookups                     int
	}{
		{"unchanged tag", "REG/app:1", "REG/app:1", "REG/app:1", 0},
		{"unchanged short name", "nginx" + old, "nginx" + old, "nginx" + old, 0},
		{"unchanged despite a rewrite", "redis", "redis", "redis", 0},
		{"tag again", "REG/app:1" + old, "REG/app:1", "REG/app:1" + old, 0},
		{"short name again", "docker.io/library/nginx:1" + old, "nginx:1", "docker.io/library/nginx:1" + old, 0},
		{"short digest again", "docker.io/library/nginx" + old, "nginx" + old, "docker.io/library/nginx" + old, 0},
		{"stored spelling is kept", "nginx:1" + old, "docker.io/nginx:1", "nginx:1" + old, 0},
		{"latest again", "REG/app:latest" + old, "REG/app", "REG/app:latest" + old, 0},
		{"again after a tag rewrite", "REG/app:1" + old, "redis", "REG/app:1" + old, 0},
		{"again after a prefix rewrite", "REG/moved/app:1" + old, "old.example/acme/app:1", "REG/moved/app:1" + old, 0},
		{"again after a rewrite with no pin", "REG/moved/app:1", "old.example/acme/app:1", "REG/moved/app:1", 0},
		{"again, pinned before the rewrite", "old.example/acme/app:1" + old, "old.example/acme/app:1", "old.example/acme/app:1" + old, 0},
		{"another tag", "REG/app:0" + old, "REG/app:1", "REG/app:1@DIGEST", 1},
		{"another repository", "REG/other:1" + old, "REG/app:1", "REG/app:1@DIGEST", 1},
		{"another digest", "REG/app:1" + old, "REG/app:1@DIGEST", "REG/app:1@DIGEST", 0},
		{"latest over a bare digest", "REG/app" + old, "REG/app", "REG/app", 0},
		{"over a malformed image", "not an image", "REG/app:1", "REG/app:1@DIGEST", 1},
	} {
		for place, podOf := range places {
			t.Run(c.name+"/"+place, func(t *testing.T) {
				f.Advance(pastCache)
				pod, response := f.Mutate(servicetest.Update(podOf(c.stored), podOf(c.applied)))
				equal(t, "spec", pod.Spec, podOf(c.want).Spec)
				equal(t, "patched", response.Patch != nil, c.want != c.applied)
				equal(t, "lookups", f.registry.Counts().Heads, c.lookups)
				_, again := f.Mutate(servicetest.Update(podOf(c.stored), pod))
				equal(t, "second patch", string(again.Patch), "")
			})
		}
	}
}

func TestReapplyingAManifestGivesTheStoredPod(t *testing.T) {
	f := start(t, "")
	manifest := servicetest.Pod(f.expand("REG/app:1"))
	stored := f.Admit(manifest).Pod
	f.registry.Push("app:1")
	f.Advance(pastCache)
	manifest.Annotations = map[string]string{workload.OriginalImagesAnnotation: stored.Annotations[workload.OriginalImagesAnnotation]}
	pod, _ := f.Mutate(servicetest.Update(stored, manifest))
	equal(t, "pod", pod, stored)
}

func TestDebugPinsOnlyTheNewEphemeralContainer(t *testing.T) {
	f := start(t, "")
	debugger := func(name, image string) corev1.EphemeralContainer {
		return corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: name, Image: f.expand(image)}}
	}
	first, second := debugger("first", "REG/moved/app:1"), debugger("second", "REG/app:1@"+given)
	stored, pod := servicetest.Pod("before"), servicetest.Pod(f.expand("REG/moved/app:1")) // the API server discards this change
	stored.Spec.EphemeralContainers = []corev1.EphemeralContainer{first, second}
	pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{second, debugger("new", "REG/app:1"), first}
	req := servicetest.Update(stored, pod)
	req.SubResource = "ephemeralcontainers"
	_, response := f.Mutate(req)
	equal(t, "patch", string(response.Patch), f.expand(`[{"op":"replace","path":"/spec/ephemeralContainers/1/image","value":"REG/app:1@DIGEST"}]`))
	equal(t, "lookups", f.registry.Counts().Heads, 1)
}
