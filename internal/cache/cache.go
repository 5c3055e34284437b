package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Entry is a value with the time at which its load began.
type Entry[V any] struct {
	Value   V
	At      time.Time
	Expires time.Time
}

// Loader produces a value and its lifetime. Its context outlives the caller's,
// so it must bound its own time. Errors are not cached.
type Loader[V any] func(context.Context) (V, time.Duration, error)

// Cache is safe for concurrent use. It is an interface because Go compiles the methods of a generic
// struct again in every package above the one that uses it, which made a build three times as slow.
type Cache[K comparable, V any] interface {
	// Get returns the entry for key if it has not expired.
	Get(key K) (Entry[V], bool)
	// Stale returns the entry for key, expired or not.
	Stale(key K) (Entry[V], bool)
	// Put stores a value for ttl.
	Put(key K, value V, ttl time.Duration)
	// PutEntry stores a value with times of the caller's.
	PutEntry(key K, entry Entry[V])
	// Remove forgets key. A load that is under way still stores its result.
	Remove(key K)
	// RemoveIf forgets key if its entry meets the condition, which must not use the Cache.
	RemoveIf(key K, condition func(Entry[V]) bool)
	// Resize changes the bound, evicting the least recently used entries.
	Resize(size int)
	// Len counts the entries, expired ones too.
	Len() int
	// Load returns the unexpired entry for key, or else joins or starts a load. When
	// ctx ends, the caller stops waiting and the load goes on for the others. A ctx
	// that has already ended gets what is cached and starts nothing.
	Load(ctx context.Context, key K, load Loader[V]) (Entry[V], error)
	// Reload starts a load of its own: the result is never older than the call.
	Reload(ctx context.Context, key K, load Loader[V]) (Entry[V], error)
}

type lru[K comparable, V any] struct {
	now func() time.Time

	mu      sync.Mutex
	entries *simplelru.LRU[K, slot[V]]
	flights map[K]*flight[V]
	size    int
	serial  uint64
}

// slot orders entries by a serial number, because a clock can give two loads the same time.
type slot[V any] struct {
	entry  Entry[V]
	serial uint64
}

type flight[V any] struct {
	slot[V]
	done chan struct{}
	err  error
}

// errNoReturn is the result of a loader that ends its goroutine.
var errNoReturn = errors.New("internal error: a load did not return")

// New returns a cache of at least one and at most size entries.
func New[K comparable, V any](size int, now func() time.Time) Cache[K, V] {
	entries, _ := simplelru.NewLRU[K, slot[V]](max(size, 1), nil) // fails only for a size below 1
	return &lru[K, V]{now: now, entries: entries, size: size, flights: map[K]*flight[V]{}}
}

func (c *lru[K, V]) Get(key K) (Entry[V], bool) {
	entry, ok := c.Stale(key)
	return entry, ok && c.now().Before(entry.Expires)
}

func (c *lru[K, V]) Stale(key K) (Entry[V], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held, ok := c.use(key)
	return held.entry, ok
}

// use needs c.mu. While no eviction is near it leaves the order alone, which spares the cores a shared write.
func (c *lru[K, V]) use(key K) (slot[V], bool) {
	if c.entries.Len() < c.size/2 {
		return c.entries.Peek(key)
	}
	return c.entries.Get(key)
}

func (c *lru[K, V]) Put(key K, value V, ttl time.Duration) {
	now := c.now()
	c.PutEntry(key, Entry[V]{Value: value, At: now, Expires: now.Add(ttl)})
}

func (c *lru[K, V]) PutEntry(key K, entry Entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serial++
	c.entries.Add(key, slot[V]{entry, c.serial})
}

func (c *lru[K, V]) Remove(key K) {
	c.RemoveIf(key, func(Entry[V]) bool { return true })
}

func (c *lru[K, V]) RemoveIf(key K, condition func(Entry[V]) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held, ok := c.entries.Peek(key); ok && condition(held.entry) {
		c.entries.Remove(key)
	}
}

func (c *lru[K, V]) Resize(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size = size
	c.entries.Resize(max(size, 1))
}

func (c *lru[K, V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Len()
}

func (c *lru[K, V]) Load(ctx context.Context, key K, load Loader[V]) (Entry[V], error) {
	now := c.now()
	c.mu.Lock()
	if held, ok := c.use(key); ok && now.Before(held.entry.Expires) {
		c.mu.Unlock()
		return held.entry, nil
	}
	f := c.flights[key]
	if f == nil && ctx.Err() == nil {
		f = c.start(ctx, key, load)
	}
	c.mu.Unlock()
	return f.wait(ctx)
}

func (c *lru[K, V]) Reload(ctx context.Context, key K, load Loader[V]) (Entry[V], error) {
	if err := ctx.Err(); err != nil {
		return Entry[V]{}, err
	}
	c.mu.Lock()
	f := c.start(ctx, key, load)
	c.mu.Unlock()
	return f.wait(ctx)
}

// start needs c.mu.
func (c *lru[K, V]) start(ctx context.Context, key K, load Loader[V]) *flight[V] {
	c.serial++
	f := &flight[V]{slot: slot[V]{Entry[V]{At: c.now()}, c.serial}, done: make(chan struct{}), err: errNoReturn}
	c.flights[key] = f
	go func() {
		defer c.land(key, f)
		defer func() { // no HTTP server's recovery covers this goroutine
			if cause := recover(); cause != nil {
				f.err = fmt.Errorf("internal error: %v", cause)
			}
		}()
		var ttl time.Duration
		f.entry.Value, ttl, f.err = load(context.WithoutCancel(ctx))
		f.entry.Expires = c.now().Add(ttl)
	}()
	return f
}

func (c *lru[K, V]) land(key K, f *flight[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights[key] == f {
		delete(c.flights, key)
	}
	// A slow load must not replace the result of one that began after it.
	if held, ok := c.entries.Peek(key); f.err == nil && (!ok || held.serial < f.serial) {
		c.entries.Add(key, f.slot)
	}
	close(f.done)
}

func (f *flight[V]) wait(ctx context.Context) (Entry[V], error) {
	if f == nil {
		return Entry[V]{}, ctx.Err()
	}
	select {
	case <-f.done:
		return f.entry, f.err
	case <-ctx.Done():
		return Entry[V]{}, ctx.Err()
	}
}
