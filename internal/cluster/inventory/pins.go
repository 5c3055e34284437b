package inventory

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
)

const maxDeletedPins = 4096

type pinKey struct {
	revision types.UID
	image    image.Ref
}

// WasDeleted reports whether the watch has seen a revision lose its pin of a tag.
func (inv *Inventory) WasDeleted(r pin.Revision, tag image.Ref) bool {
	_, ok := inv.deleted.Stale(pinKey{r.UID, tag})
	return ok
}

type heldPin struct{ *pin.Pin }

func (p heldPin) size() int {
	return 460 + len(p.Replaces) + len(p.ReplacedFor) + len(p.Checked) + len(p.Revision.Name) + len(p.Revision.UID) + len(p.Image.String()) + len(p.Digest) + len(p.Original) + len(p.Lock) + len(p.Children)
}

// keyOf stands for what pods know of a revision.
func keyOf(r pin.Revision) key {
	if r.Kind == workload.ControllerRevision {
		return ^keyFor(r.Name) // which is not that of a UID with the same text
	}
	return keyFor(r.UID)
}

// Pins returns those of a revision, and reports whether it can have no others. A ControllerRevision
// with no UID gets all that have its name, though a deleted workload may have left some of them behind.
// HistoryUID tells them apart.
func (inv *Inventory) Pins(namespace string, r pin.Revision) (pins pin.Pins, areAll bool) {
	areAll = inv.State(Pins).IsSettled()
	inv.view(namespace, func(s *space) {
		pins, _ = s.pins.get(keyOf(r))
		areAll = areAll && !s.shelves[Pins].isDropped
	})
	return pinsOf(pins, r.UID), areAll
}

// HistoryUID is that of a ControllerRevision, or empty if the watch has not reported it.
func (inv *Inventory) HistoryUID(namespace, name string) (uid types.UID) {
	inv.view(namespace, func(s *space) {
		if c, ok := s.find(ControllerRevisions, name).(heldHistory); ok {
			uid = c.uid
		}
	})
	return uid
}

func pinsOf(pins pin.Pins, uid types.UID) pin.Pins {
	isOther := func(p *pin.Pin) bool { return uid != "" && p.Revision.UID != uid }
	if slices.ContainsFunc(pins, isOther) {
		return slices.DeleteFunc(slices.Clone(pins), isOther)
	}
	return pins
}

// FindPins returns the wanted pins of a namespace, in no order.
func (inv *Inventory) FindPins(namespace string, isWanted func(*pin.Pin) bool) (found pin.Pins) {
	inv.view(namespace, func(s *space) {
		for _, pins := range s.pins.all() {
			for _, p := range pins {
				if isWanted(p) {
					found = append(found, p)
				}
			}
		}
	})
	return found
}
