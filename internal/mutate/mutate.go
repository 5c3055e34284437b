// Package mutate answers /mutate: it turns the judge's digests into a JSON
// patch. It never denies. What it may not or cannot pin it leaves for /validate,
// so a forbidden tag is never laundered into a digest.
package mutate

import (
	"context"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Mutation is the answer to one request. Patch is nil if nothing changes.
type Mutation struct {
	verdict.Outcome
	Patch    []byte
	Warnings []string
}

// Room adds the memory for a usual patch.
type Room struct {
	judge.Room
	patch [1 << 10]byte
}

// Review pins the images that a request sets in a pod. Templates are never
// touched: their controllers, and GitOps tools, would undo that without end.
func Review(ctx context.Context, c *core.Core, pol *policy.Policy, req *workload.Request, room *Room) Mutation {
	m := Mutation{Outcome: verdict.Untouched()}
	if kind, ok := req.Workload(); !ok || kind != workload.Pod {
		return m
	}
	question := room.Hold(judge.Request{
		Subject:     c.Lookups.Request(pol.For(req.Namespace), workload.Pod, req),
		Form:        judge.SubmittedPod,
		Images:      req.Changed(workload.Pod),
		OnlyChanged: true,
		Pinning:     true,
		IsMirrorPod: req.IsMirrorPod(),
		BreakGlass:  workload.Pod.BreakGlass(req.Object),
	})
	question.Subject.MakePins()
	judged := c.Judge.Decide(ctx, question)
	if judged.Rulings == nil {
		return Mutation{Outcome: judged.Outcome}
	}
	m.Images = judged.Images
	m.NamespaceRule = judged.NamespaceRule
	tags := writeImages(req.Object, &question.Subject, judged.Rulings, m.Images)
	var failure image.Reason
	for i := range judged.Rulings {
		if answer := judged.Rulings[i].Answer; answer != nil && answer.Problem != nil && c.Lookups.Inventory != nil {
			failure = answer.Problem.Reason // only a watcher reads it
		}
	}
	if m.Patch = patch(room.patch[:0], req, question.Images, m.Images, tags, failure); m.Patch != nil {
		m.Result, m.Action = verdict.Pinned, verdict.Patch
	}
	if judged.Reason != "" {
		m.Result, m.Reason = judged.Result, judged.Reason
	}
	for _, f := range judged.Findings {
		// The backstop can refuse the pod before /validate gives the cause.
		if (f.Rule == "" && f.Reason != image.InvalidReference || f.Reason.IsLookupFailure() || f.Reason == image.TooNew) && f.Action != verdict.Audit {
			m.Warnings = append(m.Warnings, f.Message)
		}
	}
	m.Warnings = append(m.Warnings, judged.Notes...)
	return m
}

// writeImages gives each entry the string that the pod is to have. It returns a
// note for each string that leaves out its tag.
func writeImages(pod *workload.Object, subject *source.Subject, rulings []judge.Ruling, entries []verdict.Image) []note {
	var spellings image.Spellings
	if len(pod.Spec.ImagePullSecrets) > 0 { // a node matches them to the host as it is spelled
		spellings = workload.Spellings(pod.Spec.Images())
	}
	dropTags := subject.Rules.Policy.PinnedForm == policy.DigestOnly && tagsFitInNotes(pod, rulings)
	var tags []note
	for i := range rulings {
		r := &rulings[i]
		switch {
		case r.Restored:
			entries[i].Pinned = r.Place.Stored
			if r.Place.StoredNote != "" { // kubectl replace drops the annotation
				tags = append(tags, note{r.Place.Key(), r.Place.StoredNote})
			}
		case !r.HasDigest():
		// /validate must learn a tag that no lock covers. Without it, the digest might pass as that of another.
		case dropTags && r.Ref.Tag() != "" && (!subject.Rules.RequireLock || subject.IsLocked(r.Ref, &r.Answer.Answer)):
			entries[i].Pinned = spellings.Format(r.Pinned().WithoutTag(), r.Place.Written)
			tags = append(tags, note{r.Place.Key(), r.Pinned().String()})
		default:
			entries[i].Pinned = spellings.Format(r.Pinned(), r.Place.Written)
		}
	}
	return tags
}

// tagsFitInNotes reports whether every tag can be noted. Without its note, applying
// the manifest again would restart a container, so such a pod keeps its tags.
func tagsFitInNotes(pod *workload.Object, rulings []judge.Ruling) bool {
	const punctuation = len(`"":":latest@",`)
	size := len(pod.Annotations().PinnedImages) + len("{}")
	for i := range rulings {
		if r := &rulings[i]; r.HasDigest() {
			size += len(r.Place.Key()) + len(r.Ref.Name()) + len(r.Ref.Tag()) + len(r.Answer.Digest) + punctuation
		} else {
			size += len(r.Place.Key()) + len(r.Place.StoredNote) + punctuation
		}
	}
	return size <= workload.MaxNotesSize
}
