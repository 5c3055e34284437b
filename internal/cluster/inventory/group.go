package inventory

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
)

// PodGroup is some pods that are alike, and what their nodes say of them.
type PodGroup struct {
	*Pod
	Count int
	// Statuses has one for each of Images.
	Statuses []Status
	// Revision is nil for pods that belong to none.
	Revision *Revision
	// From has the template that would replace these pods, if one is known.
	From *Revision
	// IsSuperseded is set if these pods will not be made again.
	IsSuperseded bool
	// HasStarted is set if anything has run in one of the pods.
	HasStarted bool
	// Replaceable are the pods that lose no work if they are deleted: nothing has run in them,
	// or only init containers have, and an image cannot be pulled.
	Replaceable []PodVersion
	// Newest is when the last of them was created.
	Newest time.Time

	key key
}

// IsRunning reports whether one of the pods has started, and is not ending.
func (g *PodGroup) IsRunning() bool { return g.HasStarted && !g.IsDeleting && !g.HasFailed }

// PodVersion is a pod as it was last seen.
type PodVersion struct {
	Name, Version string
	state         *podState
}

func (p PodVersion) size() int {
	if p.Name == "" {
		return 0
	}
	return entryBytes + len(p.Name) + len(p.Version)
}

// WaitsFor reports whether the pod has yet to start anything, or else cannot pull the image at an index.
func (p PodVersion) WaitsFor(index int) bool { return !p.state.HasStarted || p.state.IsStuck[index] }

// Resolved is an image of a pod to which pinner has given its digest.
type Resolved struct {
	// Index is its place in Images.
	Index  int
	Tag    image.Ref
	Digest digest.Digest
	// Submitted is the image as its author wrote it.
	Submitted string
}

// Resolved leaves out the digests that an author has written, and ephemeral containers.
func (g *PodGroup) Resolved() (all []Resolved) {
	originals := g.Originals()
	for i, img := range g.Images {
		ref, _ := image.Parse(img.Written)
		tag, hasTag := workload.WithNotedTag(ref, g.Tags[img.Key()]).Tagged()
		if !ref.IsPinned() || !hasTag || img.Field == workload.EphemeralContainers {
			continue
		}
		submitted := originals[img.Key()]
		switch r := g.Revision; {
		case r != nil && r.Template != nil:
			for _, own := range r.Template.Images {
				if own.Key() == img.Key() && (submitted == "" || strings.Contains(own.Written, "@")) {
					submitted = own.Written
				}
			}
		case r == nil && originals == nil: // the caller knows the template
			submitted = tag.String()
		}
		if submitted != "" && !strings.Contains(submitted, "@") {
			all = append(all, Resolved{i, tag, ref.Digest(), submitted})
		}
	}
	return all
}

// version is the group's part of Workload.Version.
func (g *PodGroup) version() uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, g.key)
	for i, status := range g.Statuses {
		var reported uint64
		for _, r := range status.Reports {
			reported += maphash.String(seed, string(r.Digest))
		}
		maphash.WriteComparable(&h, status.Started > 0)
		if maphash.WriteComparable(&h, status.IsStuck); g.Images[i].IsAdoptable() {
			maphash.WriteComparable(&h, reported)
			maphash.WriteComparable(&h, g.Newest.Unix())
		}
	}
	return h.Sum64()
}

// Status is what nodes say of one image of a PodGroup.
type Status struct {
	Reports Reports
	// Started counts the pods that have pulled the image. One may be in no Report, if its node names no digest of a repository.
	Started int
	// IsStuck is set if one of the pods cannot pull it, and StuckOn is that pod's node.
	IsStuck bool
	StuckOn string
}

// Reported counts the pods in Reports.
func (s Status) Reported() (pods int) {
	for _, r := range s.Reports {
		pods += r.Pods
	}
	return pods
}

// RunsNoPod reports whether it is known that no pod of a revision IsRunning.
func (inv *Inventory) RunsNoPod(owner pin.Owner) bool {
	state := inv.State(Pods)
	isIdle := state.IsListed && state.Err == nil
	inv.view(owner.Namespace, func(s *space) {
		_, runs := s.pods.running.get(keyFor(owner.Revision().Name))
		isIdle = isIdle && !s.shelves[Pods].isDropped && !runs
	})
	return isIdle
}

// PodsOf returns the pods of a revision, with restored ones that its controller has not yet taken back.
// An error means that there may be others.
func (inv *Inventory) PodsOf(owner pin.Owner) (groups []*PodGroup, err error) {
	state, name := inv.State(Pods), owner.Revision().Name
	if err = state.Err; err == nil && !state.IsListed {
		err = context.DeadlineExceeded
	}
	inv.view(owner.Namespace, func(s *space) {
		if s.shelves[Pods].isDropped {
			err = errTooLarge
		}
		revision := keyFor(name)
		groups = s.pods.groups(func(state heldState) bool { return state.revision == revision })
	})
	return slices.DeleteFunc(groups, func(g *PodGroup) bool { return g.Owner != owner && (g.FormerRevision != name || name == "") }), err
}
