package workload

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

// Kinds lists every Kind.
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
	}
	return "", false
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
