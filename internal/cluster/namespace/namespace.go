// Package namespace knows the labels of a cluster's namespaces, for the policy's selectors.
//
// A watch keeps them in memory. A namespace's first pod can come before the watch
// has heard of it, so the API server is asked about any name that is missing. While the
// watch is broken, a label may have been removed, so every name counts as missing.
package namespace

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
)

const (
	askTimeout = 2 * time.Second
	maxAnswers = 1000
)

// Resource is where namespaces are served.
var Resource = kube.Resource{APIVersion: "v1", Plural: "namespaces"}

type object struct {
	Metadata struct {
		Name   string        `json:"name"`
		Labels policy.Labels `json:"labels"`
	} `json:"metadata"`
}

// answer is what the API server said of one namespace.
type answer struct {
	labels policy.Labels
	err    error
}

// Store is safe for concurrent use.
type Store struct {
	cluster *kube.Client
	log     *slog.Logger
	asked   *cache.Cache[string, answer]
	maxAge  time.Duration

	mu sync.RWMutex
	// watched is nil until the first list, and while the watch is broken.
	watched map[string]policy.Labels
}

// NewStore returns a Store that asks the API server about each name at most once in
// maxAge. A service also calls Run.
func NewStore(cluster *kube.Client, maxAge time.Duration, log *slog.Logger, now func() time.Time) *Store {
	return &Store{cluster: cluster, log: log, asked: cache.New[string, answer](maxAnswers, now), maxAge: maxAge}
}

// Peek answers from memory, and reports false if the answer takes waiting.
func (s *Store) Peek(name string) (policy.Labels, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	labels, ok := s.watched[name]
	return labels, ok
}

// Ask reads one namespace from the API server.
func (s *Store) Ask(ctx context.Context, name string) (policy.Labels, error) {
	if _, err := policy.ParseNamespace(name); err != nil {
		return nil, err
	}
	entry, err := s.asked.Load(ctx, name, func(ctx context.Context) (answer, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		found, err := kube.Get[object](ctx, s.cluster, Resource, "", name)
		if err != nil {
			return answer{err: err}, s.maxAge, nil // a refusal is remembered too
		}
		return answer{labels: found.Metadata.Labels}, s.maxAge, nil
	})
	if err != nil {
		return nil, err
	}
	return entry.Value.labels, entry.Value.err
}

// Run follows the namespaces until ctx ends.
func (s *Store) Run(ctx context.Context) {
	sink := kube.Sink[object]{Rebuild: s.rebuild, Change: s.change, Health: s.noteHealth}
	kube.NewFollower(s.cluster, Resource, kube.Query{MetadataOnly: true}, sink).Run(ctx)
}

func (s *Store) rebuild() (add func(*object), commit func(isServed bool)) {
	listed := map[string]policy.Labels{}
	add = func(o *object) { listed[o.Metadata.Name] = o.Metadata.Labels }
	return add, func(bool) { s.replace(listed) }
}

func (s *Store) replace(watched map[string]policy.Labels) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched = watched
}

func (s *Store) change(o *object, exists bool) {
	s.asked.Remove(o.Metadata.Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if exists {
		s.watched[o.Metadata.Name] = o.Metadata.Labels
	} else {
		delete(s.watched, o.Metadata.Name)
	}
}

func (s *Store) noteHealth(err error) {
	if err == nil {
		s.log.Info("namespaces are being watched again")
		return
	}
	s.replace(nil)
	s.log.Warn("cannot watch namespaces, so the policy's selectors cost a request each; pinner needs get, list and watch on them", "error", err)
}

// Given stands in for a cluster: every namespace has these labels, and its own name.
type Given policy.Labels

// Peek always answers.
func (g Given) Peek(name string) (policy.Labels, bool) {
	labels := policy.Labels{corev1.LabelMetadataName: name}
	maps.Copy(labels, g)
	return labels, true
}

// Ask never fails.
func (g Given) Ask(_ context.Context, name string) (policy.Labels, error) {
	labels, _ := g.Peek(name)
	return labels, nil
}
