package revision

import (
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"
)

// index is what the watch has seen, cut down to what a pod needs.
type index struct {
	mu    sync.RWMutex
	pins  map[revisionKey][]indexed
	total int
}

type revisionKey struct {
	namespace string
	uid       types.UID
}

type indexed struct {
	image  string
	digest digest.Digest
}

func (x *index) find(key revisionKey, image string) (digest.Digest, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, pin := range x.pins[key] {
		if pin.image == image {
			return pin.digest, true
		}
	}
	return "", false
}

func (x *index) count(key revisionKey) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.pins[key])
}

func (x *index) len() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.total
}

// set notes whether a pin exists.
func (x *index) set(p *Pin, exists bool) {
	if !p.isSound() {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	key := revisionKey{p.Metadata.Namespace, p.Spec.Revision.UID}
	before := len(x.pins[key])
	pins := slices.DeleteFunc(x.pins[key], func(held indexed) bool { return held.image == p.Spec.Image })
	if exists {
		pins = append(pins, indexed{p.Spec.Image, p.Spec.Digest})
	}
	x.total += len(pins) - before
	switch {
	case len(pins) == 0:
		delete(x.pins, key)
	case x.pins == nil:
		x.pins = map[revisionKey][]indexed{key: pins}
	default:
		x.pins[key] = pins
	}
}

// replace takes over other, which nothing else may use.
func (x *index) replace(other *index) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.pins, x.total = other.pins, other.total
}
