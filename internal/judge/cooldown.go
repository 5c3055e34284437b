package judge

import (
	"fmt"
	"slices"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

var cooldown = Rule{Key: policy.CooldownKey, Reason: image.TooNew}

// judgeHold rules on a digest that the sources call too new. It cannot wait for /validate, as the other
// rules do: that would take the digest for one that a person has typed. So a refusal takes the digest away.
func (c *call) judgeHold(r *Ruling) {
	held, scopes := r.Answer.Held, c.rules().Policy.Scoped(policy.CooldownKey)
	at := slices.IndexFunc(scopes, func(s *policy.ScopedRule) bool { return s.Name == held.Rule })
	if at < 0 { // the choice is shared with a pod that came under the last policy
		return
	}
	rule := applied{&cooldown, scopes[at]}
	var problem *image.Problem
	switch {
	case r.Exception != nil, c.isWaived(r, rule, r.Ref.Pin(held.Digest)): // pinner does not choose what a CheckOnly image runs
		r.Answer.Held = nil
		return
	case rule.isAdvisory():
		problem = image.Problemf(image.TooNew, "with Deny among its actions, %s", held)
	case r.Answer.Source != verdict.FromCooldown:
		problem = image.Problemf(image.TooNew, "%s, and no earlier digest of the tag can stand in; %s", held, verdict.HoldRemedy)
	case c.Form.isFinal:
		problem = image.Problemf(image.TooNew, "%s, and a node would pull that; use %s", held, r.Pinned())
	default:
		r.Answer.Warnings = append(slices.Clip(r.Answer.Warnings), fmt.Sprintf("%s stays at %s, since %s; %s", r.Ref, r.Answer.Digest, held, verdict.HoldRemedy))
		return
	}
	if c.find(r, rule, problem); r.Findings[len(r.Findings)-1].Action == verdict.Deny && c.exemption() == "" {
		r.Answer.Answer, r.isRefused = resolve.Answer{Problem: problem, Held: held}, true
	}
}
