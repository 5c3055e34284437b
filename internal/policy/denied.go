package policy

import (
	"cmp"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// DeniedDigest bans one digest in every repository.
type DeniedDigest struct {
	Digest Digest `json:"digest"`
	// Reason is for whoever is refused.
	Reason string `json:"reason,omitzero"`
	// From is the image that pinner ban was given, with its digest.
	From string `json:"from,omitzero"`

	set verdict.RuleSet
}

func (d *DeniedDigest) check() error {
	if d.Digest == "" {
		return errors.New("digest is missing")
	}
	return nil
}

// Digest is a digest in its canonical spelling.
type Digest digest.Digest

// UnmarshalText accepts what image.ParseDigest does.
func (d *Digest) UnmarshalText(text []byte) error {
	parsed, err := image.ParseDigest(string(text))
	*d = Digest(parsed)
	return err
}

// Denied returns the first entry of deniedDigests for a digest, or nil.
func (p *Policy) Denied(d digest.Digest) *DeniedDigest { return cmp.Or(p.denied[d], p.teamDenied[d]) }

// HasBans reports whether it denies any digest.
func (p *Policy) HasBans() bool { return len(p.denied)+len(p.teamDenied) > 0 }

// Set is the rule set that has the ban, or empty.
func (d *DeniedDigest) Set() verdict.RuleSet { return d.set }

func indexDenied(list []DeniedDigest) map[digest.Digest]*DeniedDigest {
	index := make(map[digest.Digest]*DeniedDigest, len(list))
	for i := range slices.Backward(list) {
		index[digest.Digest(list[i].Digest)] = &list[i]
	}
	return index
}
