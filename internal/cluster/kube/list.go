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
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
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
	// MetadataOnly fetches nothing of an object but its metadata.
	MetadataOnly bool
}

// List is Stream for objects that must all decode.
func List[T any](ctx context.Context, c *Client, r Resource, q Query, visit func(*T)) (string, error) {
	return c.Stream(ctx, r, q, func(raw Raw) error {
		object := new(T)
		err := json.Unmarshal(raw, object)
		if err == nil {
			visit(object)
		}
		return err
	})
}

func (c *Client) request(r Resource, q Query, metadataKind string) *rest.Request {
	req := at(c.rest.Get(), r, q.Namespace).Param("labelSelector", q.Labels).Param("fieldSelector", q.Fields)
	if q.MetadataOnly {
		req.SetHeader("Accept", "application/json;as="+metadataKind+";g=meta.k8s.io;v=v1")
	}
	return req
}

// Stream visits the objects as they arrive, so that only what the caller keeps takes
// memory. It stops at visit's first error, and returns the version to watch from.
func (c *Client) Stream(ctx context.Context, r Resource, q Query, visit func(Raw) error) (version string, err error) {
	var next string
	page := func() error {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		body, err := c.request(r, q, "PartialObjectMetadataList").Param("limit", pageSize).Param("continue", next).Stream(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		next = ""
		s := newSplitter(body)
		item := func() error {
			raw, err := s.value()
			if err != nil {
				return err
			}
			return visit(raw)
		}
		return s.members(map[string]func() error{
			"items": func() error { return s.each(item) },
			"metadata": func() error {
				return s.members(map[string]func() error{"continue": s.into(&next), "resourceVersion": s.into(&version)})
			},
		})
	}
	for err = page(); err == nil && next != ""; {
		err = page()
	}
	return version, err
}

// Watch visits the changes after a version, bookmarks too. It returns nil only
// if it has lasted its full time, which is a few minutes.
func (c *Client) Watch(ctx context.Context, r Resource, q Query, version string, visit func(watch.EventType, Raw)) error {
	seconds := watchSeconds + rand.IntN(watchSeconds) //nolint:gosec // jitter
	due := time.Now().Add(time.Duration(seconds) * time.Second)
	ctx, cancel := context.WithDeadline(ctx, due.Add(pageTimeout))
	defer cancel()
	stream, err := c.request(r, q, "PartialObjectMetadata").Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", version).Param("timeoutSeconds", strconv.Itoa(seconds)).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	var event string
	var object Raw
	s := newSplitter(stream)
	parts := map[string]func() error{"type": s.into(&event), "object": func() error {
		raw, err := s.value()
		object = append(object[:0], raw...)
		return err
	}}
	for {
		switch err := s.members(parts); {
		case errors.Is(err, io.EOF) && time.Until(due) > clockDrift:
			return errEndedEarly
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event == string(watch.Error):
			var failure apierrors.StatusError
			return errors.Join(&failure, json.Unmarshal(object, &failure.ErrStatus))
		}
		visit(watch.EventType(event), object)
	}
}
