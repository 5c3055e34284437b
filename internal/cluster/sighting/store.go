package sighting

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
)

const (
	// MaxTags bounds the store.
	MaxTags = 10_000
	// MaxTagsOfNamespace bounds the tags that one namespace can add to it.
	MaxTagsOfNamespace = 2_000
	// Grace is how long a tag stays after its last use, on top of the longest age.
	Grace = 37 * 24 * time.Hour

	callTimeout = 4 * time.Second
	writeTries  = 4
)

// ErrNoCRD means that the cluster cannot hold sightings.
var ErrNoCRD = errors.New("the ImageSighting CRD is not installed; apply the chart's crds folder")

var errNowhere = errors.New("pinner has nowhere to keep them; give it cluster access and --namespace")

// Store is safe for concurrent use, also by several replicas.
type Store struct {
	cluster   *kube.Client
	namespace string
	now       func() time.Time
	writes    cache.Cache[writeKey, *Tag]

	mu    sync.RWMutex
	tags  map[image.Ref]held
	round int
	// health is nil while tags has all that is stored.
	health error
}

type held struct {
	*Tag
	version string
	// round is the list that has last seen it.
	round int
}

type writeKey struct {
	tag        image.Ref
	digest     digest.Digest
	namespace  string
	wasRunning bool
}

// New returns a Store, and makes no request. Without a cluster or a namespace, every call of it fails.
func New(cluster *kube.Client, namespace string, now func() time.Time) *Store {
	s := &Store{
		cluster: cluster, namespace: namespace, now: now, writes: cache.New[writeKey, *Tag](1, now),
		tags: map[image.Ref]held{}, health: context.DeadlineExceeded,
	}
	if cluster == nil || namespace == "" {
		s.health = errNowhere
	}
	return s
}

// Follow keeps the store's memory up to date until ctx ends.
func (s *Store) Follow(ctx context.Context, log *slog.Logger) {
	report := func(err error) { log.Error("the cooldown lacks its first sights", "error", err) }
	if _, err := s.Peek(image.Ref{}); errors.Is(err, errNowhere) {
		report(err)
		return
	}
	var last string
	s.cluster.Follow(ctx, Resource, kube.Query{Namespace: s.namespace}, kube.Sink{Change: s.apply, Listing: s.beginList, Health: func(err error) {
		health := s.settle(ctx, err)
		kind := fmt.Sprint(health == nil, errors.Is(health, ErrNoCRD), apierrors.ReasonForError(health))
		if health != nil && kind != last {
			report(health)
		}
		last = kind
	}})
}

// Load reads the store once. Peek gives its error.
func (s *Store) Load(ctx context.Context) {
	_, err := s.cluster.Stream(ctx, Resource, kube.Query{Namespace: s.namespace}, func(object kube.Raw) error {
		s.apply(object, true)
		return nil
	})
	_ = s.settle(ctx, err)
}

func (s *Store) settle(ctx context.Context, err error) error {
	if s.cluster.LacksCRD(ctx, Resource, err) {
		s.beginList()()
		err = ErrNoCRD
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.health = err
	return err
}

func (s *Store) apply(raw kube.Raw, exists bool) {
	var object Object
	err := json.Unmarshal(raw, &object)
	tag, problem := image.Parse(object.Spec.Image)
	if err != nil || problem != nil || object.Metadata.Name != nameOf(tag.String()) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if exists {
		s.tags[tag] = held{&object.Spec, object.Metadata.ResourceVersion, s.round}
	} else {
		delete(s.tags, tag)
	}
}

func (s *Store) beginList() (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.round++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.tags, func(_ image.Ref, one held) bool { return one.round != s.round })
	}
}

// Len counts the tags in memory.
func (s *Store) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.tags)
}

// Peek answers from memory; nil means that the tag is unknown. An error says why more may be stored.
func (s *Store) Peek(tag image.Ref) (*Tag, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tags[tag].Tag, s.health
}

// Imagine returns the Tag as Note would leave it, and writes nothing.
func (s *Store) Imagine(ctx context.Context, sight Sight) (*Tag, error) {
	known, err := s.Peek(sight.Tag)
	if err != nil && !known.Knows(sight) {
		if _, known, err = s.read(ctx, sight.Tag); err != nil {
			return nil, err
		}
	}
	return known.With(sight, s.now()), nil
}

// Note stores a sight, unless the store has it already, and returns the Tag that all replicas agree on.
func (s *Store) Note(ctx context.Context, sight Sight) (*Tag, error) {
	if known, _ := s.Peek(sight.Tag); s.isUpToDate(known, sight) {
		return known, nil
	}
	entry, err := s.writes.Load(ctx, writeKey{sight.Tag, sight.Digest, sight.Namespace, !sight.RanBefore.IsZero()}, func(ctx context.Context) (noted *Tag, _ time.Duration, err error) {
		for range writeTries {
			if noted, err = s.write(ctx, sight); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				break
			}
		}
		return noted, 0, err
	})
	return entry.Value, err
}

func (s *Store) isUpToDate(known *Tag, sight Sight) bool {
	return known.Knows(sight) && s.now().Sub(known.LastUsed) < renewEvery
}

// read gives a nil Tag if none is stored.
func (s *Store) read(ctx context.Context, tag image.Ref) (version string, _ *Tag, _ error) {
	if _, err := s.Peek(tag); errors.Is(err, ErrNoCRD) || errors.Is(err, errNowhere) {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := kube.Get[Object](ctx, s.cluster, Resource, s.namespace, nameOf(tag.String()))
	if apierrors.IsNotFound(err) {
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	return object.Metadata.ResourceVersion, &object.Spec, nil
}

func (s *Store) write(ctx context.Context, sight Sight) (*Tag, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	version, stored, err := s.read(ctx, sight.Tag)
	if err != nil || s.isUpToDate(stored, sight) {
		return stored, err
	}
	object := &Object{TypeMeta: metav1.TypeMeta{APIVersion: Resource.APIVersion, Kind: "ImageSighting"}, Spec: *stored.With(sight, s.now())}
	object.Metadata.Name, object.Metadata.ResourceVersion = nameOf(sight.Tag.String()), version
	if stored != nil {
		object, err = kube.Update(ctx, s.cluster, Resource, s.namespace, object.Metadata.Name, object)
	} else if err = s.checkRoom(sight); err == nil {
		object, err = kube.Create(ctx, s.cluster, Resource, s.namespace, object)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tags[sight.Tag].version == version { // the watch has brought nothing newer
		s.tags[sight.Tag] = held{&object.Spec, object.Metadata.ResourceVersion, s.round}
	}
	return &object.Spec, nil
}

func (s *Store) checkRoom(sight Sight) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	added := 0
	for _, one := range s.tags {
		if one.Namespace == sight.Namespace {
			added++
		}
	}
	switch {
	case added >= MaxTagsOfNamespace:
		return fmt.Errorf("this namespace has added %d tags to the store, which is the limit; exclude the images whose every build has its own tag", MaxTagsOfNamespace)
	case sight.IsForTeam && len(s.tags) >= MaxTags/2:
		return errors.New("the store is half full, and the rest is kept for the platform's rules; exclude the images whose every build has its own tag")
	case len(s.tags) >= MaxTags:
		return fmt.Errorf("the store has %d tags, which is the limit; exclude the images whose every build has its own tag", MaxTags)
	}
	return nil
}

// Collect deletes the tags that nothing has used for Grace and longestAge together.
func (s *Store) Collect(ctx context.Context, longestAge time.Duration) error {
	s.mu.RLock()
	tags := maps.Clone(s.tags)
	s.mu.RUnlock()
	for tag, one := range tags {
		if s.now().Sub(one.LastUsed) < Grace+longestAge {
			continue
		}
		if err := s.cluster.DeleteVersion(ctx, Resource, s.namespace, nameOf(tag.String()), one.version); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}
