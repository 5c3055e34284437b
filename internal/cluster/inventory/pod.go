package inventory

import (
	"cmp"
	"slices"
	"time"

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
	State   struct {
		Waiting struct {
			Reason string `json:"reason"`
		} `json:"waiting"`
		Running    *struct{} `json:"running"`
		Terminated *struct{} `json:"terminated"`
	} `json:"state"`
}

func (s containerStatus) hasStarted() bool {
	return s.ImageID != "" || s.State.Running != nil || s.State.Terminated != nil
}

func (s containerStatus) isStuck() bool {
	return s.State.Waiting.Reason == "ErrImagePull" || s.State.Waiting.Reason == "ImagePullBackOff"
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
	// FormerRevision is as in package pin.
	FormerRevision string
	// Generation is that of a DaemonSet's template.
	Generation string
	// OriginalsText is the text of Originals, and Tags has the images that were pinned without their tag.
	// Both are annotations, which the pod's author can forge.
	OriginalsText string
	Tags          workload.Notes
	// IsMirror needs both the annotation and a Node as the owner, since anyone can set the annotation.
	IsMirror   bool
	IsDeleting bool
	// LookupFailed is set if pinner has noted that it could not pin the pod.
	LookupFailed bool
	// HasFailed is kept only of a Job's pod, whose retry adopts what it ran.
	HasFailed bool
}

// Originals has the images as they were submitted.
func (p *Pod) Originals() workload.Notes { return workload.ParseNotes(p.OriginalsText) }

// podState is shared by the pods that differ only in their name, node and age.
type podState struct {
	Pod
	// ImageIDs has one for each image. It is empty until the image has started.
	ImageIDs []string
	// IsStuck has one for each image.
	IsStuck    []bool
	HasStarted bool
}

type heldState struct {
	packed[podState]
	// group stands for its Pod, and revision for the name of its present or former revision.
	group, revision key
	bytes           int
	isRunning       bool
}

// pod is one on its way into a podTable.
type pod struct {
	state heldState
	node  string
	// version is zero unless the pod is replaceable.
	version PodVersion
	created uint32
}

func (*pod) size() int { return 0 }

func (inv *Inventory) newPod(o *podObject) item {
	meta := &o.Metadata
	a := &podState{Pod: Pod{
		Template: inv.newTemplate(&o.podTemplate), Owner: pin.OwnerOf(meta.Namespace, meta.Metadata), Generation: meta.Labels[daemonSetGenerationLabel],
		Tags:       workload.ParseNotes(meta.Annotations.PinnedImages),
		IsDeleting: meta.DeletionTimestamp != "", HasFailed: o.Status.Phase == corev1.PodFailed, LookupFailed: meta.Annotations.LookupFailed != "",
	}}
	if o.Status.Phase == corev1.PodSucceeded || a.HasFailed && a.Owner.Kind != workload.Job {
		return nil
	}
	if text := meta.Annotations.OriginalImages; len(text) <= workload.MaxNotesSize {
		a.OriginalsText = text
	}
	a.Controller, _ = meta.Controller()
	a.IsMirror = meta.Annotations.Mirror != nil && a.Controller.APIVersion == "v1" && a.Controller.Kind == "Node"
	if a.IsMirror || !a.Controller.Controller {
		a.Controller, a.Name, a.UID, a.FormerRevision = workload.Owner{}, meta.Name, meta.UID, pin.FormerRevision(meta.Metadata)
	}
	statuses, byName := slices.Concat(o.Status.InitContainers, o.Status.Containers, o.Status.EphemeralContainers), map[string]containerStatus{}
	isStuck := slices.ContainsFunc(statuses[:len(statuses)-len(o.Status.EphemeralContainers)], containerStatus.isStuck)
	for _, status := range statuses {
		byName[status.Name] = status
	}
	for _, img := range a.Images {
		id := cut(byName[img.Key()].ImageID)
		if id == "" && img.Field != workload.EphemeralContainers && o.Status.Phase == corev1.PodRunning {
			id = "pulled"
		}
		// Nodes report no ID for a volume, and show its failure on a container.
		a.ImageIDs, a.IsStuck = append(a.ImageIDs, id), append(a.IsStuck, byName[img.Key()].isStuck() || isStuck && img.Field == workload.Volumes)
	}
	isPending := cmp.Or(o.Status.Phase, corev1.PodPending) == corev1.PodPending
	a.HasStarted = !isPending || slices.ContainsFunc(statuses, containerStatus.hasStarted)
	text, isRunning := encode(&a.Pod), (&PodGroup{Pod: &a.Pod, HasStarted: a.HasStarted}).IsRunning()
	state := heldState{pack(a), keyFor(string(text)), keyFor(cmp.Or(a.Owner.Revision().Name, a.FormerRevision)), 512 + len(text) + 32*len(a.Logins.Secrets) + 80*len(a.Tags), isRunning}
	for _, id := range a.ImageIDs {
		state.bytes += 64 + len(id)
	}
	created, _ := time.Parse(time.RFC3339, meta.CreationTimestamp)
	p := &pod{state: state, node: o.Spec.NodeName, created: uint32(max(created.Unix(), 0))} //nolint:gosec // it fits until 2106
	// Behind a stuck image, the init containers have ended or are sidecars.
	if !a.IsDeleting && (!a.HasStarted || isPending && isStuck && !slices.ContainsFunc(slices.Concat(o.Status.Containers, o.Status.EphemeralContainers), containerStatus.hasStarted)) {
		p.version = PodVersion{Name: meta.Name, Version: meta.ResourceVersion}
	}
	return p
}
