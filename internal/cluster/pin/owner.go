package pin

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Owner is a pod's controller, in the words of the pod's author.
type Owner struct {
	Namespace string
	// APIVersion is empty for a built-in kind.
	APIVersion string
	Kind       workload.Kind
	Name       string
	UID        types.UID
	// History names the ControllerRevision of the pod, if its controller keeps those.
	History string
}

// OwnerOf is zero for a pod that belongs to no revision. The controller of a custom kind is a revision
// itself, unless the pod names a ControllerRevision.
func OwnerOf(namespace string, pod workload.Metadata) Owner {
	ref, _ := pod.Controller()
	kind, isBuiltin := ref.BuiltinKind()
	o, hash := Owner{Namespace: namespace, Kind: kind, Name: ref.Name, UID: ref.UID}, pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	switch {
	case max(len(namespace), len(ref.APIVersion), len(ref.Kind), len(o.Name), len(o.UID), len(hash)) > validation.DNS1123SubdomainMaxLength:
		return Owner{} // no object has such a name, and owners are remembered
	case !isBuiltin && !strings.Contains(workload.GroupOf(ref.APIVersion), "."):
		return Owner{}
	case !isBuiltin:
		if o.APIVersion, o.Kind = ref.APIVersion, workload.Kind(ref.Kind); hash != "" {
			o.History = o.Name + "-" + strings.TrimPrefix(hash, o.Name+"-")
		}
	case kind.IsRevision():
	case kind == workload.StatefulSet && hash != "":
		o.History = hash
	case kind == workload.DaemonSet && hash != "":
		o.History = o.Name + "-" + hash
	default:
		return Owner{}
	}
	return o
}

// Revision is the one that the owner claims. A ControllerRevision has no UID here, since pods name it without one.
func (o Owner) Revision() Revision {
	if o.History != "" {
		return Revision{Kind: workload.ControllerRevision, Name: o.History}
	}
	return Revision{o.Kind, o.Name, o.UID}
}

func (o Owner) String() string { return string(o.Kind) + " " + image.Quote(o.Name) }

// Workload names the owner.
func (o Owner) Workload() verdict.Workload {
	named := o.Kind.Named(o.Namespace, o.Name)
	named.APIVersion = cmp.Or(o.APIVersion, named.APIVersion)
	return named
}

// Resource is where the owner's Revision is served.
func (o Owner) Resource() kube.Resource {
	if o.APIVersion == "" || o.History != "" {
		return o.Revision().Kind.Resource()
	}
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: string(o.Kind)}) // the chart's role makes the same guess
	return kube.Resource{APIVersion: o.APIVersion, Plural: plural.Resource}
}

// IsPinnedUnder reports whether a policy gives the owner's pods pins.
func (o Owner) IsPinnedUnder(pins policy.RevisionPins) bool {
	return pins.Enabled && (o.APIVersion == "" || pins.HasOwner(workload.GroupOf(o.APIVersion), string(o.Kind)))
}

// FormerRevision names the revision of a pod that has lost its owner, as a restored one has. It is empty for other pods.
func FormerRevision(pod workload.Metadata) string {
	prefix := pod.Name[:strings.LastIndexByte(pod.Name, '-')+1]
	if hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; hash != "" {
		return prefix + strings.TrimPrefix(hash, prefix)
	} else if pod.HasLabel(appsv1.DefaultDeploymentUniqueLabelKey) {
		return strings.TrimSuffix(prefix, "-")
	}
	return ""
}
