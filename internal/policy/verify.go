package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// VerifyRule says what must be signed about some images.
type VerifyRule struct {
	Scope
	// SignedBy is met by a signature of any one.
	SignedBy     []SignerName  `json:"signedBy,omitzero"`
	SignaturesIn Repository    `json:"signaturesIn,omitzero"`
	Attestations []Attestation `json:"attestations,omitzero"`
}

func (r *VerifyRule) check() error {
	switch {
	case r.SignedBy != nil && len(r.SignedBy) == 0:
		return errors.New("signedBy must list at least one signer")
	case len(r.SignedBy)+len(r.Attestations) == 0:
		return errors.New("give signedBy, attestations or both")
	}
	for i, a := range r.Attestations {
		if len(a.SignedBy) == 0 && (a.SignedBy != nil || r.SignedBy == nil) {
			return fmt.Errorf("attestations[%d].signedBy must list at least one signer", i)
		}
	}
	return nil
}

// Attestation asks for one signed statement.
type Attestation struct {
	Type PredicateType `json:"type"`
	// SignedBy is nil for that of the rule.
	SignedBy  []SignerName `json:"signedBy,omitzero"`
	Condition *Condition   `json:"condition,omitzero"`
}

func (a *Attestation) check() error {
	if a.Type == "" {
		return errors.New("type is missing")
	}
	return nil
}

// PredicateType says what sort of statement something is.
type PredicateType string

// Signature is the type of a statement that only signs an image.
const Signature PredicateType = "https://sigstore.dev/cosign/sign/v1"

// UnmarshalText refuses cosign's short names, which no statement carries.
func (t *PredicateType) UnmarshalText(text []byte) error {
	if *t = PredicateType(text); !strings.Contains(string(text), ":") {
		return fmt.Errorf("%s is not a predicate type; write its URI, such as https://slsa.dev/provenance/v1", image.Quote(string(text)))
	}
	return nil
}

// Repository is host/path.
type Repository string

// UnmarshalText accepts what an image's name can be, in any letter case.
func (r *Repository) UnmarshalText(text []byte) error {
	name := strings.TrimSuffix(strings.ToLower(string(text)), "/")
	ref, problem := image.Parse(name + ":tag")
	if problem != nil {
		return fmt.Errorf("%s is not a repository such as registry.example/signatures, with no tag", image.Quote(string(text)))
	}
	*r = Repository(ref.Name())
	return nil
}

// checkSigners finds a name under verify that signers lacks.
func (f *File) checkSigners() error {
	for i := range f.Verify {
		for _, need := range f.Verify[i].needs() {
			for _, name := range need.SignedBy {
				if f.Signers[name] == nil {
					return fmt.Errorf("verify[%d] names the signer %s, which is not under signers", i, name)
				}
			}
		}
	}
	return nil
}

// checkRewrittenImages finds a rewrite that takes images out from under every verify rule. Where
// it does so only in some namespaces, Rules.Covers has the rule follow the image.
func (f *File) checkRewrittenImages() error {
	for _, rewrite := range f.Rewrites {
		for i, rule := range f.Verify {
			for _, ref := range rewrite.examples(&rule.Scope) {
				moved, _ := f.Rewrites.Apply(ref)
				if !rule.coversImage(ref) || slices.ContainsFunc(f.Verify, func(other VerifyRule) bool { return other.coversImage(moved) }) {
					continue
				}
				advice := "add " + moved.Name() + " to its images"
				if rule.Exclude.Match(moved) {
					advice = "exclude both names, or neither"
				}
				return fmt.Errorf("verify[%d] covers %s, but a rewrite would run it unverified as %s; %s", i, ref.Name(), moved.Name(), advice)
			}
		}
	}
	return nil
}

// examples are images at the edges of a scope, before the rewrite.
func (r *Rewrite) examples(s *Scope) []image.Ref {
	names := []string{r.From.String()}
	for _, pattern := range s.Images {
		names = append(names, pattern.String())
	}
	for _, pattern := range s.Exclude {
		if rest, ok := strings.CutPrefix(pattern.String(), r.To.String()+"/"); ok {
			names = append(names, r.From.String()+"/"+rest)
		}
	}
	var refs []image.Ref
	for _, name := range names {
		for _, text := range []string{name, name + "/any"} {
			if ref, problem := image.Parse(strings.ReplaceAll(text, "*", "any")); problem == nil {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// needs lists what the rule asks for. A signature is a statement of the type Signature.
func (r *VerifyRule) needs() []Attestation {
	var needs []Attestation
	if r.SignedBy != nil {
		needs = append(needs, Attestation{Type: Signature, SignedBy: r.SignedBy})
	}
	for _, a := range r.Attestations {
		if a.SignedBy == nil {
			a.SignedBy = r.SignedBy
		}
		needs = append(needs, a)
	}
	return needs
}

// Requirement is a VerifyRule in force.
type Requirement struct {
	*VerifyRule
	// Name is the rule's name, or else its place, such as verify[0].
	Name verdict.RuleName
	// Needs must all be met.
	Needs []Attestation
	// Signers are those that Needs name.
	Signers map[SignerName]*Signer
	// NeedsPublicRoot is set if one of them is keyless, and the policy has no trustedRoot.
	NeedsPublicRoot bool
	// Fingerprint is a hash of Needs, Signers and trustedRoot. A digest that has met one
	// Requirement meets any with the same Fingerprint.
	Fingerprint digest.Digest

	scoped *ScopedRule
}

func (p *Policy) requirements() []*Requirement {
	var all []*Requirement
	for i, scoped := range p.Scoped(VerifyKey) {
		rule := &p.Verify[i]
		r := &Requirement{VerifyRule: rule, Name: scoped.Name, scoped: scoped, Needs: rule.needs(), Signers: map[SignerName]*Signer{}}
		var trusted *TrustedRoot
		for _, need := range r.Needs {
			for _, name := range need.SignedBy {
				signer := or(p.Signers[name], Signer{}) // a server's policy has not been checked here
				if r.Signers[name] = &signer; signer.IsKeyless() {
					trusted, r.NeedsPublicRoot = p.TrustedRoot, p.TrustedRoot == nil
				}
			}
		}
		content, _ := json.Marshal(struct { // every type here marshals
			Needs   []Attestation
			Signers map[SignerName]*Signer
			Root    *TrustedRoot
		}{r.Needs, r.Signers, trusted}, canonicalJSON)
		r.Fingerprint = digest.FromBytes(content)
		all = append(all, r)
	}
	return all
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

// NeedsPublicRoot reports whether any rule needs the root of the public Sigstore.
func (p *Policy) NeedsPublicRoot() bool {
	return slices.ContainsFunc(p.Requirements, func(r *Requirement) bool { return r.NeedsPublicRoot })
}

func (p *Policy) keepsSignaturesAt(host string) bool {
	return slices.ContainsFunc(p.Verify, func(r VerifyRule) bool {
		path, isThere := strings.CutPrefix(string(r.SignaturesIn), host)
		return isThere && strings.HasPrefix(path, "/")
	})
}
