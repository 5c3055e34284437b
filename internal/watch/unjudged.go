package watch

import (
	"context"
	"slices"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/judge"
)

const (
	// unjudgedWindow is how far back a new leader looks, for the pods that came while no replica ran.
	unjudgedWindow = 15 * time.Minute
	// policyLag allows for a replica that gets a policy later than the leader.
	policyLag = 2 * time.Second
)

// newestUnjudged is when the last pod came that cannot have passed admission as it is: pinner would have
// pinned it, or refused it. It is zero if there is none. A pod that pinner would not have touched goes unnoticed.
func (l *look) newestUnjudged(ctx context.Context) (newest time.Time) {
	// A pod may have passed under other rules. Before its first policy, a replica assumes only that no more was pinned.
	ruledSince := latest(l.pol.since, l.rules).Add(policyLag)
	since := latest(l.judgedSince, l.rules.Add(policyLag))
	if !l.pol.isFirst {
		since = latest(since, ruledSince)
	}
	for _, g := range l.Pods {
		if g.IsMirror || g.LookupFailed || !g.Newest.After(latest(since, newest)) {
			continue
		}
		question := judge.Request{Subject: l.subject(&g.Template), Form: judge.FinalPod, BreakGlass: g.BreakGlass}
		question.Images = slices.DeleteFunc(slices.Clone(g.Images), func(i workload.Image) bool { return i.Field == workload.EphemeralContainers })
		question.Subject.Offline, question.Subject.Locks, question.Subject.DryRun = true, nil, true
		judged := l.Core.Judge.Decide(ctx, &question)
		if !judged.Allowed && g.Newest.After(ruledSince) || slices.ContainsFunc(judged.Rulings, func(r judge.Ruling) bool {
			return r.Answer != nil && !r.Ref.IsPinned() && r.Exception == nil && !bool(r.Place.NeverPulls)
		}) {
			newest = g.Newest
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.status.LastUnjudged = latest(l.status.LastUnjudged, newest)
	return newest
}
