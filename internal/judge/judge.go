package judge

import (
	"context"
	"slices"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Lookups gives an answer for each reference, in order.
type Lookups interface {
	All(ctx context.Context, subject *source.Subject, refs []image.Ref) []resolve.Answer
}

// Judge is safe for concurrent use.
type Judge struct {
	Lookups Lookups
	// Namespaces is nil if no labels are known.
	Namespaces Namespaces
	// DigestRules are stage 4, in order.
	DigestRules []Rule
	Now         func() time.Time
}

// Decide takes every image of a request through the five stages.
func (j *Judge) Decide(ctx context.Context, req *Request) Verdict {
	exemption := req.exemption()
	setsNothing := req.OnlyChanged && len(req.Images)+len(req.MissingLabels) == 0
	switch {
	case exemption == verdict.MirrorPod, exemption == verdict.OwnedTemplate && !req.Pinning:
		return Verdict{Outcome: verdict.Exempted(exemption)}
	case setsNothing && (exemption != "" || len(req.Kept) == 0):
		return Verdict{Outcome: verdict.Untouched()}
	case exemption == verdict.BreakGlass && !req.Pinning:
		return brokenGlass(req)
	}
	labelsErr := j.SettleRules(ctx, &req.Subject)
	rulings := j.readAll(req)
	if exemption == "" {
		j.guardPins(req, rulings)
	}
	notes := append(j.findDigests(ctx, req, rulings), pullPolicyNotes(req, rulings)...)
	if !req.Form.isJudgedAgain {
		j.checkDigests(ctx, req, rulings)
	} else if req.rules().RequireLock {
		keepUnlockedTags(req, rulings)
	}
	for i := range rulings {
		if r := &rulings[i]; r.isOpen() {
			r.fail(DigestRequired, requireDigest(req, r))
		}
	}
	if len(req.Kept) > 0 {
		rulings = slices.DeleteFunc(rulings, func(r Ruling) bool { return r.isKept && r.Problem == nil })
	}
	if setsNothing && len(rulings) == 0 {
		return Verdict{Outcome: verdict.Untouched()}
	}
	if labelsErr != nil {
		blameLabels(req, rulings, labelsErr)
	}
	return conclude(req, exemption, rulings, notes)
}

// readAll is stages 1 and 2, which need no network.
func (j *Judge) readAll(req *Request) []Ruling {
	now := j.Now()
	rulings := make([]Ruling, len(req.Images)+len(req.Kept))
	for i := range rulings {
		r := &rulings[i]
		if r.isKept = i >= len(req.Images); r.isKept {
			r.Place = req.Kept[i-len(req.Images)]
		} else {
			r.Place = req.Images[i]
		}
		j.applyExemptions(req, r, now)
		if r.isOpen() {
			r.fail(ReferenceRules, checkReference(req, r))
		}
		j.limitToDigestRules(req, r)
	}
	return rulings
}

// limitToDigestRules handles two sorts of image that the request does not depend on:
// one that a template keeps, and one that a file leaves unpinned under CheckOnly.
// They are looked up only if a rule on digests covers them.
func (j *Judge) limitToDigestRules(req *Request, r *Ruling) {
	isKept := r.isKept && r.isOpen()
	isCheckOnly := r.Exempt && r.Exception != nil && r.Exception.Effect == policy.CheckOnly && !req.Form.isJudgedAgain
	if isKept || isCheckOnly && checkReference(req, r) == nil {
		r.Exempt = true
		r.onlyDigestRules = j.covers(req, r.Ref)
	}
}

// checkReference is stage 2.
func checkReference(req *Request, r *Ruling) *image.Problem {
	switch {
	case r.Malformed != nil:
		return r.Malformed
	case req.AnyTag:
		return req.rules().CheckRegistry(r.Ref)
	}
	return req.rules().Check(r.Ref)
}

// findDigests is stage 3. It returns the warnings of the lookups.
func (j *Judge) findDigests(ctx context.Context, req *Request, rulings []Ruling) []string {
	refs := make([]image.Ref, 0, len(rulings))
	for i := range rulings {
		r := &rulings[i]
		if !r.isOpen() {
			continue
		}
		refs = append(refs, r.Ref)
		if r.Rewritten && req.Subject.MayPin {
			if req.Subject.Originals == nil {
				req.Subject.Originals = map[image.Ref]image.Ref{}
			}
			req.Subject.Originals[r.Ref] = r.Original
		}
	}
	if len(refs) == 0 {
		return nil
	}
	answers := j.Lookups.All(ctx, &req.Subject, refs)
	next := answers
	for i := range rulings {
		if r := &rulings[i]; r.isOpen() {
			r.Answer = &next[0]
			next = next[1:]
			// A pinner that is asked over HTTP applies stage 4 itself.
			if problem := r.Answer.Problem; problem != nil && (!r.onlyDigestRules || problem.Reason.IsAboutDigest()) {
				r.fail(Lookup, problem)
			}
		}
	}
	return source.Warnings(answers)
}

// pullPolicyNotes warns of tags that will be pinned although they are never pulled.
// A node knows a side-loaded image by its tag alone.
func pullPolicyNotes(req *Request, rulings []Ruling) []string {
	var notes []string
	for i := range rulings {
		r := &rulings[i]
		if bool(r.Place.NeverPulls) && req.Form.rewrites && r.Answer != nil && r.Exception == nil && !r.Ref.IsPinned() {
			notes = append(notes, r.Place.Place()+": with imagePullPolicy Never, a pinned image sticks in ErrImageNeverPull unless the node has that digest; give the image a Skip exception in pinner's policy")
		}
	}
	return notes
}

// requireDigest is stage 5.
func requireDigest(req *Request, r *Ruling) *image.Problem {
	switch {
	case !req.Form.isFinal, r.Ref.IsPinned(), r.Exception != nil:
		return nil
	case r.needsProof && r.HasDigest():
		return image.Problemf(image.NotPinned, "the policy has a rule on this image's digest, and its tag could move after the check; use %s", r.Pinned())
	case !r.needsProof && !req.rules().RequireDigest:
		return nil
	case r.Answer.Digest == "":
		return image.Problemf(image.NotPinned, "the policy requires a digest; add one, as pinner pin does")
	}
	return image.Problemf(image.NotPinned, "the policy requires a digest; use %s", r.Pinned())
}
