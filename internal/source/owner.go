package source

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/verdict"
)

// revision is one that the API server has confirmed.
type revision struct {
	pin.Revision
	// top is the revision's own controller, such as a Deployment, or else the revision.
	top     verdict.Workload
	created time.Time
	// refresh has made it, or is nil.
	refresh *workload.Refresh
}

// revisionObject is a revision of any kind.
type revisionObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              jsontext.Value `json:"spec"`
	// Data and Revision are those of a ControllerRevision.
	Data     jsontext.Value `json:"data"`
	Revision jsontext.Value `json:"revision"`
}

// serial is its number in kubectl rollout history, or 0.
func (o *revisionObject) serial() int {
	serial, _ := strconv.Atoi(cmp.Or(string(o.Revision), o.Annotations[workload.DeploymentSerialAnnotation], o.Annotations[workload.RolloutSerialAnnotation]))
	return serial
}

// templateOf decodes a revision's pod template. It reports false if a custom kind has another shape.
func templateOf[T any](o *revisionObject) (T, bool) {
	var data struct {
		Spec jsontext.Value `json:"spec"`
	}
	var spec struct {
		Template T `json:"template"`
	}
	if data.Spec = o.Spec; o.Data != nil && workload.Decode(o.Data, &data) != nil {
		return spec.Template, false
	}
	err := workload.Decode(data.Spec, &spec)
	return spec.Template, err == nil
}

// readRevision asks the API server for the revision that an owner claims.
func (s *Store) readRevision(ctx context.Context, o pin.Owner) (revision, error) {
	claimed := o.Revision()
	if len(validation.IsDNS1123Label(o.Namespace))+len(validation.IsDNS1123Subdomain(claimed.Name)) > 0 {
		return revision{}, errNoOwner
	}
	isOwned := func(object *revisionObject) bool {
		if controller := metav1.GetControllerOf(object); o.History != "" && controller != nil {
			return controller.UID == o.UID
		}
		return object.UID == o.UID
	}
	object, err := kube.Get[revisionObject](ctx, s.Cluster, o.Resource(), o.Namespace, claimed.Name)
	// A DaemonSet adopts the ControllerRevisions of an orphaned one, and they keep the name of that.
	if o.Kind == workload.DaemonSet && o.History != "" && (apierrors.IsNotFound(err) || err == nil && !isOwned(object)) {
		hash := labels.Set{appsv1.ControllerRevisionHashLabelKey: strings.TrimPrefix(o.History, o.Name+"-")}
		object = new(revisionObject)
		_, err = kube.List(ctx, s.Cluster, claimed.Kind.Resource(), kube.Query{Namespace: o.Namespace, Labels: hash.String()}, func(other *revisionObject) {
			if isOwned(other) {
				object = other
			}
		})
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsBadRequest(err), err == nil && (object.Name == "" || !isOwned(object)):
		return revision{}, errNoOwner
	case err != nil:
		return revision{}, err
	}
	r := revision{pin.Revision{Kind: claimed.Kind, Name: object.Name, UID: object.UID}, claimed.Kind.Named(o.Namespace, object.Name), object.CreationTimestamp.Time, nil}
	if controller := metav1.GetControllerOf(object); o.APIVersion != "" {
		r.top = o.Workload()
	} else if controller != nil {
		r.top = verdict.Workload{Namespace: o.Namespace, APIVersion: controller.APIVersion, Kind: controller.Kind, Name: controller.Name}
		template, _ := templateOf[workload.RefreshedTemplate](object)
		r.refresh = template.Refresh(controller.UID).Of(object.serial(), r.created)
	}
	return r, nil
}
