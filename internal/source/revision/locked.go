package revision

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// A pin remembers that a lock has covered it. So its revision can scale, and be rolled
// back to, after the lock has moved on.

// Pinned is the pin's image with its digest.
func (p *Pin) Pinned() (image.Ref, bool) {
	ref, problem := image.Parse(p.Spec.Image)
	return ref.Pin(p.Spec.Digest), problem == nil
}

// WasLocked reports whether a pin in memory says that a lock has covered this digest in this revision.
func (s *Store) WasLocked(o Owner, pinned image.Ref) bool {
	return s.index.wasLocked(s.keyByName(o), pinned)
}

// RememberLock notes a lock on the pins that it covers.
func (s *Store) RememberLock(ctx context.Context, l *lock.Lock) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var covered []string
	_, err := kube.List(ctx, s.cluster, Pins, kube.Query{Namespace: l.Namespace}, func(pin *Pin) {
		if pinned, ok := pin.Pinned(); ok && pin.Metadata.Annotations.Lock == "" && l.Covers(pinned) {
			covered = append(covered, pin.Metadata.Name)
		}
	})
	if apierrors.IsNotFound(err) { // there is no CRD, and so no pin
		return nil
	}
	var patch struct {
		Metadata struct {
			Annotations Annotations `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations.Lock = l.Name
	for _, name := range covered {
		if failure := kube.Patch(ctx, s.cluster, Pins, l.Namespace, name, types.MergePatchType, patch); err == nil && !apierrors.IsNotFound(failure) {
			err = failure
		}
	}
	return err
}

// RememberTyped makes a pin of a digest that a revision's template spells out, and that a lock
// covers. It has the digest in its image too, so that it answers for no tag.
func (s *Store) RememberTyped(ctx context.Context, o Owner, pinned image.Ref, l *lock.Lock) error {
	if s.noCRD.Load() {
		return nil
	}
	_, err := s.flights.Load(ctx, flightKey{owner: o, ref: pinned}, func(ctx context.Context) (resolve.Answer, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
		defer cancel()
		a := attempt{Store: s, Request: Request{Owner: o}, call: callTimeout}
		return resolve.Answer{}, time.Second, a.createTyped(ctx, pinned, l) // by then the watch has it
	})
	if errors.Is(err, errNoOwner) {
		return nil
	}
	return err
}

func (a *attempt) createTyped(ctx context.Context, pinned image.Ref, l *lock.Lock) error {
	r, err := a.readRevision(ctx)
	if err != nil {
		return err
	}
	// A webhook that is called again sees its own digest, perhaps before the watch has seen its pin.
	if tag, hasTag := pinned.Tagged(); hasTag {
		a.Ref = tag
		if held, err := a.readPin(ctx, r); err == nil && held.Digest == pinned.Digest() {
			return nil
		}
	}
	release, err := a.reserve(ctx, revisionKey{a.Owner.Namespace, r.UID})
	if err != nil {
		return err
	}
	pin := NewPin(a.Owner.Namespace, r, pinned, resolve.Answer{Digest: pinned.Digest(), Source: verdict.FromLock, ResolvedAt: a.now()})
	pin.Metadata.Annotations.Lock = l.Name
	if _, err = kube.Create(ctx, a.cluster, Pins, a.Owner.Namespace, pin); err != nil {
		release()
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
