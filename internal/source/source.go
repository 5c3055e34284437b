package source

import (
	"context"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// Choice is the digest for one reference, or the Problem that there is none.
type Choice struct {
	resolve.Answer
	// Findings are those of a server that has judged the reference itself.
	Findings []verdict.Finding
	// Replaces is set if the revision's pin has that digest, which is gone.
	Replaces digest.Digest

	// draft is what Commit has to store or report, or nil.
	draft *draft
	// doubt, if set, says why the digest must not become a pin.
	doubt error
}

// IsUncommitted reports whether Commit has something to do for the choice.
func (c *Choice) IsUncommitted() bool { return c.draft != nil }

// Want is a reference that needs a digest.
type Want struct {
	image.Ref
	// Original is the reference before any rewrite.
	Original image.Ref
}

// Source is one place that knows digests. Both methods get the sources below it.
type Source interface {
	// Peek answers from memory, and reports false if the answer takes waiting.
	Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool)
	// Ask answers by the time that ctx ends. It is called only after Peek has failed.
	Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice
}

// Sources are asked in order. If none knows, the answer has no digest and no problem.
type Sources []Source

// Peek answers from memory, and reports false if the answer takes waiting.
func (s Sources) Peek(subject *Subject, ref image.Ref) (resolve.Answer, bool) {
	if len(s) == 0 {
		return resolve.Answer{}, true
	}
	return s[0].Peek(subject, ref, s[1:])
}

// Ask answers by the time that ctx ends.
func (s Sources) Ask(ctx context.Context, subject *Subject, want Want) Choice {
	if answer, ok := s.Peek(subject, want.Ref); ok {
		return Choice{Answer: answer}
	}
	return s[0].Ask(ctx, subject, want, s[1:])
}

// Known is a Source that has all its answers in memory.
type Known func(subject *Subject, ref image.Ref) (resolve.Answer, bool)

// Peek implements Source.
func (k Known) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	if answer, ok := k(subject, ref); ok {
		return answer, true
	}
	return below.Peek(subject, ref)
}

// Ask implements Source.
func (k Known) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	return below.Ask(ctx, subject, want)
}

// given is the digest in the reference itself. Only a registry knows its child for a platform.
func given(subject *Subject, ref image.Ref) (resolve.Answer, bool) {
	return resolve.Answer{Digest: ref.Digest(), Source: verdict.Given}, ref.IsPinned() && subject.Platform == "" && (!subject.IsStranger || !subject.Rules.MustVerify(ref) && !subject.Rules.HasImageRule(ref))
}

// registries is the cache, and behind it the mirrors and the registry. It is the last source.
type registries struct{ resolver *resolve.Resolver }

func (r registries) Peek(subject *Subject, ref image.Ref, _ Sources) (resolve.Answer, bool) {
	if subject.Offline {
		return resolve.Answer{}, true
	}
	return r.resolver.Cached(subject.Query(ref))
}

// stalePause spaces the tries at a fresh answer, so that they alone do not have a repository cut off within a short fault.
const stalePause = time.Second

// Ask uses all its time before it gives a stale answer that a revision will keep.
func (r registries) Ask(ctx context.Context, subject *Subject, want Want, _ Sources) Choice {
	for {
		answer := r.resolver.Resolve(ctx, subject.Query(want.Ref))
		if deadline, _ := ctx.Deadline(); !subject.isForPin || answer.Source != verdict.Stale || time.Until(deadline) < stalePause*5/4 {
			return Choice{Answer: answer}
		}
		time.Sleep(stalePause)
	}
}
