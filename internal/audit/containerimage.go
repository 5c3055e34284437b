package audit

import (
	"cmp"
	"context"
	"slices"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/running"
)

// containerImage is one container's image, in some pods or in a nextPod.
type containerImage struct {
	container, written string
	ref                image.Ref
	// template has the logins.
	template *inventory.Template
	// group is nil if no pod runs the image.
	group *inventory.PodGroup
	pods  int
	// excepted is set under CheckOnly.
	excepted bool
	// resolved is set if pinner added the digest, and not the pod's author.
	resolved bool
	// reported has the digests that nodes report, if ref has none.
	reported inventory.Reports
	// history is Look.History, if only an old revision has the image.
	history *resolve.Resolver
}

// containerImages lists what the pods run, and the digests that only a template or a
// revision's pin holds. It leaves out what is malformed or under a Skip exception.
func (e *workloadScan) containerImages(nextPods []*nextPod) []*containerImage {
	var all []*containerImage
	for _, g := range e.groups {
		originals := g.Originals()
		for i, img := range containers(g) {
			read := e.readRunning(g, img)
			if isSkipped(read) {
				continue
			}
			submitted, problem := image.Parse(originals[img.Key()])
			h := &containerImage{
				container: img.Key(), written: img.Written, ref: read.Ref, template: &g.Template, group: g, pods: g.Count,
				excepted: read.Exception != nil, resolved: read.Ref.IsPinned() && problem == nil && !submitted.IsPinned(),
			}
			if !h.ref.IsPinned() {
				h.reported = g.Statuses[i].Reports
			}
			all = append(all, h)
		}
	}
	for _, p := range nextPods {
		for _, img := range p.Images {
			h := e.heldImage(&p.Template, p.revision, img)
			if h != nil && !slices.ContainsFunc(all, func(o *containerImage) bool { return o.container == h.container && o.ref == h.ref }) {
				all = append(all, h)
			}
		}
	}
	return all
}

// heldImage is nil unless the template, or the pin that /mutate would use, has a digest for the image.
func (e *workloadScan) heldImage(t *inventory.Template, revision *inventory.Revision, img workload.Image) *containerImage {
	read := e.read(img.Written, true)
	h := &containerImage{container: img.Key(), written: img.Written, ref: read.Ref, template: t}
	if revision != nil && read.Exception == nil && !read.Ref.IsPinned() {
		if p := revision.Pins.Find(read.Ref); p != nil {
			h.ref, h.written, h.resolved = p.Pinned(), p.Pinned().String(), true
		}
	}
	if isSkipped(read) || !h.ref.IsPinned() {
		return nil
	}
	return h
}

func isSkipped(read policy.Reading) bool {
	return read.Malformed != nil || read.Exception != nil && read.Exception.Effect == policy.Skip
}

// ask looks up a tag or a digest in the registry. It reports true for a manifest or NotFound. Anything else is a gap.
func (e *workloadScan) ask(ctx context.Context, h *containerImage, ref image.Ref) (resolve.Answer, bool) {
	if e.Offline {
		return resolve.Answer{}, false
	}
	answer := e.resolveWith(ctx, cmp.Or(h.history, e.Core.Lookups.Resolver), h.template, ref)
	return answer, isAnswer(answer) || e.unchecked(h.container, h.written, answer.Problem)
}

// identify says which builds the nodes' reports stand for, given the registry's answer for a tag or a lock.
func (e *workloadScan) identify(ctx context.Context, h *containerImage, current resolve.Answer) ([]running.Build, *image.Problem) {
	subject := e.subject(h.template, nil)
	builds, problem := e.Core.Lookups.Inspector.Identify(ctx, subject.Query(h.ref), current, h.reported)
	return builds, e.explain(h.ref, problem)
}
