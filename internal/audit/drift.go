package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source/running"
	"pinner.dev/pinner/internal/verdict"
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
	images := e.containerImages(nextPods)
	for _, h := range images {
		e.inspectLock(ctx, h)
		if h.ref.IsPinned() {
			seen = append(seen, e.inspectPinned(ctx, h))
		} else {
			seen = append(seen, e.inspectUnpinned(ctx, h)...)
		}
	}
	e.findMixed(seen)
	if e.LooksFor(verdict.Missing) {
		e.findMissingInHistory(ctx, images)
	}
}

func (e *workloadScan) inspectPinned(ctx context.Context, h *containerImage) observedDigest {
	s := observedDigest{digestFacts{digest: h.ref.Digest(), whole: h.resolved}, h, h.pods}
	if !e.wants(verdict.Missing, verdict.Mixed, verdict.Moved) {
		return s
	}
	entry, isLocked := e.lockEntry(h)
	answer, known := e.findMissing(ctx, h, func() string {
		const outcome = "a new node cannot pull it; push it again, or "
		switch {
		case isLocked && entry.digest == s.digest:
			return outcome + "update the lock " + entry.lock
		case !h.resolved:
			return outcome + "pin another"
		}
		return outcome + e.restartAdvice(h.ref, "to resolve the tag afresh")
	})
	if !known {
		return s
	}
	s.digestFacts = s.with(answer)
	tag, tagged := h.ref.Tagged()
	if !tagged || !e.wants(verdict.Moved) {
		return s
	}
	current, known := e.ask(ctx, h, tag)
	switch {
	case !known:
	case current.Problem == nil:
		e.findMoved(s, digestFacts{digest: current.Digest, whole: true}.with(current))
	case h.resolved && isLocked:
		e.addFinding(s.finding(verdict.Moved, "the tag is gone, and only the lock "+entry.lock+" answers for it; push it again, or use another"))
	case h.resolved: // a tag that an author wrote beside a digest need not exist
		e.addFinding(s.finding(verdict.Moved, "the tag is gone, so a new revision would be denied; push it again, or use another"))
	}
	return s
}

func (e *workloadScan) inspectUnpinned(ctx context.Context, h *containerImage) []observedDigest {
	var seen []observedDigest
	message := "each node decides what the tag means; replace the pods with pinner running, or add a digest"
	if len(h.reported) > 0 && e.wants(verdict.Mixed, verdict.Moved) {
		var certain bool
		if seen, certain = e.inspectReported(ctx, h); !certain {
			message += " (what nodes report does not show whether the tag has moved)"
		}
	}
	if !h.excepted {
		e.addFinding(verdict.Finding{Kind: verdict.Unpinned, Container: h.container, Image: h.written, Pods: h.pods, Message: message})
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
	builds, problem := e.identify(ctx, h, answer)
	e.unchecked(h.container, h.written, problem)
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
	isReported := s.pods == 0 && slices.ContainsFunc(e.findings, func(f verdict.Finding) bool {
		return f.Kind == verdict.Moved && f.Container == s.container && f.Digest == s.digest && f.Current == current.digest
	})
	if isReported || !s.differs(current) {
		return
	}
	var next string
	if entry, isLocked := e.lockEntry(s.containerImage); isLocked && entry.digest != current.digest {
		next = "update the lock " + entry.lock + " to take it"
	} else if s.ref.IsPinned() && !s.resolved {
		next = "pinner pin --update takes it"
	} else {
		next = e.restartAdvice(s.ref, "to take it")
	}
	f := s.finding(verdict.Moved, fmt.Sprintf("the tag has moved from %s to %s; %s", s.digest, current.digest, next))
	f.Current = current.digest
	e.addFinding(f)
}

func (s observedDigest) finding(kind verdict.Kind, message string) verdict.Finding {
	return verdict.Finding{Kind: kind, Container: s.container, Image: s.written, Pods: s.pods, Digest: s.digest, Message: message}
}

// place is a container of the pods that should all run one build.
type place struct {
	owner, container string
	// tag is set if the owner is of a kind whose revisions pinner cannot tell apart.
	tag image.Ref
}

func (s observedDigest) place() (at place, ok bool) {
	switch g := s.group; {
	case g == nil:
		return place{}, false
	case g.Revision != nil && (g.Owner.APIVersion == "" || g.Owner.History != ""):
		return place{owner: g.Revision.String(), container: s.container}, true
	default:
		tag, hasTag := s.ref.Tagged()
		return place{g.Controller.Kind + "/" + g.Controller.Name, s.container, tag}, hasTag && g.Controller.Controller
	}
}

func (e *workloadScan) findMixed(seen []observedDigest) {
	var order []place
	byPlace := map[place][]observedDigest{}
	for _, s := range seen {
		if at, ok := s.place(); ok {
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
		f := verdict.Finding{Kind: verdict.Mixed, Container: at.container, Image: tag.String(), Revision: at.owner, Digests: uses}
		shares := make([]string, len(uses))
		for i, use := range uses {
			f.Pods += use.Pods
			shares[i] = fmt.Sprintf("%s in %d", use.Digest, use.Pods)
		}
		f.Message = fmt.Sprintf("%s runs %s of its pods; %s", f.Revision, strings.Join(shares, " and "), e.restartAdvice(tag, ""))
		e.addFinding(f)
	}
}

// differingDigests lists the digests that are certainly another build than one of the
// others, the commonest first. Two digests in the pods' specs always count as different.
func differingDigests(seen []observedDigest) []verdict.Use {
	pods, differing := map[digest.Digest]int{}, map[digest.Digest]bool{}
	for _, a := range seen {
		pods[a.digest] += a.pods
		if slices.ContainsFunc(seen, func(b observedDigest) bool {
			return a.differs(b.digestFacts) || a.digest != b.digest && a.ref.IsPinned() && b.ref.IsPinned()
		}) {
			differing[a.digest] = true
		}
	}
	var uses []verdict.Use
	for d := range differing {
		uses = append(uses, verdict.Use{Digest: d, Pods: pods[d]})
	}
	slices.SortFunc(uses, func(a, b verdict.Use) int {
		return cmp.Or(cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.Digest, b.Digest))
	})
	return uses
}
