package judge

import (
	"context"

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
	result, ok := s.Verifier.Peek(verifyRequest(subject, ref, answer))
	return Check{Signer: result.Signer}, ok
}

// Ask implements Rule.
func (s Signatures) Ask(ctx context.Context, subject *source.Subject, ref image.Ref, answer *resolve.Answer) Check {
	result := s.Verifier.Verify(ctx, verifyRequest(subject, ref, answer))
	return Check{Signer: result.Signer, Problem: result.Problem}
}

func verifyRequest(subject *source.Subject, ref image.Ref, answer *resolve.Answer) trust.Request {
	return trust.Request{
		Query: subject.Query(ref.Pin(answer.Digest)), Logins: subject.LoginNames(), DryRun: subject.DryRun,
		// Another replica may know better and admit the pod, whose revision would then have no pin.
		Afresh: subject.MayPin,
	}
}
