package kube

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const relistAfter = time.Second

// Sink keeps a copy of a collection. One goroutine calls its functions.
type Sink[T any] struct {
	// Rebuild starts a new copy, which add fills and commit puts in the old one's
	// place. A list that fails is not committed. A resource that the API server
	// does not serve, as when its CRD is missing, is committed empty.
	Rebuild func() (add func(*T), commit func(isServed bool))
	// Change applies one change to the committed copy.
	Change func(object *T, exists bool)
	// Health gets the first error of an outage, and nil at its end.
	Health func(error)
}

// Follower keeps a Sink up to date.
//
// It lists again whenever a watch ends before its time, because etcd may have
// been restored meanwhile. No version shows that: an API server accepts a watch
// from a version in the future and stays silent, and a restored etcd soon gives
// out the same versions for other changes.
//
// client-go's Reflector cannot serve. It resumes from its last version after a
// closed or refused connection, and so misses a restore. It also gathers a whole
// list before its store sees any of it.
type Follower[T any] struct {
	client   *Client
	resource Resource
	query    Query
	sink     Sink[T]

	isLoaded   atomic.Bool
	listed     chan struct{}
	markListed func()
	isFailing  bool
}

// NewFollower returns a Follower, which needs Run.
func NewFollower[T any](c *Client, r Resource, q Query, sink Sink[T]) *Follower[T] {
	listed := make(chan struct{})
	return &Follower[T]{client: c, resource: r, query: q, sink: sink, listed: listed, markListed: sync.OnceFunc(func() { close(listed) })}
}

// IsLoaded reports whether waiting can bring no more: a list has succeeded, or
// the API server has said that the resource is missing or forbidden.
func (f *Follower[T]) IsLoaded() bool { return f.isLoaded.Load() }

// AwaitList waits until a list has succeeded. It reports false if ctx ends first.
func (f *Follower[T]) AwaitList(ctx context.Context) bool {
	select {
	case <-f.listed:
		return true
	case <-ctx.Done():
		return false
	}
}

// Run returns when ctx ends. After a failure it tries again every second or two.
func (f *Follower[T]) Run(ctx context.Context) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		version, err := f.list(ctx)
		if err == nil {
			f.setHealth(nil)
			err = f.watch(ctx, version)
		}
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			f.setHealth(err)
		}
	}, relistAfter, 1, true)
}

func (f *Follower[T]) list(ctx context.Context) (string, error) {
	add, commit := f.sink.Rebuild()
	version, err := List(ctx, f.client, f.resource, f.query, add)
	switch {
	case err == nil:
		commit(true)
		f.isLoaded.Store(true)
		f.markListed()
	case apierrors.IsNotFound(err):
		_, commit = f.sink.Rebuild() // without the pages that came before
		commit(false)
		f.isLoaded.Store(true)
	case apierrors.IsForbidden(err):
		f.isLoaded.Store(true)
	}
	return version, err
}

// watch goes on for as long as each watch lasts its full time.
func (f *Follower[T]) watch(ctx context.Context, version string) error {
	for {
		err := Watch(ctx, f.client, f.resource, f.query, version, func(event watch.EventType, object *versioned[T]) {
			version = object.version
			if event != watch.Bookmark {
				f.sink.Change(&object.value, event != watch.Deleted)
			}
		})
		if errors.Is(err, errEndedEarly) {
			return nil // as when one of several API servers stops, which is no outage
		}
		if err != nil {
			return err
		}
	}
}

func (f *Follower[T]) setHealth(err error) {
	if isFailing := err != nil; isFailing != f.isFailing {
		f.isFailing = isFailing
		f.sink.Health(err)
	}
}

// versioned spares T a field for the version.
type versioned[T any] struct {
	value   T
	version string
}

func (v *versioned[T]) UnmarshalJSON(data []byte) error {
	var header metav1.PartialObjectMetadata
	err := errors.Join(json.Unmarshal(data, &header), json.Unmarshal(data, &v.value))
	v.version = header.ResourceVersion
	return err
}
