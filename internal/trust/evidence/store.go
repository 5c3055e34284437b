package evidence

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
)

// writeTries is how often a write may lose to another replica's.
const writeTries = 4

// MaxTeamContent bounds one image's content for a team's rules.
const MaxTeamContent = 256 << 10

// Errors that callers may branch on.
var (
	ErrNone     = errors.New("no evidence is stored")
	ErrTooLarge = errors.New("the evidence is too large to store")
	ErrChanged  = errors.New("the evidence has changed since it was read")
	ErrFull     = errors.New("the evidence store is full")
	ErrNoCRD    = errors.New("the ImageEvidence CRD is not installed; run kubectl apply -f deploy/helm/pinner/crds")
)

// Store is safe for concurrent use, also by several replicas.
type Store struct {
	cluster   *kube.Client
	needed    Needed
	namespace string
	log       *slog.Logger
	now       func() time.Time
	limit     Usage
	// These keep the log short.
	failureWarnings, shareWarnings *rate.Limiter

	// upkeep is held to count or collect. It guards evictedAt.
	upkeep    *semaphore.Weighted
	evictedAt time.Time

	mu sync.Mutex
	// counted is the result of the last count, and added what this replica has reserved since.
	counted, added Usage
	// writing is the room that is reserved for writes under way.
	writing      Usage
	countedAt    time.Time
	failedWrites atomic.Uint64
}

// Needed gives the digests that pods run, or that a scale-up or a rollback would.
type Needed func(context.Context) (map[digest.Digest]bool, error)

// New returns a Store, and makes no request.
func New(cluster *kube.Client, needed Needed, namespace string, log *slog.Logger, now func() time.Time) *Store {
	return &Store{
		cluster: cluster, needed: needed, namespace: namespace, log: log, now: now, limit: Usage{MaxObjects, MaxBytes}, upkeep: semaphore.NewWeighted(1),
		failureWarnings: rate.NewLimiter(rate.Every(warnEvery), 1), shareWarnings: rate.NewLimiter(rate.Every(warnEvery), 1),
	}
}

// Get returns the content for a repository and digest; a tag is ignored. Each team's content is kept
// apart, and the platform's has no team. It gives ErrNone if there is none, if it is damaged, or if the CRD is missing.
func (s *Store) Get(ctx context.Context, team string, ref image.Ref) ([]byte, error) {
	_, content, err := s.read(ctx, imageSubject(ref, team))
	return content, err
}

// Put creates or replaces the content for a repository and digest. It writes nothing
// if that is already stored. A failure is logged here, and counted unless it is that of a team's share.
//
// In a full store Put first deletes what nothing needs, which can take seconds.
// Teams choose their own signers, so they leave half of the store to the platform.
// Given the digest of what the caller has read, it gives ErrChanged if other content has been stored since.
func (s *Store) Put(ctx context.Context, team string, ref image.Ref, content []byte, read digest.Digest) (err error) {
	if team != "" && (len(content) > MaxTeamContent || !s.Usage().fits(s.limit.share(2))) {
		s.notePastShare(team, ref, len(content))
		return ErrFull
	} else if !ref.IsPinned() {
		return fmt.Errorf("evidence is stored by digest, and %s has none", ref)
	}
	var changed error
	err = s.put(ctx, imageSubject(ref, team), content, func(stored []byte) bool {
		if read != "" && digest.FromBytes(stored) != read {
			changed = ErrChanged
		}
		return changed == nil
	})
	return cmp.Or(err, changed)
}

// GetRoot is Get for a trusted root. The id must be fit for an object's name.
func (s *Store) GetRoot(ctx context.Context, id string) ([]byte, error) {
	_, content, err := s.read(ctx, rootSubject(id))
	return content, err
}

// PutRoot is Put for a trusted root, which is never collected and needs no room.
// What is stored stays unless replaces reports true for it.
func (s *Store) PutRoot(ctx context.Context, id string, content []byte, replaces func(stored []byte) bool) error {
	return s.put(ctx, rootSubject(id), content, replaces)
}

// FailedWrites counts the writes that have failed since the start.
func (s *Store) FailedWrites() uint64 { return s.failedWrites.Load() }

// read returns the head even with ErrNone, if there is one.
func (s *Store) read(ctx context.Context, about subject) (*object, []byte, error) {
	head, err := s.get(ctx, about.head)
	if err != nil {
		return nil, nil, err
	}
	packed := head.Spec.Data
	for _, name := range head.otherParts() {
		part, err := s.get(ctx, name)
		if err != nil {
			return head, nil, err
		}
		packed = append(packed, part.Spec.Data...)
	}
	content, err := unpack(packed, head.Metadata.Annotations.Checksum)
	return head, content, err
}

func (s *Store) get(ctx context.Context, name string) (*object, error) {
	found, err := kube.Get[object](ctx, s.cluster, Resource, s.namespace, name)
	if apierrors.IsNotFound(err) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, fmt.Errorf("reading evidence: %w", err)
	}
	return found, nil
}

func (s *Store) put(ctx context.Context, about subject, content []byte, replaces func([]byte) bool) error {
	var err error
	for range writeTries {
		err = s.tryPut(ctx, about, content, replaces)
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	if err == nil {
		return nil
	}
	err = s.explain(err)
	if !errors.Is(err, context.Canceled) {
		s.noteFailure(about, err)
	}
	return err
}

func (s *Store) tryPut(ctx context.Context, about subject, content []byte, replaces func([]byte) bool) error {
	old, stored, err := s.read(ctx, about)
	if err != nil && !errors.Is(err, ErrNone) {
		return err
	}
	if err == nil && (bytes.Equal(stored, content) || !replaces(stored)) {
		return nil
	}
	parts, err := pack(about, content, s.now())
	if err != nil {
		return err
	}
	var size Usage
	for _, part := range parts {
		size = size.plus(part.Metadata.usage())
	}
	if about.digest != "" {
		if err := s.reserve(ctx, size); err != nil {
			return err
		}
		defer s.endWrite(size)
	}
	for _, part := range parts[1:] {
		if err := s.writePart(ctx, part); err != nil {
			return err
		}
	}
	return s.writeHead(ctx, parts[0], old)
}

// writePart overwrites a part of the same name, which may be damaged or about to be collected.
func (s *Store) writePart(ctx context.Context, part *object) error {
	_, err := kube.Create(ctx, s.cluster, Resource, s.namespace, part)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	old, err := s.get(ctx, part.Metadata.Name)
	if err != nil && !errors.Is(err, ErrNone) {
		return err
	}
	return s.write(ctx, part, old)
}

func (s *Store) writeHead(ctx context.Context, head, old *object) error {
	if err := s.write(ctx, head, old); err != nil {
		return err
	}
	if old != nil && old.Metadata.Annotations.Checksum != head.Metadata.Annotations.Checksum {
		for _, name := range old.otherParts() {
			_ = s.cluster.Delete(ctx, Resource, s.namespace, name) // the collector takes what is left
		}
	}
	return nil
}

// write puts an object in the place of old, which is nil if there was none.
func (s *Store) write(ctx context.Context, o, old *object) error {
	if old != nil {
		replacement := *o
		replacement.Metadata.ResourceVersion = old.Metadata.ResourceVersion
		if _, err := kube.Update(ctx, s.cluster, Resource, s.namespace, o.Metadata.Name, &replacement); !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err := kube.Create(ctx, s.cluster, Resource, s.namespace, o)
	return err
}
