package revision

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"pinner.dev/pinner/internal/kube"
)

const (
	rewatchAfter = time.Second
	maxOrphans   = 1024
)

// Run follows the cluster's pins until ctx ends. While it cannot, the pins that
// it has seen stay in use, and a pod that finds none asks the API server itself.
func (s *Store) Run(ctx context.Context) {
	go s.collectOrphans(ctx)
	go s.events.run(ctx)
	var version string
	failing := false
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		var err error
		if version == "" {
			version, err = s.list(ctx)
		}
		if err == nil {
			if failing {
				s.log.Info("revision pins are being watched again")
			}
			failing = false
			err = kube.Watch(ctx, s.cluster, Pins, version, func(event watch.EventType, pin *Pin) {
				if version = pin.Metadata.ResourceVersion; event != watch.Bookmark {
					s.note(&s.index, pin, event != watch.Deleted)
				}
			})
		}
		// Anything but a lost connection may mean that the version is of no use.
		if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
			version = ""
		}
		if err != nil && ctx.Err() == nil && !failing && !apierrors.IsResourceExpired(err) {
			s.log.Warn("cannot watch revision pins; trying again every second or two", "cause", causeOf(err), "error", err)
			failing = true
		}
	}, rewatchAfter, 1, true)
}

func (s *Store) list(ctx context.Context) (string, error) {
	var listed index
	version, err := kube.List(ctx, s.cluster, Pins, kube.Query{}, func(pin *Pin) { s.note(&listed, pin, true) })
	if missing := apierrors.IsNotFound(err); err == nil || missing {
		s.index.replace(&listed)
		s.noCRD.Store(missing)
	}
	return version, err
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
