package revision

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/running"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// MaxPins bounds the pins of one revision, since any pod can claim an owner.
	MaxPins = 100

	callTimeout = 2 * time.Second
	// tallyTTL is far longer than the watch takes to report a new pin.
	tallyTTL  = time.Minute
	maxOwners = 8192
	// slowLookupTTL covers a lookup that goes on after its pod, and the controller's next try.
	slowLookupTTL = 2 * registry.DefaultTimeout
)

// Request asks for the pin of Query.Ref, which the caller has checked against the policy.
type Request struct {
	Owner Owner
	// Query has the pod's rules and logins. Its Freshness is for an answer that will not become a pin.
	resolve.Query
	// Original is the tag before any rewrite.
	Original image.Ref
	// Logins is a hash of the names of the pod's pull secrets.
	Logins digest.Digest
	// ReadOnly makes no pin.
	ReadOnly bool
	// Swept is what the revision's pods run, if the sweep is asking. No pod is then
	// waiting, so only an adopted digest is wanted.
	Swept running.Images
	// Resolve gives the digest of a tag that has no pin.
	Resolve func(context.Context, image.Ref, resolve.Freshness) resolve.Answer
	// LockOf names a lock that covers a pinned reference, or is empty.
	LockOf func(image.Ref) string
	// Refusal, if set, says why a pod with this digest will be refused. No pin is made of it.
	Refusal func(context.Context, image.Ref, resolve.Answer) *image.Problem
}

// Store is safe for concurrent use.
type Store struct {
	cluster   *kube.Client
	resolver  *resolve.Resolver
	inspector *running.Inspector
	log       *slog.Logger
	now       func() time.Time
	follower  *kube.Follower[Pin]

	index   index
	noCRD   atomic.Bool
	orphans chan *Pin
	events  *events
	// revisions has each owner's last reading. A new pin always takes a new one.
	revisions *cache.Cache[Owner, Revision]
	flights   *cache.Cache[flightKey, resolve.Answer]
	// tallies count the pins made lately, which the watch may not have reported.
	tallies *cache.Cache[revisionKey, *atomic.Int32]
	// timedOut has the attempts that ended before their lookup did.
	timedOut *cache.Cache[flightKey, struct{}]
	// podLists lets the images of one pod share a list of the revision's pods. It keeps nothing.
	podLists           *cache.Cache[Owner, running.Images]
	podsForbidden      sync.Once
	suspended, adopted atomic.Uint64
}

// flightKey has the pod's pull secrets, so that a pod which only claims the owner
// cannot fail the lookup of one that has it.
type flightKey struct {
	owner  Owner
	ref    image.Ref
	logins digest.Digest
	// A pod must not get the answer of a caller that wants less, nor wait for the sweep.
	readOnly, swept bool
}

func (q *Request) flightKey() flightKey {
	return flightKey{q.Owner, q.Ref, q.Logins, q.ReadOnly, q.Swept != nil}
}

// New returns a Store, which needs Run.
func New(cluster *kube.Client, resolver *resolve.Resolver, log *slog.Logger, now func() time.Time) *Store {
	s := &Store{
		cluster: cluster, resolver: resolver, log: log, now: now,
		inspector: running.NewInspector(resolver, cluster, now),
		podLists:  cache.New[Owner, running.Images](1, now),
		orphans:   make(chan *Pin, maxOrphans),
		events:    newEvents(cluster, log, now),
		revisions: cache.New[Owner, Revision](maxOwners, now),
		flights:   cache.New[flightKey, resolve.Answer](MaxPins, now),
		timedOut:  cache.New[flightKey, struct{}](maxOwners/8, now),
		tallies:   cache.New[revisionKey, *atomic.Int32](maxOwners/8, now),
	}
	s.follower = s.newFollower()
	return s
}

// Len counts the pins in memory.
func (s *Store) Len() int { return s.index.len() }

// Suspended counts the images that were resolved without the pin that they needed.
func (s *Store) Suspended() uint64 { return s.suspended.Load() }

// Adopted counts the pins that this replica has made of what pods run.
func (s *Store) Adopted() uint64 { return s.adopted.Load() }

// Peek returns a pin that is in memory.
func (s *Store) Peek(o Owner, ref image.Ref) (resolve.Answer, bool) { return s.find(s.key(o), ref) }

// PeekByName is Peek without confirming a ControllerRevision's UID. A deleted
// workload may have left one of the same name behind.
func (s *Store) PeekByName(o Owner, ref image.Ref) (resolve.Answer, bool) {
	return s.find(s.keyByName(o), ref)
}

func (s *Store) key(o Owner) revisionKey {
	if o.History == "" {
		return revisionKey{o.Namespace, o.UID}
	}
	known, _ := s.revisions.Stale(o)
	return revisionKey{o.Namespace, known.Value.UID}
}

func (s *Store) keyByName(o Owner) revisionKey {
	if _, isRead := s.revisions.Stale(o); isRead || o.History == "" {
		return s.key(o)
	}
	return revisionKey{o.Namespace, s.index.history(o.Namespace, o.History)}
}

func (s *Store) find(key revisionKey, ref image.Ref) (resolve.Answer, bool) {
	tagged, _ := ref.Tagged()
	d, ok := s.index.find(key, tagged.String())
	return resolve.Answer{Digest: d, Source: verdict.FromPin}, ok
}

// Pin returns the revision's pin, which it creates if there is none. If it can do
// neither, it resolves the tag and adds a warning.
func (s *Store) Pin(ctx context.Context, q Request) resolve.Answer {
	q.Ref, _ = q.Ref.Tagged()
	allowed := time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		allowed = time.Until(deadline)
	}
	// An attempt takes less than it is allowed, so that its first caller gets the answer.
	a := attempt{Store: s, Request: q, call: min(callTimeout, allowed/5), deadline: time.Now().Add(allowed * 19 / 20)}
	entry, err := s.flights.Load(ctx, q.flightKey(), func(ctx context.Context) (resolve.Answer, time.Duration, error) {
		answer := a.run(ctx)
		if answer.Problem != nil && answer.Problem.Reason == image.NotFound {
			return answer, min(resolve.RefusalTTL, q.MaxAge), nil
		}
		return answer, 0, nil
	})
	if err != nil {
		return a.withoutPin(ctx, errTimedOut)
	}
	return entry.Value
}
