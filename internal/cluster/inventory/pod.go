package inventory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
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

// Originals has the images as they were submitted. Nearly every pod has them, so they are held as text.
func (p *Pod) Originals() workload.Notes { return workload.ParseNotes(p.OriginalsText) }

// alikePods is shared by the pods that differ only in their name and node.
type alikePods struct {
	Pod
	// imageIDs has one for each image. It is empty until the image has started.
	imageIDs []string
	// isStuck has one for each image.
	isStuck    []bool
	hasStarted bool
	// groupHash covers the Pod, and hash the rest too.
	groupHash, hash [sha256.Size]byte
	bytes, users    int
}

type pod struct {
	*alikePods
	node unique.Handle[string]
	// version is kept only while the pod is replaceable.
	version unique.Handle[string]
	// created is in Unix seconds.
	created int64
}

var noVersion = unique.Make("")

func (*pod) size() int { return 32 }

func (inv *Inventory) newPod(o *podObject) item {
	meta := &o.Metadata
	a := &alikePods{Pod: Pod{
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
		a.imageIDs, a.isStuck = append(a.imageIDs, id), append(a.isStuck, byName[img.Key()].isStuck() || isStuck && img.Field == workload.Volumes)
	}
	isPending := cmp.Or(o.Status.Phase, corev1.PodPending) == corev1.PodPending
	a.hasStarted = !isPending || slices.ContainsFunc(statuses, containerStatus.hasStarted)
	text, _ := json.Marshal(&a.Pod, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // every field marshals
	state := fmt.Appendf(text, "%q %v %v", a.imageIDs, a.isStuck, a.hasStarted)
	a.groupHash, a.hash = sha256.Sum256(text), sha256.Sum256(state)
	a.bytes = 1024 + len(state) + 32*(len(a.imageIDs)+len(a.Logins.Secrets)) + 80*len(a.Tags)

	created, _ := time.Parse(time.RFC3339, meta.CreationTimestamp)
	p := &pod{alikePods: a, node: unique.Make(o.Spec.NodeName), version: noVersion, created: created.Unix()}
	// Behind a stuck image, the init containers have ended or are sidecars.
	if !a.hasStarted || isPending && isStuck && !slices.ContainsFunc(slices.Concat(o.Status.Containers, o.Status.EphemeralContainers), containerStatus.hasStarted) {
		p.version = unique.Make(meta.ResourceVersion)
	}
	return p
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
	p.shareStrings()
	shareEach(&p.Controller.APIVersion, &p.Controller.Kind, &p.Owner.Namespace)
	for i := range p.imageIDs {
		shareEach(&p.imageIDs[i])
	}
	return p.bytes
}
