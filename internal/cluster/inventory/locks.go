package inventory

import (
	"context"
	"errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
)

const (
	noLockCRD   = "the ImageLock CRD is not installed; apply the chart's crds folder"
	noLockRight = "pinner may not read ImageLocks; give its role list and watch on imagelocks"
)

type heldLock struct{ *lock.Lock }

func (l heldLock) size() int {
	size := 256 + 32*cap(l.Entries()) + l.Status.Size()
	for _, entry := range l.Entries() {
		size += 16 + len(entry.Image) + len(entry.Digest)
	}
	return size
}

// decodeLock reuses the Lock in memory if that is of the same version. While the watch is
// broken it does not, since a restored etcd gives out the same versions again.
func (inv *Inventory) decodeLock(id kube.Identity, object kube.Raw) item {
	held := inv.Locks(id.Namespace)
	for _, l := range held.All {
		if l.Name == id.Name && l.Version == id.Version && held.Doubt == "" {
			return heldLock{l}
		}
	}
	return decodeAs(object, func(o *lock.Object) item { return heldLock{o.Lock()} })
}

// Locks implements lock.Source.
func (inv *Inventory) Locks(namespace string) (held lock.Locks) {
	inv.view(namespace, func(s *space) {
		switch held.All = s.locks; {
		case s.shelves[Locks].isDropped:
			held = lock.Locks{Doubt: errTooLarge.Error(), IsPartial: true}
		case s.shelves[Locks].broken > 0:
			held.Doubt, held.IsPartial = "one of them cannot be decoded", true
		}
	})
	switch state := inv.State(Locks); {
	case state.LacksCRD:
		return lock.Locks{Missing: noLockCRD}
	case state.IsForbidden():
		return lock.Locks{Missing: noLockRight, Doubt: noLockRight, IsPartial: held.IsPartial || held.All != nil}
	case held.Doubt == "" && (state.Err != nil || !state.IsListed):
		held.Doubt, held.IsPartial = "the API server has not listed them", !state.IsListed
	}
	return held
}

// ReadLocks implements lock.Source. It asks the API server, at a bounded rate for each namespace.
func (inv *Inventory) ReadLocks(ctx context.Context, namespace string) (lock.Locks, error) {
	var isDropped bool
	switch inv.view(namespace, func(s *space) { isDropped = s.shelves[Locks].isDropped }); {
	case namespace == "":
		return lock.Locks{}, nil
	case isDropped:
		return lock.Locks{}, errTooLarge
	}
	return inv.reads.await(ctx, namespace)
}

func (inv *Inventory) listLocks(ctx context.Context, namespace string) (lock.Locks, error) {
	var found lock.Locks
	size := 0
	_, err := inv.Cluster.Stream(ctx, lock.Resource, kube.Query{Namespace: namespace}, func(object kube.Raw) error {
		l, ok := inv.decodeLock(object.Identity(), object).(heldLock)
		if !ok {
			return errors.New("a lock cannot be decoded")
		}
		if size += l.size(); size > MaxBytes {
			return errTooLarge
		}
		found.All = append(found.All, l.Lock)
		return nil
	})
	if inv.Cluster.LacksCRD(ctx, lock.Resource, err) {
		return lock.Locks{Missing: noLockCRD}, nil
	}
	return found, err
}
