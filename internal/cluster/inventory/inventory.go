package inventory

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
)

// Collection is one resource that an Inventory can hold.
type Collection uint8

// The collections. Owners come before what they own.
const (
	Deployments Collection = iota
	Rollouts
	StatefulSets
	DaemonSets
	CronJobs
	ReplicaSets
	ReplicationControllers
	Jobs
	ControllerRevisions
	Pods
	Pins
	Locks
	Namespaces
	collections
)

// kinds has the kind of each collection up to Pods.
var kinds = [...]workload.Kind{
	workload.Deployment, workload.Rollout, workload.StatefulSet, workload.DaemonSet, workload.CronJob,
	workload.ReplicaSet, workload.ReplicationController, workload.Job, workload.ControllerRevision, workload.Pod,
}

// Controllers lists the collections that hold pod templates.
func Controllers() []Collection {
	return []Collection{Deployments, Rollouts, StatefulSets, DaemonSets, CronJobs, ReplicaSets, ReplicationControllers, Jobs, ControllerRevisions}
}

// LeadersOnly lists the controllers that admission never asks about.
func LeadersOnly() []Collection {
	return slices.DeleteFunc(Controllers(), func(c Collection) bool { return c == Jobs || c == ControllerRevisions })
}

// Resource is where the collection is served.
func (c Collection) Resource() kube.Resource {
	switch c {
	case Pins:
		return pin.Resource
	case Locks:
		return lock.Resource
	case Namespaces:
		return kube.Namespaces
	default:
		return kinds[c].Resource()
	}
}

func (c Collection) String() string { return c.Resource().Plural }

func (c Collection) isCustom() bool { return c == Pins || c == Locks || c == Rollouts }

// State says how far a collection can be relied on. The zero State is that before any answer.
type State struct {
	// IsListed is set once a list has ended, or the API server has said that it has no such resource.
	IsListed bool
	// LacksCRD is set while the API server has no such resource.
	LacksCRD bool
	// Err is the latest failure, until a list ends well.
	Err error
}

// IsForbidden reports whether pinner lacks the right to list or watch.
func (s State) IsForbidden() bool { return s.Err != nil && apierrors.IsForbidden(s.Err) }

// IsSettled reports whether waiting can bring no more.
func (s State) IsSettled() bool { return s.IsListed || s.IsForbidden() }

// Change says that an object has come, gone, or changed in a field that pinner keeps.
type Change struct {
	Collection Collection
	Namespace  string
}

// Options say what an Inventory holds. Cluster, Log and Now are required.
type Options struct {
	Cluster *kube.Client
	// Namespace is empty for all.
	Namespace string
	// Selector, if set, picks pods, and templates by the labels of the pods that they make.
	Selector labels.Selector
	// LabelsMaxAge spaces the requests about a namespace that no watch has reported.
	LabelsMaxAge time.Duration
	Log          *slog.Logger
	Now          func() time.Time
}

// Inventory is safe for concurrent use.
type Inventory struct {
	Options

	states     [collections]atomic.Pointer[State]
	isFollowed [collections]atomic.Bool
	listeners  []func(Change)
	reads      *reads
	// addresses is kept up only by Follow.
	addresses addressBook
	nodes     numbering[string]
	labels    cache.Cache[string, askedLabels]
	// deleted has the pins that have lately been seen to go.
	deleted cache.Cache[pinKey, struct{}]

	// writing is held for every change, so that a space is never removed while it is being filled.
	writing sync.Mutex
	rounds  [collections]uint32
	// mu guards only the map. Each space has its own lock, so none waits for a snapshot of another.
	mu     sync.RWMutex
	spaces map[string]*space
}

// New returns an empty Inventory, and makes no call.
func New(o Options) *Inventory {
	inv := &Inventory{Options: o, spaces: map[string]*space{}, labels: cache.New[string, askedLabels](maxNamespaces, o.Now)}
	inv.reads, inv.deleted = newReads(inv.listLocks, o.Now), cache.New[pinKey, struct{}](maxDeletedPins, o.Now)
	for c := range collections {
		inv.states[c].Store(new(State))
	}
	return inv
}

// Notify has listener told of each Change, which waits for it. Call it before Follow.
func (inv *Inventory) Notify(listener func(Change)) { inv.listeners = append(inv.listeners, listener) }

// State is that of a collection in all namespaces.
func (inv *Inventory) State(c Collection) State { return *inv.states[c].Load() }

// Await waits until the collections are settled. It reports false if ctx ends first.
func (inv *Inventory) Await(ctx context.Context, wanted ...Collection) bool {
	return awaitNone(ctx, wanted, func(c Collection) bool { return !inv.State(c).IsSettled() })
}

func awaitNone(ctx context.Context, among []Collection, isPending func(Collection) bool) bool {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(among, isPending), nil
	}) == nil
}

func (inv *Inventory) isAtFirstList(c Collection) bool {
	state := inv.State(c)
	return inv.isFollowed[c].Load() && !state.IsListed && state.Err == nil
}

// Read lists a collection once, and calls count for each object. A missing CRD is no error.
func (inv *Inventory) Read(ctx context.Context, c Collection, count func()) error {
	_, err := inv.Cluster.Stream(ctx, c.Resource(), inv.query(c, inv.Namespace), func(object kube.Raw) error {
		inv.apply(c, object, true)
		count()
		return nil
	})
	inv.settle(ctx, c, err)
	return inv.State(c).Err
}

// Follow keeps a collection up to date until ctx ends. It returns at once if another call does that.
// Those of LeadersOnly begin after the first lists of pods and pins, which keep a replica from being ready.
func (inv *Inventory) Follow(ctx context.Context, c Collection) {
	if inv.isFollowed[c].Swap(true) {
		return
	}
	defer inv.isFollowed[c].Store(false)
	if slices.Contains(LeadersOnly(), c) && !awaitNone(ctx, []Collection{Pods, Pins}, inv.isAtFirstList) {
		return
	}
	sink := kube.Sink{
		Change:  func(object kube.Raw, exists bool) { inv.apply(c, object, exists) },
		Listing: func() func() { return inv.beginList(c) },
		Health:  func(err error) { inv.logHealth(c, inv.settle(ctx, c, err)) },
	}
	switch c {
	case Rollouts: // few clusters have them
		sink.Pause = 30 * time.Second
	case Pods:
		inv.addresses.join(&sink)
	default:
	}
	var background sync.WaitGroup
	background.Go(func() { wait.UntilWithContext(ctx, func(ctx context.Context) { inv.refill(ctx, c) }, refillEvery) })
	inv.Cluster.Follow(ctx, c.Resource(), inv.query(c, inv.Namespace), sink)
	background.Wait()
}

func (inv *Inventory) query(c Collection, namespace string) kube.Query {
	q := kube.Query{Namespace: namespace}
	switch c {
	case Namespaces:
		q = kube.Query{MetadataOnly: true}
	case Pods:
		if q.Fields = "status.phase!=Succeeded"; inv.Selector != nil {
			q.Labels = inv.Selector.String()
		}
	default:
	}
	return q
}

// settle notes how a list or a watch has ended, and returns the State before.
func (inv *Inventory) settle(ctx context.Context, c Collection, err error) State {
	next := State{IsListed: err == nil || inv.State(c).IsListed, Err: err}
	if c.isCustom() && inv.Cluster.LacksCRD(ctx, c.Resource(), err) {
		inv.beginList(c)()
		next = State{IsListed: true, LacksCRD: true}
	}
	return *inv.states[c].Swap(&next)
}

// logHealth says so whenever a collection begins to fail, fails in another way, or is well again.
func (inv *Inventory) logHealth(c Collection, before State) {
	switch now := inv.State(c); {
	case now.LacksCRD:
		if !before.LacksCRD && c != Rollouts {
			inv.Log.Warn("the CRD of " + c.String() + " is not installed, so they have no effect; apply the chart's crds folder")
		}
	case now.Err == nil:
		if before.Err != nil || before.LacksCRD {
			inv.Log.Info(c.String() + " are being watched again")
		}
	case before.Err != nil && before.IsForbidden() == now.IsForbidden() && apierrors.ReasonForError(before.Err) == apierrors.ReasonForError(now.Err):
	case now.IsForbidden():
		inv.Log.Warn("pinner may not list or watch "+c.String()+"; give its role those rights", "error", now.Err)
	default:
		inv.Log.Warn("cannot watch "+c.String()+"; trying again", "error", now.Err)
	}
}

// Len counts the objects of a collection that are held.
func (inv *Inventory) Len(c Collection) (n int) {
	for _, name := range inv.Names() {
		inv.view(name, func(s *space) {
			if n += s.shelves[c].objects.len; c == Pods {
				n += s.pods.entries.len
			}
		})
	}
	return n
}

// Names lists, in order, the namespaces of which anything is held.
func (inv *Inventory) Names() []string {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return slices.Sorted(maps.Keys(inv.spaces))
}

// view calls read unless nothing is held of the namespace.
func (inv *Inventory) view(namespace string, read func(*space)) {
	inv.mu.RLock()
	s := inv.spaces[namespace]
	inv.mu.RUnlock()
	if s != nil {
		s.mu.RLock()
		defer s.mu.RUnlock()
		read(s)
	}
}
