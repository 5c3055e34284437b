package trust

import (
	"context"
	"maps"
	"slices"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// Contents is what trusted signers say is in an image. Both functions may be called from several goroutines at once.
type Contents struct {
	// SBOM gets the predicate of each, in SPDX or CycloneDX.
	SBOM func(predicate []byte)
	// Scan gets that of the newest, and the vulnerabilities that the newest VEX clears. It is nil if scans are not wanted.
	Scan func(predicate []byte, cleared []string)
}

// ReadContents trusts every signer that a rule on the image names. It remembers nothing.
func (v *Verifier) ReadContents(ctx context.Context, q Request, into Contents) *image.Problem {
	signers, rules := map[image.Ref][]policy.SignerName{}, map[image.Ref]*policy.Requirement{}
	for _, rule := range q.Rules.Policy.Requirements {
		if at := rule.Location(q.Ref); rule.Applies(q.Rules, q.Ref) {
			signers[at], rules[at] = slices.AppendSeq(signers[at], maps.Keys(rule.Signers)), rule
		}
	}
	if len(rules) == 0 {
		return image.Problemf(image.Unverified, "no verify rule covers it, so no signer is trusted for it")
	}
	for at, names := range signers {
		need := func(t policy.PredicateType) policy.Need {
			return policy.Need{Attestation: policy.Attestation{Type: t, SignedBy: names}, TakesAnyVersion: true}
		}
		needs := []policy.Need{need(policy.SPDX), need(policy.CycloneDX)}
		if into.Scan != nil {
			needs = []policy.Need{need(policy.CosignScan), need(policy.InTotoScan), need(policy.OpenVEX)}
		}
		rule := q.Rules.Policy.Require("", needs)
		rule.VerifyRule, rule.AsksAgain = rules[at].VerifyRule, true
		s := v.newSearch(q, []*policy.Requirement{rule})
		s.others, s.observe = nil, func(one *statement) { into.SBOM(one.predicate) }
		switch s.fetch(ctx); {
		case s.failure != nil:
			return whileFetching(s.failure)
		case s.noRoot != nil:
			return s.answer(rule).problem
		case s.left.IsIncomplete:
			return image.Problemf(image.Unverified, "some attestations were left unread: %s", list(s.left.Skipped))
		case into.Scan != nil:
			for _, scan := range slices.Concat(s.newest[&needs[0]], s.newest[&needs[1]]) {
				into.Scan(scan.predicate, clearedBy(s.newest[&needs[2]], s.location))
			}
		}
	}
	return nil
}
