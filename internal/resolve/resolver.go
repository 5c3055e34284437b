package resolve

import (
	"context"
	"fmt"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// patience is how long to wait for a registry when there is another way: a
	// stale answer or the next mirror.
	patience = 2 * time.Second
	// littlePatience is for a host or a repository that has lately left requests unanswered.
	littlePatience = 250 * time.Millisecond
)

// Freshness says how old an answer may be.
type Freshness struct {
	// MaxAge of 0 asks the registry, and joins no lookup that began earlier.
	MaxAge time.Duration
	// OrStale permits an answer up to cache.staleFor old if the lookup fails.
	OrStale bool
	// OrRefused lets a registry's "no" be as old as MaxAge too.
	OrRefused bool
}

// Keychain finds logins, reading again any source that it read before since.
type Keychain interface {
	Find(ctx context.Context, repo credentials.Repo, since time.Time) credentials.Found
}

// Query asks for the digest of Ref. If Ref has a digest, it asks whether the
// registry has that. The caller has checked Ref against the allow-list.
type Query struct {
	Ref      image.Ref
	Rules    *policy.Rules
	Keychain Keychain // nil for anonymous
	Tenant   registry.Tenant
	Platform string
	Freshness
}

// Answer is a digest, or the Problem that there is none.
type Answer struct {
	Digest digest.Digest
	// Index is what the reference names, if Digest is its child for a platform.
	Index     digest.Digest
	MediaType types.MediaType
	Source    verdict.Source
	// Lock names a lock that gives the digest, or once did for this revision.
	Lock string
	// Held is set if the tag's digest is too new. Digest is then an earlier one, if there is one that may stand in.
	Held       *verdict.Hold
	ResolvedAt time.Time
	Problem    *image.Problem
	Warnings   []string

	serial serial
}

// Resolver is safe for concurrent use.
type Resolver struct {
	registries *registry.Client
	// lookup is that of registries, unless a test decides the order of answers.
	lookup func(context.Context, registry.Target, registry.Caller) (registry.Manifest, *image.Problem)
	now    func() time.Time
	memory memory
	// flights are the lookups under way. It keeps no result.
	flights cache.Cache[flightKey, Answer]
	// children is by repository too: that a digest is a single manifest is only its registry's word.
	children cache.Cache[image.Ref, image.Children]
	// indexReads has those under way, and the refusals.
	indexReads cache.Cache[indexRead, indexAnswer]
}

// flightKey has the tenant, so that nobody waits in another tenant's queue.
type flightKey struct {
	key    refusalKey
	tenant registry.Tenant
}

// New returns a Resolver that remembers up to size answers.
func New(registries *registry.Client, size int, now func() time.Time) *Resolver {
	return &Resolver{
		registries: registries,
		lookup:     registries.Lookup,
		now:        now,
		memory:     memory{answers: cache.New[answerKey, found](size, now), refusals: cache.New[refusalKey, refusal](maxRefusals, now)},
		flights:    cache.New[flightKey, Answer](1, now),
		children:   cache.New[image.Ref, image.Children](maxIndexes, now),
		indexReads: cache.New[indexRead, indexAnswer](maxRefusals, now),
	}
}

// Apart returns a Resolver with a memory of its own, whose answers push none of r's out.
func (r *Resolver) Apart(size int) *Resolver { return New(r.registries, size, r.now) }

// Resize changes how many answers are remembered.
func (r *Resolver) Resize(size int) { r.memory.answers.Resize(size) }

// Len counts the remembered answers.
func (r *Resolver) Len() int { return r.memory.answers.Len() }

// ended makes a Keychain give only what it has at hand.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Cached answers q if that takes no waiting.
func (r *Resolver) Cached(q Query) (Answer, bool) {
	p := r.newPlan(ended, q, time.Time{})
	if p.incomplete() {
		return Answer{}, false
	}
	return r.remembered(p, q.MaxAge, verdict.FromCache)
}

// Resolve answers q by the time that ctx ends.
func (r *Resolver) Resolve(ctx context.Context, q Query) Answer {
	began, first := r.now(), r.memory.next()
	p := r.newPlan(ctx, q, time.Time{})
	if answer, ok := r.remembered(p, q.MaxAge, verdict.FromCache); ok {
		return answer
	}
	if wait, ok := r.patienceFor(p, q); ok {
		var cancel context.CancelFunc
		ctx, cancel = within(ctx, wait)
		defer cancel()
	}
	answer := r.follow(ctx, p, q, r.attempt)
	if answer.Problem != nil && q.Keychain != nil && mayBeOldLogin(answer) {
		if renewed := r.newPlan(ctx, q, began); !renewed.sameLogins(p) {
			p = renewed
			answer = r.follow(ctx, p, q, r.attempt)
		}
	}
	switch {
	case answer.Problem == nil:
	case !answer.Problem.Reason.IsLookupFailure():
		r.memory.forget(p, min(first, answer.serial))
		// A mirror may have got the tag while this lookup waited at the registry.
		if newer, ok := r.memory.newest(p); ok && newer.Value.serial > first {
			answer = answerOf(newer, verdict.FromRegistry)
		}
	default:
		if old, ok := r.stale(p, q); ok {
			age := r.now().Sub(old.ResolvedAt).Round(time.Second)
			old.Warnings = append(old.Warnings, fmt.Sprintf("using a stale digest for %s, from %s ago: %v", q.Ref, age, answer.Problem))
			return old
		}
	}
	answer.Problem = withAllowKey(answer.Problem, q)
	answer.Warnings = p.notes()
	return answer
}

// withAllowKey adds the next step to the refusal of an internal address.
func withAllowKey(problem *image.Problem, q Query) *image.Problem {
	if problem == nil || problem.Reason != image.RegistryNotAllowed {
		return problem
	}
	return image.Problemf(problem.Reason, "%s; have %s named in %s", problem.Detail, q.Ref.Host(), q.Rules.AllowKey())
}

// patienceFor reports whether to give up early in favour of a stale answer. One who
// asks afresh will keep the answer, and so waits out a registry that is only slow.
func (r *Resolver) patienceFor(p plan, q Query) (time.Duration, bool) {
	if _, ok := r.stale(p, q); !ok {
		return 0, false
	}
	last := p[len(p)-1]
	silent := r.registries.IsSilent(last.target, last.Logins[0])
	if silent && q.MaxAge > 0 {
		return littlePatience, true
	}
	return patience, silent || q.MaxAge > 0
}

// mayBeOldLogin allows for registries that answer a bad login with 404.
func mayBeOldLogin(a Answer) bool {
	return a.Problem.Reason == image.Unauthorized || a.Problem.Reason == image.NotFound && a.Source == verdict.FromRegistry
}

func (r *Resolver) stale(p plan, q Query) (Answer, bool) {
	if !q.OrStale {
		return Answer{}, false
	}
	return r.lastKnown(p, q)
}

// lastKnown takes whatever the cache would still serve, however short staleFor is,
// or one who asks afresh would fail where the next asker is answered.
func (r *Resolver) lastKnown(p plan, q Query) (Answer, bool) {
	limits := q.Rules.Policy.Cache
	return r.remembered(p, time.Duration(max(limits.StaleFor, limits.TTL)), verdict.Stale)
}

// remembered returns the plan's newest answer, if it is younger than maxAge.
func (r *Resolver) remembered(p plan, maxAge time.Duration, source verdict.Source) (Answer, bool) {
	newest, ok := r.memory.newest(p)
	if !ok || r.now().Sub(newest.At) >= maxAge {
		return Answer{}, false
	}
	answer := answerOf(newest, source)
	answer.Warnings = p.notes()
	return answer, true
}

// within ends after limit, or half of the time that ctx has left if that is less.
func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, limit)
}
