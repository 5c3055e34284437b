package source

import (
	"context"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// refreshed gives a revision the digest that was judged when a refresh made it, though the tag may have
// moved since. Whoever refreshes may have had another policy, so the cooldown still has its say.
type refreshed struct{}

func (refreshed) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	switch judged := subject.judgedFor(ref); {
	case !judged.IsPinned():
		return below.Peek(subject, ref)
	case subject.hasCooldown(ref):
		return resolve.Answer{}, false
	default:
		return resolve.Answer{Digest: judged.Digest(), Source: verdict.FromRefresh, ResolvedAt: subject.service.Now()}, true
	}
}

// Ask looks at the sightings only once the registry has shown the subject the digest, since anyone may write a refresh.
func (refreshed) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	if judged := subject.judgedFor(want.Ref); judged.IsPinned() && below.Ask(ctx, subject, Want{Ref: judged.WithoutTag()}).Problem == nil {
		tag, _ := want.Tagged()
		if seen, _ := subject.service.Sightings.Peek(tag); subject.isOldEnough(tag, judged.Digest(), seen) {
			return Choice{Answer: resolve.Answer{Digest: judged.Digest(), Source: verdict.FromRefresh, ResolvedAt: subject.service.Now()}}
		}
	}
	return below.Ask(ctx, subject, want)
}

// judgedFor is a tag with the digest that the subject's refresh has for it, or zero.
func (s *Subject) judgedFor(ref image.Ref) image.Ref {
	if s.Refresh == nil || ref.IsPinned() {
		return image.Ref{}
	}
	tag, _ := ref.Tagged()
	if d := s.Refresh.DigestOf(tag); d != "" {
		return tag.Pin(d)
	}
	return image.Ref{}
}
