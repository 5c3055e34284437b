package judge

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Sources give the digests.
type Sources interface {
	// Choose gives a Choice for each reference, in order, and stores no pin.
	Choose(ctx context.Context, subject *source.Subject, wants []source.Want) []source.Choice
	// Commit gets the choices that are uncommitted.
	Commit(ctx context.Context, subject *source.Subject, choices []*source.Choice, isAdmitted bool)
}

// Judge is safe for concurrent use.
type Judge struct {
	Sources Sources
	// IsRemote is set if Sources is a server, which reads the labels and applies the rules that need proof.
	IsRemote bool
	// Namespaces is nil if no labels are known.
	Namespaces Namespaces
	Rules      []Rule
	Now        func() time.Time

	passes atomic.Pointer[passes]
}

// call is one request before the judge.
type call struct {
	*Judge
	*Request
	now time.Time
	// labelsErr is set if the rules are the strictest, for want of the namespace's labels.
	labelsErr error
}

// Decide rules on every image of a request.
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

	c := &call{Judge: j, Request: req, now: j.Now(), labelsErr: j.SettleRules(ctx, &req.Subject)}
	rulings := c.readAll()
	c.choose(ctx, rulings)
	if req.Form.isJudgedAgain {
		c.commit(ctx, rulings, exemption != "")
	} else {
		c.judgeDigests(ctx, rulings)
	}
	for i := range rulings {
		c.requireDigest(&rulings[i])
	}
	notes := c.notes(rulings)
	if len(req.Kept) > 0 {
		rulings = slices.DeleteFunc(rulings, func(r Ruling) bool { return r.isKept && r.Findings == nil && (r.Answer == nil || r.Answer.Held == nil) })
	}
	if setsNothing && len(rulings) == 0 {
		return Verdict{Outcome: verdict.Untouched()}
	}
	return c.conclude(exemption, rulings, notes)
}

// choose gives each open ruling a digest, or the finding that there is none.
func (c *call) choose(ctx context.Context, rulings []Ruling) {
	wants := sized(c.wants, len(rulings))[:0]
	for i := range rulings {
		switch r := &rulings[i]; {
		case r.isOpen():
			wants = append(wants, source.Want{Ref: r.Ref, Original: r.Original})
		case (r.isRefused || r.isSkipped) && r.Ref.IsPinned() && !c.Form.isJudgedAgain: // the rules that need no lookup still apply
			r.Answer = &source.Choice{Answer: resolve.Answer{Digest: r.Ref.Digest(), Source: verdict.Given}}
		}
	}
	if len(wants) == 0 {
		return
	}
	choices := c.Sources.Choose(ctx, &c.Subject, wants)
	for i := range rulings {
		if r := &rulings[i]; r.isOpen() {
			r.Answer, choices = &choices[0], choices[1:]
		}
	}
	c.judgeReplacements(ctx, rulings)
	for i := range rulings {
		r := &rulings[i]
		if !r.isOpen() {
			continue
		}
		problem := r.Answer.Problem
		switch {
		case problem != nil && r.onlyDigestRules && !problem.Reason.IsAboutDigest():
		case r.Answer.Findings != nil:
			r.Findings = append(r.Findings, r.Answer.Findings...)
		default:
			c.find(r, applied{}, problem)
		}
		if r.isRefused = problem != nil; r.Answer.Held != nil {
			c.judgeHold(r)
		}
	}
}

// commit keeps the digests of a pod that /validate will refuse from becoming its revision's
// pins. The revision then starts with what its tags name once they are mended.
func (c *call) commit(ctx context.Context, rulings []Ruling, isExempt bool) {
	var choices []*source.Choice
	for i := range rulings {
		if answer := rulings[i].Answer; answer != nil && answer.IsUncommitted() {
			choices = append(choices, answer)
		}
	}
	if choices == nil {
		return
	}
	isAdmitted := true
	if !isExempt && c.rules().Actions.Has(policy.Deny) {
		trial := slices.Clone(rulings) // these findings are for /validate to report
		c.judgeDigests(ctx, trial)
		for i := range trial {
			isAdmitted = c.foresee(&rulings[i], trial[i].Findings) && isAdmitted
		}
	}
	c.Sources.Commit(ctx, &c.Subject, choices, isAdmitted)
}

// foresee reports false if one of an image's findings is sure to refuse the pod.
func (c *call) foresee(r *Ruling, findings []verdict.Finding) bool {
	var failure *verdict.Finding
	for i, f := range findings {
		switch {
		case f.Action != verdict.Deny:
		case f.Reason == image.Unauthorized && !c.rules().HasStartRule(r.Ref): // a later webhook may add a pull secret
		case !f.Reason.IsLookupFailure() && f.Reason != image.Unauthorized, r.Ref.IsPinned() && c.rules().HasStartRule(r.Ref): // a pin would lift that rule
			return false
		case r.HasDigest() && r.Answer.IsUncommitted() && !r.Ref.IsPinned():
			failure = &findings[i]
		}
	}
	// With the digest, the pod might yet pass /validate, and its revision would run without a pin.
	if failure != nil {
		r.Answer.Answer = resolve.Answer{Problem: &image.Problem{Reason: failure.Reason, Detail: failure.Detail()}}
		r.Findings = append(r.Findings, *failure)
	}
	return true
}

// The rules that the judge applies itself: one depends on the other rules, and one is about a pod.
var (
	requireDigest  = applied{Rule: &Rule{Key: "requireDigest", Reason: image.NotPinned}}
	requiredLabels = applied{Rule: &Rule{Key: "requiredLabels", Reason: image.MissingLabel}}
)

func (c *call) requireDigest(r *Ruling) {
	switch {
	case !c.Form.isFinal, !r.isOpen(), r.Ref.IsPinned(), r.Exception != nil:
	case !c.rules().RequireDigest && (!r.needsProof || r.Refusal() != nil), c.isWaived(r, requireDigest, r.Ref):
	case !r.HasDigest() || r.Refusal() != nil: // a digest that is refused is no remedy
		c.find(r, requireDigest, image.Problemf(image.NotPinned, "the policy requires a digest; add one, as pinner pin does"))
	case r.needsProof:
		c.find(r, requireDigest, image.Problemf(image.NotPinned, "the policy has a rule on this image's digest, and its tag could move after the check; use %s", r.Pinned()))
	default:
		c.find(r, requireDigest, image.Problemf(image.NotPinned, "the policy requires a digest; use %s", r.Pinned()))
	}
}

// notes are the distinct warnings of the sources, and those of tags that will be pinned although
// they are never pulled. A node knows a side-loaded image by its tag alone.
func (c *call) notes(rulings []Ruling) []string {
	var notes, neverPulled []string
	for i := range rulings {
		r := &rulings[i]
		if r.Answer == nil {
			continue
		}
		if notes = append(notes, r.Answer.Warnings...); r.Doubt != nil {
			notes = append(notes, r.Place.String()+": "+r.Doubt.Detail)
		}
		if bool(r.Place.NeverPulls) && c.Form.rewrites && r.Exception == nil && !r.Ref.IsPinned() {
			neverPulled = append(neverPulled, r.Place.Place()+": with imagePullPolicy Never, a pinned image sticks in ErrImageNeverPull unless the node has that digest; give the image a Skip exception in pinner's policy")
		}
	}
	slices.Sort(notes)
	return append(slices.Compact(notes), neverPulled...)
}
