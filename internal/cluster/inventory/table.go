package inventory

import (
	"hash/maphash"
	"iter"
	"slices"
)

var seed = maphash.MakeSeed()

// key stands for a name or an address, in 8 bytes that the collector passes over. Nobody
// knows the seed, so nobody can choose two that have the same key.
type key uint64

func keyFor[T comparable](value T) key { return key(maphash.Comparable(seed, value)) }

// rowsPerBucket is the most that a table's buckets hold on average.
const rowsPerBucket = 32

// table is a map in which a key can have several values. It has no empty slots, and so takes
// about half the memory of Go's map. Its zero value is ready.
type table[V any] struct {
	buckets [][]row[V]
	len     int
}

type row[V any] struct {
	key   key
	value V
}

func (t *table[V]) bucket(k key) *[]row[V] { return &t.buckets[k%key(len(t.buckets))] }

// of yields the values of a key.
func (t *table[V]) of(k key) iter.Seq[V] {
	return func(yield func(V) bool) {
		if t.len == 0 {
			return
		}
		for _, r := range *t.bucket(k) {
			if r.key == k && !yield(r.value) {
				return
			}
		}
	}
}

// get is for a key that has at most one value.
func (t *table[V]) get(k key) (V, bool) {
	for value := range t.of(k) {
		return value, true
	}
	return *new(V), false
}

// all yields every value. Meanwhile, keys may be removed.
func (t *table[V]) all() iter.Seq2[key, V] {
	return func(yield func(key, V) bool) {
		for _, bucket := range t.buckets {
			for _, r := range bucket {
				if !yield(r.key, r.value) {
					return
				}
			}
		}
	}
}

// set replaces the values of a key. With none, it removes the key.
func (t *table[V]) set(k key, values ...V) {
	if t.buckets == nil || t.len > rowsPerBucket*len(t.buckets) && len(values) > 0 {
		t.grow()
	}
	bucket := t.bucket(k)
	rows := make([]row[V], 0, len(*bucket)+len(values))
	for _, r := range *bucket {
		if r.key != k {
			rows = append(rows, r)
		}
	}
	for _, value := range values {
		rows = append(rows, row[V]{k, value})
	}
	t.len, *bucket = t.len+len(rows)-len(*bucket), rows
}

func (t *table[V]) grow() {
	old := t.buckets
	t.buckets = make([][]row[V], max(2*len(old), 1))
	for i, rows := range old { // each splits in two, and is let go at once
		for _, half := range []int{i, i + len(old)} {
			t.buckets[half] = slices.Clone(slices.DeleteFunc(slices.Clone(rows), func(r row[V]) bool { return t.bucket(r.key) != &t.buckets[half] }))
		}
		old[i] = nil
	}
}
