package pin

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Owner is a pod's controller, in the words of the pod's author.
type Owner struct {
	Namespace string
	Kind      workload.Kind
	Name      string
	UID       types.UID
	// History names the ControllerRevision of a StatefulSet's or DaemonSet's pod.
	History string
}

// OwnerOf is zero for a pod that belongs to no revision.
func OwnerOf(namespace string, pod workload.Metadata) Owner {
	ref, _ := pod.Controller()
	kind, isBuiltin := ref.BuiltinKind()
	o, hash := Owner{Namespace: namespace, Kind: kind, Name: ref.Name, UID: ref.UID}, pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	switch {
	case !isBuiltin, max(len(namespace), len(o.Name), len(o.UID), len(hash)) > validation.DNS1123SubdomainMaxLength:
		return Owner{} // no object has such a name, and owners are remembered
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
func (o Owner) Workload() verdict.Workload { return o.Kind.Named(o.Namespace, o.Name) }
