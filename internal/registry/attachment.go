package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// AttachmentFormat is the way in which an Attachment is stored.
type AttachmentFormat string

// The formats. Their values are stored in the cluster.
const (
	// SignatureTag is a layer of the tag sha256-HEX.sig, or of a referrer of that shape.
	SignatureTag AttachmentFormat = "signatureTag"
	// AttestationTag is a layer of the tag sha256-HEX.att.
	AttestationTag AttachmentFormat = "attestationTag"
	// Bundle is a Sigstore bundle, from the referrers API or its fallback tag.
	Bundle AttachmentFormat = "bundle"
	// NotationJWS and NotationCOSE are the envelopes of Notation.
	NotationJWS  AttachmentFormat = "notationJWS"
	NotationCOSE AttachmentFormat = "notationCOSE"
	// Part is a piece of the image itself: its index, an attestation manifest in that, or a statement in one.
	Part AttachmentFormat = "part"
)

// Attachment is what may be a signature or an attestation. Nothing in it has been verified.
type Attachment struct {
	Format  AttachmentFormat `json:"format"`
	Content []byte           `json:"content"`
	// Annotations are the layer's, for SignatureTag and AttestationTag.
	Annotations map[string]string `json:"annotations,omitzero"`
	// About is the Part that it is attached to, or empty for the image.
	About digest.Digest `json:"about,omitzero"`
	// Origin is the referrer that holds it, or else its blob.
	Origin digest.Digest `json:"-"`
}

// Search says which attachments to fetch, and takes them. Both functions are called
// from several goroutines at once.
type Search struct {
	// Wants is asked about the unsigned hint at a predicate type. What it declines is not
	// downloaded. What has no hint, or that of a signature, always is, and so is every
	// layer of a .sig tag.
	Wants func(predicateType string) bool
	// Visit gets each attachment as it arrives, possibly twice, and must not change it.
	// It reports whether enough has now been seen.
	Visit func(Attachment) (enough bool)
	// SkipsSignatures and SkipsAttestations each spare the request for a tag.
	SkipsSignatures, SkipsAttestations bool
	// IsHasty ends the search as soon as enough has been seen.
	IsHasty bool
	// Payloads are what a signature is likely to sign. Such a blob needs no download.
	Payloads [][]byte
	// Known are the origins that are of no use.
	Known []digest.Digest
	// Progress may be nil.
	Progress *Progress
}

// maxLeftovers bounds each list of Leftovers.
const maxLeftovers = 16

// Leftovers is what a Search has found and not visited.
type Leftovers struct {
	// Unwanted are the distinct hints that Wants has declined. They are a stranger's text, to be quoted.
	Unwanted []string
	// Skipped are one-line notes on what was past a limit, malformed or missing.
	Skipped []string
	// IsIncomplete is set if something that may be wanted was past a limit, or damaged.
	IsIncomplete bool
	// IsWhole is set once one host has shown all that it has.
	IsWhole bool
}

// Add takes over what is new in more, as far as there is room.
func (l *Leftovers) Add(more Leftovers) {
	l.Unwanted = addDistinct(l.Unwanted, more.Unwanted)
	l.Skipped, l.IsIncomplete = addDistinct(l.Skipped, more.Skipped), l.IsIncomplete || more.IsIncomplete
}

func addDistinct(held, more []string) []string {
	for _, text := range more {
		if len(held) < maxLeftovers && !slices.Contains(held, text) {
			held = append(held, text)
		}
	}
	slices.Sort(held)
	return held
}

// Attachments visits what is attached to the digest in t.Reference, and returns once
// every visit has. The image need not be in that repository, and finding nothing is no
// Problem. Nor is any failure, if Visit has seen enough.
func (c *Client) Attachments(ctx context.Context, t Target, caller Caller, s Search) (Leftovers, *image.Problem) {
	if digest.Digest(t.Reference).Validate() != nil {
		return Leftovers{}, image.Problemf(image.InvalidReference, "signatures belong to a digest, and %s is none", image.Quote(t.Reference))
	}
	began := time.Now()
	s.Progress = cmp.Or(s.Progress, new(Progress))
	var leftovers Leftovers
	problem := c.ask(ctx, t, caller, func(slotCtx context.Context) error {
		f := &finder{client: c, target: t, caller: caller, search: s}
		err := f.run(slotCtx)
		leftovers = f.leftovers
		if err != nil && ctx.Err() != nil {
			return &failure{Problem: NoAnswer("registry "+t.Host, time.Since(began)), blameless: true}
		}
		return err
	})
	if problem != nil && problem.Reason == image.NotFound {
		return leftovers, nil
	}
	return leftovers, problem
}
