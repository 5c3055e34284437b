package source

import (
	"context"
	"strings"
	"time"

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
}

// readRevision asks the API server for the revision that an owner claims.
func (s *Store) readRevision(ctx context.Context, o pin.Owner) (revision, error) {
	claimed := o.Revision()
	if len(validation.IsDNS1123Label(o.Namespace))+len(validation.IsDNS1123Subdomain(claimed.Name)) > 0 {
		return revision{}, errNoOwner
	}
	isOwned := func(object *metav1.PartialObjectMetadata) bool {
		if controller := metav1.GetControllerOf(object); o.History != "" && controller != nil {
			return controller.UID == o.UID
		}
		return object.UID == o.UID
	}
	object, err := kube.Get[metav1.PartialObjectMetadata](ctx, s.Cluster, o.Resource(), o.Namespace, claimed.Name)
	// A DaemonSet adopts the ControllerRevisions of an orphaned one, and they keep the name of that.
	if o.Kind == workload.DaemonSet && o.History != "" && (apierrors.IsNotFound(err) || err == nil && !isOwned(object)) {
		hash := labels.Set{appsv1.ControllerRevisionHashLabelKey: strings.TrimPrefix(o.History, o.Name+"-")}
		object = new(metav1.PartialObjectMetadata)
		_, err = kube.List(ctx, s.Cluster, claimed.Kind.Resource(), kube.Query{Namespace: o.Namespace, Labels: hash.String()}, func(other *metav1.PartialObjectMetadata) {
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
	r := revision{pin.Revision{Kind: claimed.Kind, Name: object.Name, UID: object.UID}, claimed.Kind.Named(o.Namespace, object.Name), object.CreationTimestamp.Time}
	if controller := metav1.GetControllerOf(object); o.APIVersion != "" {
		r.top = o.Workload()
	} else if controller != nil {
		r.top = verdict.Workload{Namespace: o.Namespace, APIVersion: controller.APIVersion, Kind: controller.Kind, Name: controller.Name}
	}
	return r, nil
}
