package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/source/running"
)

// observedDigest is a digest that some pods of a revision run in one container.
type observedDigest struct {
	digestFacts
	*containerImage
	pods int
}

// inspect finds what is unpinned, missing, off-lock, moved and mixed.
func (e *workloadScan) inspect(ctx context.Context, nextPods []*nextPod) {
	var seen []observedDigest
	for _, h := range e.containerImages(nextPods) {
		e.inspectLock(ctx, h)
		if h.ref.IsPinned() {
			seen = append(seen, e.inspectPinned(ctx, h))
		} else {
			seen = append(seen, e.inspectUnpinned(ctx, h)...)
		}
	}
	e.findMixed(seen)
}

func (e *workloadScan) inspectPinned(ctx context.Context, h *containerImage) observedDigest {
	s := observedDigest{digestFacts{digest: h.ref.Digest(), whole: h.resolved}, h, h.pods}
	if !e.wants(Missing, Mixed, Moved) {
		return s
	}
	answer, known := e.ask(ctx, h, h.ref)
	if !known {
		return s
	}
	entry, isLocked := e.lockEntry(h)
	if s.digestFacts = s.with(answer); answer.Problem != nil {
		next := "push it again, or pin another"
		if isLocked && entry.digest == s.digest {
			next = "push it again, or update the lock " + entry.lock
		} else if h.resolved {
			next = "push it again, or restart the workload to resolve the tag afresh"
		}
		e.addFinding(s.finding(Missing, "the registry no longer has this digest, so a new node cannot pull it; "+next))
	}
	tag, tagged := h.ref.Tagged()
	if !tagged || !e.wants(Moved) {
		return s
	}
	current, known := e.ask(ctx, h, tag)
	switch {
	case !known:
	case current.Problem == nil:
		e.findMoved(s, digestFacts{digest: current.Digest, whole: true}.with(current))
	case h.resolved && isLocked:
		e.addFinding(s.finding(Moved, "the tag is gone, and only the lock "+entry.lock+" answers for it; push it again, or use another"))
	case h.resolved: // a tag that an author wrote beside a digest need not exist
		e.addFinding(s.finding(Moved, "the tag is gone, so a new revision would be denied; push it again, or use another"))
	}
	return s
}

func (e *workloadScan) inspectUnpinned(ctx context.Context, h *containerImage) []observedDigest {
	var seen []observedDigest
	message := "each node decides what the tag means; replace the pods with pinner running, or add a digest"
	if len(h.reported) > 0 && e.wants(Mixed, Moved) {
		var certain bool
		if seen, certain = e.inspectReported(ctx, h); !certain {
			message += " (what nodes report does not show whether the tag has moved)"
		}
	}
	if !h.excepted {
		e.addFinding(Finding{Kind: Unpinned, Container: h.container, Image: h.written, Pods: h.pods, Message: message})
	}
	return seen
}

// inspectReported compares the nodes' digests with the tag's. certain is false if one
// of them could not be identified.
func (e *workloadScan) inspectReported(ctx context.Context, h *containerImage) (seen []observedDigest, certain bool) {
	answer, known := e.ask(ctx, h, h.ref)
	if !known {
		return nil, true
	}
	current, certain := digestFacts{digest: answer.Digest, whole: true}.with(answer), true
	subject := e.subject(h.logins)
	builds, problem := e.inspector.Identify(ctx, subject.Query(h.ref), answer, h.reported)
	if problem != nil {
		e.unchecked(h.container, h.written, h.ref, problem)
	}
	for n, build := range builds {
		s := observedDigest{digestFacts{digest: build.Digest}, h, h.reported[n].Pods}
		switch build.Relation {
		case running.Current:
			s.digestFacts = current
		case running.Earlier:
			s.whole = true
		case running.EarlierPart:
			s.outside = current.digest
		case running.Unknown:
			certain = certain && answer.Problem != nil
		}
		if answer.Problem == nil {
			e.findMoved(s, current)
		}
		seen = append(seen, s)
	}
	return seen, certain
}

func (e *workloadScan) findMoved(s observedDigest, current digestFacts) {
	// An adopted pin holds the digest that the unpinned pods were already reported with.
	isReported := s.pods == 0 && slices.ContainsFunc(e.findings, func(f Finding) bool {
		return f.Kind == Moved && f.Container == s.container && f.Digest == s.digest && f.Current == current.digest
	})
	if isReported || !s.differs(current) {
		return
	}
	next := "restart the workload to take it"
	if entry, isLocked := e.lockEntry(s.containerImage); isLocked && entry.digest != current.digest {
		next = "update the lock " + entry.lock + " to take it"
	} else if s.ref.IsPinned() && !s.resolved {
		next = "pinner pin --update takes it"
	}
	f := s.finding(Moved, fmt.Sprintf("the tag has moved from %s to %s; %s", s.digest, current.digest, next))
	f.Current = current.digest
	e.addFinding(f)
}

func (s observedDigest) finding(kind Kind, message string) Finding {
	return Finding{Kind: kind, Container: s.container, Image: s.written, Pods: s.pods, Digest: s.digest, Message: message}
}

func (e *workloadScan) findMixed(seen []observedDigest) {
	type place struct {
		revision  revisionID
		container string
	}
	var order []place
	byPlace := map[place][]observedDigest{}
	for _, s := range seen {
		if at := (place{s.revision, s.container}); s.pods > 0 && s.revision.name != "" {
			if byPlace[at] == nil {
				order = append(order, at)
			}
			byPlace[at] = append(byPlace[at], s)
		}
	}
	for _, at := range order {
		uses := differingDigests(byPlace[at])
		if len(uses) == 0 {
			continue
		}
		tag, _ := byPlace[at][0].ref.Tagged()
		f := Finding{Kind: Mixed, Container: at.container, Image: tag.String(), Revision: at.revision.String(), Digests: uses}
		shares := make([]string, len(uses))
		for i, use := range uses {
			f.Pods += use.Pods
			shares[i] = fmt.Sprintf("%s in %d", use.Digest, use.Pods)
		}
		f.Message = fmt.Sprintf("%s runs %s of its pods; restart the workload", f.Revision, strings.Join(shares, " and "))
		e.addFinding(f)
	}
}

// differingDigests lists the digests that are certainly another build than one of the
// others, the commonest first. Two digests in the pods' specs always count as different.
func differingDigests(seen []observedDigest) []Use {
	pods, differing := map[digest.Digest]int{}, map[digest.Digest]bool{}
	for _, a := range seen {
		pods[a.digest] += a.pods
		if slices.ContainsFunc(seen, func(b observedDigest) bool {
			return a.differs(b.digestFacts) || a.digest != b.digest && a.ref.IsPinned() && b.ref.IsPinned()
		}) {
			differing[a.digest] = true
		}
	}
	var uses []Use
	for d := range differing {
		uses = append(uses, Use{d, pods[d]})
	}
	slices.SortFunc(uses, func(a, b Use) int { return cmp.Or(cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.Digest, b.Digest)) })
	return uses
}
