package audit

import (
	"slices"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/workload"
)

// metadata adds to workload.Metadata, whose Annotations it hides.
type metadata struct {
	workload.Metadata
	UID               types.UID `json:"uid"`
	DeletionTimestamp string    `json:"deletionTimestamp"`
	Annotations       struct {
		workload.Annotations
		DeploymentRevision  string `json:"deployment.kubernetes.io/revision"`
		DaemonSetGeneration string `json:"deprecated.daemonset.template.generation"`
	} `json:"annotations"`
}

// podTemplate is a template, or the same part of a pod.
type podTemplate struct {
	Metadata metadata         `json:"metadata"`
	Spec     workload.PodSpec `json:"spec"`
}

type pod struct {
	podTemplate
	Status struct {
		Phase               corev1.PodPhase   `json:"phase"`
		Containers          []containerStatus `json:"containerStatuses"`
		InitContainers      []containerStatus `json:"initContainerStatuses"`
		EphemeralContainers []containerStatus `json:"ephemeralContainerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	Name    string `json:"name"`
	ImageID string `json:"imageID"`
}

func (p *pod) isFinished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p *pod) isOver() bool { return p.isFinished() || p.Metadata.DeletionTimestamp != "" }

// statusOf is zero for a volume, and for a container that the node has not reported.
func (p *pod) statusOf(img workload.Image) containerStatus {
	for _, status := range slices.Concat(p.Status.InitContainers, p.Status.Containers, p.Status.EphemeralContainers) {
		if status.Name == img.Key() {
			return status
		}
	}
	return containerStatus{}
}

func (p *pod) hasStarted(img workload.Image) bool {
	return p.statusOf(img).ImageID != "" || img.Field == workload.Volumes && p.Status.Phase == corev1.PodRunning
}

// isMirror needs both the annotation and a Node as the owner, since anyone can set
// the annotation.
func (p *pod) isMirror() bool {
	owner, _ := p.Metadata.Controller()
	return p.Metadata.Annotations.Mirror != nil && owner.APIVersion == "v1" && owner.Kind == "Node"
}

// controllerObject is the union of what is read from every kind of controller.
type controllerObject struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Replicas    int         `json:"replicas"`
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
	} `json:"spec"`
	Status struct {
		UpdateRevision string      `json:"updateRevision"`
		Conditions     []condition `json:"conditions"`
	} `json:"status"`
}

// historyObject is a ControllerRevision. Its owner decides the shape of Data.
type historyObject struct {
	Metadata metadata       `json:"metadata"`
	Data     jsontext.Value `json:"data"`
}

// template is empty unless Data has the shape that StatefulSets and DaemonSets give it.
func (o *historyObject) template() *podTemplate {
	var data controllerObject
	if json.Unmarshal(o.Data, &data) != nil {
		return &podTemplate{}
	}
	return &data.Spec.Template
}

type condition struct {
	Type   batchv1.JobConditionType `json:"type"`
	Status corev1.ConditionStatus   `json:"status"`
}

func (o *controllerObject) template(kind workload.Kind) *podTemplate {
	if kind == workload.CronJob {
		return &o.Spec.JobTemplate.Spec.Template
	}
	return &o.Spec.Template
}

func (o *controllerObject) isFinishedJob() bool {
	return slices.ContainsFunc(o.Status.Conditions, func(c condition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
	})
}

// daemonSetGenerationLabel matches a DaemonSet's annotation while the pod is up to date.
const daemonSetGenerationLabel = "pod-template-generation"

// addedLabels are those that a controller gives its pods beyond the template's.
func addedLabels(kind workload.Kind) []string {
	switch kind {
	case workload.Deployment:
		return []string{appsv1.DefaultDeploymentUniqueLabelKey}
	case workload.StatefulSet:
		return []string{appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel}
	case workload.DaemonSet:
		return []string{appsv1.ControllerRevisionHashLabelKey, daemonSetGenerationLabel}
	case workload.CronJob:
		return []string{batchv1.JobNameLabel, batchv1.ControllerUidLabel, "job-name", "controller-uid"}
	default:
		return nil
	}
}
