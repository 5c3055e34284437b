package audit

import (
	"iter"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// nextPod is a pod that a workload may submit next.
type nextPod struct {
	inventory.Template
	missingLabels []verdict.LabelKey
	// unreplaced are placeholders that are still in a pod, so no injector replaces them.
	unreplaced []workload.Image
	// revision is nil if the pod would have none, or start a new one.
	revision *inventory.Revision
	// from has its template, or is nil.
	from *inventory.Revision
	// pods counts the present ones that it would replace.
	pods int
}

// idleTemplates lists the live templates for which no pod stands.
func (e *workloadScan) idleTemplates() []*inventory.Revision {
	return slices.DeleteFunc(slices.Clone(e.Templates()), func(r *inventory.Revision) bool {
		return !isLive(r) || r == e.Next && e.Present != nil ||
			slices.ContainsFunc(e.groups, func(g *inventory.PodGroup) bool { return g.From == r || g.Revision == r && !g.IsSuperseded })
	})
}

func (e *workloadScan) nextPods() []*nextPod {
	var all []*nextPod
	for _, r := range e.idleTemplates() {
		all = append(all, &nextPod{Template: *r.Template, missingLabels: e.policy.MissingLabels(r.Template.HasLabel), revision: r, from: r})
	}
	for _, g := range e.groups {
		if !g.IsSuperseded {
			all = append(all, e.replacementOf(g))
		}
	}
	for _, p := range all { // a tool fills in a blank image before there is a pod
		p.Images = slices.DeleteFunc(slices.Clone(p.Images), func(i workload.Image) bool { return strings.TrimSpace(i.Written) == "" })
	}
	return all
}

// containers yields a pod's images with their indexes. It leaves out ephemeral containers, which no new pod has.
func containers(g *inventory.PodGroup) iter.Seq2[int, workload.Image] {
	return func(yield func(int, workload.Image) bool) {
		for i, img := range g.Images {
			if img.Field != workload.EphemeralContainers && !yield(i, img) {
				return
			}
		}
	}
}

// replacementOf starts from the template. It adds what other webhooks gave the present
// pods: sidecars, labels and pull secrets.
func (e *workloadScan) replacementOf(g *inventory.PodGroup) *nextPod {
	p := &nextPod{Template: g.Template, revision: g.Revision, from: g.From, pods: g.Count}
	p.Images = nil
	if g.From != nil {
		t := g.From.Template
		p.Logins.Account, p.BreakGlass, p.LabelKeys = t.Logins.Account, t.BreakGlass, p.LabelKeys+t.LabelKeys
		p.Images = slices.DeleteFunc(slices.Clone(t.Images), func(i workload.Image) bool { return e.policy.IsPlaceholder(i.Written) })
		if len(p.Logins.Secrets) == 0 {
			p.Logins.Secrets = t.Logins.Secrets
		}
	}
	p.missingLabels = e.policy.MissingLabels(p.HasLabel)
	named, originals := slices.Clip(p.Images), g.Originals()
	for _, img := range containers(g) {
		original, noted := originals[img.Key()]
		switch {
		case slices.ContainsFunc(named, func(i workload.Image) bool { return i.Key() == img.Key() }):
		case e.policy.IsPlaceholder(img.Written):
			p.unreplaced = append(p.unreplaced, img)
		case noted:
			// The pod's author can forge the annotation. If it does not fit, both images are judged.
			if !couldBePinnedFrom(e.read(original, true), e.readRunning(g, img)) {
				p.Images = append(p.Images, img)
			}
			img.Written = original
			fallthrough
		default:
			p.Images = append(p.Images, img)
		}
	}
	return p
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
