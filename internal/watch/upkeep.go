package watch

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
)

// chore is a write to one pin: it notes a lock there, or with none deletes the pin.
type chore struct{ namespace, pin, lock string }

// Upkeep notes on each pin the first lock that covers it, and deletes the pins that have lost their owner.
type Upkeep struct {
	inventory *inventory.Inventory
	log       *slog.Logger
	chores    workqueue.TypedRateLimitingInterface[chore]
}

// NewUpkeep must be called before the inventory is followed. The result needs Run.
func NewUpkeep(inv *inventory.Inventory) *Upkeep {
	u := &Upkeep{inv, inv.Log, workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[chore](time.Second, time.Minute))}
	inv.Notify(u.see)
	return u
}

// see looks at once, since the lock may have moved on by the time of the write.
func (u *Upkeep) see(change inventory.Change) {
	note := func(l *lock.Lock, p *pin.Pin) bool {
		if p.Lock == "" && l.Covers(p.Pinned()) {
			u.chores.Add(chore{change.Namespace, p.Name(), l.Name})
		}
		return false
	}
	switch p := change.Pin; {
	case change.Lock != nil:
		u.inventory.FindPins(change.Namespace, func(p *pin.Pin) bool { return note(change.Lock, p) })
	case p != nil && p.IsOrphan:
		u.chores.Add(chore{namespace: change.Namespace, pin: p.Name()})
	case p != nil:
		for _, l := range u.inventory.Locks(change.Namespace).All {
			note(l, p)
		}
	}
}

// Run does the chores until ctx ends. One that fails is tried again, ever more slowly.
func (u *Upkeep) Run(ctx context.Context) {
	context.AfterFunc(ctx, u.chores.ShutDown)
	for {
		next, isOver := u.chores.Get()
		if isOver || ctx.Err() != nil {
			return
		}
		if err := u.do(ctx, next); err == nil || apierrors.IsNotFound(err) {
			u.chores.Forget(next)
		} else if u.chores.AddRateLimited(next); u.chores.NumRequeues(next) == 1 {
			u.log.Warn("cannot note a lock on a pin, or delete an orphaned one; trying again", "namespace", next.namespace, "pin", next.pin, "lock", next.lock, "error", err)
		}
		u.chores.Done(next)
	}
}

func (u *Upkeep) do(ctx context.Context, c chore) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if c.lock == "" {
		return u.inventory.Cluster.Delete(ctx, pin.Resource, c.namespace, c.pin)
	}
	patch := map[string]map[string]pin.Annotations{"metadata": {"annotations": {Lock: c.lock}}}
	return kube.Patch(ctx, u.inventory.Cluster, pin.Resource, c.namespace, c.pin, types.MergePatchType, patch)
}
