package kube

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// Sink keeps a copy of a collection. One goroutine calls its functions.
type Sink struct {
	// Change is told of each object of a list, and of each change after it.
	Change func(object Raw, exists bool)
	// Listing is called before each list. The function that it returns is called if the
	// list ends well; whatever that list did not have is gone. It may be nil.
	Listing func() (done func())
	// Health gets every failure, and nil after each list that ends well.
	Health func(error)
	// Pause is the least time between two lists, or zero for a second.
	Pause time.Duration
}

// Follow keeps a Sink up to date until ctx ends.
//
// It lists again whenever a watch ends before its time, because etcd may have
// been restored meanwhile. No version shows that: an API server accepts a watch
// from a version in the future and stays silent, and a restored etcd soon gives
// out the same versions for other changes.
//
// client-go's Reflector cannot serve. It resumes from its last version after a
// closed or refused connection, and so misses a restore. It also gathers a whole
// list before its store sees any of it.
func (c *Client) Follow(ctx context.Context, r Resource, q Query, sink Sink) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		began, done := time.Now(), func() {}
		if sink.Listing != nil {
			done = sink.Listing()
		}
		version, err := c.Stream(ctx, r, q, func(object Raw) error {
			sink.Change(object, true)
			return nil
		})
		took := time.Since(began)
		if err == nil {
			done()
			sink.Health(nil)
		}
		for err == nil {
			err = c.Watch(ctx, r, q, version, func(event watch.EventType, object Raw) {
				if version = object.Identity().Version; event != watch.Bookmark {
					sink.Change(object, event != watch.Deleted)
				}
			})
		}
		// A watch ends early when one of several API servers stops, which is no outage.
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !errors.Is(err, errEndedEarly) {
			sink.Health(err)
		}
		if apierrors.IsForbidden(err) { // a role with list and no watch must not keep the API server busy
			select {
			case <-ctx.Done():
			case <-time.After(10 * took):
			}
		}
	}, cmp.Or(sink.Pause, time.Second), 1, true)
}
