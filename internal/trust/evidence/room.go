package evidence

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"pinner.dev/pinner/internal/cluster/kube"
)

const (
	// MaxObjects bounds the objects of the store.
	MaxObjects = 10_000
	// MaxBytes bounds their data, as etcd holds it. That is an eighth of etcd's default quota.
	MaxBytes = 256 << 20

	// A replica learns of the others' writes by counting. It counts before a write if
	// countEvery has passed, or if it has itself added 1/countShare of the limit.
	countEvery = 10 * time.Minute
	countShare = 20
	// evictEvery keeps a store that is full of needed evidence from listing the cluster at each write.
	evictEvery = time.Minute
)

// Usage is an amount of evidence.
type Usage struct{ Objects, Bytes int }

func (u Usage) plus(v Usage) Usage  { return Usage{u.Objects + v.Objects, u.Bytes + v.Bytes} }
func (u Usage) minus(v Usage) Usage { return Usage{u.Objects - v.Objects, u.Bytes - v.Bytes} }
func (u Usage) share(n int) Usage   { return Usage{u.Objects / n, u.Bytes / n} }
func (u Usage) fits(v Usage) bool   { return u.Objects <= v.Objects && u.Bytes <= v.Bytes }

func (m metadata) usage() Usage {
	size, _ := strconv.Atoi(m.Annotations.Bytes)
	return Usage{Objects: 1, Bytes: size}
}

// Usage is the last count, plus what this replica has set out to write since.
func (s *Store) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counted.plus(s.added)
}

// reserve finds room for a write, and evicts if it must. It must be followed by endWrite, unless it fails.
func (s *Store) reserve(ctx context.Context, size Usage) error {
	if s.tryReserve(size) {
		return nil
	}
	if err := s.upkeep.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.upkeep.Release(1)
	if s.tryReserve(size) {
		return nil
	}
	if s.now().Sub(s.evictedAt) >= evictEvery || s.Usage().plus(size).fits(s.limit) {
		if _, err := s.count(ctx); err != nil {
			return err
		}
	}
	if s.tryReserve(size) {
		return nil
	}
	if s.now().Sub(s.evictedAt) >= evictEvery {
		s.evictedAt = s.now()
		if err := s.collect(ctx, size); err != nil {
			return fmt.Errorf("%w, and nothing can be evicted: %s", ErrFull, err.Error())
		}
	}
	if s.tryReserve(size) {
		return nil
	}
	return fmt.Errorf("%w (its limits are %d objects and %d MiB), and all of it is needed or new; delete old revisions, or attach smaller attestations",
		ErrFull, s.limit.Objects, s.limit.Bytes>>20)
}

// tryReserve reports false if there is no room, or if the count is too old to tell.
func (s *Store) tryReserve(size Usage) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isRecent := s.now().Sub(s.countedAt) < countEvery && s.added.fits(s.limit.share(countShare))
	if !isRecent || !s.counted.plus(s.added).plus(size).fits(s.limit) {
		return false
	}
	s.added = s.added.plus(size)
	s.writing = s.writing.plus(size)
	return true
}

func (s *Store) endWrite(size Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing = s.writing.minus(size)
}

// count lists the store's metadata, and notes its usage. The list may miss a write that
// has not ended when it starts, so such a write is added, at the risk of counting it twice.
func (s *Store) count(ctx context.Context) ([]metadata, error) {
	s.mu.Lock()
	ended := s.added.minus(s.writing)
	s.mu.Unlock()
	var all []metadata
	var total Usage
	_, err := kube.List(ctx, s.cluster, Resource, kube.Query{Namespace: s.namespace, MetadataOnly: true}, func(o *object) {
		all = append(all, o.Metadata)
		total = total.plus(o.Metadata.usage())
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counted = total.plus(s.added.minus(ended))
	s.added = Usage{}
	s.countedAt = s.now()
	return all, nil
}
