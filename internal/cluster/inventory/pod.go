package inventory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"unique"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
)

type podObject struct {
	podTemplate
	Status struct {
		Phase               corev1.PodPhase   `json:"phase"`
		Containers          []containerStatus `json:"containerStatuses"`
		InitContainers      []containerStatus `json:"initContainerStatuses"`
		EphemeralContainers []containerStatus `json:"ephemeralContainerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	Name    string `json:"name"`
	ImageID string `json:"imageID"`
}

// Pod is what the pods of a PodGroup have in common. Its Images include ephemeral containers.
type Pod struct {
	Template
	// Controller is zero for a pod that has none. Such a pod, and a mirror pod, has its Name and UID.
	Controller workload.Owner
	Name       string
	UID        types.UID
	// Owner is zero for a pod that belongs to no revision.
	Owner pin.Owner
	// Generation is that of a DaemonSet's template.
	Generation string
	// Originals has the images as they were submitted, and Tags those that were pinned without their tag.
	// Both are annotations, which the pod's author can forge.
	Originals, Tags workload.Notes
	// IsMirror needs both the annotation and a Node as the owner, since anyone can set the annotation.
	IsMirror   bool
	IsDeleting bool
	// HasFailed is kept only of a Job's pod, whose retry adopts what it ran.
	HasFailed bool
}

// alikePods is shared by the pods that differ only in their name and node.
type alikePods struct {
	Pod
	// imageIDs has one for each image. It is empty until the image has started.
	imageIDs []string
	// groupHash covers the Pod, and hash the imageIDs too.
	groupHash, hash [sha256.Size]byte
	bytes, users    int
}

type pod struct {
	*alikePods
	node unique.Handle[string]
}

func (*pod) size() int { return 16 }

func (inv *Inventory) newPod(o *podObject) item {
	meta := &o.Metadata
	a := &alikePods{Pod: Pod{
		Template: inv.newTemplate(&o.podTemplate), Owner: pin.OwnerOf(meta.Namespace, meta.Metadata), Generation: meta.Labels[daemonSetGenerationLabel],
		Originals: workload.ParseNotes(meta.Annotations.OriginalImages), Tags: workload.ParseNotes(meta.Annotations.PinnedImages),
		IsDeleting: meta.DeletionTimestamp != "", HasFailed: o.Status.Phase == corev1.PodFailed,
	}}
	if o.Status.Phase == corev1.PodSucceeded || a.HasFailed && a.Owner.Kind != workload.Job {
		return nil
	}
	a.Controller, _ = meta.Controller()
	a.IsMirror = meta.Annotations.Mirror != nil && a.Controller.APIVersion == "v1" && a.Controller.Kind == "Node"
	if a.IsMirror || !a.Controller.Controller {
		a.Controller, a.Name, a.UID = workload.Owner{}, meta.Name, meta.UID
	}
	reported := map[string]string{}
	for _, status := range slices.Concat(o.Status.InitContainers, o.Status.Containers, o.Status.EphemeralContainers) {
		reported[status.Name] = cut(status.ImageID)
	}
	for _, img := range a.Images {
		id := reported[img.Key()]
		if img.Field == workload.Volumes && o.Status.Phase == corev1.PodRunning {
			id = "mounted" // nodes report no ID for a volume
		}
		a.imageIDs = append(a.imageIDs, id)
	}
	text, _ := json.Marshal(&a.Pod, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // every field marshals
	ids := strings.Join(a.imageIDs, "\n")
	a.groupHash, a.hash = sha256.Sum256(text), sha256.Sum256(append(text, ids...))
	a.bytes = 1024 + len(text) + len(ids) + 32*(len(a.imageIDs)+len(a.Logins.Secrets)) + 80*(len(a.Originals)+len(a.Tags))
	return &pod{a, unique.Make(o.Spec.NodeName)}
}

// share has a pod begin or end sharing its fields, and returns by how much that changes the bytes in use.
func (s *space) share(p *pod, isAdded bool) int {
	if !isAdded {
		if p.users--; p.users > 0 {
			return 0
		}
		delete(s.alike, p.hash)
		return -p.bytes
	}
	p.alikePods = cmp.Or(s.alike[p.hash], p.alikePods)
	s.alike[p.hash] = p.alikePods
	if p.users++; p.users > 1 {
		return 0
	}
	return p.bytes
}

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
}

// Status is what nodes say of one image of a PodGroup.
type Status struct {
	Reports Reports
	// Started counts the pods that have pulled the image. One may be in no Report, if its node names no digest of a repository.
	Started int
}

// Reported counts the pods in Reports.
func (s Status) Reported() (pods int) {
	for _, r := range s.Reports {
		pods += r.Pods
	}
	return pods
}

// groups folds the wanted pods into groups, in the order of their first pod's name.
func (s *space) groups(isWanted func(*Pod) bool) []*PodGroup {
	var names []string
	objects := s.shelves[Pods].objects
	for name, held := range objects {
		if p, ok := held.item.(*pod); ok && isWanted(&p.Pod) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var groups []*PodGroup
	byHash := map[[sha256.Size]byte]*PodGroup{}
	for _, name := range names {
		p, _ := objects[name].item.(*pod)
		g := byHash[p.groupHash]
		if g == nil {
			g = &PodGroup{Pod: &p.Pod, Statuses: make([]Status, len(p.Images))}
			byHash[p.groupHash], groups = g, append(groups, g)
		}
		g.Count++
		for i, id := range p.imageIDs {
			if id != "" {
				g.Statuses[i].Started++
			}
			if ref := parseImageID(id); ref.IsPinned() {
				g.Statuses[i].Reports.merge(Report{Digest: ref.Digest(), Ref: ref, Pods: 1, Nodes: []string{p.node.Value()}})
			}
		}
	}
	return groups
}

// PodsOf returns the pods of a revision. An error means that there may be others.
func (inv *Inventory) PodsOf(owner pin.Owner) (groups []*PodGroup, err error) {
	state := inv.State(Pods)
	if err = state.Err; err == nil && !state.IsListed {
		err = context.DeadlineExceeded
	}
	inv.view(owner.Namespace, func(s *space) {
		if s.shelves[Pods].isDropped {
			err = errTooLarge
		}
		groups = s.groups(func(p *Pod) bool { return p.Owner == owner })
	})
	return groups, err
}
