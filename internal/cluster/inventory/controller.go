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
	kind  workload.Kind
	uid   types.UID
	owner workload.Owner
	// version marks its present ReplicaSet or pods. It is empty if unknown.
	version string
	// serial orders the revisions of one owner.
	serial int
	// isOver is set if it is being deleted, or is a Job that has ended.
	isOver      bool
	hasReplicas bool
	// isUnused is set if it has never made a pod.
	isUnused bool
	// isPartitioned is set if some pods of a StatefulSet stay at their revision.
	isPartitioned bool
	// refresh is the one that has made a revision, or the last one of a workload.
	refresh *workload.Refresh
}

func (c *controller) size() int {
	return 128 + c.Template.size() + ownerSize(c.owner) + len(c.version) + c.refresh.Size()
}

// StampOf is Workload.Stamp for an object that has been read anew.
func StampOf(kind workload.Kind, object kube.Raw) string {
	c, _ := decodeAs(object, func(o *controllerObject) item { return new(Inventory).newController(kind, o) }).(*controller)
	return cmp.Or(c, new(controller)).version
}

func (inv *Inventory) newController(kind workload.Kind, o *controllerObject) item {
	meta, template := &o.Metadata, &o.Spec.Template
	c := &controller{
		kind: kind, uid: meta.UID, serial: o.Revision, isOver: meta.DeletionTimestamp != "",
		version: cmp.Or(meta.Annotations.DeploymentRevision, meta.Annotations.RolloutRevision), hasReplicas: o.Spec.Replicas == nil || *o.Spec.Replicas > 0,
	}
	c.owner, _ = meta.Controller()
	c.isUnused = !c.hasReplicas && meta.Generation == 1
	switch kind {
	case workload.ReplicaSet:
		c.serial, _ = strconv.Atoi(c.version)
	case workload.DaemonSet:
		c.version = meta.Annotations.DaemonSetGeneration
	case workload.StatefulSet:
		c.version, c.isPartitioned = o.Status.UpdateRevision, o.Spec.UpdateStrategy.RollingUpdate.Partition > 0
	case workload.CronJob:
		template, c.isUnused = &o.Spec.JobTemplate.Spec.Template, o.Status.LastScheduleTime == ""
	case workload.Job:
		c.isOver = c.isOver || slices.ContainsFunc(o.Status.Conditions, func(c condition) bool {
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
		c.refresh = workload.ParseRefresh(annotation, c.owner.UID).Of(c.serial, created)
	} else {
		c.refresh = workload.ParseRefresh(annotation, c.uid)
	}
	c.Template = inv.newTemplate(template, addedLabels[kind]...)
	c.shareStrings()
	shareEach(&c.owner.APIVersion, &c.owner.Kind)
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
