package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// MaxPins bounds the pins of one revision, since any pod can claim an owner.
	MaxPins = 100

	callTimeout = 2 * time.Second
	// tallyTTL is far longer than the watch takes to report a new pin.
	tallyTTL  = time.Minute
	maxOwners = 8192
	// slowLookupTTL covers a lookup that goes on after its pod, and the controller's next try.
	slowLookupTTL = 2 * registry.DefaultTimeout
)

// ownError says why a pin can be neither read nor made, in words for the pod's author.
type ownError string

func (e ownError) Error() string { return string(e) }

const (
	errNoCRD    ownError = "the ImagePin CRD is not installed"
	errNoOwner  ownError = "the pod's owner does not exist"
	errNotOurs  ownError = "another ImagePin has the pin's name; delete it"
	errTimedOut ownError = "time ran out"
)

var errTooMany = ownError(fmt.Sprintf("the revision already has %d pins", MaxPins))

// causeOf words an error for the pod's author.
func causeOf(err error) string {
	_, isOwn := errors.AsType[ownError](err)
	_, isProblem := errors.AsType[*image.Problem](err)
	switch {
	case isOwn:
		return err.Error()
	case isProblem:
		return "the digest that the revision runs could not be checked"
	case apierrors.IsNotFound(err):
		return errNoCRD.Error()
	case apierrors.IsInvalid(err):
		return "the ImagePin CRD is too old for this kind of owner; apply the chart's crds folder"
	case apierrors.IsForbidden(err):
		return "the API server refused pinner; check its role, and the namespace's quota"
	}
	return "the API server did not answer pinner"
}

func problemOf(err error) *image.Problem {
	if problem, ok := errors.AsType[*image.Problem](err); ok {
		return problem
	}
	return image.Problemf(image.Unavailable, "%s", causeOf(err))
}

// isUnanswered reports whether err leaves it open what the API server holds.
func isUnanswered(err error) bool {
	_, isOwn := errors.AsType[ownError](err)
	return errors.Is(err, errTimedOut) || err != nil && !isOwn && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
}

// Store reads and makes the pins of a live cluster. It is safe for concurrent use.
type Store struct {
	*Service

	// revisions has each owner's last reading. A new pin always takes a new one.
	revisions cache.Cache[pin.Owner, revision]
	// flights are the choices that are being made, or wait for their Commit.
	flights cache.Cache[flightKey, Choice]
	// tallies count the pins made lately, which the watch may not have reported.
	tallies cache.Cache[types.UID, *atomic.Int32]
	// timedOut has the attempts that ended before their lookup did.
	timedOut cache.Cache[flightKey, struct{}]
	// kept has the owners whose pins have just been checked, and stay.
	kept cache.Cache[pin.Owner, struct{}]

	// Suspended counts the images that were resolved without the pin that they needed, and
	// Adopted the pins that this replica has made of what pods run.
	Suspended, Adopted atomic.Uint64
}

// flightKey has the pod's pull secrets, so that a pod which only claims the owner
// cannot fail the lookup of one that has it.
type flightKey struct {
	owner  pin.Owner
	ref    image.Ref
	logins digest.Digest
	// A pod must not get the answer of a caller that wants less, nor wait for the watcher.
	isDryRun, onlyAdopts bool
}

func newStore(s *Service) *Store {
	return &Store{
		Service:   s,
		revisions: cache.New[pin.Owner, revision](maxOwners, s.Now),
		flights:   cache.New[flightKey, Choice](10*MaxPins, s.Now),
		timedOut:  cache.New[flightKey, struct{}](maxOwners/8, s.Now),
		kept:      cache.New[pin.Owner, struct{}](maxOwners/8, s.Now),
		tallies:   cache.New[types.UID, *atomic.Int32](maxOwners/8, s.Now),
	}
}

// revisionOf is the one that an owner claims. A pod names its ControllerRevision without the UID. That is
// taken from the watch, so that all replicas agree on it, or else from this replica's last reading.
func (s *Store) revisionOf(o pin.Owner) pin.Revision {
	r := o.Revision()
	if o.History == "" {
		return r
	}
	if r.UID = s.Inventory.HistoryUID(o.Namespace, r.Name); r.UID != "" {
		return r
	}
	if known, ok := s.revisions.Stale(o); ok { // a DaemonSet's may have another name
		r = known.Value.Revision
		r.UID = cmp.Or(s.Inventory.HistoryUID(o.Namespace, r.Name), r.UID)
	}
	return r
}

// confirmed returns the pins in memory that are certainly an owner's.
func (s *Store) confirmed(o pin.Owner) (pins pin.Pins) {
	if r := s.revisionOf(o); r.UID != "" {
		pins, _ = s.Inventory.Pins(o.Namespace, r)
	}
	return pins
}

// byName is confirmed, except that it goes by the name of a ControllerRevision whose UID is not known.
func (s *Store) byName(o pin.Owner) (pins pin.Pins, areAll bool) {
	return s.Inventory.Pins(o.Namespace, s.revisionOf(o))
}

// readPin reads a pin that the watch has not reported yet. It gives no digest if there is none.
func (s *Store) readPin(ctx context.Context, r revision, ref image.Ref) (resolve.Answer, error) {
	object, err := kube.Get[pin.Object](ctx, s.Cluster, pin.Resource, r.top.Namespace, r.PinName(ref.String()))
	switch {
	case apierrors.IsNotFound(err):
		return resolve.Answer{}, nil
	case err != nil:
		return resolve.Answer{}, err
	case object.Pin() == nil || object.Pin().IsOrphan:
		return resolve.Answer{}, errNotOurs
	}
	return resolve.Answer{Digest: object.Spec.Digest, Source: verdict.FromPin}, nil
}

// Replace stores a pin in the place of the one that has the digest which it Replaces, or of none. The CRD
// lets no pin change, so it takes two writes. A pod that comes between them gets its tag's present digest.
func (s *Store) Replace(ctx context.Context, object *pin.Object) error {
	allowed := 2 * callTimeout
	if deadline, ok := ctx.Deadline(); ok {
		allowed = min(allowed, time.Until(deadline))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), allowed)
	defer cancel()
	meta := &object.Metadata
	stored, err := kube.Get[pin.Object](ctx, s.Cluster, pin.Resource, meta.Namespace, meta.Name)
	switch {
	case err == nil && stored.Spec.Digest != meta.Annotations.Replaces:
		return nil // another replica was faster
	case err == nil:
		err = s.Cluster.DeleteVersion(ctx, pin.Resource, meta.Namespace, meta.Name, stored.Metadata.ResourceVersion)
	}
	if err == nil || apierrors.IsNotFound(err) {
		_, err = kube.Create(ctx, s.Cluster, pin.Resource, meta.Namespace, object)
	}
	if apierrors.IsAlreadyExists(err) { // that pod's pin is to say what it replaces
		patch := map[string]map[string]pin.Annotations{"metadata": {"annotations": {Replaces: meta.Annotations.Replaces, ReplacedFor: meta.Annotations.ReplacedFor}}}
		return kube.Patch(ctx, s.Cluster, pin.Resource, meta.Namespace, meta.Name, types.MergePatchType, patch)
	}
	return err
}
