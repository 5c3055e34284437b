package judge

import (
	"context"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
)

// Locks is the Rule of the policy's requireLock. A digest passes if a lock lists it, or
// once did for the pod's revision.
type Locks struct{}

// Covers implements Rule.
func (Locks) Covers(rules *policy.Rules, _ image.Ref) bool { return rules.RequireLock }

// NeedsProof implements Rule.
func (Locks) NeedsProof() bool { return true }

// Peek implements Rule. It refuses nothing, as a new lock may not have arrived.
func (Locks) Peek(subject *source.Subject, ref image.Ref, answer *resolve.Answer) (Check, bool) {
	if subject.Locks == nil {
		return Check{Unchecked: "requireLock is applied only with --lock"}, true
	}
	pinned := ref.Pin(answer.Digest)
	if held, _ := subject.Locks.Peek(subject.Rules.Namespace); answer.Lock != "" || held.Covering(pinned) != nil {
		return Check{}, true
	}
	was, _ := subject.WasLocked(pinned)
	return Check{}, was
}

// Ask implements Rule.
func (Locks) Ask(ctx context.Context, subject *source.Subject, ref image.Ref, answer *resolve.Answer) Check {
	pinned := ref.Pin(answer.Digest)
	held, err := subject.ReadLocks(ctx)
	was, isKnown := subject.WasLocked(pinned)
	switch {
	case was || held.Covering(pinned) != nil:
		return Check{}
	case err != nil || !isKnown:
		return Check{Problem: image.Problemf(image.Unavailable, "a lock is required, and the API server has not told pinner the namespace's locks and pins; try again")}
	}
	return Check{Problem: held.Refusal(pinned)}
}

// keepUnlockedTags sees to it that /validate learns a tag that no lock covers. Without its
// tag, the digest might pass as that of another.
func keepUnlockedTags(req *Request, rulings []Ruling) {
	for i := range rulings {
		if r := &rulings[i]; r.HasDigest() {
			_, isCovered := Locks{}.Peek(&req.Subject, r.Ref, r.Answer)
			r.KeepsTag = !isCovered
		}
	}
}
