package trust

import (
	"context"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/semaphore"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/internal/trust/publicroot"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// Refusals have a cache of their own, so that unsigned images cannot evict the verified ones.
	maxRefusals = 2048
	// A digest that has met a rule stays verified. Its evidence is looked at again, in the
	// background, in case that has been collected, or could not be written.
	recheckStored = time.Hour
	recheckUnsafe = 10 * time.Minute
	// These bound the searches that were asked to wait, and can be resumed.
	resumeWithin, maxUnfinished, maxUnfinishedSize = 2 * time.Minute, 16, 1 << 20
)

// Observer is told of each verification that memory could not answer.
type Observer interface {
	Verification(source verdict.Source, result verdict.Result)
}

// Options are what a Verifier needs.
type Options struct {
	Resolver *resolve.Resolver
	// Evidence is nil if there is no cluster to keep it in.
	Evidence   *evidence.Store
	PublicRoot *publicroot.Source
	// Observer may be nil.
	Observer Observer
	// Size is the number of verified digests to remember.
	Size int
	Now  func() time.Time
}

// Verifier is safe for concurrent use.
type Verifier struct {
	Options
	passes     cache.Cache[passKey, *pass]
	unfinished cache.Cache[searchKey, *search]
	// outdatedScans are the origins that a search for the newest need not fetch again.
	outdatedScans cache.Cache[searchKey, []digest.Digest]
	// partless are the images that have no attestation manifests.
	partless cache.Cache[image.Ref, struct{}]
	// searches are those under way, and the refusals and failures of the last few seconds.
	searches cache.Cache[searchKey, *outcome]
	// These bound the evidence that is in memory at once. Teams' conditions can be slow, so they have slots of their own.
	reading, readingForTeams *semaphore.Weighted
}

// pass is a rule that a digest has met.
type pass struct {
	// signers has one for each need.
	signers []policy.SignerName
	askedAt time.Time
	// until is when a certificate expires or a statement gets too old, or zero.
	until time.Time
}

// lasts is false for nil.
func (p *pass) lasts(now time.Time) bool {
	return p != nil && (p.until.IsZero() || now.Before(p.until))
}

func (p *pass) answers(rule *policy.Requirement, q Request, now time.Time) bool {
	return p.lasts(now) && (!rule.AsksAgain || now.Sub(p.askedAt) < q.MaxAge)
}

// passKey has all that a pass depends on. It has no login: signed bytes prove the same to everybody.
type passKey struct {
	location   image.Ref
	rule       digest.Digest
	publicRoot digest.Digest
}

// searchKey has the tenant and its logins, so that nobody waits in another's queue, or gets its refusal.
type searchKey struct {
	image     image.Ref
	policy    policy.Revision
	namespace string
	// asked tells the rules apart.
	asked  string
	tenant registry.Tenant
	logins string
	dryRun bool
	// hasStarted and orStale are those of the Request.
	hasStarted, orStale bool
}

// Request asks about the pinned image Query.Ref.
type Request struct {
	resolve.Query
	// Logins tells apart the keychains of one tenant.
	Logins string
	// DryRun stores no evidence.
	DryRun bool
	// HasStarted asks only for what binds a revision that has started.
	HasStarted bool
	// Afresh forgets the refusals of the image, under all its rules.
	Afresh bool

	// isRecheck takes no pass from memory.
	isRecheck bool
}

// form is a rule as it binds the request.
func (q *Request) form(rule *policy.Requirement) *policy.Requirement {
	if q.HasStarted {
		return rule.Started
	}
	return rule
}

// New starts nothing, and makes no call.
func New(o Options) *Verifier {
	return &Verifier{
		Options:         o,
		passes:          cache.New[passKey, *pass](o.Size, o.Now),
		unfinished:      cache.New[searchKey, *search](maxUnfinished, o.Now),
		outdatedScans:   cache.New[searchKey, []digest.Digest](maxRefusals, o.Now),
		partless:        cache.New[image.Ref, struct{}](maxRefusals, o.Now),
		searches:        cache.New[searchKey, *outcome](maxRefusals, o.Now),
		reading:         semaphore.NewWeighted(maxReading),
		readingForTeams: semaphore.NewWeighted(4 * maxReading),
	}
}

// Resize changes how many verified digests are remembered.
func (v *Verifier) Resize(size int) { v.passes.Resize(size) }

// Verify returns the signers that meet a rule, one for each of its needs, by the time that ctx ends.
// A search goes on after that, for the next caller. It serves all of the image's rules at one
// location, so asking for them one after another costs one search. The caller must not change the list.
func (v *Verifier) Verify(ctx context.Context, q Request, rule *policy.Requirement) ([]policy.SignerName, *image.Problem) {
	if q.Afresh {
		for _, each := range q.Rules.Policy.Requirements {
			if each == rule || v.binds(q, each) {
				v.searches.Remove(newSearchKey(q, v.askedWith(q, each)))
			}
		}
	}
	if signers, ok := v.Peek(q, rule); ok {
		return signers, nil
	}
	got := v.await(ctx, q, rule)
	if got.problem != nil {
		if signers, ok := v.Peek(q, rule); ok { // the search may be waiting only for another rule
			return signers, nil
		}
	}
	return got.signers, got.problem
}

// Peek is Verify from memory: it reports false unless the rule is known to hold.
// It starts a recheck if one is due.
func (v *Verifier) Peek(q Request, rule *policy.Requirement) (signers []policy.SignerName, ok bool) {
	form, now := q.form(rule), v.Now()
	if form.Needs == nil {
		return nil, true
	}
	key := newPassKey(form, rule.Location(q.Ref), v.PublicRoot.Current())
	held, _ := v.passes.Stale(key)
	if !held.Value.answers(form, q, now) {
		return nil, false
	}
	if v.Evidence != nil && !q.DryRun && !form.AsksAgain && !now.Before(held.Expires) {
		v.passes.Put(key, held.Value, recheckUnsafe)
		recheck := q
		recheck.isRecheck = true
		go v.await(context.Background(), recheck, rule)
	}
	return held.Value.signers, true
}

func newPassKey(rule *policy.Requirement, location image.Ref, public *publicroot.Root) passKey {
	key := passKey{location: location, rule: rule.Fingerprint}
	if rule.NeedsPublicRoot && public != nil {
		key.publicRoot = public.Digest
	}
	return key
}

// binds reports whether a rule covers the image, and is not waived.
func (v *Verifier) binds(q Request, rule *policy.Requirement) bool {
	return rule.Applies(q.Rules, q.Ref) && q.Rules.Waiver(rule.Name, image.Unverified, q.Ref, v.Now()) == nil
}

// askedWith returns a rule, with the others that bind the image at its location.
func (v *Verifier) askedWith(q Request, rule *policy.Requirement) (asked []*policy.Requirement) {
	for _, other := range q.Rules.Policy.Requirements {
		if q.form(other).Needs != nil && (other == rule || other.Team() == rule.Team() && other.Location(q.Ref) == rule.Location(q.Ref) && v.binds(q, other)) {
			asked = append(asked, q.form(other))
		}
	}
	return asked
}

func newSearchKey(q Request, asked []*policy.Requirement) searchKey {
	key := searchKey{image: q.Ref.WithoutTag(), policy: q.Rules.Policy.Revision, namespace: q.Rules.Namespace, tenant: q.Tenant, logins: q.Logins, dryRun: q.DryRun, hasStarted: q.HasStarted, orStale: q.OrStale}
	for _, rule := range asked {
		key.asked += string(rule.Name) + " " + string(rule.Fingerprint) + string(rule.SignaturesIn) + " "
	}
	return key
}

// await joins or starts the search at a rule's location.
func (v *Verifier) await(ctx context.Context, q Request, rule *policy.Requirement) answer {
	asked := v.askedWith(q, rule)
	key := newSearchKey(q, asked)
	v.searches.RemoveIf(key, func(held cache.Entry[*outcome]) bool { return held.Value.retriedBy.Load() == rule })
	began := time.Now()
	entry, err := v.searches.Load(ctx, key, func(ctx context.Context) (*outcome, time.Duration, error) {
		s := v.newSearch(q, asked)
		s.resume(key)
		result := s.run(ctx)
		s.leave(key)
		result.tell(rule) // the caller may have stopped waiting
		if result.problem == nil {
			return result, 0, nil
		}
		return result, resolve.RefusalTTL, nil
	})
	switch {
	case err == nil:
		return entry.Value.tell(rule)
	case ctx.Err() != nil:
		if signers := v.storedAnswer(q, rule); signers != nil {
			return answer{signers: signers}
		}
		return answer{problem: whileFetching(registry.NoAnswer("registry "+rule.Location(q.Ref).Host(), time.Since(began)))}
	}
	return answer{problem: image.Problemf(image.Unavailable, "verifying signatures ended in an %v; try again", err)}
}

// storedAnswer is for a caller whose time has run out while the registry is silent. It is nil unless what was known before meets the rule.
func (v *Verifier) storedAnswer(q Request, rule *policy.Requirement) []policy.SignerName {
	held, _ := v.passes.Stale(newPassKey(q.form(rule), rule.Location(q.Ref), v.PublicRoot.Current()))
	if q.OrStale && held.Value.lasts(v.Now()) {
		return held.Value.signers
	}
	return nil
}

func whileFetching(problem *image.Problem) *image.Problem {
	return image.Problemf(problem.Reason, "the signatures cannot be fetched: %s", problem.Detail)
}
