package files

import (
	"cmp"
	"context"
	"slices"

	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// tagAndDigest is an image of a file that has both, and has passed the rules.
type tagAndDigest struct {
	file    *formats.File
	image   formats.Image
	ref     image.Ref
	subject *source.Subject
}

// staleDigests finds the digests that are not their tags'. That is a violation where the tag is new.
// Else it is a warning, as tags move, and is looked for only at the hosts that the check has asked anyway.
func (c Checker) staleDigests(ctx context.Context, images []tagAndDigest, hasAsked map[string]bool) []verdict.Finding {
	return slices.Concat(parallel.Map(parallelQuestions, images, func(one tagAndDigest) []verdict.Finding {
		hasNewTag := c.Earlier != nil && c.Earlier.hasNewTag(one.file.PositionOf(one.image).File, one.image.Written)
		if !hasNewTag && !hasAsked[one.ref.Host()] {
			return nil
		}
		problem := c.whyStale(ctx, one)
		if problem == nil || !hasNewTag && problem.Reason != image.StaleDigest {
			return nil
		}
		finding := verdict.Found(problem)
		if finding.Action, finding.Advisory = verdict.Warn, !hasNewTag; hasNewTag {
			finding.Action, finding.Message = verdict.Deny, "the tag has changed and the digest has not: "+finding.Message
		}
		return []verdict.Finding{locate(one.file, one.image, finding)}
	})...)
}

// whyStale is nil if the digest is the tag's, or that of one of its platforms.
func (c Checker) whyStale(ctx context.Context, one tagAndDigest) *image.Problem {
	subject := *one.subject
	tagged, _ := one.ref.Tagged()
	present := c.Core.Lookups.Choose(ctx, &subject, []source.Want{{Ref: tagged, Original: tagged}})[0]
	if present.Digest == "" || present.Digest == one.ref.Digest() {
		return present.Problem
	}
	children, failure := subject.ReadChildren(ctx, tagged.Pin(present.Digest))
	if slices.Contains(slices.Collect(children.All()), one.ref.Digest()) {
		return nil
	}
	return cmp.Or(failure, image.Problemf(image.StaleDigest, "the digest is what runs, but the tag names %s; pinner pin --update takes that", present.Digest))
}
