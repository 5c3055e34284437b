package judge

import (
	"strings"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// readAll does all that needs no network.
func (c *call) readAll() []Ruling {
	rulings := sized(c.rulings, len(c.Images)+len(c.Kept))
	for i := range rulings {
		r := &rulings[i]
		if r.isKept = i >= len(c.Images); r.isKept {
			r.Place = c.Kept[i-len(c.Images)]
		} else {
			r.Place = c.Images[i]
		}
		if c.applyExemptions(r); r.isOpen() {
			c.judgeReference(r)
		}
		c.limitToDigestRules(r)
	}
	return rulings
}

// limitToDigestRules handles two sorts of image that the request does not depend on:
// one that a template keeps, and one that a file leaves unpinned under CheckOnly.
// They are looked up only if a rule on digests covers them.
func (c *call) limitToDigestRules(r *Ruling) {
	isLimited := r.isKept && r.isOpen()
	if r.Exempt && r.Exception != nil && r.Exception.Effect == policy.CheckOnly && !c.Form.isJudgedAgain {
		trial := *r
		c.judgeReference(&trial)
		isLimited = !trial.isRefused
	}
	if isLimited {
		r.Exempt, r.onlyDigestRules = true, r.isKept && c.rules().HasCooldown(r.Ref)
		for range c.covering(r.Ref, false) {
			r.onlyDigestRules = true
		}
	}
}

// applyExemptions reads the image, and closes the ruling of one that passes unjudged.
func (c *call) applyExemptions(r *Ruling) {
	req, written := c.Request, r.Place.Written
	if req.Form.placeholders && req.rules().Policy.IsPlaceholder(written) || req.Form.isTemplate && strings.TrimSpace(written) == "" {
		r.Exempt = true
		return
	}
	if req.Form.exceptions {
		r.Reading = req.rules().Read(written, req.Form.rewrites, c.now)
	} else {
		r.Reading = policy.AsWritten(written)
	}
	r.needsProof = r.Malformed == nil && c.needsProof(r.Ref)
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
	r.isSkipped = r.Exception != nil && r.Exception.Effect == policy.Skip
	r.Exempt = r.isSkipped || r.Exception != nil && req.Pinning
	// A node knows a side-loaded image by its tag alone. Where nothing is enforced, pinning it could only do harm.
	if bool(r.Place.NeverPulls) && req.Form.isJudgedAgain && !r.Ref.IsPinned() && !req.rules().Actions.Has(policy.Deny) {
		r.Exempt = true
	}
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
