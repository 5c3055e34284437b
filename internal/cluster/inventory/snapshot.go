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
	h.SetSeed(versionSeed)
	maphash.WriteComparable(&h, w.UID)
	for _, r := range w.Templates() {
		maphash.WriteComparable(&h, r.Template)
		maphash.WriteComparable(&h, [2]bool{r.IsLive, r == w.Present})
		for _, p := range r.Pins {
			maphash.WriteComparable(&h, p)
		}
	}
	sum := h.Sum64()
	for _, g := range w.Pods { // their order changes with their names
		if !g.IsDeleting {
			sum += g.version()
		}
	}
	return sum
}

var versionSeed = maphash.MakeSeed()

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
		workloads: map[verdict.Workload]*Workload{}, owners: map[types.UID]*owner{}, revisions: map[pin.Revision]*Revision{},
	}
	inv.view(namespace, func(s *space) {
		for c := range Namespaces {
			b.addShelf(c, &s.shelves[c])
		}
		for _, g := range s.groups(func(*Pod) bool { return true }) {
			b.addPods(g)
		}
		for key, pins := range s.pins {
			b.addPins(key, pins)
		}
		for name, held := range s.shelves[Pins].objects {
			if p, ok := held.item.(heldPin); ok && p.IsOrphan {
				b.Orphans = append(b.Orphans, name)
			}
		}
	})
	b.Workloads = slices.SortedFunc(maps.Values(b.workloads), func(x, y *Workload) int {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Name, y.Name), cmp.Compare(x.APIVersion, y.APIVersion))
	})
	return b.Namespace
}

type builder struct {
	*Namespace
	workloads map[verdict.Workload]*Workload
	owners    map[types.UID]*owner
	// revisions are by keyOf. That of a DaemonSet is also under the name that its pods give it.
	revisions map[pin.Revision]*Revision
}

// owner is a controller and its place in the snapshot.
type owner struct {
	*controller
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
	for _, name := range slices.Sorted(maps.Keys(sh.objects)) {
		switch it := sh.objects[name].item.(type) {
		case undecoded:
			unread(name, "%s/%s of namespace %s cannot be decoded: %s", c, name, b.Name, image.Quote(string(it)))
		case *controller:
			b.addController(name, it)
		}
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
	key := keyOf(o.Revision())
	if b.revisions[key] == nil {
		b.revisions[key] = &Revision{Revision: o.Revision(), Owner: o}
		top.Revisions = append(top.Revisions, b.revisions[key])
	}
	return b.revisions[key]
}

func (b *builder) addController(name string, c *controller) {
	above := b.owners[c.owner.UID]
	o := &owner{controller: c}
	if c.owner.Controller && (c.kind.IsRevision() || c.kind == workload.ControllerRevision) {
		o.top = b.topOf(c.owner)
	} else {
		o.top = b.workload(c.kind.Named(b.Name, name), c.uid)
	}
	switch self := (pin.Owner{Namespace: b.Name, Kind: c.kind, Name: name, UID: c.uid}); {
	case c.kind == workload.ControllerRevision:
		b.addHistory(name, o, above)
		return
	case c.kind.IsRevision():
		o.own = b.revision(o.top, self)
		o.own.Serial = c.serial
		isPresent := above != nil && above.version != "" && above.version == c.version
		// An owned one with no replicas is history.
		o.own.IsLive = !c.isOver && (!c.owner.Controller || c.hasReplicas || isPresent)
		if isPresent && sameImages(&above.Template, &c.Template) {
			o.top.Present = o.own
		}
	default:
		o.own = &Revision{IsLive: !c.isOver}
		o.top.Next, o.top.Stamp = o.own, c.version
		if self.History = c.version; c.kind == workload.StatefulSet && c.version != "" {
			o.top.Present = b.revision(o.top, self)
			o.top.Present.Template, o.top.Present.IsLive, o.top.Present.IsUnused = &c.Template, !c.isOver, c.isUnused
		}
	}
	o.own.Template, o.own.Refresh, o.own.IsOver, o.own.IsUnused = &c.Template, c.refresh, c.isOver, c.isUnused
	b.owners[c.uid] = o
}

func sameImages(a, b *Template) bool { return slices.Equal(a.Images, b.Images) }

func (b *builder) addHistory(name string, history, above *owner) {
	kind, isBuiltin := history.owner.BuiltinKind()
	claimed := pin.Owner{Namespace: b.Name, Kind: kind, Name: history.owner.Name, UID: history.owner.UID, History: name}
	if !isBuiltin {
		claimed.APIVersion, claimed.Kind = history.owner.APIVersion, workload.Kind(history.owner.Kind)
	} else if kind == workload.DaemonSet { // which may have adopted it from one of another name
		claimed.History = claimed.Name + name[max(0, strings.LastIndexByte(name, '-')):]
	}
	r := b.revision(history.top, claimed)
	r.Name, r.UID, r.Serial, r.Template = name, history.uid, history.serial, cmp.Or(r.Template, &history.Template)
	b.revisions[keyOf(r.Revision)], r.Refresh = r, history.refresh
	if above != nil && above.kind == workload.DaemonSet && history.serial >= above.newest && sameImages(&above.Template, r.Template) {
		if before := above.top.Present; before != nil {
			before.IsLive = false
		}
		above.newest, above.top.Present, r.Template, r.IsLive = history.serial, r, &above.Template, !above.isOver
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
	if o.kind == workload.StatefulSet {
		version = g.Owner.History
	}
	switch {
	case !o.kind.IsRevision() && version != "" && o.version != "" && version != o.version:
		g.IsSuperseded = !o.isPartitioned
	case o.own.IsLive:
		g.From = o.own
	default:
		g.IsSuperseded = true
	}
}

// addPins gives pins whose revision is gone, or has not been read, a workload of their own.
func (b *builder) addPins(key pin.Revision, pins pin.Pins) {
	r := b.revisions[key]
	if r == nil {
		r = &Revision{Revision: pins[0].Revision}
		top := b.workload(r.Kind.Named(b.Name, r.Name), r.UID)
		top.Revisions = append(top.Revisions, r)
	}
	r.Pins = slices.SortedFunc(slices.Values(pinsOf(pins, r.UID)), func(x, y *pin.Pin) int { return strings.Compare(x.Image.String(), y.Image.String()) })
}
