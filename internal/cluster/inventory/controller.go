package inventory

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/goccy/go-json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
)

// controllerObject is the union of what is read from every kind of controller.
type controllerObject struct {
	Metadata metadata       `json:"metadata"`
	Spec     controllerSpec `json:"spec"`
	Status   struct {
		UpdateRevision   string      `json:"updateRevision"`
		LastScheduleTime string      `json:"lastScheduleTime"`
		Conditions       []condition `json:"conditions"`
	} `json:"status"`
	// Data and Revision are those of a ControllerRevision, whose owner decides the shape of Data.
	Data     jsontext.Value `json:"data"`
	Revision int            `json:"revision"`
}

type controllerSpec struct {
	Replicas    *int        `json:"replicas"`
	Template    podTemplate `json:"template"`
	JobTemplate struct {
		Spec struct {
			Template podTemplate `json:"template"`
		} `json:"spec"`
	} `json:"jobTemplate"`
	UpdateStrategy struct {
		RollingUpdate struct {
			Partition int `json:"partition"`
		} `json:"rollingUpdate"`
	} `json:"updateStrategy"`
}

type condition struct {
	Type   string                 `json:"type"`
	Status corev1.ConditionStatus `json:"status"`
}

// controller is what is kept of an object that has a pod template.
type controller struct {
	Template
	Kind  workload.Kind
	Name  string
	UID   types.UID
	Owner workload.Owner
	// Version marks its present ReplicaSet or pods. It is empty if unknown.
	Version string
	// Serial orders the revisions of one owner.
	Serial int
	// IsOver is set if it is being deleted, or is a Job that has ended.
	IsOver      bool
	HasReplicas bool
	// IsUnused is set if it has never made a pod.
	IsUnused bool
	// IsPartitioned is set if some pods of a StatefulSet stay at their revision.
	IsPartitioned bool
	// Refresh is the one that has made a revision, or the last one of a workload.
	Refresh *workload.Refresh
}

type heldController struct {
	packed[controller]
	// bytes is what it takes in a snapshot.
	bytes int
}

func (c heldController) size() int { return c.bytes }

// heldHistory is a ControllerRevision, whose UID admission needs for each pod.
type heldHistory struct {
	heldController
	uid types.UID
}

func (c *controller) hold() item {
	held := heldController{pack(c), 200 + c.size() + len(c.Name) + len(c.Version) + c.Refresh.Size() + len(c.Owner.APIVersion) + len(c.Owner.Kind) + len(c.Owner.Name) + len(c.Owner.UID)}
	if c.Kind == workload.ControllerRevision {
		return heldHistory{held, c.UID}
	}
	return held
}

// StampOf is Workload.Stamp for an object that has been read anew.
func StampOf(kind workload.Kind, object kube.Raw) string {
	var o controllerObject
	if workload.Decode(object, &o) != nil {
		return ""
	}
	return new(Inventory).newController(kind, &o).Version
}

func (inv *Inventory) newController(kind workload.Kind, o *controllerObject) *controller {
	meta, template := &o.Metadata, &o.Spec.Template
	c := &controller{
		Kind: kind, Name: meta.Name, UID: meta.UID, Serial: o.Revision, IsOver: meta.DeletionTimestamp != "",
		Version: cmp.Or(meta.Annotations.DeploymentRevision, meta.Annotations.RolloutRevision), HasReplicas: o.Spec.Replicas == nil || *o.Spec.Replicas > 0,
	}
	c.Owner, _ = meta.Controller()
	c.IsUnused = !c.HasReplicas && meta.Generation == 1
	switch kind {
	case workload.ReplicaSet:
		c.Serial, _ = strconv.Atoi(c.Version)
	case workload.DaemonSet:
		c.Version = meta.Annotations.DaemonSetGeneration
	case workload.StatefulSet:
		c.Version, c.IsPartitioned = o.Status.UpdateRevision, o.Spec.UpdateStrategy.RollingUpdate.Partition > 0
	case workload.CronJob:
		template, c.IsUnused = &o.Spec.JobTemplate.Spec.Template, o.Status.LastScheduleTime == ""
	case workload.Job:
		c.IsOver = c.IsOver || slices.ContainsFunc(o.Status.Conditions, func(c condition) bool {
			return c.Status == corev1.ConditionTrue && (c.Type == string(batchv1.JobComplete) || c.Type == string(batchv1.JobFailed))
		})
	case workload.ControllerRevision:
		var data struct {
			Spec controllerSpec `json:"spec"`
		}
		if workload.Decode(o.Data, &data) == nil { // data of another shape holds no template
			template = &data.Spec.Template
		}
	default:
	}
	if annotation := template.Metadata.Annotations.Refreshed; kind.IsRevision() || kind == workload.ControllerRevision {
		created, _ := time.Parse(time.RFC3339, meta.CreationTimestamp)
		c.Refresh = workload.ParseRefresh(annotation, c.Owner.UID).Of(c.Serial, created)
	} else {
		c.Refresh = workload.ParseRefresh(annotation, c.UID)
	}
	c.Template = inv.newTemplate(template, addedLabels[kind]...)
	return c
}

// daemonSetGenerationLabel matches a DaemonSet's annotation while the pod is up to date.
const daemonSetGenerationLabel = "pod-template-generation"

// addedLabels are those that a controller gives its pods beyond the template's.
var addedLabels = map[workload.Kind][]string{
	workload.Deployment:  {appsv1.DefaultDeploymentUniqueLabelKey},
	workload.Rollout:     {"rollouts-pod-template-hash"},
	workload.StatefulSet: {appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel},
	workload.DaemonSet:   {appsv1.ControllerRevisionHashLabelKey, daemonSetGenerationLabel},
	workload.CronJob:     {batchv1.JobNameLabel, batchv1.ControllerUidLabel, "job-name", "controller-uid"},
}
