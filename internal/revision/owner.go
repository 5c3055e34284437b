package revision

import (
	"context"
	"errors"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/kube"
	"pinner.dev/pinner/internal/workload"
)

const historyKind = "ControllerRevision"

// Owner is a pod's controller, in the words of the pod's author.
type Owner struct {
	Namespace string
	Kind      workload.Kind
	Name      string
	UID       types.UID
	// History names the ControllerRevision of a StatefulSet's or DaemonSet's pod.
	History string
}

// OwnerOf reports false for a pod that belongs to no revision.
func OwnerOf(namespace string, pod workload.Metadata) (Owner, bool) {
	ref, _ := pod.Controller()
	kind, builtin := ref.BuiltinKind()
	o, hash := Owner{Namespace: namespace, Kind: kind, Name: ref.Name, UID: ref.UID}, pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	if max(len(namespace), len(o.Name), len(o.UID), len(hash)) > validation.DNS1123SubdomainMaxLength {
		return Owner{}, false // no object has such a name, and owners are remembered
	}
	switch kind {
	case workload.ReplicaSet, workload.ReplicationController, workload.Job:
		return o, builtin
	case workload.StatefulSet:
		o.History = hash
	case workload.DaemonSet:
		o.History = o.Name + "-" + hash
	default:
		return Owner{}, false
	}
	return o, builtin && hash != ""
}

func (o Owner) apiVersion() string {
	switch o.Kind {
	case workload.ReplicationController:
		return "v1"
	case workload.Job:
		return "batch/v1"
	default:
		return "apps/v1"
	}
}

var errNoOwner = errors.New("the pod's owner does not exist")

// read asks the API server for the revision that o claims.
func (o Owner) read(ctx context.Context, cluster *kube.Client) (Revision, error) {
	r := Revision{APIVersion: o.apiVersion(), Kind: string(o.Kind), Name: o.Name}
	if o.History != "" {
		r.Kind, r.Name = historyKind, o.History
	}
	if len(validation.IsDNS1123Label(o.Namespace))+len(validation.IsDNS1123Subdomain(r.Name)) > 0 {
		return Revision{}, errNoOwner
	}
	resource := kube.Resource{APIVersion: r.APIVersion, Plural: strings.ToLower(r.Kind) + "s"}
	object, err := kube.Get[metav1.PartialObjectMetadata](ctx, cluster, resource, o.Namespace, r.Name)
	switch {
	case apierrors.IsNotFound(err):
		return Revision{}, errNoOwner
	case err != nil:
		return Revision{}, err
	}
	actual := object.UID
	if controller := metav1.GetControllerOf(object); o.History != "" && controller != nil {
		actual = controller.UID
	}
	if r.UID = object.UID; actual != o.UID {
		return Revision{}, errNoOwner
	}
	return r, nil
}
