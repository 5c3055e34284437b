package inventory

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Namespace is a snapshot of one namespace.
type Namespace struct {
	Name string
	// Workloads are in the order of their kinds and names.
	Workloads []*Workload
	Locks     lock.Locks
	// Orphans name the pins that have no owner.
	Orphans []string
	// Unread names each object that did not decode, and each collection that was dropped.
	Unread []verdict.Finding
}

// Workload is what a person deploys: the top owner of some pods, or a pod with no owner.
type Workload struct {
	verdict.Workload
	UID types.UID
	// Next is the template of its next revision. It is nil for a workload that is its own
	// revision, and for one of a kind that pinner does not read.
	Next *Revision
	// Present is the revision that Next has led to, or nil if there is none yet.
	Present *Revision
	// Revisions are the present ones, and those that a rollback would use.
	Revisions []*Revision
	Pods      []*PodGroup
	// Stamp changes once the workload's controller has seen a new template.
	Stamp string
	// Lock is set for one of LockWorkloads.
	Lock *lock.Lock

	// controllers is the sum of the keys of its own object and its revisions'.
	controllers key
}

// Revision is a template whose pods share their pins.
type Revision struct {
	// Revision and Owner are zero for a Workload's Next.
	pin.Revision
	Owner pin.Owner
	// Template is nil if the revision's object is gone, or has not been read.
	Template *Template
	Pins     pin.Pins
	Pods     []*PodGroup
	// Serial is its number in kubectl rollout history, or 0.
	Serial int
	// Refresh has made the revision, or is nil. A Workload's Next has the last that its template got.
	Refresh *workload.Refresh
	// IsLive is set if it makes pods, or would if it were scaled up.
	IsLive bool
	// IsOver is set if it will never make a pod again, not even after a rollback.
	IsOver bool
	// IsUnused is set if it has never made a pod.
	IsUnused bool
}

// Templates lists Next, if there is one, and then the revisions.
func (w *Workload) Templates() []*Revision {
	if w.Next == nil {
		return w.Revisions
	}
	return append([]*Revision{w.Next}, w.Revisions...)
}

// Version changes with all that can change a workload's findings, other than its number of pods. It holds within one process.
func (w *Workload) Version() uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, w.UID)
	maphash.WriteComparable(&h, w.controllers)
	for _, r := range w.Templates() {
		maphash.WriteComparable(&h, [2]bool{r.IsLive, r == w.Present})
		for _, p := range r.Pins {
			maphash.WriteComparable(&h, p)
		}
	}
	sum := h.Sum64()
	for _, g := range w.Pods { // in any order
		if !g.IsDeleting {
			sum += g.version()
		}
	}
	return sum
}

// LastSerial is the highest of the revisions'.
func (w *Workload) LastSerial() (last int) {
	for _, r := range w.Revisions {
		last = max(last, r.Serial)
	}
	return last
}

// WasRolledBackFrom reports whether a later revision than the present one had a digest for a tag.
func (w *Workload) WasRolledBackFrom(pinned image.Ref) bool {
	if w.Present == nil {
		return false
	}
	present := w.Present.Pins.Find(pinned)
	return present != nil && present.Digest != pinned.Digest() && slices.ContainsFunc(w.Revisions, func(r *Revision) bool {
		if p := r.Pins.Find(pinned); p != nil {
			return p.Digest == pinned.Digest() && present.IsOlder(p)
		}
		return r != w.Present && slices.Contains(r.Refresh.MovedImages(), pinned) && present.ResolvedAt().Before(r.Refresh.At)
	})
}

// FindPins returns the wanted pins, in no order.
func (n *Namespace) FindPins(_ string, isWanted func(*pin.Pin) bool) (found pin.Pins) {
	for _, w := range n.Workloads {
		for _, r := range w.Revisions {
			for _, p := range r.Pins {
				if isWanted(p) {
					found = append(found, p)
				}
			}
		}
	}
	return found
}

// Previous is the revision that was current before the present one, or nil.
func (w *Workload) Previous() (previous *Revision) {
	for _, r := range w.Revisions {
		if w.Present != nil && r.Serial < w.Present.Serial && (previous == nil || r.Serial > previous.Serial) {
			previous = r
		}
	}
	return previous
}

// LockWorkloads has each lock in the place of a workload, since findings are about those.
func (n *Namespace) LockWorkloads() (all []*Workload) {
	for _, l := range n.Locks.All {
		all = append(all, &Workload{Workload: verdict.Workload{Namespace: n.Name, APIVersion: lock.Resource.APIVersion, Kind: lock.Kind, Name: l.Name}, UID: l.UID, Lock: l})
	}
	return all
}

// Snapshot puts together what is held of a namespace.
func (inv *Inventory) Snapshot(namespace string) *Namespace {
	b := builder{
		Namespace: &Namespace{Name: namespace, Locks: inv.Locks(namespace)},
		workloads: map[verdict.Workload]*Workload{}, owners: map[types.UID]*owner{}, revisions: map[key]*Revision{},
	}
	inv.view(namespace, func(s *space) {
		for c := range Namespaces {
			b.addShelf(c, &s.shelves[c])
		}
		for _, g := range s.pods.groups(func(heldState) bool { return true }) {
			b.addPods(g)
		}
		for _, pins := range s.pins.all() {
			b.addPins(pins)
		}
		for _, held := range s.shelves[Pins].objects.all() {
			if p, ok := held.item.(heldPin); ok && p.IsOrphan {
				b.Orphans = append(b.Orphans, p.Name())
			}
		}
	})
	b.Workloads = slices.SortedFunc(maps.Values(b.workloads), func(x, y *Workload) int {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Name, y.Name), cmp.Compare(x.APIVersion, y.APIVersion))
	})
	return b.Namespace
}

// Take is Snapshot for a command, which needs each namespace once. The Inventory then forgets it, so that no cluster is held twice.
func (inv *Inventory) Take(namespace string) *Namespace {
	defer inv.change(namespace, func(s *space) { s.shelves = [collections]shelf{} })
	return inv.Snapshot(namespace)
}

type builder struct {
	*Namespace
	workloads map[verdict.Workload]*Workload
	owners    map[types.UID]*owner
	// revisions are by keyOf. That of a DaemonSet is also under the name that its pods give it.
	revisions map[key]*Revision
}

// owner is a controller and its place in the snapshot.
type owner struct {
	*controller
	key key
	top *Workload
	// own has its template.
	own *Revision
	// newest is the serial of a DaemonSet's present ControllerRevision.
	newest int
}

func (b *builder) addShelf(c Collection, sh *shelf) {
	unread := func(name, format string, args ...any) {
		at := verdict.Workload{Namespace: b.Name, APIVersion: c.Resource().APIVersion, Name: name}
		b.Unread = append(b.Unread, verdict.Finding{Resource: c.String(), Workload: at, Message: fmt.Sprintf(format, args...)})
	}
	if sh.isDropped {
		unread("", "the %s of namespace %s were not read: %v", c, b.Name, errTooLarge)
	}
	if c >= Pods && sh.broken == 0 {
		return
	}
	var broken []undecoded
	var owners []*owner
	for _, held := range sh.objects.all() {
		switch it := held.item.(type) {
		case undecoded:
			broken = append(broken, it)
		case interface{ unpack() *controller }:
			owners = append(owners, &owner{controller: it.unpack(), key: keyFor(it)})
		}
	}
	slices.SortFunc(broken, func(x, y undecoded) int { return strings.Compare(x.name, y.name) })
	for _, it := range broken {
		unread(it.name, "%s/%s of namespace %s cannot be decoded: %s", c, it.name, b.Name, image.Quote(it.cause))
	}
	slices.SortFunc(owners, func(x, y *owner) int { return strings.Compare(x.Name, y.Name) })
	for _, o := range owners {
		b.addController(o)
	}
}

// workload keeps the first uid. Controllers come first, so a pod's stale owner does not replace it.
func (b *builder) workload(id verdict.Workload, uid types.UID) *Workload {
	if b.workloads[id] == nil {
		b.workloads[id] = &Workload{Workload: id, UID: uid}
	}
	return b.workloads[id]
}

// topOf is the workload of something that a controller owns.
func (b *builder) topOf(o workload.Owner) *Workload {
	if known := b.owners[o.UID]; known != nil {
		return known.top
	}
	return b.workload(verdict.Workload{Namespace: b.Name, APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name}, o.UID)
}

// revision returns the one that pods of an owner belong to, and adds it if it is new.
func (b *builder) revision(top *Workload, o pin.Owner) *Revision {
	k := keyOf(o.Revision())
	if b.revisions[k] == nil {
		b.revisions[k] = &Revision{Revision: o.Revision(), Owner: o}
		top.Revisions = append(top.Revisions, b.revisions[k])
	}
	return b.revisions[k]
}

func (b *builder) addController(o *owner) {
	c, name, above := o.controller, o.Name, b.owners[o.Owner.UID]
	if c.Owner.Controller && (c.Kind.IsRevision() || c.Kind == workload.ControllerRevision) {
		o.top = b.topOf(c.Owner)
	} else {
		o.top = b.workload(c.Kind.Named(b.Name, name), c.UID)
	}
	o.top.controllers += o.key
	switch self := (pin.Owner{Namespace: b.Name, Kind: c.Kind, Name: name, UID: c.UID}); {
	case c.Kind == workload.ControllerRevision:
		b.addHistory(name, o, above)
		return
	case c.Kind.IsRevision():
		o.own = b.revision(o.top, self)
		o.own.Serial = c.Serial
		isPresent := above != nil && above.Version != "" && above.Version == c.Version
		// An owned one with no replicas is history.
		o.own.IsLive = !c.IsOver && (!c.Owner.Controller || c.HasReplicas || isPresent)
		if isPresent && sameImages(&above.Template, &c.Template) {
			o.top.Present = o.own
		}
	default:
		o.own = &Revision{IsLive: !c.IsOver}
		o.top.Next, o.top.Stamp = o.own, c.Version
		if self.History = c.Version; c.Kind == workload.StatefulSet && c.Version != "" {
			o.top.Present = b.revision(o.top, self)
			o.top.Present.Template, o.top.Present.IsLive, o.top.Present.IsUnused = &c.Template, !c.IsOver, c.IsUnused
		}
	}
	o.own.Template, o.own.Refresh, o.own.IsOver, o.own.IsUnused = &c.Template, c.Refresh, c.IsOver, c.IsUnused
	b.owners[c.UID] = o
}

func sameImages(a, b *Template) bool { return slices.Equal(a.Images, b.Images) }

func (b *builder) addHistory(name string, history, above *owner) {
	kind, isBuiltin := history.Owner.BuiltinKind()
	claimed := pin.Owner{Namespace: b.Name, Kind: kind, Name: history.Owner.Name, UID: history.Owner.UID, History: name}
	if !isBuiltin {
		claimed.APIVersion, claimed.Kind = history.Owner.APIVersion, workload.Kind(history.Owner.Kind)
	} else if kind == workload.DaemonSet { // which may have adopted it from one of another name
		claimed.History = claimed.Name + name[max(0, strings.LastIndexByte(name, '-')):]
	}
	r := b.revision(history.top, claimed)
	r.Name, r.UID, r.Serial, r.Template = name, history.UID, history.Serial, cmp.Or(r.Template, &history.Template)
	b.revisions[keyOf(r.Revision)], r.Refresh = r, history.Refresh
	if above != nil && above.Kind == workload.DaemonSet && history.Serial >= above.newest && sameImages(&above.Template, r.Template) {
		if before := above.top.Present; before != nil {
			before.IsLive = false
		}
		above.newest, above.top.Present, r.Template, r.IsLive = history.Serial, r, &above.Template, !above.IsOver
	}
}

func (b *builder) addPods(g *PodGroup) {
	var top *Workload
	if g.Controller.Controller {
		top = b.topOf(g.Controller)
	} else {
		top = b.workload(workload.Pod.Named(b.Name, g.Name), g.UID)
	}
	top.Pods = append(top.Pods, g)
	if g.Owner.Kind != "" {
		g.Revision = b.revision(top, g.Owner)
		g.Revision.Pods = append(g.Revision.Pods, g)
	}
	o := b.owners[g.Controller.UID]
	if o == nil || !g.Controller.Controller {
		return
	}
	version := g.Generation
	if o.Kind == workload.StatefulSet {
		version = g.Owner.History
	}
	switch {
	case !o.Kind.IsRevision() && version != "" && o.Version != "" && version != o.Version:
		g.IsSuperseded = !o.IsPartitioned
	case o.own.IsLive:
		g.From = o.own
	default:
		g.IsSuperseded = true
	}
}

// addPins gives pins whose revision is gone, or has not been read, a workload of their own.
func (b *builder) addPins(pins pin.Pins) {
	r := b.revisions[keyOf(pins[0].Revision)]
	if r == nil {
		r = &Revision{Revision: pins[0].Revision}
		top := b.workload(r.Kind.Named(b.Name, r.Name), r.UID)
		top.Revisions = append(top.Revisions, r)
	}
	r.Pins = slices.SortedFunc(slices.Values(pinsOf(pins, r.UID)), func(x, y *pin.Pin) int { return strings.Compare(x.Image.String(), y.Image.String()) })
}
