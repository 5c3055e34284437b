package judge

import (
	"context"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/trust"
)

// Signatures is the Rule of the policy's verify. It judges the digest that will be written
// down: a signed index does not vouch for one platform's child, nor signed children for their index.
type Signatures struct{ Verifier *trust.Verifier }

// Covers implements Rule.
func (Signatures) Covers(rules *policy.Rules, ref image.Ref) bool { return rules.MustVerify(ref) }

// NeedsProof implements Rule.
func (Signatures) NeedsProof() bool { return true }

// Peek implements Rule.
func (s Signatures) Peek(subject *source.Subject, ref image.Ref, answer *resolve.Answer) (Check, bool) {
	if subject.Offline {
		return Check{Unchecked: "its signatures are not verified offline"}, true
	}
	q := verifyRequest(subject, ref, answer)
	check := eachRule(q, func(rule *policy.Requirement) ([]policy.SignerName, *image.Problem) {
		if signers, ok := s.Verifier.Peek(q, rule); ok {
			return signers, nil
		}
		return nil, &image.Problem{}
	})
	return Check{Signer: check.Signer}, check.Problem == nil
}

// Ask implements Rule.
func (s Signatures) Ask(ctx context.Context, subject *source.Subject, ref image.Ref, answer *resolve.Answer) Check {
	q := verifyRequest(subject, ref, answer)
	return eachRule(q, func(rule *policy.Requirement) ([]policy.SignerName, *image.Problem) {
		defer func() { q.Afresh = false }()
		return s.Verifier.Verify(ctx, q, rule)
	})
}

func eachRule(q trust.Request, ask func(*policy.Requirement) ([]policy.SignerName, *image.Problem)) Check {
	var names []string
	for _, rule := range q.Rules.Policy.Requirements {
		if !rule.Applies(q.Rules, q.Ref) {
			continue
		}
		signers, problem := ask(rule)
		if problem != nil {
			return Check{Problem: problem}
		}
		for _, signer := range signers {
			names = append(names, string(signer))
		}
	}
	slices.Sort(names)
	return Check{Signer: strings.Join(slices.Compact(names), ", ")}
}

func verifyRequest(subject *source.Subject, ref image.Ref, answer *resolve.Answer) trust.Request {
	return trust.Request{
		Query: subject.Query(ref.Pin(answer.Digest)), Logins: subject.LoginNames(), DryRun: subject.DryRun,
		// Another replica may know better and admit the pod, whose revision would then have no pin.
		Afresh: subject.MayPin,
	}
}
