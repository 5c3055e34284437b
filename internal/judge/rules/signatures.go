package rules

import (
	"context"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/trust"
)

// verify judges the digest that will be written down: a signed index does not vouch for one
// platform's child, nor signed children for their index.
func verify(verifier *trust.Verifier) judge.Rule {
	question := func(c judge.Case, mayWait bool) (trust.Request, *policy.Requirement) {
		rule := c.Rules.Policy.Requirements[c.Index]
		return trust.Request{
			Query: c.Query(c.Ref.Pin(c.Answer.Digest)), Logins: c.LoginNames(), DryRun: c.DryRun, Afresh: c.Afresh, HasStarted: rule.Started != rule && c.HasStarted(mayWait),
		}, rule
	}
	return judge.Rule{
		Key: policy.VerifyKey, Reason: image.Unverified, NeedsProof: true,
		Peek: func(c judge.Case) (judge.Check, bool) {
			if c.Offline {
				return judge.Check{Unchecked: "its signatures are not verified offline"}, true
			}
			signers, ok := verifier.Peek(question(c, false))
			return judge.Check{Signers: signers}, ok
		},
		Ask: func(ctx context.Context, c judge.Case) judge.Check {
			q, rule := question(c, true)
			if rule.Team() != "" && rule.SignaturesIn != "" && c.Rules.CheckRegistry(rule.Location(q.Ref)) != nil {
				return judge.Check{Problem: image.Problemf(image.Unverified, "%s has its signatures in %s, which is not on the allow-list; change the rule", rule.Name, rule.SignaturesIn)}
			}
			signers, problem := verifier.Verify(ctx, q, rule)
			return judge.Check{Signers: signers, Problem: problem}
		},
	}
}
