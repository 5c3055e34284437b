package watch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// lateLockWindow is how long after a pin a new lock still counts as having come with its workload.
const lateLockWindow = 5 * time.Minute

// replaceGonePins moves a revision to its tag's present digest, if a pod cannot pull one that the registry no longer has.
func (l *look) replaceGonePins(ctx context.Context) {
	for _, r := range l.Revisions {
		done := map[image.Ref]bool{}
		for _, g := range r.Pods {
			for _, one := range g.Resolved() {
				if !g.Statuses[one.Index].IsStuck || g.IsDeleting || done[one.Tag] || r.IsOver || r.UID == "" || !g.Owner.IsPinnedUnder(l.pol.RevisionPins) {
					continue
				} else if subject := l.subject(&g.Template); !subject.MayReplaceGone(one.Tag) {
					continue
				}
				isGone := func(d digest.Digest) bool { return l.isGone(ctx, g, one.Tag.Pin(d), g.Statuses[one.Index].StuckOn) }
				if done[one.Tag] = isGone(one.Digest); !done[one.Tag] {
					continue
				}
				switch p := r.Pins.Find(one.Tag); {
				case p == nil:
					l.repin(ctx, r, &g.Template, one.Submitted, one.Tag.Pin(one.Digest), pin.Gone)
				case isGone(p.Digest):
					l.repin(ctx, r, &g.Template, one.Submitted, p.Pinned(), pin.Gone)
				case p.Replaces != one.Digest: // a pod has made the new pin
					l.annotate(ctx, p, pin.Annotations{Replaces: one.Digest, ReplacedFor: pin.Gone})
				}
			}
		}
	}
}

// isGone narrows a finding of the scan to one node, since a registry may never have had the other platforms of an index.
func (l *look) isGone(ctx context.Context, g *inventory.PodGroup, pinned image.Ref, node string) bool {
	subject := l.subject(&g.Template)
	subject.Freshness = resolve.Freshness{MaxAge: stuckMaxAge}
	return slices.ContainsFunc(l.findings, func(f verdict.Finding) bool { return f.Kind == verdict.Missing && f.Digest == pinned.Digest() }) &&
		l.Core.Lookups.Inspector.IsGoneFor(ctx, subject.Query(pinned), node)
}

// reviseHastyPins looks again at the pins that were made in an outage, or just before their lock came. A
// revision in which nothing has started takes the right digest. Any other keeps its pin, and the scan reports it.
func (l *look) reviseHastyPins(ctx context.Context) {
	for _, r := range l.Revisions {
		for _, p := range r.Pins {
			cause := l.hasteOf(p)
			if cause == "" {
				continue
			}
			l.isOnline = true
			isAnswered := r.IsOver || !r.IsLive && r.Pods == nil || l.repin(ctx, r, templateOf(r), cmp.Or(p.Original, p.Image.String()), p.Pinned(), cause)
			if isAnswered && cause == pin.Stale {
				l.annotate(ctx, p, pin.Annotations{Checked: "true"})
			}
		}
	}
}

// hasteOf is empty for a pin that needs no second look.
func (l *look) hasteOf(p *pin.Pin) pin.Cause {
	switch d, lock, _ := l.namespace.Locks.Find(p.Image); {
	case p.Image.IsPinned():
		return ""
	case lock != nil && d != p.Digest && p.Lock == "" && !lock.Created.Before(p.ResolvedAt()) && time.Since(p.ResolvedAt()) < lateLockWindow:
		return pin.LateLock
	case p.IsStale && p.Checked == "" && l.asksRegistries():
		return pin.Stale
	}
	return ""
}

// repin gives a revision the digest that a new one would get, if that passes every rule. It reports true if it has found that old stays.
func (l *look) repin(ctx context.Context, r *inventory.Revision, t *inventory.Template, submitted string, old image.Ref, cause pin.Cause) (stays bool) {
	question := judge.Request{Subject: l.subject(t), Form: judge.NextPod, Images: []workload.Image{{Written: submitted}}}
	question.Subject.Freshness = resolve.Freshness{}
	ruling := &l.Core.Judge.Decide(ctx, &question).Rulings[0]
	tag, _ := old.Tagged()
	next, _ := ruling.Ref.Tagged()
	switch refusal := ruling.Refusal(); {
	case refusal != nil && refusal.Reason.IsLookupFailure(), ruling.Doubt != nil:
		l.tryAgain(urgentRetry)
		return false
	case refusal != nil, !ruling.HasDigest(), ruling.Exempt, next != tag, ruling.Answer.Digest == old.Digest():
		if cause == pin.Gone { // a pod is waiting for a build that passes
			l.tryAgain(time.Minute)
		}
		return true
	}
	if cause != pin.Gone {
		pods, err := l.inventory.PodsOf(r.Owner) // the snapshot is older than the registry's answer
		if l.failed("list a revision's pods", err, time.Minute) {
			return false
		} else if r.Kind == workload.Job || slices.ContainsFunc(pods, func(g *inventory.PodGroup) bool { return g.HasStarted || !l.mayReplacePods() }) {
			return true // a Job may have had pods that are done, and counts an eviction as a failure
		}
	}
	object := question.Subject.NewPin(l.Workload.Workload, r.Revision, source.Want{Ref: tag, Original: ruling.Original}, ruling.Answer.Answer)
	object.Metadata.Annotations.Replaces, object.Metadata.Annotations.ReplacedFor = old.Digest(), cause
	l.failed("replace a pin", l.Core.Lookups.Pins.Replace(ctx, object), urgentRetry)
	return false
}

// mayReplacePods is false where the chart grants no right to.
func (l *look) mayReplacePods() bool {
	return l.pol.RevisionPins.Enabled && l.pol.RevisionPins.WhenGone != policy.Keep
}

// leftBehind returns the pods that have not started, and name the digest which a pin has replaced.
func leftBehind(r *inventory.Revision, p *pin.Pin) (pods []inventory.PodVersion) {
	for _, g := range r.Pods {
		for _, pod := range g.Replaceable {
			if p.Replaces != "" && slices.ContainsFunc(g.Resolved(), func(one inventory.Resolved) bool {
				return one.Tag == p.Image && one.Digest == p.Replaces && pod.WaitsFor(one.Index)
			}) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// replacePods evicts those that are left behind and have not started. Their controller makes new ones, which get the new pin.
func (l *look) replacePods(ctx context.Context) {
	evicted := map[string]bool{}
	for _, r := range l.Revisions {
		for _, p := range r.Pins {
			for _, pod := range leftBehind(r, p) {
				if evicted[pod.Name] || !l.mayReplacePods() {
					continue
				}
				evicted[pod.Name] = true
				switch err := l.cluster.Evict(ctx, l.namespace.Name, pod.Name, pod.Version); {
				case err == nil:
					l.Log.Info("evicted a pod that had not started, as its pin is replaced", "namespace", l.namespace.Name, "pod", pod.Name, "digest", p.Replaces)
					l.tryAgain(urgentRetry) // a replica that lags may give its successor the same digest
				case apierrors.IsConflict(err), apierrors.IsNotFound(err): // the next snapshot shows what has become of it
					l.tryAgain(urgentRetry)
				default:
					l.failed("evict a pod", err, time.Minute)
				}
			}
		}
	}
}
