package judge

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Rule is one rule of the policy. The judge sees to its scope, its actions and its waivers.
type Rule struct {
	// Key is its key in the policy file.
	Key policy.Key
	// Reason is that of its violations.
	Reason image.Reason
	// IsOn says whether the policy has the rule. It is nil if Key lists rules that each have a policy.Scope.
	IsOn func(*policy.Rules) bool
	// IsOnReference is set for a rule that needs no digest. It runs before any lookup.
	IsOnReference bool
	// NeedsProof is set for a rule that passes only what it has seen. An image that it covers must be
	// pinned, is refused if a lookup fails, and has no CheckOnly exception; unless the rule is advisory.
	NeedsProof bool
	// OutranksSkip is set for a rule whose Peek also sees a digest that is spelled out under a Skip exception.
	OutranksSkip bool
	// Peek answers from memory, and reports false if the answer takes waiting.
	Peek func(Case) (Check, bool)
	// Ask answers by the time that ctx ends. It is nil if Peek always answers.
	Ask func(context.Context, Case) Check
}

// Case is one image before one rule.
type Case struct {
	*source.Subject
	// Index is the rule's position under its key.
	Index int
	// Ref is the reference after rewrites.
	Ref image.Ref
	// Answer has the digest. It is nil for a rule on the reference.
	Answer *resolve.Answer
	// IsSkipped is set under a Skip exception, where only the reference's own digest counts.
	IsSkipped bool
	// Afresh takes no refusal from memory. Another replica may know better and admit
	// the pod, whose revision would then have no pin.
	Afresh bool
	// sparesStarted is set if the rule would refuse the pod. Elsewhere its findings do no harm, and are wanted.
	sparesStarted bool
}

// HasStarted reports whether the pod's revision has been let in with the digest, so that the rules on a start no
// longer bind it. Its pin shows that. With mayWait its pods are searched too, which takes longer.
func (c Case) HasStarted(mayWait bool) bool {
	pinned := c.Ref.Pin(c.Answer.Digest)
	pins, _ := c.Pins()
	return c.sparesStarted && (pins.Have(pinned) || mayWait && c.HasPods(pinned))
}

// Check is what a rule makes of a Case.
type Check struct {
	Problem *image.Problem
	// Set is the rule set behind the Problem, for a rule that has no scope.
	Set verdict.RuleSet
	// Signers have signed the digest.
	Signers []policy.SignerName
	// Unchecked says why the caller has not let the rule be applied.
	Unchecked string
	// Doubt is a failure to apply the rule that refuses nothing, and is warned of.
	Doubt *image.Problem
}

// applied is a Rule where it covers an image.
type applied struct {
	*Rule
	// scope is nil for a rule that has none.
	scope *policy.ScopedRule
}

// findIn is find for a Check.
func (c *call) findIn(r *Ruling, rule applied, check Check) {
	if c.find(r, rule, check.Problem); check.Problem != nil && check.Set != "" {
		r.Findings[len(r.Findings)-1].Set = check.Set
	}
}

func (a applied) name() verdict.RuleName {
	if a.scope == nil {
		return verdict.RuleName(a.Key)
	}
	return a.scope.Name
}

func (a applied) isAdvisory() bool { return a.scope != nil && a.scope.IsAdvisory() }

// covering yields the rules on the reference, or else those on the digest, that cover ref.
func (c *call) covering(ref image.Ref, isOnReference bool) iter.Seq[applied] {
	return func(yield func(applied) bool) {
		rules := c.rules()
		for i := range c.Rules {
			switch rule := &c.Rules[i]; {
			case rule.IsOnReference != isOnReference, rule.Reason == image.ForbiddenTag && c.AnyTag:
			case rule.IsOn != nil:
				if rule.IsOn(rules) && !yield(applied{Rule: rule}) {
					return
				}
			default:
				for _, scope := range rules.Policy.Scoped(rule.Key) {
					if rules.Covers(scope, ref) && !yield(applied{rule, scope}) {
						return
					}
				}
			}
		}
	}
}

// needsProof reports whether a rule that can refuse the image does so unless it has seen its digest.
func (c *call) needsProof(ref image.Ref) bool {
	for rule := range c.covering(ref, false) {
		if rule.NeedsProof && !rule.isAdvisory() && c.rules().Waiver(rule.name(), rule.Reason, ref, c.now) == nil {
			return true
		}
	}
	return false
}

// isWaived reports whether an exception lifts a rule for ref, and notes that in the ruling.
func (c *call) isWaived(r *Ruling, rule applied, ref image.Ref) bool {
	exception := c.rules().Waiver(rule.name(), rule.Reason, ref, c.now)
	if exception != nil {
		r.Waivers = append(r.Waivers, verdict.Waiver{Exception: exception.Name, Rule: rule.name()})
	}
	return exception != nil
}

// judgeReference applies the rules on the reference. A waiver is noted only if the image needs it.
func (c *call) judgeReference(r *Ruling) {
	if r.Malformed != nil {
		c.find(r, applied{}, r.Malformed)
	}
	for rule := range c.covering(r.Ref, true) {
		if r.Malformed == nil {
			if check, _ := rule.Peek(c.caseOf(r, rule)); check.Problem != nil && !c.isWaived(r, rule, r.Ref) {
				c.findIn(r, rule, check)
			}
		}
	}
	r.isRefused = r.Refusal() != nil
}

func (c *call) caseOf(r *Ruling, rule applied) Case {
	one := Case{Subject: &c.Subject, Ref: r.Ref, IsSkipped: r.isSkipped}
	if rule.scope != nil {
		one.Index, one.sparesStarted = rule.scope.Index, !c.AsNew && !rule.isAdvisory() && c.rules().Actions.Has(policy.Deny)
	}
	if r.Answer != nil {
		one.Answer = &r.Answer.Answer
	}
	return one
}

// judgeDigests applies the rules on digests. What memory cannot answer is asked in parallel.
func (c *call) judgeDigests(ctx context.Context, rulings []Ruling) {
	var waiting []*Ruling
	for i := range rulings {
		switch r := &rulings[i]; {
		case r.HasDigest():
			if !c.judgeDigestOnce(ctx, r) {
				waiting = append(waiting, r)
			}
		case r.isOpen() && r.needsProof: // offline
			r.Unchecked = "the rules on its digest need a lookup"
		}
	}
	if waiting == nil {
		return
	}
	for i, failure := range c.Subject.InParallel(ctx, len(waiting), func(ctx context.Context, i int) { c.judgeDigest(ctx, waiting[i], true) }) {
		c.find(waiting[i], applied{}, failure)
	}
}

// judgeDigest leaves the ruling as it was, and reports false, if it would have to wait and may not.
func (c *call) judgeDigest(ctx context.Context, r *Ruling, mayWait bool) bool {
	findings, waivers, signers := r.Findings, r.Waivers, r.signers
	var asked *Rule
	for rule := range c.covering(r.Ref, false) {
		if c.IsRemote && rule.NeedsProof || r.isSkipped && !rule.OutranksSkip || c.OnlyReason != "" && rule.Reason != c.OnlyReason || c.isWaived(r, rule, r.Pinned()) {
			continue
		}
		one := c.caseOf(r, rule)
		check, ok := rule.Peek(one)
		switch {
		case ok:
		case r.isRefused, r.isSkipped, c.IsRemote:
			continue
		case !mayWait:
			r.Findings, r.Waivers, r.signers = findings, waivers, signers
			return false
		default:
			one.Afresh, asked = r.Answer.IsUncommitted() && asked != rule.Rule, rule.Rule
			check = rule.Ask(ctx, one)
		}
		c.findIn(r, rule, check)
		if r.signers == nil {
			r.signers = slices.Clip(check.Signers)
		} else if !slices.Equal(r.signers, check.Signers) {
			r.signers = append(r.signers, check.Signers...)
		}
		if r.Unchecked = cmp.Or(check.Unchecked, r.Unchecked); check.Doubt != nil {
			r.Doubt, r.Unchecked = check.Doubt, check.Doubt.Detail
		}
	}
	return true
}
