package source

import (
	"context"
	"slices"
	"time"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// locks are those of the subject's namespace. The watch may be a moment behind kubectl apply, so
// they are read afresh before a refusal, and before an answer that a revision will keep.
type locks struct{}

func (locks) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	if subject.Locks == nil {
		return below.Peek(subject, ref)
	}
	held := subject.Locks.Locks(subject.Rules.Namespace)
	answer := answerFrom(held, ref)
	switch {
	case held.AreInDoubt(), subject.isForPin, answer.Problem != nil, answer.Digest == "" && subject.Rules.RequireLock, answer.Digest != "" && subject.Platform != "":
		return resolve.Answer{}, false
	case answer.Digest != "":
		return answer, true
	}
	return below.Peek(subject, ref)
}

func (locks) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	if subject.Locks == nil {
		return below.Ask(ctx, subject, want)
	}
	held := subject.Locks.Locks(subject.Rules.Namespace)
	isFresh := held.AreInDoubt() || subject.isForPin || subject.Rules.RequireLock || answerFrom(held, want.Ref).Problem != nil
	var err error
	if isFresh {
		held, err = subject.ReadLocks(ctx)
	}
	answer := answerFrom(held, want.Ref)
	switch {
	case err != nil && held.AreInDoubt() && subject.isForPin:
		return Choice{Answer: resolve.Answer{Problem: image.Problemf(image.Unavailable, "a new revision must obey the namespace's locks, which are not known: %s", held.Doubt)}}
	case answer.Digest != "" && subject.Platform != "": // only a registry knows its child
		return below.Ask(ctx, subject, Want{Ref: want.Pin(answer.Digest)})
	case answer.Digest != "" || answer.Problem != nil:
		return Choice{Answer: answer}
	}
	choice := below.Ask(ctx, subject, want)
	switch {
	case err != nil && held.IsPartial:
		choice.Warnings = append(slices.Clip(choice.Warnings), "the namespace's locks could not be read, so none was applied")
	case err != nil && held.Doubt != "": // it had none when it was last listed, but one may have come
		choice.doubt = ownError("the namespace's locks are not known: " + held.Doubt)
	case choice.Problem == nil || err != nil:
	case subject.Rules.RequireLock && subject.Rules.Waiver("", image.NotLocked, want.Ref, subject.service.Now()) == nil:
		choice.Problem = held.Refusal(want.Ref) // that is the first thing to mend, whatever the registry says
	case !isFresh && subject.isReview:
		if held, _ = subject.ReadLocks(ctx); answerFrom(held, want.Ref).Digest != "" {
			return Choice{Answer: answerFrom(held, want.Ref)}
		}
	}
	return choice
}

func answerFrom(held lock.Locks, ref image.Ref) resolve.Answer {
	if ref.IsPinned() {
		return resolve.Answer{}
	}
	d, from, conflict := held.Find(ref)
	if from == nil {
		return resolve.Answer{Problem: conflict}
	}
	return resolve.Answer{Digest: d, Source: verdict.FromLock, Lock: from.Name, ResolvedAt: time.Now()}
}

// ReadLocks asks the API server. If that fails, it returns the locks in memory, and the error.
func (s *Subject) ReadLocks(ctx context.Context) (lock.Locks, error) {
	if held := s.Locks.Locks(s.Rules.Namespace); held.Missing != "" && held.Doubt == "" && !s.Rules.RequireLock {
		return held, nil // a cluster without locks pays nothing for them
	}
	if deadline, ok := ctx.Deadline(); ok { // the registry may need the rest
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/3)
		defer cancel()
	}
	held, err := s.Locks.ReadLocks(ctx, s.Rules.Namespace)
	if err != nil {
		held = s.Locks.Locks(s.Rules.Namespace)
	}
	return held, err
}

// IsLocked reports, from memory, whether a lock covers an answer's digest, or once did in the subject's revision.
func (s *Subject) IsLocked(ref image.Ref, answer *resolve.Answer) bool {
	if s.Locks == nil {
		return false
	}
	pinned := ref.Pin(answer.Digest)
	if pins, _ := s.Pins(); answer.Lock != "" || pins.WereLocked(pinned) {
		return true
	}
	held := s.Locks.Locks(s.Rules.Namespace)
	return !held.AreInDoubt() && held.Covering(pinned) != nil
}

// WasLocked asks the API server whether the revision's pin was made under a lock, if the watch of
// pins is broken. Another replica may then have made one that is not in memory.
func (s *Subject) WasLocked(ctx context.Context, pinned image.Ref) bool {
	store := s.service.Pins
	if s.owner.Kind == "" || store.Inventory.State(inventory.Pins).Err == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r, err := store.readRevision(ctx, s.owner)
	tagged, _ := pinned.Tagged()
	return err == nil && slices.ContainsFunc([]image.Ref{tagged, pinned}, func(ref image.Ref) bool {
		object, err := kube.Get[pin.Object](ctx, store.Cluster, pin.Resource, s.owner.Namespace, r.PinName(ref.String()))
		return err == nil && object.Pin() != nil && !object.Pin().IsOrphan && pin.Pins{object.Pin()}.WereLocked(pinned)
	})
}

// frozen is the only source of a subject that may use nothing but its locks.
func frozen(subject *Subject, ref image.Ref) (resolve.Answer, bool) {
	held := subject.Locks.Locks(subject.Rules.Namespace)
	if ref.IsPinned() && held.Covering(ref) != nil {
		return given(subject, ref)
	}
	if answer := answerFrom(held, ref); answer.Digest != "" {
		return answer, true
	}
	return resolve.Answer{Problem: held.Refusal(ref)}, true
}
