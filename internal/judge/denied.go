package judge

import (
	"cmp"
	"context"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
)

// DeniedDigests is the Rule of the policy's deniedDigests.
type DeniedDigests struct{}

// Covers implements Rule. A ban holds in every repository.
func (DeniedDigests) Covers(rules *policy.Rules, _ image.Ref) bool {
	return len(rules.Policy.DeniedDigests) > 0
}

// NeedsProof implements Rule.
func (DeniedDigests) NeedsProof() bool { return false }

// Peek implements Rule. Picking a platform's child is no way round a ban on its index.
func (DeniedDigests) Peek(subject *source.Subject, _ image.Ref, answer *resolve.Answer) (Check, bool) {
	ban := cmp.Or(subject.Rules.Policy.Denied(answer.Index), subject.Rules.Policy.Denied(answer.Digest))
	if ban == nil {
		return Check{}, true
	}
	var why string
	if ban.Reason != "" {
		why = " (" + image.Quote(ban.Reason) + ")"
	}
	return Check{Problem: image.Problemf(image.DeniedDigest, "the policy denies %s%s; roll out another build", ban.Digest, why)}, true
}

// Ask implements Rule.
func (d DeniedDigests) Ask(_ context.Context, subject *source.Subject, ref image.Ref, answer *resolve.Answer) Check {
	check, _ := d.Peek(subject, ref, answer)
	return check
}
