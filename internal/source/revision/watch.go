package revision

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
)

const maxOrphans = 1024

// Run follows the cluster's pins until ctx ends. While it cannot, the pins that
// it has seen stay in use, and a pod that finds none asks the API server itself.
func (s *Store) Run(ctx context.Context) {
	go s.collectOrphans(ctx)
	go s.events.run(ctx)
	s.follower.Run(ctx)
}

// IsLoaded reports whether the first list has ended, or the API server has said
// that the CRD is missing or the list forbidden.
func (s *Store) IsLoaded() bool { return s.follower.IsLoaded() }

// AwaitPins waits until a list has succeeded. It reports false if ctx ends first.
func (s *Store) AwaitPins(ctx context.Context) bool { return s.follower.AwaitList(ctx) }

func (s *Store) newFollower() *kube.Follower[Pin] {
	return kube.NewFollower(s.cluster, Pins, kube.Query{}, kube.Sink[Pin]{
		Rebuild: s.rebuildIndex,
		Change:  func(pin *Pin, exists bool) { s.note(&s.index, pin, exists) },
		Health:  s.logHealth,
	})
}

func (s *Store) rebuildIndex() (add func(*Pin), commit func(isServed bool)) {
	var listed index
	add = func(pin *Pin) { s.note(&listed, pin, true) }
	commit = func(isServed bool) {
		s.index.replace(&listed)
		s.noCRD.Store(!isServed)
	}
	return add, commit
}

func (s *Store) logHealth(err error) {
	if err == nil {
		s.log.Info("revision pins are being watched again")
		return
	}
	s.log.Warn("cannot watch revision pins; trying again every second or two", "cause", causeOf(err), "error", err)
}

func (s *Store) note(x *index, pin *Pin, exists bool) {
	x.set(pin, exists)
	if exists && len(pin.Metadata.OwnerReferences) == 0 {
		select {
		case s.orphans <- pin:
		default: // the next list finds it again
		}
	}
}

// collectOrphans deletes the pins that garbage collection never will. Deleting an
// owner with the orphan policy, the API's default for Jobs, only cuts them loose.
func (s *Store) collectOrphans(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case pin := <-s.orphans:
			call, cancel := context.WithTimeout(ctx, callTimeout)
			if err := s.cluster.Delete(call, Pins, pin.Metadata.Namespace, pin.Metadata.Name); err != nil && !apierrors.IsNotFound(err) {
				s.log.Warn("cannot delete an orphaned pin", "namespace", pin.Metadata.Namespace, "name", pin.Metadata.Name, "error", err)
			}
			cancel()
		}
	}
}
