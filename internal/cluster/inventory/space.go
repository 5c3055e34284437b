package inventory

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
)

const (
	// MaxBytes bounds what is held of one namespace.
	MaxBytes = 32 << 20
	// entryBytes is what an object takes in its table, besides its fields.
	entryBytes = 96
	// refillEvery spaces the tries at a collection that was dropped.
	refillEvery = 10 * time.Second
)

var errTooLarge = fmt.Errorf("the namespace's objects take more than the %d MiB that pinner holds of one; delete some", MaxBytes>>20)

// item is what is kept of one object.
type item interface{ size() int }

// undecoded is an object that does not decode.
type undecoded struct{ name, cause string }

func (u undecoded) size() int { return len(u.name) + len(u.cause) }

type entry struct {
	item item
	// round is the list that has last seen the object, or during which it was watched.
	round uint32
}

// shelf is one collection in one namespace. That of the pods holds only those that do not decode, but counts the bytes of all.
type shelf struct {
	objects table[entry]
	bytes   int
	// broken counts the objects that are undecoded.
	broken int
	// isDropped is set from when the shelf had to go, until it has been filled again.
	isDropped bool
	// mayFit is set if something has changed since then.
	mayFit bool
	// watched is not nil while it is being filled again. It has the objects that the watch has
	// reported meanwhile, whose listed state may be older.
	watched map[key]bool
}

// space is what is held of one namespace.
type space struct {
	mu      sync.RWMutex
	shelves [collections]shelf
	// The slices in pins and locks are replaced, never changed.
	pins  table[pin.Pins]
	locks []*lock.Lock
	// deleted is that of the Inventory.
	deleted cache.Cache[pinKey, struct{}]
	pods    *podTable
}

func (s *space) bytes() (total int) {
	for c := range s.shelves {
		total += s.shelves[c].bytes
	}
	return total
}

// find is nil unless the object is on its shelf.
func (s *space) find(c Collection, name string) item {
	held, _ := s.shelves[c].objects.get(keyFor(name))
	return held.item
}

func (s *space) isEmpty() bool {
	return !slices.ContainsFunc(s.shelves[:], func(sh shelf) bool { return sh.bytes > 0 || sh.isDropped })
}

// set replaces an object, or with a nil item removes it. It reports whether that changes anything.
func (s *space) set(c Collection, name key, next entry) bool {
	sh := &s.shelves[c]
	if c != Pods {
		return s.shelve(sh, name, next)
	}
	p, isPod := next.item.(*pod)
	grown, isChanged := s.pods.set(name, p, next.round)
	if sh.bytes += grown; isPod {
		next.item = nil
	}
	return s.shelve(sh, name, next) || isChanged
}

func (s *space) shelve(sh *shelf, name key, next entry) bool {
	held, isHeld := sh.objects.get(name)
	if reflect.DeepEqual(held.item, next.item) {
		if isHeld {
			sh.objects.set(name, entry{held.item, next.round})
		}
		return false
	}
	if isHeld {
		sh.objects.set(name)
		sh.bytes -= entryBytes + held.item.size()
		s.index(sh, held.item, false)
	}
	if next.item != nil {
		sh.objects.set(name, next)
		sh.bytes += entryBytes + next.item.size()
		s.index(sh, next.item, true)
	}
	old, wasLock := held.item.(heldLock)
	now, isLock := next.item.(heldLock)
	return !wasLock || !isLock || !old.SaysTheSame(now.Lock) // the leader's own status is no news
}

// index keeps up what is derived from the shelves.
func (s *space) index(sh *shelf, it item, isAdded bool) {
	switch it := it.(type) {
	case undecoded:
		if isAdded {
			sh.broken++
		} else {
			sh.broken--
		}
	case heldPin:
		if it.IsOrphan {
			return
		} else if gone := (pinKey{it.Revision.UID, it.Image}); isAdded {
			s.deleted.Remove(gone)
		} else if it.Revision.Kind != workload.Job || s.find(Jobs, it.Revision.Name) != nil { // those of past Jobs would crowd out the rest
			s.deleted.Put(gone, struct{}{}, 0)
		}
		revision := keyOf(it.Revision)
		pins, _ := s.pins.get(revision)
		if pins = with(pins, it.Pin, isAdded); len(pins) == 0 {
			s.pins.set(revision)
		} else {
			s.pins.set(revision, pins)
		}
	case heldLock:
		s.locks = with(s.locks, it.Lock, isAdded)
		slices.SortFunc(s.locks, func(a, b *lock.Lock) int { return strings.Compare(a.Name, b.Name) })
	}
}

// with returns a copy of list with or without one element.
func with[T comparable](list []T, one T, isAdded bool) []T {
	if isAdded {
		return append(slices.Clip(list), one)
	}
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == one })
}

// drop empties a shelf: the one that is being filled again, or else the largest.
func (s *space) drop(filling Collection) Collection {
	c := filling
	for other := range collections {
		if !s.shelves[filling].isDropped && s.shelves[other].bytes > s.shelves[c].bytes {
			c = other
		}
	}
	s.shelves[c] = shelf{isDropped: true}
	switch c {
	case Pods:
		s.pods = s.pods.emptied()
	case Pins:
		s.pins = table[pin.Pins]{}
	case Locks:
		s.locks = nil
	default:
	}
	return c
}

// change calls edit with a namespace's space locked.
func (inv *Inventory) change(namespace string, edit func(*space)) {
	inv.writing.Lock()
	defer inv.writing.Unlock()
	s := inv.spaces[namespace] // only a holder of inv.writing changes the map
	isNew := s == nil
	if isNew {
		s = &space{deleted: inv.deleted, pods: newPodTable(&inv.nodes)}
	}
	s.mu.Lock()
	edit(s)
	isEmpty := s.isEmpty()
	s.mu.Unlock()
	if isEmpty == isNew {
		return
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.spaces[namespace] = s; isEmpty {
		delete(inv.spaces, namespace)
	}
}

// apply takes in an object of a list or a watch.
func (inv *Inventory) apply(c Collection, object kube.Raw, exists bool) {
	id := object.Identity()
	if c == Namespaces {
		id.Namespace = id.Name
		inv.labels.Remove(id.Name)
	}
	var it item
	isWanted := exists
	inv.view(id.Namespace, func(s *space) { isWanted = exists && (!s.shelves[c].isDropped || s.shelves[c].watched != nil) })
	if isWanted {
		it = inv.decode(c, id, object)
	}
	inv.store(c, id, it, func(s *space) bool {
		for other := range s.shelves {
			s.shelves[other].mayFit = s.shelves[other].mayFit || !exists || other == int(c)
		}
		sh := &s.shelves[c]
		if sh.watched != nil && isWanted == exists {
			sh.watched[keyFor(id.Name)] = true
			return true
		}
		return !sh.isDropped
	})
}

// store sets an object if mayStore agrees, and keeps the namespace within its bound.
func (inv *Inventory) store(c Collection, id kube.Identity, it item, mayStore func(*space) bool) {
	var isChanged bool
	inv.change(id.Namespace, func(s *space) {
		isChanged = mayStore(s) && s.set(c, keyFor(id.Name), entry{it, inv.rounds[c]})
		if isRefill := s.shelves[c].isDropped; s.bytes() > MaxBytes {
			if dropped := s.drop(c); !isRefill {
				inv.Log.Warn("pinner holds none of a namespace's "+dropped.String(), "namespace", id.Namespace, "cause", errTooLarge)
			}
		}
	})
	if isChanged {
		inv.announce(Change{c, id.Namespace})
	}
}

func (inv *Inventory) announce(change Change) {
	for _, listener := range inv.listeners {
		listener(change)
	}
}

// beginList returns the function that removes whatever has not been seen since. A list
// so changes the objects in place, and never doubles their memory.
func (inv *Inventory) beginList(c Collection) (done func()) {
	inv.writing.Lock()
	defer inv.writing.Unlock()
	inv.rounds[c]++
	return func() {
		for _, namespace := range inv.Names() {
			var isChanged bool
			inv.change(namespace, func(s *space) {
				s.shelves[c].mayFit = true
				for name, held := range s.shelves[c].objects.all() {
					isChanged = held.round != inv.rounds[c] && s.set(c, name, entry{}) || isChanged
				}
				if c == Pods {
					for name, held := range s.pods.entries.all() {
						isChanged = held.round != inv.rounds[c] && s.set(c, name, entry{}) || isChanged
					}
				}
			})
			if isChanged {
				inv.announce(Change{Collection: c, Namespace: namespace})
			}
		}
	}
}

// refill lists a collection again in each namespace where it was dropped, and may fit by now.
func (inv *Inventory) refill(ctx context.Context, c Collection) {
	for _, namespace := range inv.Names() {
		var isDue bool
		if inv.view(namespace, func(s *space) { isDue = s.shelves[c].isDropped && s.shelves[c].mayFit }); !isDue {
			continue
		}
		inv.change(namespace, func(s *space) { s.shelves[c] = shelf{isDropped: true, watched: map[key]bool{}} })
		_, err := inv.Cluster.Stream(ctx, c.Resource(), inv.query(c, namespace), func(object kube.Raw) (err error) {
			id := object.Identity()
			inv.store(c, id, inv.decode(c, id, object), func(s *space) bool {
				if s.shelves[c].watched == nil {
					err = errTooLarge
				}
				return err == nil && !s.shelves[c].watched[keyFor(id.Name)]
			})
			return err
		})
		inv.change(namespace, func(s *space) {
			switch sh := &s.shelves[c]; {
			case sh.watched == nil: // it is still too large
			case err != nil:
				s.drop(c)
				sh.mayFit = true
			default:
				sh.isDropped, sh.watched = false, nil
			}
		})
		inv.announce(Change{Collection: c, Namespace: namespace})
	}
}
