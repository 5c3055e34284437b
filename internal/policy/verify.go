package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
)

// VerifyRule says what must be signed about some images.
type VerifyRule struct {
	Scope
	// SignedBy is met by a signature of any one.
	SignedBy []SignerName `json:"signedBy,omitzero"`
	// Annotations must be signed with it.
	Annotations  map[string]string `json:"annotations,omitzero"`
	SignaturesIn Repository        `json:"signaturesIn,omitzero"`
	Attestations []Attestation     `json:"attestations,omitzero"`
}

func (r *VerifyRule) check() error {
	switch {
	case r.SignedBy != nil && len(r.SignedBy) == 0:
		return errors.New("signedBy must list at least one signer")
	case len(r.SignedBy)+len(r.Attestations) == 0:
		return errors.New("give signedBy, attestations or both")
	case r.Annotations != nil && r.SignedBy == nil:
		return errors.New("annotations belong to a signature; give signedBy too")
	}
	for i, a := range r.Attestations {
		if len(a.SignedBy) == 0 && (a.SignedBy != nil || r.SignedBy == nil) {
			return fmt.Errorf("attestations[%d].signedBy must list at least one signer", i)
		}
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
			for _, name := range slices.Concat(need.SignedBy, need.ClearedBy) {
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

func (p *Policy) keepsSignaturesAt(host string) bool {
	return slices.ContainsFunc(p.Verify, func(r VerifyRule) bool {
		path, isThere := strings.CutPrefix(string(r.SignaturesIn), host)
		return isThere && strings.HasPrefix(path, "/") && r.Team() == ""
	})
}
