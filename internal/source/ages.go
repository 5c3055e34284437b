package source

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// ages says which digests of a tag are old enough for a subject. Besides the sightings it counts the pins
// of the subject's own namespace: what runs there is old enough there, however it got in. Those of
// other namespaces do not count, or one tenant could choose what stands in for another.
type ages struct {
	*Subject
	tag image.Ref
	// seen is nil if nothing is known of the tag.
	seen *sighting.Tag

	// pins has the newest first, once hasPins is set. Most tags are old enough without them.
	pins    pin.Pins
	hasPins bool
}

func (a *ages) ownPins() pin.Pins {
	if !a.hasPins && a.NamespacePins != nil {
		a.pins, a.hasPins = a.NamespacePins.FindPins(a.Rules.Namespace, func(p *pin.Pin) bool { return p.Image == a.tag }), true
		slices.SortFunc(a.pins, func(x, y *pin.Pin) int { return y.Compare(x) })
	}
	return a.pins
}

func (a *ages) hasRun(d digest.Digest) bool {
	return slices.ContainsFunc(a.ownPins(), func(p *pin.Pin) bool { return p.Digest == d })
}

// lastBuild is the first pin that the subject's own workload got of its latest digest, or nil.
func (a *ages) lastBuild() (first *pin.Pin) {
	for _, p := range a.ownPins() {
		if p.Revision.IsNamedAfter(a.WorkloadName) && (first == nil || first.Digest == p.Digest) {
			first = p
		}
	}
	return first
}

// due is when a digest gets old enough under a rule. It is zero if it is.
func (a *ages) due(rule *policy.CooldownRule, d digest.Digest) time.Time {
	now := a.service.Now()
	one := sighting.Sighting{FirstSeen: now}
	if i := a.seen.Find(d); i >= 0 {
		one = a.seen.Digests[i]
	}
	due := one.FirstSeen.Add(time.Duration(rule.Age))
	// The first digest that pinner sees is a move too, for a namespace that runs another.
	if !now.Before(due) || a.hasRun(d) || one.IsFirst && (one.WasRunning || !rule.NewTags) && a.ownPins() == nil {
		return time.Time{}
	}
	return due
}

// holdOn is nil if every rule lets a digest pass. It prefers a rule that binds, being
// neither advisory nor waived, and then the one that holds longest.
func (a *ages) holdOn(d digest.Digest) (held *verdict.Hold, isBinding bool) {
	for _, scope := range a.Rules.Policy.Scoped(policy.CooldownKey) {
		if !a.Rules.Covers(scope, a.tag) {
			continue
		}
		rule := &a.Rules.Policy.Cooldown[scope.Index]
		due := a.due(rule, d)
		if due.IsZero() {
			continue
		}
		binds := !rule.IsAdvisory() && a.Rules.Waiver(scope.Name, image.TooNew, a.tag.Pin(d), a.service.Now()) == nil
		if held == nil || binds && !isBinding || binds == isBinding && due.After(held.Until) {
			// It is shown to the second, and must be due by then.
			held, isBinding = &verdict.Hold{Digest: d, Until: due.Add(time.Second - 1).Truncate(time.Second).UTC(), Rule: scope.Name}, binds
		}
	}
	return held, isBinding
}

// standIns yields the digests that may stand in for the present one, the best first. The caller goes on if
// one is banned or gone. Past one that the namespace has run, every other would be an old build coming back.
func (a *ages) standIns(present digest.Digest) iter.Seq[digest.Digest] {
	return func(yield func(digest.Digest) bool) {
		last, hasFailed := a.lastBuild(), false
		for _, one := range slices.Backward(a.seen.Digests) {
			// A build that the tag was never seen to name, such as a lock's, may be newer than one that it was.
			isOlder := last != nil && a.seen.Find(last.Digest) < 0 && one.FirstSeen.Before(last.ResolvedAt())
			if _, isHeld := a.holdOn(one.Digest); one.Digest == present || isOlder || isHeld || hasFailed && !a.hasRun(one.Digest) {
				continue
			} else if !yield(one.Digest) || a.hasRun(one.Digest) {
				return
			}
			hasFailed = true
		}
		if pins := a.ownPins(); pins != nil {
			yield(cmp.Or(last, pins[0]).Digest)
		}
	}
}
