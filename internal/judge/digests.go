package judge

import (
	"cmp"
	"context"
	"slices"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
)

// Rule is one rule on digests. Peek and Ask get a reference that the rule covers,
// and an answer with a digest.
type Rule interface {
	// Covers reports whether the rule could object to some digest of ref.
	Covers(rules *policy.Rules, ref image.Ref) bool
	// NeedsProof is set for a rule that passes only what it has seen. An image that it
	// covers must be pinned, is refused if a lookup fails, and has no CheckOnly exception.
	NeedsProof() bool
	// Peek answers from memory, and reports false if the answer takes waiting.
	Peek(subject *source.Subject, ref image.Ref, answer *resolve.Answer) (Check, bool)
	// Ask answers by the time that ctx ends.
	Ask(ctx context.Context, subject *source.Subject, ref image.Ref, answer *resolve.Answer) Check
}

// Check is what rules make of a digest. Its fields are those of a Ruling.
type Check struct {
	Problem           *image.Problem
	Signer, Unchecked string
}

func (c *Check) add(next Check) {
	c.Problem = next.Problem
	c.Signer = cmp.Or(next.Signer, c.Signer)
	c.Unchecked = cmp.Or(next.Unchecked, c.Unchecked)
}

func (j *Judge) covers(req *Request, ref image.Ref) bool {
	return slices.ContainsFunc(j.DigestRules, func(rule Rule) bool { return rule.Covers(req.rules(), ref) })
}

func (j *Judge) needsProof(req *Request, ref image.Ref) bool {
	return slices.ContainsFunc(j.DigestRules, func(rule Rule) bool { return rule.NeedsProof() && rule.Covers(req.rules(), ref) })
}

func (r *Request) applies(rule Rule, ref image.Ref) bool {
	return rule.Covers(r.rules(), ref) && (!r.Subject.Delegated || !rule.NeedsProof())
}

// checkDigests is stage 4. What memory cannot answer is asked in parallel.
func (j *Judge) checkDigests(ctx context.Context, req *Request, rulings []Ruling) {
	var waiting []*Ruling
	for i := range rulings {
		r := &rulings[i]
		if !r.isOpen() {
			continue
		}
		if !r.HasDigest() { // offline
			if r.needsProof {
				r.Unchecked = "the rules on its digest need a lookup"
			}
			continue
		}
		if check, ok := j.peek(req, r.Ref, r.Answer); ok {
			r.take(check)
		} else {
			waiting = append(waiting, r)
		}
	}
	if waiting == nil {
		return
	}
	failures := req.Subject.InParallel(ctx, len(waiting), func(ctx context.Context, i int) {
		waiting[i].take(j.ask(ctx, req, waiting[i].Ref, waiting[i].Answer))
	})
	for i, r := range waiting {
		r.fail(DigestRules, failures[i])
	}
}

func (r *Ruling) take(check Check) {
	r.Signer, r.Unchecked = check.Signer, check.Unchecked
	r.fail(DigestRules, check.Problem)
}

func (j *Judge) peek(req *Request, ref image.Ref, answer *resolve.Answer) (Check, bool) {
	var all Check
	for _, rule := range j.DigestRules {
		if all.Problem == nil && req.applies(rule, ref) {
			check, ok := rule.Peek(&req.Subject, ref, answer)
			if !ok {
				return Check{}, false
			}
			all.add(check)
		}
	}
	return all, true
}

func (j *Judge) ask(ctx context.Context, req *Request, ref image.Ref, answer *resolve.Answer) Check {
	var all Check
	for _, rule := range j.DigestRules {
		if all.Problem == nil && req.applies(rule, ref) {
			check, ok := rule.Peek(&req.Subject, ref, answer)
			if !ok {
				check = rule.Ask(ctx, &req.Subject, ref, answer)
			}
			all.add(check)
		}
	}
	return all
}

// guardPins keeps a digest that /validate will refuse from becoming a revision's
// pin. The revision then starts as soon as its tag is mended.
func (j *Judge) guardPins(req *Request, rulings []Ruling) {
	if !req.Subject.MayPin || !req.rules().Actions.Has(policy.Deny) {
		return
	}
	for i := range rulings {
		if rulings[i].isOpen() && j.covers(req, rulings[i].Ref) {
			req.Subject.Refusal = func(ctx context.Context, ref image.Ref, answer resolve.Answer) *image.Problem {
				return j.ask(ctx, req, ref, &answer).Problem
			}
			return
		}
	}
}
