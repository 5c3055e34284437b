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
	// searches are those under way, and the refusals of the last few seconds.
	searches *cache.Cache[searchKey, outcome]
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
	image, location image.Ref
	policy          policy.Revision
	namespace       string
	party           registry.Party
	logins          string
	dryRun          bool
}

// Request asks about the pinned image Query.Ref.
type Request struct {
	resolve.Query
	// Logins tells apart the keychains of one party.
	Logins string
	// DryRun stores no evidence.
	DryRun bool
	// Afresh takes no refusal from memory.
	Afresh bool

	// isRecheck takes no pass from memory.
	isRecheck bool
}

// Result names the signers, with commas between, or has the problem.
type Result struct {
	Signer  string
	Problem *image.Problem
}

// New starts nothing, and makes no call.
func New(o Options) *Verifier {
	return &Verifier{
		Options:  o,
		passes:   cache.New[passKey, []policy.SignerName](o.Size, o.Now),
		searches: cache.New[searchKey, outcome](maxRefusals, o.Now),
		reading:  make(chan struct{}, maxReading),
	}
}

// Resize changes how many verified digests are remembered.
func (v *Verifier) Resize(size int) { v.passes.Resize(size) }

// Peek answers if memory says that every rule holds.
func (v *Verifier) Peek(q Request) (Result, bool) {
	var signers []policy.SignerName
	for _, rule := range q.Rules.Policy.Requirements {
		if !rule.Applies(q.Rules.Namespace, q.Ref) {
			continue
		}
		names, ok := v.recall(q, rule)
		if !ok {
			return Result{}, false
		}
		signers = append(signers, names...)
	}
	return passed(signers), true
}

// Verify answers by the time that ctx ends. A search goes on after that, for the next caller.
func (v *Verifier) Verify(ctx context.Context, q Request) Result {
	var signers []policy.SignerName
	for _, rule := range q.Rules.Policy.Requirements {
		if !rule.Applies(q.Rules.Namespace, q.Ref) {
			continue
		}
		names, ok := v.recall(q, rule)
		if !ok {
			result := v.await(ctx, q, rule.Location(q.Ref))
			if result.problem != nil {
				return Result{Problem: result.problem}
			}
			names = result.signers[rule.Fingerprint]
		}
		signers = append(signers, names...)
	}
	return passed(signers)
}

func passed(signers []policy.SignerName) Result {
	if len(signers) == 1 {
		return Result{Signer: string(signers[0])}
	}
	slices.Sort(signers)
	return Result{Signer: join(slices.Compact(signers), ", ")}
}

// recall returns the signers that have met a rule, and starts a recheck if one is due.
func (v *Verifier) recall(q Request, rule *policy.Requirement) ([]policy.SignerName, bool) {
	key := newPassKey(rule, rule.Location(q.Ref), v.PublicRoot.Current())
	held, ok := v.passes.Stale(key)
	if ok && v.Evidence != nil && !q.DryRun && !v.Now().Before(held.Expires) {
		v.passes.Put(key, held.Value, recheckUnsafe)
		recheck := q
		recheck.isRecheck = true
		go v.await(context.Background(), recheck, key.location)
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

// await joins or starts the search at one location.
func (v *Verifier) await(ctx context.Context, q Request, location image.Ref) outcome {
	key := searchKey{q.Ref.WithoutTag(), location, q.Rules.Policy.Revision, q.Rules.Namespace, q.Party, q.Logins, q.DryRun}
	if q.Afresh {
		v.searches.Remove(key)
	}
	began := time.Now()
	entry, err := v.searches.Load(ctx, key, func(ctx context.Context) (outcome, time.Duration, error) {
		result := v.newSearch(q, location).run(ctx)
		if result.problem != nil && !result.problem.Reason.IsLookupFailure() {
			return result, resolve.RefusalTTL, nil
		}
		return result, 0, nil
	})
	switch {
	case err == nil:
		return entry.Value
	case ctx.Err() != nil:
		return outcome{problem: whileFetching(registry.NoAnswer("registry "+location.Host(), time.Since(began)))}
	}
	return outcome{problem: image.Problemf(image.Unavailable, "verifying signatures ended in an %v; try again", err)}
}

func whileFetching(problem *image.Problem) *image.Problem {
	return image.Problemf(problem.Reason, "the signatures cannot be fetched: %s", problem.Detail)
}
