package workload

import (
	"strings"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/verdict"
)

// Kind is a built-in kind that holds a pod or a pod template.
type Kind string

// The kinds that pinner judges.
const (
	Pod                   Kind = "Pod"
	Deployment            Kind = "Deployment"
	ReplicaSet            Kind = "ReplicaSet"
	StatefulSet           Kind = "StatefulSet"
	DaemonSet             Kind = "DaemonSet"
	Job                   Kind = "Job"
	CronJob               Kind = "CronJob"
	ReplicationController Kind = "ReplicationController"
	PodTemplate           Kind = "PodTemplate"
)

// Two more kinds hold templates, which no webhook is asked about.
const (
	ControllerRevision Kind = "ControllerRevision"
	// Rollout is that of Argo Rollouts, whose revisions are ReplicaSets.
	Rollout Kind = "Rollout"
)

// Resource is where objects of the kind are served.
func (k Kind) Resource() kube.Resource {
	apiVersion := "apps/v1"
	switch k {
	case Pod, ReplicationController, PodTemplate:
		apiVersion = "v1"
	case Job, CronJob:
		apiVersion = "batch/v1"
	case Rollout:
		apiVersion = "argoproj.io/v1alpha1"
	default:
	}
	return kube.Resource{APIVersion: apiVersion, Plural: strings.ToLower(string(k)) + "s"}
}

// Named names an object of the kind.
func (k Kind) Named(namespace, name string) verdict.Workload {
	return verdict.Workload{Namespace: namespace, APIVersion: k.Resource().APIVersion, Kind: string(k), Name: name}
}

// IsRevision reports whether the pods of such an object share its own pins.
func (k Kind) IsRevision() bool { return k == ReplicaSet || k == ReplicationController || k == Job }

// Kinds lists the kinds that pinner judges.
func Kinds() []Kind {
	return []Kind{Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob, ReplicationController, PodTemplate}
}

// KindOf reports false for every other kind, such as a custom resource that
// shares a name with a built-in one.
func KindOf(group, kind string) (Kind, bool) {
	switch k := Kind(kind); k {
	case Pod, ReplicationController, PodTemplate:
		return k, group == ""
	case Deployment, ReplicaSet, StatefulSet, DaemonSet:
		return k, group == "apps"
	case Job, CronJob:
		return k, group == "batch"
	default:
		return "", false
	}
}

// SpecPath is the keys that lead from an object of this kind to its pod spec.
func (k Kind) SpecPath() []string {
	switch k {
	case Pod:
		return []string{"spec"}
	case PodTemplate:
		return []string{"template", "spec"}
	case CronJob:
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	default:
		return []string{"spec", "template", "spec"}
	}
}

// PodSpec follows SpecPath in a decoded object.
func (k Kind) PodSpec(o *Object) *PodSpec {
	if k == Pod {
		return &o.Spec.PodSpec
	}
	return &k.template(o).Spec
}

// BreakGlass is the break-glass annotation that the pod has, or will have.
func (k Kind) BreakGlass(o *Object) string {
	if k == Pod {
		return o.Annotations().BreakGlass
	}
	return k.template(o).Metadata.Annotations.BreakGlass
}

func (k Kind) template(o *Object) *Template {
	var template *Template
	switch {
	case k == PodTemplate:
		template = o.Template
	case k != CronJob:
		template = o.Spec.Template
	case o.Spec.JobTemplate != nil:
		template = o.Spec.JobTemplate.Spec.Template
	}
	if template == nil {
		return &Template{}
	}
	return template
}
