package revision

import (
	"cmp"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/image"
)

// index is what the watch has seen, cut down to what a pod needs.
type index struct {
	mu    sync.RWMutex
	pins  map[revisionKey][]indexed
	total int
	// histories has the UID of each ControllerRevision that has pins.
	histories map[historyKey]types.UID
}

type historyKey struct{ namespace, name string }

type revisionKey struct {
	namespace string
	uid       types.UID
}

type indexed struct {
	image  string
	digest digest.Digest
	// original is empty unless the image was rewritten.
	original string
	// lock names the first that has covered the pin, or is empty.
	lock string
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

// findMoved returns a pin that was made for the same image of the template, under other rewrites.
func (x *index) findMoved(key revisionKey, original string) (indexed, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, pin := range x.pins[key] {
		if cmp.Or(pin.original, pin.image) == original {
			return pin, true
		}
	}
	return indexed{}, false
}

// wasLocked goes by the repository and the digest, as a pod may have no tag.
func (x *index) wasLocked(key revisionKey, pinned image.Ref) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.ContainsFunc(x.pins[key], func(pin indexed) bool {
		if pin.lock == "" || pin.digest != pinned.Digest() {
			return false
		}
		ref, _ := image.Parse(pin.image)
		return ref.Name() == pinned.Name()
	})
}

func (x *index) history(namespace, name string) types.UID {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.histories[historyKey{namespace, name}]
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
		pins = append(pins, indexed{p.Spec.Image, p.Spec.Digest, p.Metadata.Annotations.Original, p.Metadata.Annotations.Lock})
	}
	x.total += len(pins) - before
	if x.pins == nil {
		x.pins, x.histories = map[revisionKey][]indexed{}, map[historyKey]types.UID{}
	}
	if x.pins[key] = pins; len(pins) == 0 {
		delete(x.pins, key)
	}
	name := historyKey{key.namespace, p.Spec.Revision.Name}
	switch {
	case p.Spec.Revision.Kind != historyKind:
	case exists:
		x.histories[name] = key.uid
	case len(pins) == 0 && x.histories[name] == key.uid:
		delete(x.histories, name)
	}
}

// replace takes over other, which nothing else may use.
func (x *index) replace(other *index) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.pins, x.histories, x.total = other.pins, other.histories, other.total
}
