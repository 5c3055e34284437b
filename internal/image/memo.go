package image

import (
	"hash/maphash"
	"sync/atomic"
)

// memo spares a cluster's few, often repeated references the parser's regular
// expressions. Each text has one slot, which the next text to hash there takes
// over, so it needs no lock and cannot grow.
type memo struct {
	seed  maphash.Seed
	slots [2048]atomic.Pointer[parsed]
}

type parsed struct {
	text string
	ref  Ref
}

var recent = memo{seed: maphash.MakeSeed()}

// Parse reads a reference as the kubelet does, and qualifies it.
func Parse(s string) (Ref, *Problem) {
	slot := &recent.slots[maphash.String(recent.seed, s)%uint64(len(recent.slots))]
	if held := slot.Load(); held != nil && held.text == s {
		return held.ref, nil
	}
	ref, problem := parse(s)
	if problem == nil {
		slot.Store(&parsed{s, ref})
	}
	return ref, problem
}
