package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// keptFor is how long a pin is taken on trust after it was made or checked.
	keptFor = 5 * time.Second
	// gonePatience is how long a pod waits to hear whether its digest is gone, and how old that answer may be.
	gonePatience = time.Second
)

// gonePins asks whether the registry still has a pin's digest, for a revision in which no pod runs. Such a
// pod is all that the revision has, and the watcher's repair could come too late: there may be no leader,
// or the registry may fail meanwhile. No running pod is left with the other build.
type gonePins struct{}

func (gonePins) Peek(subject *Subject, ref image.Ref, below Sources) (resolve.Answer, bool) {
	answer, ok := below.Peek(subject, ref)
	return answer, ok && !subject.mustCheck(ref, &answer)
}

func (gonePins) Ask(ctx context.Context, subject *Subject, want Want, below Sources) Choice {
	kept := below.Ask(ctx, subject, want)
	pins, _ := subject.Pins()
	old := pins.Find(want.Ref)
	if old == nil || old.Digest != kept.Digest || !subject.mustCheck(want.Ref, &kept.Answer) {
		return kept
	}
	if want.Ref = old.Image; subject.service.Now().Sub(old.ResolvedAt()) > keptFor {
		if next := subject.successorOf(ctx, old, want); next.Digest != "" {
			return next
		}
	}
	subject.noteKept()
	return kept
}

// noteKept spares the revision's next pods the check.
func (s *Subject) noteKept() {
	if s.listed == nil && !s.DryRun {
		s.service.Pins.kept.Put(s.owner, struct{}{}, keptFor)
	}
}

// TrustPins has a subject get its revision's pins, whether or not the registry still has their digests.
func (s *Subject) TrustPins() { s.checksPins = false }

// isDueForCheck reports whether no pod of an owner's revision runs, and its pins have not just been checked.
func (s *Store) isDueForCheck(owner pin.Owner) bool {
	if !s.Inventory.RunsNoPod(owner) {
		return false
	}
	_, isKept := s.kept.Get(owner)
	return !isKept
}

// mustCheck reports whether an answer is a pin that would give way if its digest were gone.
func (s *Subject) mustCheck(ref image.Ref, answer *resolve.Answer) bool {
	return s.checksPins && answer.Source == verdict.FromPin && !s.Offline && s.MayReplaceGone(ref)
}

// MayReplaceGone reports whether a pin of the tag gives way once its digest is gone. It does
// not where a person has chosen the digest, or only a mirror can be asked.
func (s *Subject) MayReplaceGone(tag image.Ref) bool {
	pol := s.Rules.Policy
	if !pol.RevisionPins.Enabled || pol.RevisionPins.WhenGone == policy.Keep || pol.Watch.Period() == 0 || s.Rules.RequireLock || pol.Host(tag.Host()).MirrorsOnly || s.Locks == nil {
		return false
	}
	held := s.Locks.Locks(s.Rules.Namespace)
	_, covering, conflict := held.Find(tag)
	return !held.AreInDoubt() && covering == nil && conflict == nil
}

// successorOf is what a new revision would get, if the pin's digest is gone. Otherwise it has no digest.
func (s *Subject) successorOf(ctx context.Context, old *pin.Pin, want Want) Choice {
	fresh := *s
	if fresh.Refresh = nil; s.isReview {
		fresh.Freshness = resolve.Freshness{MaxAge: gonePatience}
	}
	var d *draft
	if s.listed == nil {
		d = &draft{attempt: s.service.Pins.newAttempt(ctx, s, want, s.service.unowned)}
	}
	ctx, cancel := s.WithHalfOfItsTime(ctx)
	defer cancel()
	if !fresh.isGone(ctx, old) {
		return Choice{}
	}
	if d != nil {
		var err error
		if d.revision, _, err = d.find(ctx); err != nil {
			return Choice{}
		}
		fresh.isForPin, fresh.WorkloadName = true, d.revision.top.Name
	}
	next := s.service.unowned.Ask(ctx, &fresh, want)
	if next.Digest == "" || next.Digest == old.Digest || next.Lock != "" || next.doubt != nil || fresh.hasLeft(old, next.Digest) {
		return Choice{}
	}
	next.Warnings = append(slices.Clip(next.Warnings), fmt.Sprintf("the registry no longer has %s, and no pod of the revision runs, so it takes %s", old.Pinned(), next.Digest))
	if next.Replaces, next.draft = old.Digest, d; d != nil {
		d.prepare(d.revision, next.Answer)
		d.object.Metadata.Annotations.Replaces, d.object.Metadata.Annotations.ReplacedFor = old.Digest, pin.Gone
	}
	return next
}

// isGone asks about the tag first, so that one which has not moved costs one request.
func (s *Subject) isGone(ctx context.Context, p *pin.Pin) bool {
	if s.isReview {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, gonePatience)
		defer cancel()
	}
	if present := s.service.Resolver.Resolve(ctx, s.Query(p.Image)).Digest; present == "" || present == p.Digest {
		return false
	}
	problem := s.service.Resolver.Resolve(ctx, s.Query(p.Pinned().WithoutTag())).Problem
	return problem != nil && problem.Reason == image.NotFound
}

// hasLeft reports whether a later revision of the subject's workload has a digest for the pin's tag. A rollback
// is meant to get away from that, so its pod tries the old one, which a node may well still have.
func (s *Subject) hasLeft(old *pin.Pin, d digest.Digest) bool {
	return s.NamespacePins.FindPins(s.Rules.Namespace, func(p *pin.Pin) bool {
		isOfWorkload := p.Revision.Kind != workload.Job && p.Revision.IsNamedAfter(s.WorkloadName)
		return p.Pinned() == old.Image.Pin(d) && isOfWorkload && p.Revision != old.Revision && old.IsOlder(p)
	}) != nil
}

// KeepPin takes back a choice that Replaces a pin.
func (c *Choice) KeepPin() {
	if c.draft != nil {
		c.draft.subject.noteKept()
	}
	*c = Choice{Answer: resolve.Answer{Digest: c.Replaces, Source: verdict.FromPin}}
}
