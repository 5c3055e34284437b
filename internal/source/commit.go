package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// draft is what is left to do about a Choice. Pods that arrive together share one.
type draft struct {
	*attempt
	notices []notice
	// object is the pin to create. It is nil if there is no digest, or after a failure.
	object   *pin.Object
	revision revision
	// failure says why the digest gets no pin.
	failure error

	once sync.Once
	// winner is the digest of the pin that another replica made first.
	winner resolve.Answer
	err    error
}

func (d *draft) prepare(r revision, answer resolve.Answer) {
	d.revision, d.object = r, d.subject.NewPin(r.top, r.Revision, d.want, answer)
}

// NewPin returns the ImagePin of an answer. top is the revision's controller, or the revision itself.
func (s *Subject) NewPin(top verdict.Workload, r pin.Revision, want Want, answer resolve.Answer) *pin.Object {
	object := pin.New(top, r, want.Ref, answer.Digest, answer.Source, answer.ResolvedAt)
	notes := &object.Metadata.Annotations
	notes.Lock = answer.Lock
	if covering := s.Locks.Locks(top.Namespace).Covering(want.Pin(answer.Digest)); covering != nil && notes.Lock == "" {
		notes.Lock = covering.Name
	}
	if original, _ := want.Original.Tagged(); original != want.Ref && !want.IsPinned() {
		notes.Original = original.String()
	}
	return object
}

// Commit ends the choices of one request, and raises their Events. If the pod will be admitted it stores
// their pins, and a choice takes the digest of a replica that was faster. A dry run only gets its warnings.
func (s *Service) Commit(ctx context.Context, subject *Subject, choices []*Choice, isAdmitted bool) {
	subject.InParallel(ctx, len(choices), func(ctx context.Context, i int) {
		choice, d := choices[i], choices[i].draft
		err := d.failure
		if d.object != nil && choice.Digest != "" && isAdmitted && !subject.DryRun {
			d.once.Do(func() { d.winner, d.err = d.create(ctx) })
			if err = d.err; d.winner.Digest != "" && !d.want.IsPinned() {
				choice.Answer = d.winner
			}
		}
		if d.object != nil {
			d.flights.RemoveIf(d.key, func(held cache.Entry[Choice]) bool { return held.Value.draft == d })
		}
		d.report(choice, err, isAdmitted)
	})
}

// create returns a digest only if another pin was there first.
func (d *draft) create(ctx context.Context) (resolve.Answer, error) {
	// Other pods wait for this call too, so it does not end with the first one's request.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), d.deadline)
	defer cancel()
	d.noteChildren(ctx)
	// The promise hangs on the write, so it gets all the time that can be spared.
	// An API server holds it up for 2 s while the CRD is new.
	call, cancel := context.WithDeadline(ctx, d.deadline.Add(-d.call/2))
	defer cancel()
	if d.object.Metadata.Annotations.Replaces != "" {
		err := d.Replace(call, d.object)
		if err != nil {
			d.subject.noteKept()
		}
		return d.rival(ctx, err)
	}
	pins, _ := d.Inventory.Pins(d.revision.top.Namespace, d.revision.Revision)
	tally, err := d.tallies.Load(ctx, d.revision.UID, func(context.Context) (*atomic.Int32, time.Duration, error) {
		tally := new(atomic.Int32)
		tally.Store(int32(min(len(pins), MaxPins))) //nolint:gosec // at most MaxPins
		return tally, tallyTTL, nil
	})
	if err != nil {
		return resolve.Answer{}, errTimedOut
	}
	if err = errTooMany; tally.Value.Add(1) <= MaxPins && len(pins) < MaxPins {
		if _, err = kube.Create(call, d.Cluster, pin.Resource, d.revision.top.Namespace, d.object); err == nil {
			if d.object.Metadata.Labels.Adopted != "" {
				d.Adopted.Add(1)
			}
			return resolve.Answer{}, nil
		}
	}
	tally.Value.Add(-1)
	return d.rival(ctx, err)
}

// rival returns the pin that is there after a write, unless that has the draft's digest. A write may
// take effect although it times out, so its error counts only if there is no pin.
func (d *draft) rival(ctx context.Context, err error) (resolve.Answer, error) {
	switch stored, _ := d.readPin(ctx, d.revision, d.want.Ref); stored.Digest {
	case "":
		return resolve.Answer{}, err
	case d.object.Spec.Digest:
		return resolve.Answer{}, nil
	default:
		return stored, nil
	}
}

// report gives a choice the warning, and its owner the Events, that it calls for. err says why it has no pin.
func (d *draft) report(choice *Choice, err error, isAdmitted bool) {
	owner, notices := d.subject.owner, slices.Clip(d.notices)
	switch {
	case choice.Source == verdict.Stale && isAdmitted:
		notices = append(notices, notice{event.StaleDigest, choice.Warnings[len(choice.Warnings)-1]})
	case choice.Problem != nil && choice.Problem.Reason.IsLookupFailure() && !d.key.onlyAdopts:
		notices = append(notices, notice{event.LookupFailed, fmt.Sprintf("%s could not be pinned: %v", d.want.Ref, choice.Problem)})
	}
	switch {
	case err == nil:
	case d.key.onlyAdopts:
		choice.Answer = resolve.Answer{Problem: problemOf(err)}
	case !d.want.IsPinned():
		warning := fmt.Sprintf(`"one revision, one digest" is suspended for %s: %s`, owner, causeOf(err))
		choice.Warnings = append(slices.Clip(choice.Warnings), warning)
		if !errors.Is(err, errNoOwner) && !d.subject.DryRun {
			d.Suspended.Add(1)
			notices = append(notices, notice{event.PinSuspended, warning})
		}
	case d.subject.Rules.RequireLock:
		choice.Warnings = []string{"pinner could not note that a lock covers this revision, which may not scale once the lock changes: " + causeOf(err)}
	}
	for _, n := range notices {
		if !d.subject.DryRun {
			d.Events.Warn(owner.Workload(), owner.UID, n.reason, n.message)
		}
	}
}
