package source

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
)

// A revision counts as new for this long. It then has next to nothing to adopt, so
// it gets its pin even if its pods are not known.
const newFor = time.Minute

// attempt is one try at choosing the digest of one pin.
type attempt struct {
	*Store
	subject *Subject
	want    Want
	// below is empty for the watcher. No pod is then waiting, so only an inherited digest is wanted.
	below Sources
	key   flightKey
	// call is the time for one request to the API server.
	call     time.Duration
	deadline time.Time
}

func (s *Store) newAttempt(ctx context.Context, subject *Subject, want Want, below Sources) *attempt {
	allowed := time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		allowed = time.Until(deadline)
	}
	// An attempt takes less than it is allowed, so that its first caller gets the answer.
	return &attempt{
		Store: s, subject: subject, want: want, below: below, call: min(callTimeout, allowed/5), deadline: time.Now().Add(allowed * 19 / 20),
		key: flightKey{subject.owner, want.Ref, digest.FromString(subject.LoginNames()), subject.DryRun, len(below) == 0},
	}
}

// share gives all pods that want the pin at about the same time one Choice, until it is committed.
func (a *attempt) share(ctx context.Context, choose func(context.Context) Choice) Choice {
	entry, err := a.flights.Load(ctx, a.key, func(ctx context.Context) (Choice, time.Duration, error) {
		ctx, cancel := context.WithDeadline(ctx, a.deadline)
		defer cancel()
		switch choice := choose(ctx); {
		case choice.Problem != nil && choice.Problem.Reason == image.NotFound:
			return choice, min(resolve.RefusalTTL, a.subject.Freshness.MaxAge), nil
		case choice.draft != nil && choice.draft.object != nil && !a.subject.DryRun:
			return choice, callTimeout, nil
		default:
			return choice, 0, nil
		}
	})
	if err != nil {
		return a.withoutPin(ctx, errTimedOut)
	}
	return entry.Value
}

// find confirms the revision, and asks for a pin that is not in memory. The answer has no digest if there is none.
func (a *attempt) find(ctx context.Context) (revision, resolve.Answer, error) {
	if a.Inventory.State(inventory.Pins).LacksCRD {
		return revision{}, resolve.Answer{}, errNoCRD
	}
	owner := a.subject.owner
	entry, err := a.revisions.Load(ctx, owner, func(ctx context.Context) (revision, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, a.call)
		defer cancel()
		r, err := a.readRevision(ctx, owner)
		return r, 0, err
	})
	pins, _ := a.byName(owner)
	if err == nil {
		pins, _ = a.Inventory.Pins(owner.Namespace, entry.Value.Revision)
	}
	if answer, ok := answerOf(pins, a.want.Ref); ok && !errors.Is(err, errNoOwner) {
		return entry.Value, answer, nil
	} else if err != nil {
		return revision{}, resolve.Answer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.call)
	defer cancel()
	tagged, _ := a.want.Tagged()
	answer, err := a.readPin(ctx, entry.Value, tagged)
	return entry.Value, answer, err
}

// choose gives the revision's pin, or a draft of it.
func (a *attempt) choose(ctx context.Context) Choice {
	r, answer, err := a.find(ctx)
	if err != nil {
		return a.withoutPin(ctx, err)
	} else if answer.Digest != "" {
		return Choice{Answer: answer}
	}
	choice, err := a.chooseNew(ctx, r)
	if held, ok := answerOf(a.confirmed(a.subject.owner), a.want.Ref); ok { // another replica was faster, or had more luck
		return Choice{Answer: held}
	}
	switch {
	case err != nil:
		return a.withoutPin(ctx, err)
	case choice.doubt != nil:
		choice.draft.failure = choice.doubt
	case choice.Digest != "":
		choice.draft.prepare(r, choice.Answer)
	}
	return choice
}

// chooseNew gives the digest that the revision inherits, or else the tag's. An error means
// that the former could not be checked, so that a pin would be a guess.
func (a *attempt) chooseNew(ctx context.Context, r revision) (Choice, error) {
	ctx, cancel := context.WithDeadline(ctx, a.deadline.Add(-a.call))
	defer cancel()
	pins, areAll := a.Inventory.Pins(r.top.Namespace, r.Revision)
	switch original, _ := a.want.Original.Tagged(); {
	case len(pins) >= MaxPins:
		return Choice{}, errTooMany
	case !areAll && original != a.want.Ref: // a pin from before the rewrite may be still to come
		return Choice{}, errTimedOut
	}
	pods, err := a.pods(ctx, r)
	if err != nil {
		return Choice{}, err
	}
	answer, notices, err := a.subject.inherit(ctx, a.want, &inventory.Revision{Revision: r.Revision, Pins: pins, Pods: pods})
	choice := Choice{Answer: answer}
	if err == nil && answer.Digest == "" {
		choice = a.resolveAfresh(ctx, r)
	}
	choice.draft = &draft{attempt: a, notices: notices}
	return choice, err
}

// pods returns those of the revision. Without the right to list them, it finds none.
func (a *attempt) pods(ctx context.Context, r revision) ([]*inventory.PodGroup, error) {
	isOptional := a.Now().Sub(r.created) <= newFor || !a.subject.Rules.Policy.RevisionPins.Adopts()
	if !isOptional {
		ctx, cancel := context.WithTimeout(ctx, 2*a.call)
		defer cancel()
		a.Inventory.Await(ctx, inventory.Pods)
	}
	pods, err := a.Inventory.PodsOf(a.subject.owner)
	if isOptional || apierrors.IsForbidden(err) {
		err = nil
	}
	return pods, err
}

// resolveAfresh passes over the cache, unless the last attempt ran out of time with no
// stale answer. Whatever the cache then has is the result of that attempt's lookup.
func (a *attempt) resolveAfresh(ctx context.Context, r revision) Choice {
	fresh := *a.subject
	fresh.Freshness, fresh.isForPin, fresh.WorkloadName = resolve.Freshness{OrStale: true}, true, r.top.Name
	if !a.Inventory.WasDeleted(r.Revision, a.want.Ref) { // whoever deletes a pin wants the tag's digest
		fresh.Refresh = r.refresh
	}
	if _, isRetry := a.timedOut.Get(a.key); isRetry {
		fresh.Freshness.MaxAge = slowLookupTTL
	}
	choice := a.below.Ask(ctx, &fresh, a.want)
	if choice.Problem != nil && ctx.Err() != nil {
		a.timedOut.Put(a.key, struct{}{}, slowLookupTTL)
	} else {
		a.timedOut.Remove(a.key)
	}
	return choice
}

// noteTyped drafts the pin of a digest that the template spells out, if a lock or a rule on starts covers it. The pin
// has the digest in its image too, so that it answers for no tag.
func (a *attempt) noteTyped(ctx context.Context) Choice {
	choice := a.below.Ask(ctx, a.subject, a.want)
	held := a.subject.Locks.Locks(a.subject.Rules.Namespace)
	if held.Covering(a.want.Ref) == nil {
		held, _ = a.subject.ReadLocks(ctx)
	}
	covering := held.Covering(a.want.Ref)
	if covering == nil && !a.subject.Rules.HasStartRule(a.want.Ref) {
		return choice
	}
	// A webhook that is called again sees its own digest, perhaps before the watch has seen its pin.
	switch r, ofTag, err := a.find(ctx); {
	case ofTag.Digest == choice.Digest, errors.Is(err, errNoCRD), errors.Is(err, errNoOwner):
	case err != nil || r.UID == "":
		choice.draft = &draft{attempt: a, failure: cmp.Or(err, error(errTimedOut))}
	default:
		choice.draft = &draft{attempt: a}
		choice.draft.prepare(r, resolve.Answer{Digest: choice.Digest, Lock: cmp.Or(covering, new(lock.Lock)).Name, ResolvedAt: a.Now()})
	}
	return choice
}

// withoutPin answers when the revision's pin can be neither read nor made.
func (a *attempt) withoutPin(ctx context.Context, err error) Choice {
	_, areAll := a.byName(a.subject.owner)
	switch {
	case a.key.onlyAdopts && errors.Is(err, errNoOwner):
		return Choice{}
	case a.key.onlyAdopts:
		return Choice{Answer: resolve.Answer{Problem: problemOf(err)}}
	case !areAll && isUnanswered(err) && !a.want.IsPinned(): // that is no proof that there is no pin
		return Choice{Answer: resolve.Answer{Problem: a.unknown()}, draft: &draft{attempt: a}}
	}
	choice := a.below.Ask(ctx, a.subject, a.want)
	choice.draft = &draft{attempt: a, failure: err}
	return choice
}

func (a *attempt) unknown() *image.Problem {
	return image.Problemf(image.Unavailable, "the API server has not yet told pinner whether %s has a pin; try again", a.subject.owner)
}
