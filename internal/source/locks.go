package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/verdict"
)

// locks are those of the subject's namespace. The watch may be a moment behind kubectl apply, so
// they are read afresh before a refusal, and before an answer that a revision will keep.
type locks struct{}

func (locks) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	if subject.Locks == nil {
		return below.Peek(subject, ref)
	}
	held, isLoaded := subject.Locks.Peek(subject.Rules.Namespace)
	answer := answerFrom(held, ref)
	switch {
	case !isLoaded, answer.Problem != nil, answer.Digest == "" && subject.Rules.RequireLock, answer.Digest != "" && subject.Platform != "":
		return resolve.Answer{}, false
	case answer.Digest != "":
		return answer, true
	}
	return below.Peek(subject, ref)
}

func (locks) Ask(ctx context.Context, subject *Subject, ref image.Ref, below Sources) resolve.Answer {
	if subject.Locks == nil {
		return below.Ask(ctx, subject, ref)
	}
	held, isLoaded := subject.Locks.Peek(subject.Rules.Namespace)
	isFresh := !isLoaded || subject.Rules.RequireLock || answerFrom(held, ref).Problem != nil || subject.owner.Kind != "" && subject.MayPin
	var err error
	if isFresh {
		held, err = subject.ReadLocks(ctx)
	}
	answer := answerFrom(held, ref)
	switch {
	case answer.Digest != "" && subject.Platform != "": // only a registry knows its child
		return below.Ask(ctx, subject, ref.Pin(answer.Digest))
	case answer.Digest != "" || answer.Problem != nil:
		return answer
	}
	answer, ok := below.Peek(subject, ref)
	if !ok {
		answer = below.Ask(ctx, subject, ref)
	}
	switch {
	case err != nil && !isLoaded:
		answer.Warnings = append(slices.Clip(answer.Warnings), "the namespace's locks could not be read, so none was applied")
	case answer.Problem == nil || err != nil:
	case subject.Rules.RequireLock: // that is the first thing to mend, whatever the registry says
		return resolve.Answer{Problem: held.Refusal(ref)}
	case !isFresh && subject.isAdmission:
		if held, _ = subject.ReadLocks(ctx); answerFrom(held, ref).Digest != "" {
			return answerFrom(held, ref)
		}
	}
	return answer
}

func answerFrom(held lock.Locks, ref image.Ref) resolve.Answer {
	if len(held.All) == 0 || ref.IsPinned() {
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
	if held, _ := s.Locks.Peek(s.Rules.Namespace); held.Missing != "" && !s.Rules.RequireLock {
		return held, nil // a cluster without locks pays nothing for them
	}
	if deadline, ok := ctx.Deadline(); ok { // the registry may need the rest
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/3)
		defer cancel()
	}
	held, err := s.Locks.Read(ctx, s.Rules.Namespace)
	if err != nil {
		held, _ = s.Locks.Peek(s.Rules.Namespace)
	}
	return held, err
}

// WasLocked reports whether a lock has once covered a digest in the subject's revision.
// isKnown is false until the pins have been listed.
func (s *Subject) WasLocked(pinned image.Ref) (was, isKnown bool) {
	switch {
	case s.LockedBefore != nil:
		return s.LockedBefore(pinned), true
	case s.owner.Kind == "":
		return false, true
	}
	return s.store.WasLocked(s.owner, pinned), s.store.IsLoaded()
}

// lockOf is for a digest that did not come from the sources, such as an adopted one.
func (s *Subject) lockOf(pinned image.Ref) string {
	if s.Locks == nil {
		return ""
	}
	if held, _ := s.Locks.Peek(s.Rules.Namespace); held.Covering(pinned) != nil {
		return held.Covering(pinned).Name
	}
	return ""
}

// typedDigests gives no digest. It has a revision remember that a lock covers one which
// its template spells out, as the pin of a tag would.
type typedDigests struct{ store *revision.Store }

func (t typedDigests) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	if !subject.MayPin || !ref.IsPinned() || subject.Locks == nil {
		return below.Peek(subject, ref)
	}
	held, _ := subject.Locks.Peek(subject.Rules.Namespace)
	if (subject.Rules.RequireLock || held.Covering(ref) != nil) && !t.store.WasLocked(subject.owner, ref) {
		return resolve.Answer{}, false
	}
	return below.Peek(subject, ref)
}

func (t typedDigests) Ask(ctx context.Context, subject *Subject, ref image.Ref, below Sources) resolve.Answer {
	if !ref.IsPinned() {
		return below.Ask(ctx, subject, ref)
	}
	answer, _ := given(subject, ref)
	held, _ := subject.Locks.Peek(subject.Rules.Namespace)
	if held.Covering(ref) == nil {
		held, _ = subject.ReadLocks(ctx)
	}
	if l := held.Covering(ref); l != nil && t.store.RememberTyped(ctx, subject.owner, ref, l) != nil && subject.Rules.RequireLock {
		answer.Warnings = []string{fmt.Sprintf("pinner could not note that the lock %s covers this revision, which may not scale once the lock changes", image.Quote(l.Name))}
	}
	return answer
}

// frozen is the only source of a subject that may use nothing but its locks.
func frozen(subject *Subject, ref image.Ref) (resolve.Answer, bool) {
	held, _ := subject.Locks.Peek(subject.Rules.Namespace)
	if ref.IsPinned() && held.Covering(ref) != nil {
		return given(subject, ref)
	}
	if answer := answerFrom(held, ref); answer.Digest != "" {
		return answer, true
	}
	return resolve.Answer{Problem: held.Refusal(ref)}, true
}
