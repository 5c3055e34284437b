package audit

import (
	"slices"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// nextPod is a pod that a workload may submit next.
type nextPod struct {
	podInputs
	// unreplaced are placeholders that are still in a pod, so no injector replaces them.
	unreplaced []workload.Image
	revision   revisionID
	// pods counts the present ones that it would replace.
	pods int
}

func (g *scannedWorkload) nextPods(rules *policy.Rules, now time.Time) []*nextPod {
	var all []*nextPod
	for _, t := range g.templates {
		if !t.redundant {
			all = append(all, &nextPod{podInputs: *t.podInputs, revision: t.revision})
		}
	}
	for _, b := range g.podGroups {
		if !b.superseded {
			all = append(all, b.nextPod(rules, now))
		}
	}
	return all
}

// nextPod starts from the template. It adds what other webhooks gave the present
// pods: sidecars, labels and pull secrets.
func (b *podGroup) nextPod(rules *policy.Rules, now time.Time) *nextPod {
	p := &nextPod{podInputs: *b.podInputs, revision: b.revision, pods: b.pods}
	p.images = nil
	if t := b.from; t != nil {
		p.account, p.breakGlass = t.account, t.breakGlass
		p.images = slices.DeleteFunc(slices.Clone(t.images), func(i workload.Image) bool { return rules.Policy.IsPlaceholder(i.Written) })
		p.missingLabels = slices.DeleteFunc(slices.Clone(t.missingLabels), func(k verdict.LabelKey) bool { return !slices.Contains(b.missingLabels, k) })
		if len(p.secrets) == 0 {
			p.secrets = t.secrets
		}
	}
	named := slices.Clip(p.images)
	for _, img := range b.images {
		original, noted := b.original(img.Key())
		switch {
		case slices.ContainsFunc(named, func(i workload.Image) bool { return i.Key() == img.Key() }):
		case rules.Policy.IsPlaceholder(img.Written):
			p.unreplaced = append(p.unreplaced, img)
		case noted:
			// The pod's author can forge the annotation. If it does not fit, both images are judged.
			if !couldBePinnedFrom(rules.Read(original, true, now), b.read(rules, img, now)) {
				p.images = append(p.images, img)
			}
			img.Written = original
			fallthrough
		default:
			p.images = append(p.images, img)
		}
	}
	return p
}

// original is the image that pinner's annotation says was submitted.
func (b *podGroup) original(container string) (string, bool) {
	original, ok := workload.ParseNotes(b.originals)[container]
	return original, ok
}

// couldBePinnedFrom reports whether /mutate could have turned submitted into stored.
func couldBePinnedFrom(submitted, stored policy.Reading) bool {
	if submitted.Malformed != nil || stored.Malformed != nil {
		return false
	}
	tag, _ := stored.Ref.Tagged()
	original, _ := submitted.Original.Tagged()
	rewritten, _ := submitted.Ref.Tagged()
	return tag == original || tag == rewritten
}
