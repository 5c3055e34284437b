package inventory

import "sync"

// number stands for a value in a numbering.
type number uint32

// numbering holds one copy of each value that is in use. Its zero value is ready, and safe for concurrent use.
type numbering[T comparable] struct {
	mu      sync.RWMutex
	numbers table[number]
	values  []T
	users   []int32
	free    []number
}

// use adds a user of the value, and reports whether that is the first.
func (ns *numbering[T]) use(value T) (n number, isFirst bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n, isKnown := ns.numbers.get(keyFor(value))
	if !isKnown {
		if last := len(ns.free) - 1; last >= 0 {
			n, ns.free = ns.free[last], ns.free[:last]
		} else {
			n, ns.values, ns.users = number(len(ns.values)), append(ns.values, value), append(ns.users, 0) //nolint:gosec // memory ends first
		}
		ns.numbers.set(keyFor(value), n)
		ns.values[n] = value
	}
	ns.users[n]++
	return n, !isKnown
}

// release takes a user away, and reports whether that was the last.
func (ns *numbering[T]) release(n number) (value T, wasLast bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	value = ns.values[n]
	if ns.users[n]--; ns.users[n] == 0 {
		ns.numbers.set(keyFor(value))
		ns.values[n], ns.free = *new(T), append(ns.free, n)
	}
	return value, ns.users[n] == 0
}

func (ns *numbering[T]) value(n number) T {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	return ns.values[n]
}
