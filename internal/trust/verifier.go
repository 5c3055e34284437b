package trust

import (
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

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
	passes *cache.Cache[passKey, []policy.SignerName]
	// searches are those under way, and the refusals and failures of the last few seconds.
	searches *cache.Cache[searchKey, *outcome]
	// reading bounds the evidence that is in memory at once.
	reading chan struct{}
}

// passKey has all that a pass depends on. It has no login: signed bytes prove the same to everybody.
type passKey struct {
	location   image.Ref
	rule       digest.Digest
	publicRoot digest.Digest
}

// searchKey has the party and its logins, so that nobody waits in another's queue, or gets its refusal.
type searchKey struct {
	image     image.Ref
	policy    policy.Revision
	namespace string
	// asked has the names of the rules.
	asked  string
	party  registry.Party
	logins string
	dryRun bool
}

// Request asks about the pinned image Query.Ref.
type Request struct {
	resolve.Query
	// Logins tells apart the keychains of one party.
	Logins string
	// DryRun stores no evidence.
	DryRun bool
	// Afresh forgets the refusals of the image, under all its rules.
	Afresh bool

	// isRecheck takes no pass from memory.
	isRecheck bool
}

// New starts nothing, and makes no call.
func New(o Options) *Verifier {
	return &Verifier{
		Options:  o,
		passes:   cache.New[passKey, []policy.SignerName](o.Size, o.Now),
		searches: cache.New[searchKey, *outcome](maxRefusals, o.Now),
		reading:  make(chan struct{}, maxReading),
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
	key := newPassKey(rule, rule.Location(q.Ref), v.PublicRoot.Current())
	held, ok := v.passes.Stale(key)
	if ok && v.Evidence != nil && !q.DryRun && !v.Now().Before(held.Expires) {
		v.passes.Put(key, held.Value, recheckUnsafe)
		recheck := q
		recheck.isRecheck = true
		go v.await(context.Background(), recheck, rule)
	}
	return held.Value, ok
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
func (v *Verifier) askedWith(q Request, rule *policy.Requirement) []*policy.Requirement {
	return slices.DeleteFunc(slices.Clone(q.Rules.Policy.Requirements), func(other *policy.Requirement) bool {
		return other != rule && (other.Location(q.Ref) != rule.Location(q.Ref) || !v.binds(q, other))
	})
}

func newSearchKey(q Request, asked []*policy.Requirement) searchKey {
	key := searchKey{image: q.Ref.WithoutTag(), policy: q.Rules.Policy.Revision, namespace: q.Rules.Namespace, party: q.Party, logins: q.Logins, dryRun: q.DryRun}
	for _, rule := range asked {
		key.asked += string(rule.Name) + " "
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
		result := v.newSearch(q, asked).run(ctx)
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
		return answer{problem: whileFetching(registry.NoAnswer("registry "+rule.Location(q.Ref).Host(), time.Since(began)))}
	}
	return answer{problem: image.Problemf(image.Unavailable, "verifying signatures ended in an %v; try again", err)}
}

func whileFetching(problem *image.Problem) *image.Problem {
	return image.Problemf(problem.Reason, "the signatures cannot be fetched: %s", problem.Detail)
}
