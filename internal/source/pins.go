package source

import (
	"context"
	"slices"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// Pins returns those of the subject's revision that are in memory, and reports whether it can have no others.
func (s *Subject) Pins() (pins pin.Pins, areAll bool) {
	switch {
	case s.listed != nil:
		return s.listed.Pins, true
	case s.owner.Kind == "":
		return nil, true
	}
	return s.service.Pins.byName(s.owner)
}

// HasPods reports whether a pod of the subject's revision names a digest in its repository, or runs it.
func (s *Subject) HasPods(pinned image.Ref) bool {
	pods := s.siblings
	if pods == nil && s.controller.Kind != "" {
		pods, _ = s.service.Inventory.PodsOf(s.controller)
	}
	for _, g := range pods {
		for i, img := range g.Images {
			ref, _ := image.Parse(img.Written)
			isReported := slices.ContainsFunc(g.Statuses[i].Reports, func(r inventory.Report) bool { return r.Digest == pinned.Digest() })
			if ref.Name() == pinned.Name() && (ref.Digest() == pinned.Digest() || isReported) {
				return true
			}
		}
	}
	return false
}

func answerOf(pins pin.Pins, ref image.Ref) (resolve.Answer, bool) {
	if p := pins.Find(ref); p != nil {
		return resolve.Answer{Digest: p.Digest, Source: verdict.FromPin}, true
	}
	return resolve.Answer{}, false
}

// listedPins is a revision in a snapshot: its pins, or else what its next pod would inherit.
type listedPins struct{}

func (listedPins) Peek(subject *Subject, ref image.Ref, _ Sources) (resolve.Answer, bool) {
	return answerOf(subject.listed.Pins, ref)
}

func (listedPins) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	if subject.Offline {
		return below.Ask(ctx, subject, want)
	}
	switch answer, _, err := subject.inherit(ctx, want, subject.listed); {
	case err != nil:
		return Choice{Answer: resolve.Answer{Problem: problemOf(err)}}
	case answer.Digest != "":
		return Choice{Answer: answer}
	}
	return below.Ask(ctx, subject, want)
}

// heldPins is the pins of a subject that makes none. If there is no pin, the cache will do.
type heldPins struct{ *Store }

func (heldPins) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	pins, areAll := subject.Pins()
	if answer, ok := answerOf(pins, ref); ok || !areAll {
		return answer, ok
	}
	return below.Peek(subject, ref)
}

func (p heldPins) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	if _, areAll := subject.Pins(); !areAll {
		a := p.newAttempt(ctx, subject, want, below)
		if _, answer, err := a.find(ctx); answer.Digest != "" {
			return Choice{Answer: answer}
		} else if isUnanswered(err) {
			return Choice{Answer: resolve.Answer{Problem: a.unknown()}}
		}
	}
	return below.Ask(ctx, subject, want)
}

// newPins is the pins of a subject that makes those which are missing. It gets no answer from the cache.
type newPins struct{ *Store }

func (p newPins) Peek(subject *Subject, ref image.Ref, _ Sources) (resolve.Answer, bool) {
	return answerOf(p.confirmed(subject.owner), ref)
}

func (p newPins) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	want.Ref, _ = want.Tagged()
	a := p.newAttempt(ctx, subject, want, below)
	return a.share(ctx, a.choose)
}

// typedDigests gives no digest. It has a revision remember that a lock covers one which its
// template spells out, or that it has started with it, as the pin of a tag would.
type typedDigests struct{ *Store }

func (typedDigests) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	if ref.IsPinned() && (subject.Rules.RequireLock || subject.Locks.Locks(subject.Rules.Namespace).Covering(ref) != nil) {
		if pins, _ := subject.Pins(); !pins.WereLocked(ref) {
			return resolve.Answer{}, false
		}
	}
	if ref.IsPinned() && subject.Rules.HasStartRule(ref) {
		if pins, _ := subject.Pins(); !pins.Have(ref) {
			return resolve.Answer{}, false
		}
	}
	return below.Peek(subject, ref)
}

func (t typedDigests) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	if !want.IsPinned() {
		return below.Ask(ctx, subject, want)
	}
	a := t.newAttempt(ctx, subject, want, below)
	return a.share(ctx, a.noteTyped)
}
