package revision

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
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

// stored is what is read of a revision's object.
type stored struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Selector json.RawMessage `json:"selector"`
	} `json:"spec"`
}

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
	object, err := kube.Get[stored](ctx, cluster, resource, o.Namespace, r.Name)
	if o.Kind == workload.DaemonSet && (apierrors.IsNotFound(err) || err == nil && !o.owns(object)) {
		object, err = o.findHistory(ctx, cluster, resource)
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && !o.owns(object):
		return Revision{}, errNoOwner
	case err != nil:
		return Revision{}, err
	}
	r.Name, r.UID, r.selector, r.created = object.Name, object.UID, o.selector(object), object.CreationTimestamp.Time
	r.workloadKind, r.workloadName = r.Kind, r.Name
	if controller := metav1.GetControllerOf(object); controller != nil {
		r.workloadKind, r.workloadName = controller.Kind, controller.Name
	}
	return r, nil
}

func (o Owner) owns(object *stored) bool {
	if controller := metav1.GetControllerOf(object); o.History != "" && controller != nil {
		return controller.UID == o.UID
	}
	return object.UID == o.UID
}

// findHistory goes by the hash. A DaemonSet adopts the ControllerRevisions of an
// orphaned one, and they keep the name of that.
func (o Owner) findHistory(ctx context.Context, cluster *kube.Client, resource kube.Resource) (*stored, error) {
	var found *stored
	_, err := kube.List(ctx, cluster, resource, kube.Query{Namespace: o.Namespace, Labels: o.selector(nil)}, func(object *stored) {
		if o.owns(object) {
			found = new(*object)
		}
	})
	if found == nil && (err == nil || apierrors.IsBadRequest(err)) {
		return nil, errNoOwner
	}
	return found, err
}

// selector may cover the pods of other owners too. It needs no object for an owner with a History.
func (o Owner) selector(object *stored) string {
	var selector metav1.LabelSelector
	switch o.Kind {
	case workload.StatefulSet:
		return labels.Set{appsv1.ControllerRevisionHashLabelKey: o.History}.String()
	case workload.DaemonSet:
		return labels.Set{appsv1.ControllerRevisionHashLabelKey: strings.TrimPrefix(o.History, o.Name+"-")}.String()
	case workload.ReplicationController:
		_ = json.Unmarshal(object.Spec.Selector, &selector.MatchLabels) // with none, all pods are read
	default:
		_ = json.Unmarshal(object.Spec.Selector, &selector)
	}
	return labels.Set(selector.MatchLabels).String()
}
