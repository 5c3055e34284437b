package formats

import (
	"slices"

	"pinner.dev/pinner/internal/policy"
)

type paths = []policy.FieldPath

// The parts that several resources share.
var (
	podSpecPaths = paths{"initContainers[*].image", "containers[*].image", "ephemeralContainers[*].image", "volumes[*].image.reference"}

	tektonTask     = paths{"stepTemplate.image", "steps[*].image", "sidecars[*].image", "volumes[*].image.reference"}
	tektonTasks    = under(tektonTask, "tasks[*].taskSpec", "finally[*].taskSpec")
	tektonPipeline = slices.Concat(tektonTasks, under(tektonTasks, "tasks[*].pipelineSpec", "finally[*].pipelineSpec"))

	argoTemplate = paths{
		"container.image", "script.image", "containerSet.containers[*].image",
		"initContainers[*].image", "sidecars[*].image", "volumes[*].image.reference",
	}
	argoWorkflow = append(
		under(argoTemplate, "templateDefaults", "templates[*]", "templates[*].steps[*][*].inline", "templates[*].dag.tasks[*].inline"),
		"volumes[*].image.reference",
	)
)

// wellKnown are the custom resources that need no imagePaths in the policy.
var wellKnown = slices.Concat(
	kinds("tekton.dev", under(tektonTask, "spec"), "Task", "ClusterTask"),
	kinds("tekton.dev", paths{"spec.image"}, "StepAction"),
	kinds("tekton.dev", under(tektonTask, "spec.taskSpec"), "TaskRun"),
	kinds("tekton.dev", under(tektonPipeline, "spec"), "Pipeline"),
	kinds("tekton.dev", under(tektonPipeline, "spec.pipelineSpec"), "PipelineRun"),

	kinds("argoproj.io", under(argoWorkflow, "spec"), "Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate"),
	kinds("argoproj.io", under(argoWorkflow, "spec.workflowSpec"), "CronWorkflow"),
	kinds("argoproj.io", under(podSpecPaths, "spec.template.spec"), "Rollout"),
	kinds("argoproj.io", under(podSpecPaths, "spec.templates[*].template.spec"), "Experiment"),
	kinds("argoproj.io", under(podSpecPaths, "spec.metrics[*].provider.job.spec.template.spec"), "AnalysisTemplate", "ClusterAnalysisTemplate", "AnalysisRun"),

	kinds("serving.knative.dev", under(podSpecPaths, "spec.template.spec"), "Service", "Configuration"),
	kinds("serving.knative.dev", under(podSpecPaths, "spec"), "Revision"),

	kinds("keda.sh", under(podSpecPaths, "spec.jobTargetRef.template.spec"), "ScaledJob"),

	kinds("postgresql.cnpg.io", paths{"spec.imageName", "spec.postgresql.extensions[*].image.reference"}, "Cluster"),
	kinds("postgresql.cnpg.io", append(under(podSpecPaths, "spec.template.spec"), "spec.pgbouncer.image"), "Pooler"),
	kinds("postgresql.cnpg.io", paths{"spec.images[*].image", "spec.images[*].extensions[*].image.reference", "spec.componentImages[*].image"}, "ImageCatalog", "ClusterImageCatalog"),

	kinds("monitoring.coreos.com", append(under(podSpecPaths, "spec"), "spec.image", "spec.thanos.image"), "Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"),
)

// under puts each path below each parent.
func under(below paths, parents ...policy.FieldPath) paths {
	var all paths
	for _, parent := range parents {
		for _, path := range below {
			all = append(all, parent+"."+path)
		}
	}
	return all
}

func kinds(group string, fields paths, names ...string) []policy.ImagePaths {
	var all []policy.ImagePaths
	for _, kind := range names {
		all = append(all, policy.ImagePaths{Group: group, Kind: kind, Paths: fields})
	}
	return all
}

// pathsOf lists the image fields of a kind: the well-known ones, and then the policy's.
func (p Parser) pathsOf(group, kind string) paths {
	var all paths
	for _, table := range [][]policy.ImagePaths{wellKnown, p.ImagePaths} {
		for _, entry := range table {
			if entry.Covers(group, kind) {
				all = append(all, entry.Paths...)
			}
		}
	}
	return all
}
