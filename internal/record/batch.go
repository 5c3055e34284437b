package record

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// tenant is whose record a line is. It is a hash, so that it keeps no request in memory.
type tenant uint64

const (
	// policies are never dropped, and take nobody's room.
	policies tenant = iota
	resolveAPI
	firstNamespace
)

var tenantSeed = maphash.MakeSeed()

// tenantOf ignores the namespace at the resolve API, where the caller chooses it.
func tenantOf(d *Decision) tenant {
	if d.Route == Resolve {
		return resolveAPI
	}
	return tenantOfNamespace(d.Namespace)
}

func tenantOfNamespace(name string) tenant {
	return max(firstNamespace, tenant(maphash.String(tenantSeed, name)))
}

// batch is whole lines, in the order of their arrival.
type batch struct {
	text  []byte
	lines []line
	// decisionBytes is the size of the lines that may be dropped.
	decisionBytes int
}

type line struct {
	tenant tenant
	size   int // with its newline
}

func (b *batch) add(text []byte, from tenant) {
	b.text = append(append(b.text, text...), '\n')
	b.note(line{from, len(text) + 1})
}

func (b *batch) note(l line) {
	b.lines = append(b.lines, l)
	if l.tenant != policies {
		b.decisionBytes += l.size
	}
}

func (b *batch) extend(later batch) {
	b.text = append(b.text, later.text...)
	b.lines = append(b.lines, later.lines...)
	b.decisionBytes += later.decisionBytes
}

func (b *batch) emptied() batch { return batch{text: b.text[:0], lines: b.lines[:0]} }

// filter keeps the lines that pass, in their order. keep gets a line's index and where it ends.
func (b *batch) filter(keep func(i, end int) bool) {
	kept, end := b.emptied(), 0
	for i, l := range b.lines {
		end += l.size
		if keep(i, end) {
			kept.text = append(kept.text, b.text[end-l.size:end]...)
			kept.note(l)
		}
	}
	*b = kept
}

// salvage keeps the policies that do not end within the first written bytes. It
// returns the number of such decisions.
func (b *batch) salvage(written int) (lost int) {
	b.filter(func(i, end int) bool {
		if end <= written {
			return false
		}
		if b.lines[i].tenant == policies {
			return true
		}
		lost++
		return false
	})
	return lost
}

// shed drops decisions until they fit in room, and returns their number. Each
// drop takes the newest line of the tenant that holds the most.
func (b *batch) shed(room int) (lost int) {
	// A line's depth is what its tenant holds, up to and including that line.
	type candidate struct{ index, depth int }
	candidates := make([]candidate, 0, len(b.lines))
	held := map[tenant]int{}
	for i, l := range b.lines {
		if l.tenant != policies {
			held[l.tenant] += l.size
			candidates = append(candidates, candidate{i, held[l.tenant]})
		}
	}
	slices.SortFunc(candidates, func(x, y candidate) int { return cmp.Or(y.depth-x.depth, y.index-x.index) })
	dropped := make([]bool, len(b.lines))
	for excess := b.decisionBytes - room; excess > 0; lost++ {
		i := candidates[lost].index
		dropped[i] = true
		excess -= b.lines[i].size
	}
	b.filter(func(i, _ int) bool { return !dropped[i] })
	return lost
}
