package judge

import (
	"strings"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// applyExemptions is stage 1. It reads the image, and closes the ruling of one
// that passes unjudged.
func (j *Judge) applyExemptions(req *Request, r *Ruling, now time.Time) {
	written := r.Place.Written
	if req.Form.placeholders && req.rules().Policy.IsPlaceholder(written) || req.Form.isTemplate && strings.TrimSpace(written) == "" {
		r.Exempt = true
		return
	}
	if req.Form.exceptions {
		r.Reading = req.rules().Read(written, req.Form.rewrites, now)
	} else {
		r.Reading = policy.AsWritten(written)
	}
	r.needsProof = r.Malformed == nil && j.needsProof(req, r.Ref)
	if r.needsProof && r.Exception != nil && r.Exception.Effect == policy.CheckOnly {
		r.Exception = nil
	}
	switch {
	case r.Exception != nil && !r.Rewritten:
	case req.Pinning && isReapplied(r.Reading, r.Place):
		r.Restored = true
		r.Exception = nil
		return
	}
	r.Exempt = r.Exception != nil && (r.Exception.Effect == policy.Skip || req.Pinning)
}

// isReapplied reports whether the stored image is what pinner once made of this very
// reference. The pod then keeps it: any other string, however equivalent,
// restarts the container, and for an image volume fails the update.
func isReapplied(read policy.Reading, place workload.Image) bool {
	if place.Stored == "" || read.Malformed != nil {
		return false
	}
	stored, problem := image.Parse(place.Stored)
	if problem != nil {
		return false
	}
	old := workload.WithNotedTag(stored, place.StoredNote)
	if read.Original.IsPinned() {
		return old == read.Original || old == read.Ref || stored == read.Original || stored == read.Ref
	}
	oldTag, _ := old.Tagged()
	original, _ := read.Original.Tagged()
	rewritten, _ := read.Ref.Tagged()
	return old.IsPinned() && oldTag == original || read.Rewritten && (oldTag == rewritten || old == read.Ref)
}
