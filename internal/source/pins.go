package source

import (
	"cmp"
	"context"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/revision"
)

// pins is the pin of the subject's revision. A subject that may pin gets no answer
// from the cache: a missing pin has to be made.
type pins struct{ store *revision.Store }

func (p pins) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	if subject.MayPin {
		return p.store.Peek(subject.owner, ref)
	}
	if answer, ok := p.store.PeekByName(subject.owner, ref); ok || !p.store.IsLoaded() {
		return answer, ok
	}
	return below.Peek(subject, ref)
}

func (p pins) Ask(ctx context.Context, subject *Subject, ref image.Ref, below Sources) resolve.Answer {
	if !subject.MayPin && p.store.IsLoaded() {
		return below.Ask(ctx, subject, ref)
	}
	return p.store.Pin(ctx, revision.Request{
		Owner:    subject.owner,
		Query:    subject.Query(ref),
		Original: subject.originalOf(ref),
		Logins:   subject.logins,
		ReadOnly: !subject.MayPin,
		Swept:    subject.swept,
		LockOf:   subject.lockOf,
		Refusal:  subject.Refusal,
		Resolve: func(ctx context.Context, ref image.Ref, freshness resolve.Freshness) resolve.Answer {
			fresh := *subject
			fresh.Freshness = freshness
			return below.Ask(ctx, &fresh, ref)
		},
	})
}

// originalOf is the tag that a rewrite has turned into ref, or else that of ref.
func (s *Subject) originalOf(ref image.Ref) image.Ref {
	tagged, _ := cmp.Or(s.Originals[ref], ref).Tagged()
	return tagged
}
