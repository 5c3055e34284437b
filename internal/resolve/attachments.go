package resolve

import (
	"context"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
)

// Attachments visits what is attached to the digest in q.Ref, and returns once every
// visit has. It caches nothing. A mirror may hold an image without its signatures, so
// each is asked, and then the registry, until Visit has seen enough.
func (r *Resolver) Attachments(ctx context.Context, q Query, s registry.Search) (registry.Leftovers, *image.Problem) {
	began := r.now()
	search := &attachmentSearch{resolver: r, Search: s}
	p := r.newPlan(ctx, q, time.Time{})
	problem := search.follow(ctx, p, q)
	if problem != nil && problem.Reason == image.Unauthorized && q.Keychain != nil {
		if renewed := r.newPlan(ctx, q, began); !renewed.sameLogins(p) {
			problem = search.follow(ctx, renewed, q)
		}
	}
	if problem != nil && problem.Reason == image.NotFound {
		return search.leftovers, nil
	}
	return search.leftovers, withAllowKey(problem, q)
}

// attachmentSearch is a Search on its way through a plan. Within it, NotFound means
// that a stop has answered, but not with enough.
type attachmentSearch struct {
	registry.Search
	resolver  *Resolver
	enough    atomic.Bool
	leftovers registry.Leftovers
}

// follow gives the registry the last word, unless that is a "no" while a mirror, which
// may hold the login or the signatures, is down. With mirrorsOnly, the gravest problem has it.
func (a *attachmentSearch) follow(ctx context.Context, p plan, q Query) *image.Problem {
	var gravest Answer
	for i, s := range p {
		answer := a.resolver.visitInTime(ctx, p, i, q, a.attempt)
		if a.enough.Load() {
			return nil
		}
		if answer.Problem == nil {
			answer.Problem = nothingAt(s)
		}
		mirrorIsDown := gravest.Problem != nil && gravest.Problem.Reason.IsLookupFailure()
		if s.target.Upstream == "" && (answer.Problem.Reason.IsLookupFailure() || !mirrorIsDown) {
			return answer.Problem
		}
		gravest = graver(gravest, answer)
	}
	return gravest.Problem
}

// attempt has the next login tried if this one sees nothing at all, since some
// registries answer a bad login with 404.
func (a *attachmentSearch) attempt(ctx context.Context, s stop, caller registry.Caller, _ Query) Answer {
	var visited atomic.Bool
	search := a.Search
	search.Visit = func(found registry.Attachment) bool {
		visited.Store(true)
		if a.Visit(found) {
			a.enough.Store(true)
		}
		return a.enough.Load()
	}
	leftovers, problem := a.resolver.registries.Attachments(ctx, s.target, caller, search)
	a.leftovers.Add(leftovers)
	if problem == nil && !visited.Load() && len(leftovers.Unwanted)+len(leftovers.Skipped) == 0 {
		problem = nothingAt(s)
	}
	a.leftovers.IsWhole = a.leftovers.IsWhole || problem == nil
	return Answer{Problem: problem}
}

func nothingAt(s stop) *image.Problem {
	return image.Problemf(image.NotFound, "registry %s shows no signature in %s", s.target.Host, s.target.Path)
}
