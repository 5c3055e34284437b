package policy

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Need is one statement that a rule asks for. A signature is a statement of the type Signature.
type Need struct {
	Attestation
	Annotations map[string]string
	// VEX is set if the condition uses cleared. It need not be met.
	VEX *Need
	// TakesAnyVersion widens Type.
	TakesAnyVersion bool
	// OutlastsCertificates is set if a certificate counts after it has expired.
	OutlastsCertificates bool
}

// Takes reports whether the need is for statements of a type.
func (n *Need) Takes(t PredicateType) bool {
	return t == n.Type || n.TakesAnyVersion && t.IsVersionOf(n.Type)
}

func (r *VerifyRule) needs() []Need {
	var needs []Need
	if r.SignedBy != nil {
		needs = append(needs, Need{Attestation: Attestation{Type: Signature, SignedBy: r.SignedBy}, Annotations: r.Annotations})
	}
	for _, a := range r.Attestations {
		need := Need{Attestation: a}
		if need.SignedBy == nil {
			need.SignedBy = r.SignedBy
		}
		if a.Condition.uses(clearedVariable) {
			need.VEX = &Need{Attestation: Attestation{Type: OpenVEX, SignedBy: need.SignedBy}, TakesAnyVersion: true}
			if a.ClearedBy != nil {
				need.VEX.SignedBy = a.ClearedBy
			}
		}
		needs = append(needs, need)
	}
	return needs
}

// Requirement is a VerifyRule in force.
type Requirement struct {
	*VerifyRule
	// Name is the rule's name, or else its place, such as verify[0].
	Name verdict.RuleName
	// Needs must all be met.
	Needs []Need
	// Signers are those that Needs name, each with its trusted root unless that is the public one.
	Signers map[SignerName]*Signer
	// NeedsPublicRoot is set if one of them is keyless, and has no root.
	NeedsPublicRoot bool
	// AsksAgain is set if what has met it once may not do so later, so that stored evidence is no answer.
	AsksAgain bool
	// Fingerprint is a hash of Needs and Signers. A digest that has met one Requirement meets any with the same Fingerprint.
	Fingerprint digest.Digest
	// Started is what remains for a revision that has started, which time passing must not stop. It may be the Requirement itself.
	Started *Requirement

	scoped *ScopedRule
}

// requirements leaves out the first rules.
func (p *Policy) requirements(from int) []*Requirement {
	var all []*Requirement
	for _, scoped := range p.Scoped(VerifyKey)[from:] {
		i := scoped.Index
		r := p.Require(scoped.Name, p.Verify[i].needs())
		if lasting := r.lastingNeeds(); !reflect.DeepEqual(lasting, r.Needs) {
			r.Started = p.Require(scoped.Name, lasting)
		}
		r.VerifyRule, r.scoped, r.Started.VerifyRule, r.Started.scoped = &p.Verify[i], scoped, &p.Verify[i], scoped
		all = append(all, r)
	}
	return all
}

// Require makes a Requirement with no scope, whose signatures are in the image's own repository.
func (p *Policy) Require(name verdict.RuleName, needs []Need) *Requirement {
	r := &Requirement{VerifyRule: new(VerifyRule), Name: name, Needs: needs, Signers: map[SignerName]*Signer{}}
	for _, need := range needs {
		r.AsksAgain = r.AsksAgain || need.IsNewestOnly() || need.Condition.uses(nowVariable)
		for _, name := range slices.Concat(need.SignedBy, need.ClearedBy) {
			signer := or(p.Signers[name], Signer{}) // a server's policy has not been checked here
			if signer.IsKeyless() || signer.CA != nil {
				signer.TrustedRoot = cmp.Or(signer.TrustedRoot, p.TrustedRoot)
			}
			r.Signers[name], r.NeedsPublicRoot = &signer, r.NeedsPublicRoot || signer.IsKeyless() && signer.TrustedRoot == nil
		}
	}
	content, _ := json.Marshal(struct { // every type here marshals
		Needs   []Need
		Signers map[SignerName]*Signer
	}{r.Needs, r.Signers}, canonicalJSON)
	r.Fingerprint, r.Started = digest.FromBytes(content), r
	return r
}

func (r *Requirement) lastingNeeds() []Need {
	var lasting []Need
	for _, need := range r.Needs {
		if need.IsNewestOnly() || need.Type.IsScan() {
			continue
		}
		if need.MaxAge = 0; need.Condition.uses(nowVariable) {
			need.Condition = nil
		}
		need.OutlastsCertificates = slices.ContainsFunc(need.SignedBy, func(name SignerName) bool { return r.Signers[name].CA != nil || r.Signers[name].Notation != nil })
		lasting = append(lasting, need)
	}
	return lasting
}

// Applies reports whether the rule covers an image in a namespace.
func (r *Requirement) Applies(rules *Rules, ref image.Ref) bool { return rules.Covers(r.scoped, ref) }

// Location is the repository that holds the signatures of a pinned image, with its digest.
func (r *Requirement) Location(ref image.Ref) image.Ref {
	if r.SignaturesIn == "" {
		return ref.WithoutTag()
	}
	there, _ := image.Parse(string(r.SignaturesIn)) // UnmarshalText has checked it
	return there.Pin(ref.Digest()).WithoutTag()
}

// MustVerify reports whether a verify rule covers ref in this namespace.
func (r *Rules) MustVerify(ref image.Ref) bool {
	return slices.ContainsFunc(r.Policy.Requirements, func(q *Requirement) bool { return q.Applies(r, ref) })
}

// HasStartRule reports whether a rule covers ref that asks more of a revision when it starts than later.
func (r *Rules) HasStartRule(ref image.Ref) bool {
	return r.HasImageRule(ref) || slices.ContainsFunc(r.Policy.Requirements, func(q *Requirement) bool { return q.Started != q && q.Applies(r, ref) })
}

// NeedsPublicRoot reports whether any rule needs the root of the public Sigstore.
func (p *Policy) NeedsPublicRoot() bool {
	return slices.ContainsFunc(p.Requirements, func(r *Requirement) bool { return r.NeedsPublicRoot })
}
