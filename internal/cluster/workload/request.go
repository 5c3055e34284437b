package workload

import (
	"cmp"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Header is an admission request less its objects.
type Header struct {
	UID  types.UID `json:"uid"`
	Kind struct {
		Group string `json:"group"`
		Kind  string `json:"kind"`
	} `json:"kind"`
	SubResource string                `json:"subResource"`
	Name        string                `json:"name"`
	Namespace   string                `json:"namespace"`
	Operation   admissionv1.Operation `json:"operation"`
	DryRun      bool                  `json:"dryRun"`
	Options     struct {
		FieldManager string `json:"fieldManager"`
	} `json:"options"`
	UserInfo struct {
		Username string   `json:"username"`
		Groups   []string `json:"groups"`
	} `json:"userInfo"`
}

// Workload returns the kind if the request is one that can set an image.
func (h *Header) Workload() (Kind, bool) {
	kind, known := KindOf(h.Kind.Group, h.Kind.Kind)
	writes := h.Operation == admissionv1.Create || h.Operation == admissionv1.Update
	return kind, known && writes && (h.SubResource == "" || h.IsDebug())
}

// IsDebug reports whether the request adds ephemeral containers.
func (h *Header) IsDebug() bool { return h.SubResource == "ephemeralcontainers" }

// Request is an admission request. If Workload reports true, Object is set, and
// so is OldObject for an update.
type Request struct {
	Header
	Object    *Object `json:"object"`
	OldObject *Object `json:"oldObject"`
	// Deadline is when the answer is due, or zero. Most requests wait for nothing,
	// and so are spared the timer of a context.
	Deadline time.Time `json:"-"`

	// Template and OldTemplate are set for the update of an object that has a pod template.
	Template, OldTemplate Fingerprint `json:"-"`
}

// Changed lists the images that the request sets.
func (r *Request) Changed(kind Kind) []Image {
	spec := kind.PodSpec(r.Object)
	if r.Operation == admissionv1.Create {
		return spec.Images()
	}
	changed, _ := spec.compare(kind.PodSpec(r.OldObject))
	notes := ParseNotes(r.OldObject.Annotations().PinnedImages)
	for i := range changed {
		changed[i].StoredNote = notes[changed[i].Key()]
	}
	if r.IsDebug() { // the API server discards everything else
		return slices.DeleteFunc(changed, func(i Image) bool { return i.Field != EphemeralContainers })
	}
	return changed
}

// Size is the number of containers and volumes that the request holds, or as many
// as would take the memory of its labels. It is at most MaxItems.
func (r *Request) Size() int {
	size := 0
	if kind, ok := r.Workload(); ok {
		for _, object := range []*Object{r.Object, r.OldObject} {
			if object != nil {
				spec := kind.PodSpec(object)
				size = max(size, min(len(object.Meta().Labels)/8, MaxItems), len(spec.InitContainers)+len(spec.Containers)+len(spec.EphemeralContainers)+len(spec.Volumes))
			}
		}
	}
	return size
}

// IsMirrorPod reports whether a node is reporting one of its static pods. The
// annotation alone proves nothing: anyone who creates pods can set it.
func (r *Request) IsMirrorPod() bool {
	return r.Object != nil && r.Object.Annotations().Mirror != nil &&
		strings.HasPrefix(r.UserInfo.Username, "system:node:") &&
		slices.Contains(r.UserInfo.Groups, "system:nodes")
}

// ObjectName is the object's name, or the prefix of a name still to be generated.
func (r *Request) ObjectName() string {
	if r.Name != "" || r.Object == nil {
		return r.Name
	}
	meta := r.Object.Meta()
	return cmp.Or(meta.Name, meta.GenerateName)
}
