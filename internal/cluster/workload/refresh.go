package workload

import (
	"slices"
	"time"

	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/image"
)

const (
	// RefreshedAnnotation holds a Refresh. It is on a pod template, so changing it starts a rollout.
	RefreshedAnnotation = "pinner.dev/refreshed"
	// DeploymentSerialAnnotation numbers the ReplicaSets of a Deployment.
	DeploymentSerialAnnotation = "deployment.kubernetes.io/revision"
	// RolloutSerialAnnotation numbers those of a Rollout.
	RolloutSerialAnnotation = "rollout.argoproj.io/revision"
	// refreshLife is how long a refresh waits for its revision. The numbers start again if all revisions are deleted.
	refreshLife = time.Hour
)

// Refresh says which digests were judged for one revision. The annotation stays in the template, and may be
// copied with it, so it names the workload and the revision, and counts for no other.
type Refresh struct {
	At time.Time `json:"at"`
	// IsFollow is set if the leader has made it, and not a person.
	IsFollow bool      `json:"follow,omitzero"`
	UID      types.UID `json:"uid"`
	Serial   int       `json:"revision"`
	// Moved has host/path:tag@digest for the tags that get another digest, and Kept for the rest.
	Moved []string `json:"moved"`
	Kept  []string `json:"kept,omitzero"`
}

// RefreshedTemplate is the part of a pod template that holds a Refresh.
type RefreshedTemplate struct {
	Metadata struct {
		Annotations struct {
			Refreshed string `json:"pinner.dev/refreshed"`
		} `json:"annotations"`
	} `json:"metadata"`
}

// Refresh is ParseRefresh for the template's annotation.
func (t RefreshedTemplate) Refresh(owner types.UID) *Refresh {
	return ParseRefresh(t.Metadata.Annotations.Refreshed, owner)
}

// ParseRefresh is nil unless the annotation was written for the workload with that UID.
func ParseRefresh(annotation string, owner types.UID) *Refresh {
	if annotation == "" || len(annotation) > MaxNotesSize {
		return nil
	}
	r := new(Refresh)
	if json.Unmarshal([]byte(annotation), r) != nil || r.UID != owner {
		return nil
	}
	return r
}

// IsPending reports whether the refresh has yet to make the revision after that number. r may be nil.
func (r *Refresh) IsPending(last int, now time.Time) bool {
	return r != nil && r.Serial > last && now.Sub(r.At) < refreshLife
}

// Of is nil unless the refresh has made the revision with that number. r may be nil.
func (r *Refresh) Of(serial int, created time.Time) *Refresh {
	if r == nil || r.Serial != serial || created.Sub(r.At) > refreshLife {
		return nil
	}
	return r
}

// Is reports whether other, which may be nil, is the same refresh.
func (r *Refresh) Is(other *Refresh) bool {
	return other != nil && r.Serial == other.Serial && r.At.Equal(other.At)
}

// Template is the change that starts the refresh.
func (r *Refresh) Template() (t RefreshedTemplate) {
	text, _ := json.Marshal(r) // every field marshals
	t.Metadata.Annotations.Refreshed = string(text)
	return t
}

// MovedImages are those of Moved that parse. r may be nil.
func (r *Refresh) MovedImages() (refs []image.Ref) {
	if r == nil {
		return nil
	}
	for _, text := range r.Moved {
		if ref, _ := image.Parse(text); ref.IsPinned() {
			refs = append(refs, ref)
		}
	}
	return refs
}

// DigestOf is empty if the refresh does not name the tag.
func (r *Refresh) DigestOf(tag image.Ref) digest.Digest {
	for _, text := range slices.Concat(r.Moved, r.Kept) {
		if ref, _ := image.Parse(text); ref.IsPinned() && ref == tag.Pin(ref.Digest()) {
			return ref.Digest()
		}
	}
	return ""
}

// Size is about what the Refresh takes in memory. r may be nil.
func (r *Refresh) Size() (size int) {
	if r == nil {
		return 0
	}
	for _, text := range slices.Concat(r.Moved, r.Kept) {
		size += 16 + len(text)
	}
	return size + 160
}
