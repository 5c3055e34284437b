package watch

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
)

// noteSightings starts the cooldown's clock for the tags that the workload names, so that a fix gets old enough with nobody asking.
func (l *look) noteSightings(ctx context.Context) {
	store := l.Core.Lookups.Sightings
	if !l.policyRules.Policy.HasCooldowns() || !l.asksRegistries() || store == nil {
		return
	}
	done := map[image.Ref]bool{}
	for tag, t := range l.tagsInUse() {
		known, health := store.Peek(tag)
		switch {
		case done[tag], !l.policyRules.HasCooldown(tag), l.policyRules.CheckRegistry(tag) != nil, errors.Is(health, sighting.ErrNoCRD):
			continue
		case !l.isOnline && known != nil:
			continue
		case !l.isOnline && health != nil: // a new leader must not ask about every tag at once
			l.tryAgain(usualRetry)
			continue
		}
		subject := l.subject(t)
		subject.Freshness = resolve.Freshness{MaxAge: l.period, OrRefused: true}
		present := l.Core.Lookups.Resolver.Resolve(ctx, subject.Query(tag))
		if done[tag] = present.Problem == nil; done[tag] {
			sight := subject.SightOf(tag, present)
			if l.ranBeforePolicy(tag.Pin(present.Digest)) {
				sight.RanBefore = l.pol.since
			}
			_, err := store.Note(ctx, sight)
			l.failed("store a first sight", err, usualRetry)
		}
	}
}

// tagsInUse yields those of the templates that can make pods, and of the pods, each with the logins for it.
func (l *look) tagsInUse() iter.Seq2[image.Ref, *inventory.Template] {
	return func(yield func(image.Ref, *inventory.Template) bool) {
		for _, g := range l.Pods {
			for _, one := range g.Resolved() {
				if !yield(one.Tag, &g.Template) {
					return
				}
			}
		}
		for _, r := range l.Templates() {
			for _, img := range cmp.Or(r.Template, &inventory.Template{}).Images {
				read := l.policyRules.Read(img.Written, true, l.Core.Judge.Now())
				tag, _ := read.Ref.Tagged()
				if r.IsLive && read.Malformed == nil && read.Exception == nil && !read.Ref.IsPinned() && l.policyRules.CheckTag(tag) == nil && !yield(tag, r.Template) {
					return
				}
			}
		}
	}
}

// ranBeforePolicy reports whether the workload had a digest before this replica got its policy.
func (l *look) ranBeforePolicy(pinned image.Ref) bool {
	isEarly := func(g *inventory.PodGroup) bool { return g.Newest.Before(l.pol.since) }
	for _, g := range l.Pods {
		for i, img := range g.Images {
			isReported := slices.ContainsFunc(g.Statuses[i].Reports, func(r inventory.Report) bool { return r.Digest == pinned.Digest() })
			if isEarly(g) && (isReported || strings.HasSuffix(img.Written, "@"+pinned.Digest().String())) {
				return true
			}
		}
	}
	return slices.ContainsFunc(l.Revisions, func(r *inventory.Revision) bool {
		p := r.Pins.Find(pinned)
		return p != nil && p.Digest == pinned.Digest() && (p.ResolvedAt().Before(l.pol.since) || slices.ContainsFunc(r.Pods, isEarly))
	})
}
