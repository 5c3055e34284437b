package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	pageSize    = "500"
	pageTimeout = time.Minute
	// A watch is renewed after five to ten minutes, as client-go's are.
	watchSeconds = 300
	// clockDrift is how much the API server's clock may gain in one watch.
	clockDrift = time.Second
)

var errEndedEarly = errors.New("the watch ended before its time")

// Query selects objects; its zero parts select all.
type Query struct {
	Namespace, Labels, Fields string
	// MetadataOnly has List fetch nothing of an object but its metadata.
	MetadataOnly bool
}

// List visits the objects a page at a time, so that only what the caller keeps
// takes memory. It returns the version to watch from.
func List[T any](ctx context.Context, c *Client, r Resource, q Query, visit func(*T)) (string, error) {
	type page struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []T             `json:"items"`
	}
	for next := ""; ; {
		req := at(c.rest.Get(), r, q.Namespace).Param("limit", pageSize).Param("continue", next).
			Param("labelSelector", q.Labels).Param("fieldSelector", q.Fields)
		if q.MetadataOnly {
			req.SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
		}
		p, err := do[page](ctx, req.Timeout(pageTimeout))
		if err != nil {
			return "", err
		}
		for i := range p.Items {
			visit(&p.Items[i])
		}
		if next = p.Metadata.Continue; next == "" {
			return p.Metadata.ResourceVersion, nil
		}
	}
}

// Watch visits the changes after a version, bookmarks too. It returns nil only
// if it has lasted its full time, which is a few minutes.
func Watch[T any](ctx context.Context, c *Client, r Resource, q Query, version string, visit func(watch.EventType, *T)) error {
	seconds := watchSeconds + rand.IntN(watchSeconds) //nolint:gosec // jitter
	due := time.Now().Add(time.Duration(seconds) * time.Second)
	ctx, cancel := context.WithDeadline(ctx, due.Add(pageTimeout))
	defer cancel()
	stream, err := at(c.rest.Get(), r, q.Namespace).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("labelSelector", q.Labels).Param("fieldSelector", q.Fields).
		Param("resourceVersion", version).Param("timeoutSeconds", strconv.Itoa(seconds)).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		err := events.Decode(&event)
		switch {
		case errors.Is(err, io.EOF) && time.Until(due) > clockDrift:
			return errEndedEarly
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event.Type == watch.Error:
			var failure apierrors.StatusError
			return errors.Join(&failure, json.Unmarshal(event.Object, &failure.ErrStatus))
		}
		object := new(T)
		if err := json.Unmarshal(event.Object, object); err != nil {
			return err
		}
		visit(event.Type, object)
	}
}
