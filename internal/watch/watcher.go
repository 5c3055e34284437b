package watch

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
)

const (
	// workers is the number of namespaces that are visited at once.
	workers            = 8
	adoptionsPerSecond = 50
	eventsPerSecond    = 20
	callTimeout        = 10 * time.Second
	// maxOldDigests bounds the answers about old revisions. Beyond it, one that several workloads share is asked for again.
	maxOldDigests = 10_000
	// tenant has one share of each registry, so the watcher takes no namespace's request slots.
	tenant registry.Tenant = "the watcher"
)

// Options are what a Watcher needs. Core must have an Inventory.
type Options struct {
	Core     *core.Core
	RuleSets *ruleset.Store
	Recorder *record.Recorder
	// Namespace is pinner's own, which has the Lease.
	Namespace string
	// Exempt are the namespaces that the webhooks skip.
	Exempt []string
	// Mutating and Validating name the webhook configurations. Each may be empty.
	Mutating, Validating string
	Log                  *slog.Logger
}

// Watcher is safe for concurrent use.
type Watcher struct {
	Options
	inventory *inventory.Inventory
	cluster   *kube.Client
	policy    atomic.Pointer[timedPolicy]
	// term is nil while another replica leads.
	term atomic.Pointer[term]
}

type timedPolicy struct {
	*policy.Policy
	since time.Time
	// isFirst is set for the policy that the replica has started with.
	isFirst bool
}

// New must be called before the inventory is followed. The result needs SetPolicy, and then Run.
func New(o Options) *Watcher {
	w := &Watcher{Options: o, inventory: o.Core.Lookups.Inventory, cluster: o.Core.Lookups.Cluster}
	w.inventory.Notify(func(change inventory.Change) {
		if t := w.term.Load(); t != nil {
			t.wake(change.Namespace, change.Collection == inventory.Locks || change.Collection == inventory.Namespaces)
		}
	})
	return w
}

// SetPolicy has the workloads looked at whose policy has changed.
func (w *Watcher) SetPolicy(pol *policy.Policy) {
	last := w.policy.Load()
	next := &timedPolicy{pol, time.Now(), last == nil}
	isNew := last == nil || last.Revision != pol.Revision || last.UnreadSets != pol.UnreadSets
	if !isNew {
		next.since, next.isFirst = last.since, last.isFirst
	}
	w.policy.Store(next)
	t := w.term.Load()
	if t == nil {
		return
	} else if t.queue.Add(task{chore: writeSetStatuses}); isNew {
		t.sweep(true)
		return
	}
	for _, one := range []*policy.Policy{last.Policy, pol} {
		for namespace := range one.Teams() {
			if !slices.Equal(last.In(namespace).TeamRevisions, pol.In(namespace).TeamRevisions) {
				t.wake(namespace, true)
			}
		}
	}
}

// task is an item of the queue: a namespace to visit, or else a chore.
type task struct {
	namespace string
	chore     chore
}

type chore uint8

const (
	collectEvidence chore = iota + 1
	checkWebhooks
	collectSightings
	writeSetStatuses
)

// term is one stretch of leading. Nothing of it outlasts that.
type term struct {
	*Watcher
	id    record.Term
	began time.Time
	// hasBeaten is set once all that was running at the start has been recorded.
	hasBeaten         atomic.Bool
	queue             workqueue.TypedDelayingInterface[task]
	adoptions, events *rate.Limiter
	// judgedSince is the time from which every new pod should have passed a pinner.
	judgedSince time.Time
	slots       *slots
	history     *resolve.Resolver
	// noLockStatus is when to try again, after the cluster has turned out to take no status of a lock.
	noLockStatus atomic.Pointer[time.Time]

	mu     sync.Mutex
	spaces map[string]*space
	// unswept has the namespaces that have not been visited under the present policy.
	unswept map[string]bool
	status  Status
}

// lead works until ctx ends. installed is when a pinner has first led here.
func (w *Watcher) lead(ctx context.Context, installed time.Time) {
	w.Log.Info("this replica leads")
	t := &term{
		Watcher: w, queue: workqueue.NewTypedDelayingQueue[task](), spaces: map[string]*space{}, judgedSince: latest(installed, time.Now().Add(-unjudgedWindow)),
		slots: newSlots(), adoptions: rate.NewLimiter(adoptionsPerSecond, 1), events: rate.NewLimiter(eventsPerSecond, eventsPerSecond),
		history: w.Core.Lookups.Resolver.Apart(maxOldDigests),
	}
	context.AfterFunc(ctx, t.queue.ShutDown)
	if !t.awaitInventory(ctx) {
		return
	}
	t.id, t.began = record.Term(strings.ToLower(rand.Text()[:12])), time.Now().UTC()
	w.term.Store(t)
	defer w.term.Store(nil)
	t.queue.Add(task{chore: checkWebhooks})
	t.queue.Add(task{chore: writeSetStatuses})
	t.queue.AddAfter(task{chore: collectSightings}, time.Hour) // by then, those in use are renewed
	t.sweep(false)
	var working sync.WaitGroup
	working.Go(func() { t.beat(ctx) })
	for range workers {
		working.Go(func() {
			for next, isOver := t.queue.Get(); !isOver && t.awaitInventory(ctx); next, isOver = t.queue.Get() {
				if again := t.do(ctx, next); again > 0 {
					t.queue.AddAfter(next, again)
				}
				t.queue.Done(next)
			}
		})
	}
	working.Wait()
}

// awaitInventory does not wait for Rollouts, whose ReplicaSets say enough.
func (t *term) awaitInventory(ctx context.Context) bool {
	needed := append(slices.DeleteFunc(inventory.Controllers(), func(c inventory.Collection) bool { return c == inventory.Rollouts }), inventory.Pods, inventory.Locks)
	if t.policy.Load().RevisionPins.Enabled {
		needed = append(needed, inventory.Pins)
	}
	return t.inventory.Await(ctx, needed...) && ctx.Err() == nil
}

// do returns the time until the task is due again, or 0.
func (t *term) do(ctx context.Context, next task) time.Duration {
	switch next.chore {
	case collectEvidence:
		if t.Core.Evidence == nil || !t.policy.Load().Anywhere((*policy.Policy).HasVerifyRules) {
			return time.Hour
		} else if err := t.Core.Evidence.Collect(ctx); err != nil && ctx.Err() == nil {
			t.Log.Warn("evidence is not being collected", "error", err)
		}
		return time.Hour
	case collectSightings:
		if pol := t.policy.Load(); pol.Anywhere((*policy.Policy).HasCooldowns) {
			if err := t.Core.Lookups.Sightings.Collect(ctx, pol.For("").LongestCooldown()); err != nil && ctx.Err() == nil {
				t.Log.Warn("sightings are not being collected", "error", err)
			}
		}
		return time.Hour
	case writeSetStatuses:
		if err := t.RuleSets.WriteStatuses(ctx); err != nil && ctx.Err() == nil {
			t.Log.Warn("cannot write the status of a rule set; trying again", "error", err)
			return failurePause
		}
		return 0
	case checkWebhooks:
		return t.checkWebhooks(ctx)
	default:
		return t.visit(ctx, next.namespace)
	}
}

// sweep has every namespace visited.
func (t *term) sweep(haveRulesChanged bool) {
	unswept := map[string]bool{}
	for _, name := range t.inventory.Names() {
		if !slices.Contains(t.Exempt, name) {
			unswept[name] = true
		}
	}
	names := slices.Collect(maps.Keys(unswept))
	t.mu.Lock()
	t.unswept = unswept
	t.noteSwept("")
	t.mu.Unlock()
	for _, name := range names {
		t.wake(name, haveRulesChanged)
	}
	t.queue.Add(task{chore: collectEvidence})
}

// hasSwept reports whether every namespace has been visited under the present policy.
func (t *term) hasSwept() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unswept == nil
}

// noteSwept needs t.mu.
func (t *term) noteSwept(namespace string) {
	if delete(t.unswept, namespace); t.unswept != nil && len(t.unswept) == 0 {
		t.unswept = nil
		open := 0
		for _, s := range t.spaces {
			open += s.open
		}
		t.Log.Info("swept the cluster for unpinned pods", "adopted", t.Core.Lookups.Pins.Adopted.Load(), "open", open)
	}
}

// wake has a namespace visited soon. Changes that come meanwhile share the visit.
func (t *term) wake(namespace string, haveRulesChanged bool) {
	if slices.Contains(t.Exempt, namespace) {
		return
	}
	t.mu.Lock()
	s := t.space(namespace)
	if haveRulesChanged {
		s.rulesChanged = time.Now()
	}
	if s.wokenAt.IsZero() {
		s.wokenAt = time.Now()
	}
	pause := s.pause
	t.mu.Unlock()
	t.queue.AddAfter(task{namespace: namespace}, pause)
}

// space needs t.mu.
func (t *term) space(namespace string) *space {
	if t.spaces[namespace] == nil {
		t.spaces[namespace] = &space{pause: shortestPause}
	}
	return t.spaces[namespace]
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
