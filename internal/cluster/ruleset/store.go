package ruleset

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/goccy/go-json/jsontext"
	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/policy"
)

// maxHeld bounds the sets of a team that are read at all. Admission refuses one past policy.MaxTeamSets.
const maxHeld = 2 * policy.MaxTeamSets

var errTooMany = fmt.Errorf("a namespace has at most %d rule sets; merge some", policy.MaxTeamSets)

// Store holds the sets of a cluster. It is safe for concurrent use.
type Store struct {
	cluster *kube.Client
	// own is pinner's namespace.
	own string
	// Changed gets a value after a change of a spec, or of Health.
	Changed chan struct{}

	mu sync.Mutex
	// spaces has each namespace's sets, the oldest first.
	spaces map[string][]*entry
	health Health
	// file, platform and whole are the steps of the last Apply.
	file, platform, whole *policy.Policy
	bans                  Version
	hasPlatformChanged    bool
}

// Health says how far the sets are known.
type Health struct {
	// IsRead is set once they have been listed, or have turned out to have no CRD.
	IsRead, LacksCRD bool
	Err              error
}

// New makes no call.
func New(cluster *kube.Client, own string) *Store {
	return &Store{cluster: cluster, own: own, Changed: make(chan struct{}, 1), spaces: map[string][]*entry{}}
}

// Health is that of the last list or watch.
func (s *Store) Health() Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.health
}

func (s *Store) notify() {
	select {
	case s.Changed <- struct{}{}:
	default:
	}
}

// Read lists the sets of a namespace once, or those of all, with a client's rights. A missing CRD is no error.
func (s *Store) Read(ctx context.Context, as *kube.Client, namespace string) error {
	_, err := kube.List(ctx, as, Resource, kube.Query{Namespace: namespace}, s.put)
	if s.cluster.LacksCRD(ctx, Resource, err) {
		return nil
	}
	return err
}

// Follow keeps the sets up to date until ctx ends.
func (s *Store) Follow(ctx context.Context, log *slog.Logger) {
	var listed map[types.UID]bool
	s.cluster.Follow(ctx, Resource, kube.Query{}, kube.Sink{
		Change: func(raw kube.Raw, exists bool) {
			o := new(Object)
			if workload.Decode(raw, o) != nil { // it then counts as broken
				o.Metadata.Namespace, o.Metadata.Name, o.Spec = raw.Identity().Namespace, raw.Identity().Name, jsontext.Value(`"unreadable"`)
			}
			if !exists {
				s.remove(func(e *entry) bool { return e.name == o.Metadata.Name && e.namespace == o.Metadata.Namespace })
			} else if s.put(o); listed != nil {
				listed[o.Metadata.UID] = true
			}
		},
		Listing: func() func() {
			listed = map[types.UID]bool{}
			return func() {
				s.remove(func(e *entry) bool { return !listed[e.version.UID] })
				listed = nil
			}
		},
		Health: func(err error) {
			was := s.Health()
			now := Health{IsRead: was.IsRead || err == nil, Err: err}
			if s.cluster.LacksCRD(ctx, Resource, err) {
				now = Health{IsRead: true, LacksCRD: true}
				s.remove(func(*entry) bool { return true })
			}
			switch {
			case now.LacksCRD && !was.LacksCRD:
				log.Warn("the ImageRuleSet CRD is not installed, so there are no rule sets, and no bans by pinner ban; run kubectl apply -f deploy/helm/pinner/crds")
			case now.Err != nil && was.Err == nil:
				log.Error("the rule sets cannot be read", "error", err)
			}
			s.mu.Lock()
			s.health = now
			s.mu.Unlock()
			s.notify()
		},
	})
}

// put is called by one goroutine at a time.
func (s *Store) put(o *Object) {
	namespace, name := o.Metadata.Namespace, o.Metadata.Name
	isIt := func(e *entry) bool { return e.name == name }
	next := &entry{namespace: namespace, name: name, created: o.Metadata.CreationTimestamp, version: o.Version(), conditions: o.Status.Conditions, storedGood: digest.FromString(o.Status.LastGood)}
	s.mu.Lock()
	if i := slices.IndexFunc(s.spaces[namespace], isIt); i >= 0 && s.spaces[namespace][i].version.UID == next.version.UID {
		old := s.spaces[namespace][i]
		if next.lastGood = old.lastGood; old.version == next.version {
			old.conditions, old.storedGood = next.conditions, next.storedGood
			s.mu.Unlock()
			return
		}
	}
	s.mu.Unlock()

	next.spec, next.err = policy.ParseRuleSet(namespace, name, namespace == s.own, o.Spec)
	switch {
	case next.lastGood != nil || o.Status.LastGood == "":
	case o.Status.LastGood == string(o.Spec):
		next.lastGood = next.spec
	default:
		next.lastGood, _ = policy.ParseRuleSet(namespace, name, namespace == s.own, jsontext.Value(o.Status.LastGood))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	all := append(slices.DeleteFunc(s.spaces[namespace], isIt), next)
	slices.SortFunc(all, func(a, b *entry) int { return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.name, b.name)) })
	if namespace != s.own && len(all) > maxHeld {
		all = slices.Delete(all, maxHeld, len(all))
	}
	s.spaces[namespace], s.hasPlatformChanged = all, s.hasPlatformChanged || namespace == s.own
	s.notify()
}

func (s *Store) remove(isGone func(*entry) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for namespace, all := range s.spaces {
		if !slices.ContainsFunc(all, isGone) {
			continue
		}
		if s.spaces[namespace] = slices.DeleteFunc(all, isGone); len(s.spaces[namespace]) == 0 {
			delete(s.spaces, namespace)
		}
		s.hasPlatformChanged = s.hasPlatformChanged || namespace == s.own
		s.notify()
	}
}
