package revision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

var (
	errNoCRD       = errors.New("the ImagePin CRD is not installed")
	errTooMany     = fmt.Errorf("the revision already has %d pins", MaxPins)
	errNotOurs     = errors.New("another ImagePin has the pin's name; delete it")
	errTimedOut    = errors.New("time ran out")
	errUnconfirmed = errors.New("the digest that the revision runs could not be checked")
)

// attempt is one try at getting one pin.
type attempt struct {
	*Store
	Request
	call     time.Duration
	deadline time.Time
}

func (a *attempt) run(ctx context.Context) resolve.Answer {
	ctx, cancel := context.WithDeadline(ctx, a.deadline)
	defer cancel()
	if a.noCRD.Load() {
		return a.withoutPin(ctx, errNoCRD)
	}
	revision, err := a.readRevision(ctx)
	if err != nil {
		if answer, ok := a.PeekByName(a.Owner, a.Ref); ok && !errors.Is(err, errNoOwner) {
			return answer
		}
		return a.withoutPin(ctx, err)
	}
	if answer, ok := a.Peek(a.Owner, a.Ref); ok {
		return answer
	}
	answer, err := a.readPin(ctx, revision)
	switch {
	case err == nil:
		return answer
	case !apierrors.IsNotFound(err):
		return a.withoutPin(ctx, err)
	case a.ReadOnly:
		return a.resolve(ctx)
	}
	return a.create(ctx, revision)
}

func (a *attempt) readRevision(ctx context.Context) (Revision, error) {
	entry, err := a.revisions.Load(ctx, a.Owner, func(ctx context.Context) (Revision, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, a.call)
		defer cancel()
		revision, err := a.Owner.read(ctx, a.cluster)
		return revision, 0, err
	})
	return entry.Value, err
}

// readPin reads a pin that the watch has not reported yet.
func (a *attempt) readPin(ctx context.Context, r Revision) (resolve.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, a.call)
	defer cancel()
	pin, err := kube.Get[Pin](ctx, a.cluster, Pins, a.Owner.Namespace, r.PinName(a.Ref.String()))
	switch {
	case err != nil:
		return resolve.Answer{}, err
	case !pin.isSound():
		return resolve.Answer{}, errNotOurs
	}
	return resolve.Answer{Digest: pin.Spec.Digest, Source: verdict.FromPin}, nil
}

func (a *attempt) create(ctx context.Context, r Revision) resolve.Answer {
	release, err := a.reserve(ctx, revisionKey{a.Owner.Namespace, r.UID})
	if err != nil {
		return a.withoutPin(ctx, err)
	}
	answer, err := a.choose(ctx, r)
	if err != nil {
		release()
		return a.withoutPin(ctx, err)
	}
	var refusal *image.Problem
	if answer.Digest != "" && a.Refusal != nil {
		refusal = a.Refusal(ctx, a.Ref, answer)
	}
	// With the digest, the pod might yet pass /validate, and its revision would run without a pin.
	if refusal != nil && refusal.Reason.IsLookupFailure() {
		answer = resolve.Answer{Problem: refusal}
	}
	if answer.Digest == "" || refusal != nil {
		release()
		if held, ok := a.Peek(a.Owner, a.Ref); ok { // another replica had more luck
			return held
		}
		return a.report(answer)
	}
	// The promise hangs on this call, so it gets all the time that can be spared.
	// An API server holds it up for 2 s while the CRD is new.
	call, cancel := context.WithDeadline(ctx, a.deadline.Add(-a.call/2))
	defer cancel()
	pin := NewPin(a.Owner.Namespace, r, a.Ref, answer)
	pin.Metadata.Annotations.Lock = cmp.Or(answer.Lock, a.LockOf(a.Ref.Pin(answer.Digest)))
	if a.Original != a.Ref {
		pin.Metadata.Annotations.Original = a.Original.String()
	}
	if _, err = kube.Create(call, a.cluster, Pins, a.Owner.Namespace, pin); err == nil {
		if answer.Source == verdict.Adopted {
			a.adopted.Add(1)
		}
		return a.report(answer)
	}
	release()
	// Besides a lost race, this covers a CREATE that took effect but timed out.
	if stored, readErr := a.readPin(ctx, r); readErr == nil {
		return stored
	}
	if a.Swept != nil {
		return a.withoutPin(ctx, err)
	}
	return a.suspend(answer, err)
}

func (a *attempt) resolve(ctx context.Context) resolve.Answer {
	return a.Resolve(ctx, a.Ref, a.Freshness)
}

// resolveAfresh passes over the cache, unless the last attempt ran out of time with no
// stale answer. Whatever the cache then has is the result of that attempt's lookup.
func (a *attempt) resolveAfresh(ctx context.Context) resolve.Answer {
	key := a.flightKey()
	freshness := resolve.Freshness{OrStale: true}
	if _, isRetry := a.timedOut.Get(key); isRetry {
		freshness.MaxAge = slowLookupTTL
	}
	answer := a.Resolve(ctx, a.Ref, freshness)
	if answer.Problem != nil && ctx.Err() != nil {
		a.timedOut.Put(key, struct{}{}, slowLookupTTL)
	} else {
		a.timedOut.Remove(key)
	}
	return answer
}

// reserve claims one of the revision's pins, and returns the way to give it back.
func (a *attempt) reserve(ctx context.Context, key revisionKey) (func(), error) {
	entry, err := a.tallies.Load(ctx, key, func(context.Context) (*atomic.Int32, time.Duration, error) {
		tally := new(atomic.Int32)
		tally.Store(int32(min(a.index.count(key), MaxPins))) //nolint:gosec // at most MaxPins
		return tally, tallyTTL, nil
	})
	if err != nil {
		return nil, errTimedOut
	}
	release := func() { entry.Value.Add(-1) }
	if entry.Value.Add(1) > MaxPins || a.index.count(key) >= MaxPins {
		release()
		return nil, errTooMany
	}
	return release, nil
}

// report raises the Events that an answer from the resolver calls for.
func (a *attempt) report(answer resolve.Answer) resolve.Answer {
	switch {
	case answer.Source == verdict.Stale:
		a.events.warn(a.Owner, StaleDigest, answer.Warnings[len(answer.Warnings)-1])
	case answer.Problem != nil && answer.Problem.Reason.IsLookupFailure():
		a.events.warn(a.Owner, LookupFailed, fmt.Sprintf("%s could not be pinned: %v", a.Ref, answer.Problem))
	}
	return answer
}

// withoutPin answers when the revision's pin can be neither read nor made.
func (a *attempt) withoutPin(ctx context.Context, err error) resolve.Answer {
	switch {
	case a.Swept != nil && errors.Is(err, errNoOwner):
		return resolve.Answer{}
	case a.Swept != nil:
		return resolve.Answer{Problem: image.Problemf(image.Unavailable, "%s", causeOf(err))}
	case !a.IsLoaded() && isUnanswered(err): // that is no proof that there is no pin
		return a.report(resolve.Answer{Problem: image.Problemf(image.Unavailable,
			"pinner has just started, and the API server has not yet told it whether %s %s has a pin; try again", a.Owner.Kind, image.Quote(a.Owner.Name))})
	case a.ReadOnly:
		return a.resolve(ctx)
	}
	return a.suspend(a.resolve(ctx), err)
}

// isUnanswered reports whether err leaves it open what the API server holds.
func isUnanswered(err error) bool {
	return errors.Is(err, errTimedOut) || !isOwnError(err) && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
}

func isOwnError(err error) bool {
	return slices.Contains([]error{errNoOwner, errNoCRD, errTooMany, errNotOurs, errTimedOut, errUnconfirmed}, err)
}

func (a *attempt) suspend(answer resolve.Answer, err error) resolve.Answer {
	answer = a.report(answer)
	warning := fmt.Sprintf(`"one revision, one digest" is suspended for %s %s: %s`, a.Owner.Kind, image.Quote(a.Owner.Name), causeOf(err))
	answer.Warnings = append(slices.Clip(answer.Warnings), warning)
	if !errors.Is(err, errNoOwner) {
		a.suspended.Add(1)
		a.events.warn(a.Owner, PinSuspended, warning)
		a.log.Debug("revision pin suspended", "error", err)
	}
	return answer
}

// causeOf words an error for the pod's author.
func causeOf(err error) string {
	switch {
	case isOwnError(err):
		return err.Error()
	case apierrors.IsNotFound(err):
		return errNoCRD.Error()
	case apierrors.IsForbidden(err):
		return "the API server refused pinner; check its role, and the namespace's quota"
	}
	return "the API server did not answer pinner"
}
