package mutate_test

import (
	"slices"
	"testing"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestTheDigestFormDropsTagsAndNotesThem(t *testing.T) {
	f := start(t, "pinnedForm: Digest")
	a := f.Run(f.expand("REG/app:1"), f.expand("REG/app:0@"+given), f.expand("REG/app@"+given))
	equal(t, "spec", a.Pod.Spec, servicetest.Pod(f.expand("REG/app@DIGEST"), f.expand("REG/app@"+given), f.expand("REG/app@"+given)).Spec)
	equal(t, "note", a.Pod.Annotations[workload.PinnedImagesAnnotation], f.expand(`{"c0":"REG/app:1@DIGEST","c1":"REG/app:0@`+given+`"}`))
	_, again := f.Mutate(servicetest.Create(a.Pod))
	equal(t, "second patch", string(again.Patch), "")
}

func TestNoFormOrChangeOfFormRestartsAReappliedPod(t *testing.T) {
	forms := []string{"pinnedForm: TagAndDigest", "pinnedForm: Digest"}
	for _, first := range forms {
		for _, second := range forms {
			const rewrite = "\nrewrites: [{from: 'redis:latest', to: 'REG/app:1'}]"
			f := start(t, first+rewrite)
			manifest := servicetest.Pod(f.expand("REG/app:1"), "redis", f.expand("REG/app:0@"+given))
			stored := f.Admit(manifest).Pod
			f.registry.Push("app:1")
			other := servicetest.Start(t, servicetest.Allow(f.registry)+f.expand(second+rewrite))
			pod := stored
			for range 2 { // the manifest has no annotations, as under kubectl replace
				pod, _ = other.Mutate(servicetest.Update(pod, manifest))
				equal(t, first+", then "+second, pod, stored)
			}
		}
	}
}

func TestANoteForAnotherDigestRestoresNothing(t *testing.T) {
	f := start(t, "pinnedForm: Digest")
	manifest := servicetest.Pod(f.expand("REG/app:1"))
	stored := f.Admit(manifest).Pod
	stored.Spec.Containers[0].Image = f.expand("REG/app@" + given) // as kubectl set image leaves it
	pod, _ := f.Mutate(servicetest.Update(stored, manifest))
	equal(t, "image", pod.Spec.Containers[0].Image, f.expand("REG/app@DIGEST"))
}

func TestAPodWithTooManyImagesToNoteKeepsItsTags(t *testing.T) {
	f := start(t, "pinnedForm: Digest")
	f.Run(slices.Repeat([]string{f.expand("REG/app:1")}, 400)...).MustRun(t, f.expand("REG/app:1@DIGEST"))
}
