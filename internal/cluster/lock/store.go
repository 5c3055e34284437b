package lock

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
)

const (
	noCRD   = "the ImageLock CRD is not installed; apply the chart's crds folder"
	noRight = "pinner may not read ImageLocks; give its role list and watch on imagelocks"
)

// Store is the Source of a cluster's locks. It is safe for concurrent use.
type Store struct {
	cluster  *kube.Client
	log      *slog.Logger
	follower *kube.Follower[Object]
	reads    *reads
	unnoted  versionQueue

	mu sync.RWMutex
	// byNamespace has slices that are replaced, never changed.
	byNamespace map[string][]*Lock
	missing     string
}

// NewStore returns a Store, which needs Run.
func NewStore(cluster *kube.Client, log *slog.Logger, now func() time.Time) *Store {
	s := &Store{cluster: cluster, log: log, byNamespace: map[string][]*Lock{}, unnoted: versionQueue{waiting: map[string][]*Lock{}, arrived: make(chan struct{}, 1)}}
	s.reads = newReads(s.list, now)
	s.follower = kube.NewFollower(cluster, Resource, kube.Query{}, kube.Sink[Object]{Rebuild: s.rebuild, Change: s.change, Health: s.noteHealth})
	return s
}

// Run follows the locks until ctx ends. It gives each version of each lock to remember, in
// the background, and again later if that fails.
func (s *Store) Run(ctx context.Context, remember func(context.Context, *Lock) error) {
	var background sync.WaitGroup
	background.Go(func() { s.unnoted.deliver(ctx, s.log, remember) })
	s.follower.Run(ctx)
	background.Wait()
}

// IsLoaded reports whether the first list has ended, or the API server has said that there can be none.
func (s *Store) IsLoaded() bool { return s.follower.IsLoaded() }

// Len counts the locks in memory.
func (s *Store) Len() (n int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, locks := range s.byNamespace {
		n += len(locks)
	}
	return n
}

// Peek implements Source.
func (s *Store) Peek(namespace string) (Locks, bool) {
	isLoaded := s.IsLoaded()
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Locks{All: s.byNamespace[namespace], Missing: s.missing}, isLoaded
}

// Read implements Source. It asks the API server, at a bounded rate for each namespace.
func (s *Store) Read(ctx context.Context, namespace string) (Locks, error) {
	if namespace == "" {
		return Locks{}, nil
	}
	return s.reads.await(ctx, namespace)
}

func (s *Store) list(ctx context.Context, namespace string) (Locks, error) {
	var found Locks
	_, err := kube.List(ctx, s.cluster, Resource, kube.Query{Namespace: namespace}, func(o *Object) {
		l, _ := s.parse(o)
		found.All = append(found.All, l)
	})
	if found.Missing = whyMissing(err); found.Missing != "" {
		return found, nil
	}
	return found, err
}

func whyMissing(err error) string {
	switch {
	case apierrors.IsNotFound(err):
		return noCRD
	case apierrors.IsForbidden(err):
		return noRight
	}
	return ""
}

// parse reuses the Lock in memory if that is of the same version.
func (s *Store) parse(o *Object) (l *Lock, isNew bool) {
	held, _ := s.Peek(o.Namespace)
	for _, l := range held.All {
		if l.Name == o.Name && l.version == o.version() {
			return l, false
		}
	}
	return o.Lock(), true
}

func (s *Store) rebuild() (add func(*Object), commit func(isServed bool)) {
	listed := map[string][]*Lock{}
	var fresh []*Lock
	add = func(o *Object) {
		l, isNew := s.parse(o)
		if listed[o.Namespace] = append(listed[o.Namespace], l); isNew {
			fresh = append(fresh, l)
		}
	}
	commit = func(isServed bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.byNamespace, s.missing = listed, ""; !isServed {
			s.missing = noCRD
		}
		s.unnoted.add(fresh...)
	}
	return add, commit
}

func (s *Store) change(o *Object, exists bool) {
	held, _ := s.Peek(o.Namespace)
	locks := slices.DeleteFunc(slices.Clone(held.All), func(l *Lock) bool { return l.Name == o.Name })
	l := o.Lock()
	i := slices.IndexFunc(held.All, func(l *Lock) bool { return l.Name == o.Name })
	switch {
	case i < 0:
		s.unnoted.add(l)
	case !exists || !maps.Equal(held.All[i].tags, l.tags):
		s.unnoted.add(held.All[i], l) // the old one again, for a pin that was made just as it arrived
	}
	if exists {
		locks = append(locks, l)
		slices.SortFunc(locks, func(a, b *Lock) int { return strings.Compare(a.Name, b.Name) })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byNamespace[o.Namespace] = locks; len(locks) == 0 {
		delete(s.byNamespace, o.Namespace)
	}
}

func (s *Store) noteHealth(err error) {
	why := whyMissing(err)
	switch {
	case err == nil:
		s.log.Info("locks are being watched again")
	case why == "":
		s.log.Warn("cannot watch locks; those in memory stay in use", "error", err)
	default:
		s.log.Warn("locks have no effect, and requireLock refuses every image", "cause", why)
	}
	if why == noRight { // a missing CRD comes with the list
		s.mu.Lock()
		defer s.mu.Unlock()
		s.byNamespace, s.missing = map[string][]*Lock{}, why
	}
}
