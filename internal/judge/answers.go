package judge

import (
	"slices"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Answer is what one rule has said of an image. Its JSON names are public.
type Answer struct {
	Rule   verdict.RuleName `json:"rule,omitzero"`
	Result AnswerResult     `json:"result"`
	// Detail is a finding's message, or names the waiver or the signers.
	Detail string `json:"detail,omitzero"`
}

// AnswerResult is Passes, Waived, Holds, NotAsked, or else the verdict.Action of a finding.
type AnswerResult string

// The results that are no finding.
const (
	Passes   AnswerResult = "passes"
	Waived   AnswerResult = "waived"
	Holds    AnswerResult = "holds"
	NotAsked AnswerResult = "not asked"
)

// Answers lists every rule that covers an image, and then the findings of no such rule.
func (j *Judge) Answers(rules *policy.Rules, r *Ruling) (all []Answer) {
	c := &call{Judge: j, Request: &Request{Subject: source.Subject{Rules: rules}}}
	covering := slices.Concat(slices.Collect(c.covering(r.Ref, true)), slices.Collect(c.covering(r.Ref, false)))
	for _, scope := range rules.Policy.Scoped(policy.CooldownKey) {
		if rules.Covers(scope, r.Ref) {
			covering = append(covering, applied{&cooldown, scope})
		}
	}
	for _, rule := range covering {
		one := Answer{Rule: rule.name(), Result: Passes}
		switch waiver := slices.IndexFunc(r.Waivers, func(w verdict.Waiver) bool { return w.Rule == one.Rule }); {
		case slices.ContainsFunc(r.Findings, func(f verdict.Finding) bool { return f.Rule == one.Rule }):
			continue
		case waiver >= 0:
			one.Result, one.Detail = Waived, "by the exception "+r.Waivers[waiver].Exception
		case r.Answer != nil && r.Answer.Held != nil && r.Answer.Held.Rule == one.Rule:
			one.Result, one.Detail = Holds, r.Answer.Held.String()+"; "+verdict.HoldRemedy
		case r.Malformed != nil, r.Exempt, !rule.IsOnReference && (!r.HasDigest() || r.isRefused):
			one.Result = NotAsked
		case rule.Key == policy.VerifyKey:
			one.Detail = "signed by " + r.Signer()
		}
		all = append(all, one)
	}
	for _, f := range r.Findings {
		all = append(all, Answer{f.Rule, AnswerResult(f.Action), f.Message})
	}
	return all
}
