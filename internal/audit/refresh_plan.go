package audit

import (
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// move is one tag of a workload: the digests that it has, and the one that a new revision would get.
type move struct {
	tag      image.Ref
	from     []digest.Digest
	ruling   *judge.Ruling
	template *inventory.Template
}

// differs returns a digest that a new revision would replace, or nothing.
func (m *move) differs() digest.Digest {
	if i := slices.IndexFunc(m.from, func(d digest.Digest) bool { return m.ruling.HasDigest() && d != m.ruling.Answer.Digest }); i >= 0 {
		return m.from[i]
	}
	return ""
}

// planRefresh asks the judge about a new revision. The tags that are not wanted keep their digests in it.
func (e *workloadScan) planRefresh(ctx context.Context, isWanted func(tag image.Ref) bool, isNamed bool) *Refresh {
	r := &Refresh{Workload: e.Workload.Workload, Result: RefreshPlanned, stamp: e.Stamp, note: workload.Refresh{UID: e.UID, Serial: e.LastSerial() + 1}}
	if e.Next != nil && !rollout.CanRoll(r.Workload) {
		r.Leave(RefreshCurrent, "each run takes the digests of its own time")
	} else if e.Next != nil && e.Next.Refresh.IsPending(e.LastSerial(), time.Now()) {
		r.Leave(RefreshCurrent, "it has just been refreshed")
	}
	if r.Result != RefreshPlanned {
		return r
	}
	pods := slices.DeleteFunc(e.nextPods(), func(p *nextPod) bool { return !e.isCurrent(p) })
	moves, verdicts := e.judgeNew(ctx, pods, nil, image.TooNew) // the rules on digests are asked only if something moves
	for _, m := range moves {
		if !isWanted(m.tag) && m.from != nil {
			r.note.Kept = append(r.note.Kept, m.tag.Pin(m.from[0]).String())
		}
	}
	if slices.ContainsFunc(moves, func(m *move) bool { return m.differs() != "" }) {
		moves, verdicts = e.judgeNew(ctx, pods, &workload.Refresh{Kept: r.note.Kept}, "")
	}
	r.note.Kept = nil
	var held *verdict.Hold
	for _, m := range moves {
		switch answer := m.ruling.Answer; {
		case m.differs() != "":
			r.Changes, r.note.Moved = append(r.Changes, Change{m.tag.String(), m.differs(), answer.Digest}), append(r.note.Moved, m.ruling.Pinned().String())
		case m.ruling.HasDigest():
			r.note.Kept = append(r.note.Kept, m.tag.Pin(answer.Digest).String())
		}
		if h := m.ruling.Answer.Held; h != nil && isWanted(m.tag) && m.from != nil && !slices.Contains(m.from, h.Digest) && (held == nil || h.Until.Before(held.Until)) {
			held, r.Due = h, h.Until
		}
	}
	if r.Changes == nil {
		r.leaveUnchanged(moves, held, isWanted)
		return r
	}
	e.checkRollable(r, moves, isWanted, isNamed)
	e.checkAdmitted(ctx, r, moves, verdicts)
	return r
}

// judgeNew returns the verdicts on the pods of a new revision, and its tags. refresh may be nil.
func (e *workloadScan) judgeNew(ctx context.Context, pods []*nextPod, refresh *workload.Refresh, only image.Reason) (moves []*move, verdicts []judge.Verdict) {
	for _, p := range pods {
		question := judge.Request{Subject: e.subject(&p.Template, nil), Form: judge.NextPod, Images: p.Images, BreakGlass: p.BreakGlass, MissingLabels: p.missingLabels, OnlyReason: only}
		// Break-glass would pass the pod with no lookup, but /mutate still pins it.
		question.Subject.Refresh, question.Pinning = refresh, e.rules.BreaksGlass(p.BreakGlass)
		judged := e.Core.Judge.Decide(ctx, &question)
		verdicts = append(verdicts, judged)
		for i := range judged.Rulings {
			r := &judged.Rulings[i]
			if r.Answer == nil || r.Ref.IsPinned() || r.Exception != nil {
				continue
			}
			tag, _ := r.Ref.Tagged()
			at := slices.IndexFunc(moves, func(m *move) bool { return m.tag == tag })
			if at < 0 {
				at, moves = len(moves), append(moves, &move{tag: tag, ruling: r, template: &p.Template})
			}
			moves[at].from = append(moves[at].from, e.presentDigests(ctx, p, r)...)
		}
	}
	return moves, verdicts
}

// presentDigests are those that the revision of a next pod has for an image: first what that pod would get, then what its pods name.
func (e *workloadScan) presentDigests(ctx context.Context, p *nextPod, r *judge.Ruling) (all []digest.Digest) {
	if p.revision != nil {
		subject := e.subject(&p.Template, p.revision)
		subject.TrustPins()
		choice := e.Core.Lookups.Choose(ctx, &subject, []source.Want{{Ref: r.Ref, Original: r.Original}})[0]
		if choice.Source == verdict.FromPin || choice.Source == verdict.Adopted || choice.Source == verdict.FromRefresh {
			all = append(all, choice.Digest)
		}
	}
	for _, g := range e.groups {
		for _, one := range g.Resolved() {
			if tag, _ := r.Ref.Tagged(); g.Revision == p.revision && !g.IsSuperseded && one.Tag == tag {
				all = append(all, one.Digest)
			}
		}
	}
	return all
}

// leaveUnchanged says why no tag has a digest to take.
func (r *Refresh) leaveUnchanged(moves []*move, held *verdict.Hold, isWanted func(image.Ref) bool) {
	for _, m := range moves {
		switch problem := m.ruling.Answer.Problem; {
		case problem == nil || m.from == nil || !isWanted(m.tag) || problem.Reason == image.TooNew:
		case problem.Reason.IsLookupFailure() || problem.Reason == image.Unauthorized || problem.Reason == image.RegistryNotAllowed:
			r.Leave(RefreshUnchecked, "image %s: %v", m.tag, problem)
		default:
			r.Leave(RefreshRefused, "image %s: %v", m.tag, problem)
		}
	}
	if held != nil {
		r.Leave(RefreshHeld, "%s; %s", held, verdict.HoldRemedy)
	}
	r.Leave(RefreshCurrent, "no tag or lock names another digest; pinner pin --update moves a digest that a template spells out")
}

// checkRollable leaves a workload that a refresh cannot move, or must not.
func (e *workloadScan) checkRollable(r *Refresh, moves []*move, isWanted func(image.Ref) bool, isNamed bool) {
	switch {
	case slices.Contains(e.Exempt, e.namespace.Name):
		r.Leave(RefreshLeft, "the webhooks skip its namespace")
	case !rollout.CanRoll(r.Workload):
		r.Leave(RefreshLeft, "only Deployments, StatefulSets, DaemonSets and Argo Rollouts are rolled; make it again")
	case e.Present == nil:
		r.Leave(RefreshLeft, "its template has led to no revision yet, as when it is paused or has a workloadRef")
	default:
		r.back = e.Present.Serial
	}
	for _, m := range moves {
		switch {
		case m.differs() == "" || r.Result != RefreshPlanned:
		case !isWanted(m.tag):
			r.Leave(RefreshLeft, "a new revision would also move %s, which no follow rule covers", m.tag)
		case slices.ContainsFunc(m.template.Images, func(i workload.Image) bool { return bool(i.NeverPulls) && e.read(i.Written, true).Ref == m.ruling.Ref }):
			r.Leave(RefreshLeft, "its nodes never pull %s", m.tag)
		case isNamed:
		case e.WasRolledBackFrom(m.tag.Pin(m.ruling.Answer.Digest)):
			r.Leave(RefreshLeft, "it was rolled back from %s; name it to pinner refresh to roll it again", m.ruling.Answer.Digest)
		case e.wasOverruled(m):
			r.Leave(RefreshLeft, "it was refreshed for %s, and pinner gave it another digest; give --cluster-policy, and name it to try again", m.ruling.Answer.Digest)
		}
	}
}

// wasOverruled reports whether the last refresh was for the same digest, and the pods did not get it. It would go so
// again, except that the leader has admission's own policy, which a person may have lacked.
func (e *workloadScan) wasOverruled(m *move) bool {
	last, wanted := e.Present.Refresh, m.ruling.Answer.Digest
	return last != nil && (last.IsFollow || !e.look.IsSparing) && last.DigestOf(m.tag) == wanted && m.from[0] != wanted
}

// checkAdmitted refuses a digest that breaks a rule even where the namespace only warns. Of the other images, only a denial counts.
func (e *workloadScan) checkAdmitted(ctx context.Context, r *Refresh, moves []*move, verdicts []judge.Verdict) {
	leave := func(what string, reason image.Reason, message string) {
		if reason.IsLookupFailure() {
			r.Leave(RefreshUnchecked, "%s%s", what, message)
		}
		r.Leave(RefreshRefused, "%s%s", what, message)
	}
	for _, judged := range verdicts {
		for _, f := range judged.Findings {
			if f.Action == verdict.Deny && judged.Exemption == "" || f.Reason.IsLookupFailure() && !f.Advisory {
				leave("", f.Reason, f.Message)
			}
		}
	}
	for _, m := range moves {
		what, source := "image "+m.tag.String()+": ", m.ruling.Answer.Source
		switch refusal := m.ruling.Refusal(); {
		case r.Result != RefreshPlanned:
		case refusal != nil && (!m.ruling.HasDigest() || m.differs() != ""):
			leave(what, refusal.Reason, refusal.Message)
		case m.differs() != "" && m.ruling.Doubt != nil:
			leave(what, m.ruling.Doubt.Reason, m.ruling.Doubt.Error())
		case source == verdict.FromLock || source == verdict.FromRefresh: // no registry has said that it has the digest
			if problem := e.resolve(ctx, m.template, m.ruling.Pinned().WithoutTag()).Problem; problem != nil {
				leave(what, problem.Reason, problem.Error())
			}
		}
	}
}
