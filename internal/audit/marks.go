package audit

import (
	"context"
	"slices"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// mark answers an audit's three questions about one image.
func (e *workloadScan) mark(ctx context.Context, revision *inventory.Revision, pod *inventory.Template, img workload.Image, read policy.Reading) AuditedImage {
	row := AuditedImage{Workload: e.Workload.Workload, Container: img.Key(), Image: img.Written}
	if read.Malformed == nil {
		row.Image, row.Registry, row.Digest = withoutDigest(read.Ref), read.Ref.Host(), read.Ref.Digest()
	}
	question := judge.Request{Subject: e.subject(pod, revision), Form: judge.FinalPod, Images: []workload.Image{img}, BreakGlass: pod.BreakGlass}
	question.Subject.Offline = e.Offline || !read.Ref.IsPinned()
	ruling := &judge.Ruling{Exempt: true}
	if judged := e.Core.Judge.Decide(ctx, &question); judged.Exemption == verdict.BreakGlass {
		row.BreakGlass = pod.BreakGlass
	} else if ruling = &judged.Rulings[0]; ruling.Exception != nil {
		row.Exception = ruling.Exception.Name
	}
	row.Pinned, row.Signed, row.Locked = pinnedMark(read), e.signedMark(ruling, read), e.lockedMark(&question.Subject, img, read)
	if row.BreakGlass != "" || row.Exception != "" {
		for _, m := range []*Mark{&row.Pinned, &row.Signed, &row.Locked} {
			if m.State == No || m.State == Unknown {
				*m = Mark{State: Excepted}
			}
		}
	}
	if row.Exception == "" && ruling.Waivers != nil {
		row.Exception = ruling.Waivers[0].Exception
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

func (e *workloadScan) signedMark(r *judge.Ruling, read policy.Reading) Mark {
	isVerify := func(name verdict.RuleName) bool {
		return slices.ContainsFunc(e.policy.Scoped(policy.VerifyKey), func(rule *policy.ScopedRule) bool { return rule.Name == name })
	}
	i := slices.IndexFunc(r.Findings, func(f verdict.Finding) bool { return isVerify(f.Rule) })
	switch {
	case read.Malformed != nil || !e.rules.MustVerify(read.Ref):
		return Mark{State: NotRequired}
	case !read.Ref.IsPinned(): // a signature on what the tag names now proves nothing about the pod
		return Mark{No, "not pinned"}
	case i >= 0 && r.Findings[i].Reason == image.Unverified:
		return Mark{State: No}
	case i >= 0:
		e.addGap(verdict.Finding{Container: r.Place.Key(), Image: r.Place.Written, Reason: r.Findings[i].Reason, Message: r.Findings[i].Message})
		return Mark{Unknown, string(r.Findings[i].Reason)}
	case r.Exempt || slices.ContainsFunc(r.Waivers, func(w verdict.Waiver) bool { return isVerify(w.Rule) }):
		return Mark{State: Excepted}
	case r.Signer() != "":
		return Mark{Yes, r.Signer()}
	case e.checkRegistry(read.Ref) != nil:
		return Mark{Unknown, "registry not allowed"}
	}
	return Mark{Unknown, "offline"}
}

// lockedMark does not wait for requireLock: a lock that lists a tag expects its digest.
func (e *workloadScan) lockedMark(subject *source.Subject, img workload.Image, read policy.Reading) Mark {
	held := e.namespace.Locks
	if !e.hasLocks || held.IsPartial {
		return Mark{Unknown, "locks not read"}
	}
	if written := policy.AsWritten(img.Written).Ref; written.IsPinned() {
		if covering := held.Covering(written); covering != nil {
			return Mark{Yes, covering.Name}
		}
		if pins, _ := subject.Pins(); pins.WereLocked(written) {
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
