// Package pin holds ImagePins: the digest that every pod of one revision gets for one image.
package pin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Resource is the ImagePin resource.
var Resource = kube.Resource{APIVersion: "pinner.dev/v1alpha1", Plural: "imagepins"}

// Object is an ImagePin in a cluster.
type Object struct {
	metav1.TypeMeta
	Metadata struct {
		Name              string                  `json:"name"`
		Namespace         string                  `json:"namespace"`
		ResourceVersion   string                  `json:"resourceVersion,omitempty"`
		DeletionTimestamp string                  `json:"deletionTimestamp,omitempty"`
		OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
		Labels            Labels                  `json:"labels,omitzero"`
		Annotations       Annotations             `json:"annotations,omitzero"`
	} `json:"metadata"`
	Spec struct {
		Revision   Revision       `json:"revision"`
		Image      string         `json:"image"`
		Digest     digest.Digest  `json:"digest"`
		Source     verdict.Source `json:"source"`
		ResolvedAt metav1.Time    `json:"resolvedAt"`
	} `json:"spec"`
}

// Labels help people find pins. They are not in the spec, which an installed CRD fixes.
type Labels struct {
	Workload     string `json:"pinner.dev/workload,omitempty"`
	WorkloadKind string `json:"pinner.dev/workload-kind,omitempty"`
	Adopted      string `json:"pinner.dev/adopted,omitempty"`
}

// Annotations are those of a pin.
type Annotations struct {
	// Original is host/path:tag before a rewrite, if one applied.
	Original string `json:"pinner.dev/original-image,omitempty"`
	// Lock names the first lock that has covered the pin. The revision can then scale, and be
	// rolled back to, after that lock has moved on.
	Lock string `json:"pinner.dev/lock,omitempty"`
	// Children are noted while the policy has bans, so that those apply with the registry down.
	Children image.Children `json:"pinner.dev/children,omitempty"`
	// Replaces is the digest that the revision had before. Its pods that have not started are made again.
	Replaces    digest.Digest `json:"pinner.dev/replaces,omitempty"`
	ReplacedFor Cause         `json:"pinner.dev/replaced-for,omitempty"`
	// Checked is set once a stale digest has been compared with its tag, and stays.
	Checked string `json:"pinner.dev/checked,omitempty"`
}

// noAnnotations are shared by most pins.
var noAnnotations Annotations

// Cause says why a pin has replaced another.
type Cause string

// The causes.
const (
	// Gone: a pod needed the digest, and the registry no longer has it.
	Gone Cause = "gone"
	// Stale: the digest was taken in an outage, and the tag names another.
	Stale Cause = "stale"
	// LateLock: a lock has come just after the pin, as it does in a restore.
	LateLock Cause = "lock"
	// LostRestart: the revision is current again only because a restart annotation was lost.
	LostRestart Cause = "restart"
)

// Revision is the object that owns a pin.
type Revision struct {
	Kind workload.Kind `json:"kind"`
	Name string        `json:"name"`
	UID  types.UID     `json:"uid"`
}

func (r Revision) String() string { return string(r.Kind) + "/" + r.Name }

// IsNamedAfter reports whether the revision has a name that the controller of a workload gives.
func (r Revision) IsNamedAfter(workloadName string) bool {
	suffix, ok := strings.CutPrefix(r.Name, workloadName+"-")
	return ok && !strings.Contains(suffix, "-")
}

// PinName is part of the stored format: replicas of every release must agree on it.
func (r Revision) PinName(tagged string) string {
	const longestPrefix = 200
	hash := digest.FromString(string(r.UID) + "\n" + tagged).Encoded()[:20]
	return strings.TrimRight(r.Name[:min(len(r.Name), longestPrefix)], ".-") + "-" + hash
}

// New returns the ImagePin of a digest. top is the revision's controller, or the revision itself.
func New(top verdict.Workload, r Revision, ref image.Ref, d digest.Digest, from verdict.Source, at time.Time) *Object {
	o := &Object{TypeMeta: metav1.TypeMeta{APIVersion: Resource.APIVersion, Kind: "ImagePin"}}
	o.Metadata.Name, o.Metadata.Namespace = r.PinName(ref.String()), top.Namespace
	o.Metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: r.Kind.Resource().APIVersion, Kind: string(r.Kind), Name: r.Name, UID: r.UID}}
	if top.Kind == string(r.Kind) && top.Name == r.Name { // it may be of a custom kind
		o.Metadata.OwnerReferences[0].APIVersion = top.APIVersion
	}
	o.Metadata.Labels = Labels{Workload: labelValue(top.Name), WorkloadKind: labelValue(top.Kind)}
	o.Spec.Revision, o.Spec.Image, o.Spec.Digest, o.Spec.ResolvedAt = r, ref.String(), d, metav1.NewTime(at)
	if o.Spec.Source = from; from != verdict.Stale {
		o.Spec.Source = verdict.FromRegistry // the CRD knows no other word
	}
	if from == verdict.Adopted {
		o.Metadata.Labels.Adopted = "true"
	}
	return o
}

// labelValue cuts a name to what a label can hold, and is empty if no label can.
func labelValue(name string) string {
	value := strings.TrimRight(name[:min(len(name), validation.LabelValueMaxLength)], ".-_")
	if len(validation.IsValidLabelValue(value)) > 0 {
		return ""
	}
	return value
}

// Pin is what pinner keeps of an Object. It never changes.
type Pin struct {
	Revision Revision
	// Image is host/path:tag. It has a digest too if the template spells that out, and the pin only notes a lock or a start.
	Image  image.Ref
	Digest digest.Digest
	*Annotations
	// IsOrphan is set if the pin has no owner, and so counts for nothing. Deleting an owner with the
	// orphan policy, the API's default for Jobs, cuts its pins loose, and so does a restore.
	IsOrphan bool
	// IsStale is set if the digest was taken in an outage.
	IsStale bool
	// resolvedAt is in Unix seconds, and version orders the pins of one second.
	resolvedAt, version int64
}

// Pin is nil for an object under another name, which could rival the real one, and for an orphan that only a finalizer holds.
func (o *Object) Pin() *Pin {
	ref, problem := image.Parse(o.Spec.Image)
	if problem != nil || o.Metadata.Name != o.Spec.Revision.PinName(ref.String()) || o.Spec.Digest.Validate() != nil ||
		o.Metadata.DeletionTimestamp != "" && len(o.Metadata.OwnerReferences) == 0 {
		return nil
	}
	o.Metadata.Annotations.Children = unique.Make(o.Metadata.Annotations.Children).Value()
	if o.Metadata.Annotations.Replaces == o.Spec.Digest { // it would have its own pods made again without end
		o.Metadata.Annotations.Replaces = ""
	}
	version, _ := strconv.ParseInt(o.Metadata.ResourceVersion, 10, 64)
	annotations := &noAnnotations
	if o.Metadata.Annotations != noAnnotations {
		annotations = new(o.Metadata.Annotations)
	}
	return &Pin{o.Spec.Revision, ref, o.Spec.Digest, annotations, len(o.Metadata.OwnerReferences) == 0, o.Spec.Source == verdict.Stale, o.Spec.ResolvedAt.Unix(), version}
}

// ResolvedAt is when the digest was chosen.
func (p *Pin) ResolvedAt() time.Time { return time.Unix(p.resolvedAt, 0) }

// IsOlder reports whether the digest was chosen before that of other.
func (p *Pin) IsOlder(other *Pin) bool { return p.Compare(other) < 0 }

// Compare orders pins by when their digests were chosen.
func (p *Pin) Compare(other *Pin) int {
	return cmp.Or(cmp.Compare(p.resolvedAt, other.resolvedAt), cmp.Compare(p.version, other.version))
}

// Name is that of the object.
func (p *Pin) Name() string { return p.Revision.PinName(p.Image.String()) }

// Pinned is the image with its digest.
func (p *Pin) Pinned() image.Ref { return p.Image.Pin(p.Digest) }

// Pins are those of one revision.
type Pins []*Pin

// Find returns the pin of ref's tag, or nil.
func (ps Pins) Find(ref image.Ref) *Pin {
	tagged, _ := ref.Tagged()
	for _, p := range ps {
		if p.Image == tagged {
			return p
		}
	}
	return nil
}

// Holding returns one that is of a digest in its repository, or nil.
func (ps Pins) Holding(pinned image.Ref) *Pin {
	for _, p := range ps {
		if p.Digest == pinned.Digest() && p.Image.Name() == pinned.Name() {
			return p
		}
	}
	return nil
}

// Have reports whether there is one Holding a digest.
func (ps Pins) Have(pinned image.Ref) bool { return ps.Holding(pinned) != nil }

// WereLocked reports whether a lock has once covered a digest. It goes by the repository, as a pod may have no tag.
func (ps Pins) WereLocked(pinned image.Ref) bool {
	return slices.ContainsFunc(ps, func(p *Pin) bool {
		return p.Lock != "" && p.Digest == pinned.Digest() && p.Image.Name() == pinned.Name()
	})
}
