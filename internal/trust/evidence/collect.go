package evidence

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
)

const (
	// Grace is how long evidence stays after the collector has found it unneeded.
	Grace = 7 * 24 * time.Hour
	// settleTime protects what was just written: its pod, or its head, may be yet to come.
	settleTime = 10 * time.Minute
	// Eviction leaves 1/spareShare of the limit free, so that few writes have to wait for it.
	spareShare = 10
)

// Collect deletes what has been unneeded for Grace, and more if the store is nearly
// full. If any list fails, it deletes nothing.
func (s *Store) Collect(ctx context.Context) error {
	if err := s.upkeep.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.upkeep.Release(1)
	err := s.collect(ctx, Usage{})
	if apierrors.IsNotFound(err) {
		return ErrNoCRD
	}
	return err
}

// set is one image's head and the parts that belong to it.
type set struct {
	head  metadata
	parts []metadata
}

// collect also makes room for a write of the given size.
func (s *Store) collect(ctx context.Context, room Usage) error {
	all, err := s.count(ctx)
	if err != nil {
		return err
	}
	sets, strays := group(all)
	if len(sets)+len(strays) == 0 {
		return nil
	}
	isNeeded, err := s.needed(ctx) // without repositories, because signatures may live in another than their image
	if err != nil {
		return err
	}
	for _, part := range slices.DeleteFunc(strays, s.isNew) {
		if err := s.remove(ctx, set{head: part}); err != nil {
			return err
		}
	}
	target := s.limit.minus(s.limit.share(spareShare)).minus(room)
	for _, one := range sets {
		notes := one.head.Annotations
		isMarked := !notes.UnneededSince.time().IsZero()
		isExpired := isMarked && s.now().Sub(notes.UnneededSince.time()) >= Grace
		switch {
		case isNeeded[notes.Digest] && isMarked:
			err = s.mark(ctx, one.head, nil)
		case isNeeded[notes.Digest] || s.isNew(one.head):
		case isExpired || !s.Usage().fits(target):
			err = s.remove(ctx, one)
		case !isMarked:
			err = s.mark(ctx, one.head, new(stamp(s.now())))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// group returns the sets of images, the longest unneeded first, and the parts that no head names.
func group(all []metadata) (sets []set, strays []metadata) {
	byHead := map[string]*set{}
	for _, m := range all {
		if m.Annotations.Head == "" {
			byHead[m.Name] = &set{head: m}
		}
	}
	for _, m := range all {
		owner := byHead[m.Annotations.Head]
		switch {
		case m.Annotations.Head == "":
		case owner != nil && owner.head.Annotations.Checksum == m.Annotations.Checksum:
			owner.parts = append(owner.parts, m)
		default:
			strays = append(strays, m)
		}
	}
	for name, one := range byHead {
		if !strings.HasPrefix(name, rootPrefix) {
			sets = append(sets, *one)
		}
	}
	slices.SortFunc(sets, func(a, b set) int {
		const notYet = "9999" // sorts after every timestamp
		x, y := a.head.Annotations, b.head.Annotations
		return cmp.Or(cmp.Compare(cmp.Or(x.UnneededSince, notYet), cmp.Or(y.UnneededSince, notYet)), cmp.Compare(x.WrittenAt, y.WrittenAt))
	})
	return sets, strays
}

func (s *Store) isNew(m metadata) bool {
	return s.now().Sub(m.Annotations.WrittenAt.time()) < settleTime
}

// mark notes since when a head is unneeded; nil clears the note.
func (s *Store) mark(ctx context.Context, head metadata, since *timestamp) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
			Annotations     struct {
				UnneededSince *timestamp `json:"pinner.dev/unneeded-since"`
			} `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = head.ResourceVersion
	patch.Metadata.Annotations.UnneededSince = since
	err := kube.Patch(ctx, s.cluster, Resource, s.namespace, head.Name, types.MergePatchType, patch)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // another replica was faster
	}
	return err
}

// remove deletes the head first, and stops at an object that has changed since it was listed.
func (s *Store) remove(ctx context.Context, one set) error {
	for _, m := range append([]metadata{one.head}, one.parts...) {
		err := s.cluster.DeleteVersion(ctx, Resource, s.namespace, m.Name, m.ResourceVersion)
		if apierrors.IsConflict(err) {
			return nil
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		s.mu.Lock()
		s.counted = s.counted.minus(m.usage())
		s.mu.Unlock()
	}
	return nil
}
