package resolve

import (
	"context"
	"slices"
	"strings"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/verdict"
)

// attemptFunc asks one stop with one login.
type attemptFunc func(ctx context.Context, s stop, caller registry.Caller, q Query) Answer

// follow asks each stop in turn; any problem at a mirror moves on. The registry
// itself has the last word, or with mirrorsOnly the mirror with the gravest problem.
func (r *Resolver) follow(ctx context.Context, p plan, q Query, attempt attemptFunc) Answer {
	var gravest Answer
	for i, s := range p {
		answer := r.visitInTime(ctx, p, i, q, attempt)
		if answer.Problem == nil || s.target.Upstream == "" && !r.mirrorMayKnow(p[:i], q, gravest, answer) {
			return answer
		}
		gravest = graver(gravest, answer)
	}
	return gravest
}

// visitInTime visits the i-th stop, and leaves time for those after it.
func (r *Resolver) visitInTime(ctx context.Context, p plan, i int, q Query, attempt attemptFunc) Answer {
	caller := registry.Caller{Tenant: q.Tenant, Afresh: q.MaxAge == 0, HasFallback: i < len(p)-1}
	if caller.HasFallback {
		var cancel context.CancelFunc
		ctx, cancel = within(ctx, patience)
		defer cancel()
	}
	return r.visit(ctx, p[i], caller, q, attempt)
}

// mirrorMayKnow reports whether the registry's "no" leaves the matter open, because
// a mirror is down that may hold the login, or is known to hold the tag.
func (r *Resolver) mirrorMayKnow(mirrors plan, q Query, theirs, upstream Answer) bool {
	if theirs.Problem == nil || !theirs.Problem.Reason.IsLookupFailure() || upstream.Problem.Reason.IsLookupFailure() {
		return false
	}
	_, known := r.lastKnown(mirrors, q)
	return known || upstream.Problem.Reason == image.Unauthorized
}

// visit tries each login in turn, as the kubelet does.
func (r *Resolver) visit(ctx context.Context, s stop, caller registry.Caller, q Query, attempt attemptFunc) Answer {
	var gravest Answer
	for _, caller.Login = range s.Logins {
		answer := attempt(ctx, s, caller, q)
		if answer.Problem == nil {
			return answer
		}
		if answer.Problem.Reason == image.Unavailable && (ctx.Err() != nil || r.registries.IsSilent(s.target, caller.Login)) {
			return answer // another login would only wait for the same outage
		}
		gravest = graver(gravest, answer)
	}
	notes := s.Notes
	if s.Hint != "" {
		notes = append(slices.Clip(notes), s.Hint)
	}
	reason := gravest.Problem.Reason
	switch {
	case s.Incomplete && reason == image.Unauthorized,
		s.Incomplete && reason == image.NotFound && s.Logins[0].IsAnonymous(): // some registries hide what is private
		reason = image.Unavailable
	case reason != image.Unauthorized:
		return gravest
	}
	if gravest.Problem = image.Problemf(reason, "%s", gravest.Problem.Detail); len(notes) > 0 {
		gravest.Problem.Detail += " (" + strings.Join(notes, "; ") + ")"
	}
	if s.Confide != nil && !s.Incomplete {
		s.Confide(true, gravest.Problem.Detail)
		gravest.Problem = image.Problemf(reason, "registry %s refused access to %s, or has no such repository; check the name and the pull secrets, "+
			"and see the namespace's Events for the cause", s.target.Host, s.target.Path)
	}
	return gravest
}

// graver picks by priority: a failed lookup, then NotFound, then Unauthorized.
func graver(held, next Answer) Answer {
	rank := func(a Answer) int {
		switch {
		case a.Problem == nil:
			return 0
		case a.Problem.Reason.IsLookupFailure():
			return 3
		case a.Problem.Reason == image.NotFound:
			return 2
		}
		return 1
	}
	if rank(next) > rank(held) {
		return next
	}
	return held
}

// attempt asks one stop with one login. The lookup goes on after ctx has ended, so a
// slow registry's answer is there for the next caller.
func (r *Resolver) attempt(ctx context.Context, s stop, caller registry.Caller, q Query) Answer {
	asking := loginQuery{answerKey: s.answerKey(caller.Login), refusalKey: s.refusalKey(caller.Login), asked: r.now()}
	if answer, ok := r.memory.recall(asking, q.Freshness); ok {
		return answer
	}
	load := r.flights.Load
	if caller.Afresh {
		load = r.flights.Reload
	}
	began := time.Now()
	entry, err := load(ctx, flightKey{asking.refusalKey, q.Tenant}, func(ctx context.Context) (Answer, time.Duration, error) {
		return r.ask(ctx, asking, s.target, caller, q), 0, nil
	})
	switch {
	case err == nil:
		return entry.Value
	case ctx.Err() != nil:
		return Answer{Problem: registry.NoAnswer("registry "+s.target.Host, time.Since(began)), Source: verdict.FromRegistry}
	}
	return Answer{Problem: image.Problemf(image.Unavailable, "the lookup at registry %s ended in an %v; try again", s.target.Host, err), Source: verdict.FromRegistry}
}

func (r *Resolver) ask(ctx context.Context, asking loginQuery, t registry.Target, caller registry.Caller, q Query) Answer {
	asking.serial, asking.asked = r.memory.next(), r.now()
	if answer, ok := r.memory.recall(asking, q.Freshness); ok { // another lookup has just ended
		return answer
	}
	ttl := time.Duration(q.Rules.Policy.Cache.TTL)
	manifest, problem := r.lookup(ctx, t, caller)
	switch {
	case problem == nil:
		return r.memory.noteFound(asking, manifest, ttl)
	case problem.Reason.IsLookupFailure():
		return Answer{Problem: problem, Source: verdict.FromRegistry}
	}
	// An expired token says nothing about its identity until it has been renewed.
	mayBeExpired := caller.Login.Rotates() && problem.Reason == image.Unauthorized
	return r.memory.noteRefused(asking, problem, ttl, mayBeExpired)
}
