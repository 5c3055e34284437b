package image

import (
	"hash/maphash"
	"sync/atomic"
)

type parsed struct {
	text string
	ref  Ref
}

// recent spares a cluster's few, often repeated references the parser's regular
// expressions. Each text has one slot, which the next text to hash there takes
// over, so it needs no lock and cannot grow.
var (
	recent     [2048]atomic.Pointer[parsed]
	recentSeed = maphash.MakeSeed()
)

// Parse reads a reference as the kubelet does, and qualifies it.
func Parse(s string) (Ref, *Problem) {
	slot := &recent[maphash.String(recentSeed, s)%uint64(len(recent))]
	if held := slot.Load(); held != nil && held.text == s {
		return held.ref, nil
	}
	ref, problem := parse(s)
	if problem == nil {
		slot.Store(&parsed{s, ref})
	}
	return ref, problem
}
