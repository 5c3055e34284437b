package audit

import (
	"context"
	"slices"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// mark answers an audit's three questions about one image. The judge stops at an image's
// first problem, so each rule is put to it alone: a denied digest may well be signed.
func (e *workloadScan) mark(ctx context.Context, rev revisionID, pod *podInputs, img workload.Image, read policy.Reading) AuditedImage {
	row := AuditedImage{ID: e.id, Container: img.Key(), Image: img.Written}
	if read.Malformed == nil {
		row.Image = withoutDigest(read.Ref)
		row.Registry = read.Ref.Host()
		row.Digest = read.Ref.Digest()
	}
	question := judge.Request{Subject: e.subjectIn(rev, pod), Form: judge.FinalPod, Images: []workload.Image{{Written: img.Written}}, BreakGlass: pod.breakGlass}

	// The whole judge says which exception counts. It needs no lookup for that.
	offline := question
	offline.Subject.Offline = true
	if judged := e.Judge.Decide(ctx, &offline); judged.Exemption == verdict.BreakGlass {
		row.BreakGlass = pod.breakGlass
	} else if exception := judged.Rulings[0].Exception; exception != nil {
		row.Exception = exception.Name
	}

	row.Pinned = pinnedMark(read)
	row.Signed = e.signedMark(ctx, question, &row, read)
	row.Locked = e.lockedMark(question, read)
	if row.BreakGlass != "" || row.Exception != "" {
		for _, m := range []*Mark{&row.Pinned, &row.Signed, &row.Locked} {
			if m.State == No || m.State == Unknown {
				*m = Mark{State: Excepted}
			}
		}
	}
	return row
}

func pinnedMark(read policy.Reading) Mark {
	switch {
	case read.Malformed != nil:
		return Mark{No, "malformed"}
	case !read.Ref.IsPinned():
		return Mark{State: No}
	}
	return Mark{State: Yes}
}

func (e *workloadScan) signedMark(ctx context.Context, question judge.Request, row *AuditedImage, read policy.Reading) Mark {
	rule := judge.Signatures{Verifier: e.Verifier}
	switch {
	case read.Malformed != nil || !rule.Covers(e.rules, read.Ref):
		return Mark{State: NotRequired}
	case !read.Ref.IsPinned(): // a signature on what the tag names now proves nothing about the pod
		return Mark{No, "not pinned"}
	}
	alone := *e.Judge
	alone.DigestRules = []judge.Rule{rule}
	rulings := alone.Decide(ctx, &question).Rulings
	if len(rulings) == 0 || rulings[0].Exempt {
		return Mark{State: Excepted}
	}
	r := rulings[0]
	switch {
	case r.Problem == nil && r.Unchecked == "":
		return Mark{Yes, r.Signer}
	case r.Problem == nil:
		return Mark{Unknown, "offline"}
	case r.Problem.Reason == image.Unverified:
		return Mark{State: No}
	case r.Stage == judge.ReferenceRules:
		return Mark{Unknown, "registry not allowed"}
	default:
		isDenied := slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Container == row.Container && f.Reason == r.Problem.Reason })
		if !isDenied {
			e.unchecked(row.Container, r.Place.Written, r.Ref, r.Problem)
		}
		return Mark{Unknown, string(r.Problem.Reason)}
	}
}

// lockedMark does not wait for requireLock: a lock that lists a tag expects its digest.
func (e *workloadScan) lockedMark(question judge.Request, read policy.Reading) Mark {
	if e.locks.listing == unread {
		return Mark{Unknown, "locks not read"}
	}
	held := e.locks.in(e.id.Namespace)
	if written := policy.AsWritten(question.Images[0].Written).Ref; written.IsPinned() {
		if covering := held.Covering(written); covering != nil {
			return Mark{Yes, covering.Name}
		}
		if was, _ := question.Subject.WasLocked(written); was {
			return Mark{Yes, "an earlier lock"}
		}
	}
	_, from, conflict := held.Find(read.Ref)
	switch {
	case from == nil && conflict == nil && !e.rules.RequireLock:
		return Mark{State: NotRequired}
	case !read.Ref.IsPinned():
		return Mark{No, "not pinned"}
	case conflict != nil:
		return Mark{No, "locks disagree"}
	case from != nil:
		return Mark{No, "off-lock"}
	}
	return Mark{No, "not listed"}
}
