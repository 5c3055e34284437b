package source

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/goccy/go-json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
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
	object, err := kube.Get[metav1.PartialObjectMetadata](ctx, s.Cluster, claimed.Kind.Resource(), o.Namespace, claimed.Name)
	// A DaemonSet adopts the ControllerRevisions of an orphaned one, and they keep the name of that.
	if o.Kind == workload.DaemonSet && (apierrors.IsNotFound(err) || err == nil && !isOwned(object)) {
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
	if controller := metav1.GetControllerOf(object); controller != nil {
		r.top = verdict.Workload{Namespace: o.Namespace, APIVersion: controller.APIVersion, Kind: controller.Kind, Name: controller.Name}
	}
	return r, nil
}

// maxRevived bounds the revisions that are read to see whether an update returns to one.
const maxRevived = 32

// Revive has the subject of a workload's update use the pins of the revision that it returns to,
// as kubectl rollout undo does. Only revisions that have a pin of one of its tags are read.
func (s *Subject) Revive(ctx context.Context, kind workload.Kind, req *workload.Request) {
	if s.service.Pins == nil || !req.ChangesTemplate() {
		return
	}
	tags := map[image.Ref]bool{}
	for _, img := range kind.PodSpec(req.Object).Images() {
		if tagged, ok := s.Rules.Read(img.Written, true, s.service.Now()).Ref.Tagged(); ok {
			tags[tagged] = true
		}
	}
	var candidates []pin.Revision
	for _, p := range s.service.Inventory.FindPins(req.Namespace, func(p *pin.Pin) bool {
		tagged, _ := p.Image.Tagged()
		suffix, isOwn := strings.CutPrefix(p.Revision.Name, req.Name+"-")
		return isOwn && !strings.Contains(suffix, "-") && tags[tagged] && p.Revision.Kind != workload.Job
	}) {
		if len(candidates) < maxRevived && !slices.Contains(candidates, p.Revision) {
			candidates = append(candidates, p.Revision)
		}
	}
	var revived atomic.Pointer[pin.Revision]
	s.InParallel(ctx, len(candidates), func(ctx context.Context, i int) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		r := &candidates[i]
		stored, err := kube.Get[storedRevision](ctx, s.service.Cluster, r.Kind.Resource(), req.Namespace, r.Name)
		if err == nil && stored.isOf(kind, req) && stored.Metadata.UID == r.UID {
			revived.Store(r)
		}
	})
	if r := revived.Load(); r != nil {
		pins, _ := s.service.Inventory.Pins(req.Namespace, *r)
		s.Predict(&inventory.Revision{Revision: *r, Pins: pins})
	}
}

// storedRevision is a ReplicaSet or a ControllerRevision.
type storedRevision struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     jsontext.Value    `json:"spec"`
	Data     struct {
		Spec jsontext.Value `json:"spec"`
	} `json:"data"`
}

func (r *storedRevision) isOf(kind workload.Kind, req *workload.Request) bool {
	var spec struct {
		Template workload.Fingerprint `json:"template"`
	}
	controller := metav1.GetControllerOf(&r.Metadata)
	return controller != nil && controller.Kind == string(kind) && controller.Name == req.Name &&
		workload.Decode(append(r.Spec, r.Data.Spec...), &spec) == nil && spec.Template == req.Template
}
