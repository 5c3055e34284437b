package workload

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Object is the union of what pinner reads from any Kind, so that a review is
// decoded in one pass before its kind is known.
type Object struct {
	Metadata *Metadata `json:"metadata"`
	Spec     Spec      `json:"spec"`
	Template *Template `json:"template"`
}

// Spec is a pod's spec or a controller's.
type Spec struct {
	PodSpec
	Template    *Template `json:"template"`
	JobTemplate *struct {
		Spec struct {
			Template *Template `json:"template"`
		} `json:"spec"`
	} `json:"jobTemplate"`
}

// Template is a pod template.
type Template struct {
	Metadata struct {
		Annotations Annotations `json:"annotations"`
	} `json:"metadata"`
	Spec PodSpec `json:"spec"`
}

// PodSpec holds a pod's images and what is needed to pull them.
type PodSpec struct {
	InitContainers      []Container `json:"initContainers"`
	Containers          []Container `json:"containers"`
	EphemeralContainers []Container `json:"ephemeralContainers"`
	Volumes             []Volume    `json:"volumes"`
	ImagePullSecrets    []LocalName `json:"imagePullSecrets"`
	ServiceAccountName  string      `json:"serviceAccountName"`
	NodeName            string      `json:"nodeName"`
}

// Container is a container of any of the three sorts.
type Container struct {
	Name       string     `json:"name"`
	Image      string     `json:"image"`
	NeverPulls NeverPulls `json:"imagePullPolicy"`
}

// NeverPulls is set by the pull policy Never.
type NeverPulls bool

// UnmarshalText reads a pull policy.
func (n *NeverPulls) UnmarshalText(text []byte) error {
	*n = string(text) == "Never"
	return nil
}

// Volume is a volume, which may be an image.
type Volume struct {
	Name  string `json:"name"`
	Image *struct {
		Reference  string     `json:"reference"`
		NeverPulls NeverPulls `json:"pullPolicy"`
	} `json:"image"`
}

// LocalName names an object in the same namespace.
type LocalName struct {
	Name string `json:"name"`
}

// Metadata is an object's metadata.
type Metadata struct {
	Name            string            `json:"name"`
	GenerateName    string            `json:"generateName"`
	Namespace       string            `json:"namespace"`
	Labels          map[string]string `json:"labels"`
	Annotations     *Annotations      `json:"annotations"`
	OwnerReferences []Owner           `json:"ownerReferences"`
}

// Owner is an owner reference.
type Owner struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Controller bool      `json:"controller,omitzero"`
}

// BuiltinKind is KindOf for the owner.
func (o Owner) BuiltinKind() (Kind, bool) { return KindOf(GroupOf(o.APIVersion), o.Kind) }

// GroupOf returns the group of an apiVersion.
func GroupOf(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found {
		return group
	}
	return ""
}

// Meta returns the metadata, which is zero if the object has none.
func (o *Object) Meta() Metadata {
	if o.Metadata == nil {
		return Metadata{}
	}
	return *o.Metadata
}

// Annotations returns the annotations, which are zero if the object has none.
func (o *Object) Annotations() Annotations {
	if a := o.Meta().Annotations; a != nil {
		return *a
	}
	return Annotations{}
}

// Controller returns the owner that manages the object, if there is one.
func (m Metadata) Controller() (Owner, bool) {
	for _, owner := range m.OwnerReferences {
		if owner.Controller {
			return owner, true
		}
	}
	return Owner{}, false
}

// HasLabel reports whether the object has a label, even an empty one.
func (m Metadata) HasLabel(key string) bool {
	_, has := m.Labels[key]
	return has
}

// PullSecrets names the pod's pull secrets.
func (s *PodSpec) PullSecrets() []string {
	var names []string
	for _, secret := range s.ImagePullSecrets {
		if secret.Name != "" {
			names = append(names, secret.Name)
		}
	}
	return names
}

// ServiceAccount is the account that the pod runs as.
func (s *PodSpec) ServiceAccount() string { return cmp.Or(s.ServiceAccountName, "default") }
