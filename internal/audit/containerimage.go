package audit

import (
	"slices"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source/running"
)

// containerImage is one container's image, in a podGroup or in a nextPod.
type containerImage struct {
	container, written string
	ref                image.Ref
	revision           revisionID
	logins             *podInputs
	pods               int
	// excepted is set under CheckOnly.
	excepted bool
	// resolved is set if pinner added the digest, and not the pod's author.
	resolved bool
	// reported has the digests that nodes report, if ref has none.
	reported running.Reports
}

// containerImages lists what the pods run, and the digests that only a template or a
// revision's pin holds. It leaves out what is malformed or under a Skip exception.
func (e *workloadScan) containerImages(nextPods []*nextPod) []*containerImage {
	var all []*containerImage
	now := e.Judge.Now()
	for _, b := range e.podGroups {
		for _, img := range b.images {
			read := b.read(e.rules, img, now)
			if isSkipped(read) {
				continue
			}
			h := &containerImage{
				container: img.Key(), written: img.Written, ref: read.Ref, revision: b.revision, logins: b.podInputs, pods: b.pods,
				excepted: read.Exception != nil, resolved: read.Ref.IsPinned() && b.wasSubmittedByTag(img),
			}
			if !h.ref.IsPinned() {
				h.reported = b.reported[h.container]
			}
			all = append(all, h)
		}
	}
	for _, p := range nextPods {
		for _, img := range p.images {
			read := e.rules.Read(img.Written, true, now)
			if isSkipped(read) {
				continue
			}
			h := &containerImage{container: img.Key(), written: img.Written, ref: read.Ref, revision: p.revision, logins: &p.podInputs}
			if d, ok := e.pins.digestOf(e.id.Namespace, p.revision, read); ok {
				h.ref, h.resolved = h.ref.Pin(d), true
				h.written = h.ref.String()
			}
			if h.ref.IsPinned() && !slices.ContainsFunc(all, func(o *containerImage) bool { return o.container == h.container && o.ref == h.ref }) {
				all = append(all, h)
			}
		}
	}
	return all
}

// read parses an image that the pods run, with the tag that it was pinned from.
func (b *podGroup) read(rules *policy.Rules, img workload.Image, now time.Time) policy.Reading {
	read := rules.Read(img.Written, false, now)
	read.Ref = workload.Annotations{PinnedImages: b.tags}.WithTag(img.Key(), read.Ref)
	return read
}

func isSkipped(read policy.Reading) bool {
	return read.Malformed != nil || read.Exception != nil && read.Exception.Effect == policy.Skip
}

func (b *podGroup) wasSubmittedByTag(img workload.Image) bool {
	original, noted := b.original(img.Key())
	ref, problem := image.Parse(original)
	return noted && problem == nil && !ref.IsPinned()
}
