package revision

import (
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// Pins is the ImagePin resource.
var Pins = kube.Resource{APIVersion: "pinner.dev/v1alpha1", Plural: "imagepins"}

// Pin is an ImagePin.
type Pin struct {
	metav1.TypeMeta
	Metadata struct {
		Name            string                  `json:"name"`
		Namespace       string                  `json:"namespace"`
		ResourceVersion string                  `json:"resourceVersion,omitempty"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		Labels          Labels                  `json:"labels,omitzero"`
		Annotations     Annotations             `json:"annotations,omitzero"`
	} `json:"metadata"`
	Spec struct {
		Revision   Revision       `json:"revision"`
		Image      string         `json:"image"`
		Digest     digest.Digest  `json:"digest"`
		Source     verdict.Source `json:"source"`
		ResolvedAt metav1.Time    `json:"resolvedAt"`
	} `json:"spec"`
}

// Labels help people find pins. They are not in the spec, which the released CRD fixes.
type Labels struct {
	Workload     string `json:"pinner.dev/workload,omitempty"`
	WorkloadKind string `json:"pinner.dev/workload-kind,omitempty"`
	Adopted      string `json:"pinner.dev/adopted,omitempty"`
}

// Annotations are those of a pin.
type Annotations struct {
	// Original is host/path:tag before a rewrite, if one applied.
	Original string `json:"pinner.dev/original-image,omitempty"`
	// Lock names the first lock that has covered the pin.
	Lock string `json:"pinner.dev/lock,omitempty"`
}

// Revision is the object that owns a pin.
type Revision struct {
	APIVersion string    `json:"-"`
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`

	// workload is the revision's own controller, such as a Deployment, or else the revision.
	workloadKind, workloadName string
	// selector is a label selector that covers the revision's pods.
	selector string
	created  time.Time
}

// PinName is part of the stored format: replicas of every release must agree on it.
func (r Revision) PinName(tagged string) string {
	const longestPrefix = 200
	hash := digest.FromString(string(r.UID) + "\n" + tagged).Encoded()[:20]
	return strings.TrimRight(r.Name[:min(len(r.Name), longestPrefix)], ".-") + "-" + hash
}

// NewPin returns the pin of an answer.
func NewPin(namespace string, r Revision, ref image.Ref, answer resolve.Answer) *Pin {
	pin := &Pin{TypeMeta: metav1.TypeMeta{APIVersion: Pins.APIVersion, Kind: "ImagePin"}}
	pin.Metadata.Name, pin.Metadata.Namespace = r.PinName(ref.String()), namespace
	pin.Metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: r.APIVersion, Kind: r.Kind, Name: r.Name, UID: r.UID}}
	pin.Spec.Revision, pin.Spec.Image = r, ref.String()
	pin.Spec.Digest, pin.Spec.Source, pin.Spec.ResolvedAt = answer.Digest, answer.Source, metav1.NewTime(answer.ResolvedAt)
	pin.Metadata.Labels = Labels{Workload: labelValue(r.workloadName), WorkloadKind: labelValue(r.workloadKind)}
	switch answer.Source {
	case verdict.Adopted:
		pin.Metadata.Labels.Adopted = "true"
		pin.Spec.Source = verdict.FromRegistry // which has confirmed it; the CRD knows no other word
	case verdict.FromPin, verdict.FromLock:
		pin.Spec.Source = verdict.FromRegistry
	default:
	}
	return pin
}

// labelValue cuts a name to what a label can hold, and is empty if no label can.
func labelValue(name string) string {
	value := strings.TrimRight(name[:min(len(name), validation.LabelValueMaxLength)], ".-_")
	if len(validation.IsValidLabelValue(value)) > 0 {
		return ""
	}
	return value
}

// isSound is false for a pin under another name, which could rival the real one.
func (p *Pin) isSound() bool {
	return p.Metadata.Name == p.Spec.Revision.PinName(p.Spec.Image) && p.Spec.Digest.Validate() == nil
}
