package files

import (
	"context"
	"fmt"

	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
)

// Pinner adds the judge's digests to files.
type Pinner struct {
	Parser formats.Parser
	Judge  *judge.Judge
	// Subject gives the policy, the logins and the platform.
	Subject source.Subject
	AnyTag  bool
	// Update refreshes the digest of a reference that has a tag too.
	Update bool
	// Only, if set, leaves alone the images that it does not match.
	Only image.Patterns
	// KeepGoing pins the other images if one fails.
	KeepGoing bool
}

// Plan is what pinning would do. With any failure it has no changes, except under KeepGoing.
type Plan struct {
	Pinned []formats.Pinned `json:"pinned"`
	Problems
	Skipped []formats.Skip   `json:"skipped"`
	Changes []formats.Change `json:"-"`
}

// Plan looks each distinct image up once, and writes nothing.
func (p Pinner) Plan(ctx context.Context, files []*formats.File) (Plan, error) {
	var plan Plan
	var wanted []formats.Wanted
	for i, uses := range p.judgeAll(ctx, files) {
		for _, u := range uses {
			if plan.wantsDigest(p.Subject.Rules.Policy, files[i], u) {
				wanted = append(wanted, formats.Wanted{File: files[i], Target: u.Image, Digest: u.ruling.Answer.Digest})
			}
		}
	}
	editor, err := p.Parser.Fill(ctx, files, wanted)
	plan.Skipped = formats.Skips(files, append(plan.Skipped, editor.Skipped...))
	plan.tidy()
	if err == nil && (plan.Failures == nil || p.KeepGoing) {
		plan.Pinned = editor.Pinned
		plan.Changes, err = editor.Changes(p.Parser)
	}
	return plan, err
}

// wantsDigest reports whether an image gets a digest. If not, it lists the failure or the skip.
func (p *Plan) wantsDigest(pol *policy.Policy, f *formats.File, u *use) bool {
	r := u.ruling
	skip := func(why string) { p.Skipped = append(p.Skipped, f.SkipOf(*u.Image, why)) }
	if r.Unchecked != "" {
		skip("is checked in part: " + r.Unchecked)
	}
	switch {
	case !p.accepts(f, u, "pinned", skip):
	case r.Rewritten && !pol.Rewrites.SurvivePinning(r.Original, r.Ref):
		skip(fmt.Sprintf("is rewritten to %s, which a digest would prevent; to pin it, write that in its place", r.Ref))
	case r.Ref.IsPinned():
	case u.CannotPin != "":
		skip("cannot be pinned: " + u.CannotPin)
	default:
		return true
	}
	return false
}
