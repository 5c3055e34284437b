package files_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/policy"
)

func resource(group, kind, spec string) string {
	return "apiVersion: " + group + "/v1\nkind: " + kind + "\nmetadata: {name: x}\nspec: " + spec + "\n"
}

// The well-known resources join the samples, and so the tests of encodings and FuzzPin.
func init() {
	const (
		podSpec  = "{initContainers: [{image: a:1§}], containers: [{image: b:1§}], volumes: [{image: {reference: c:1§}}]}"
		template = "{template: {spec: " + podSpec + "}}"
		task     = `{stepTemplate: {image: a:1§}, steps: [{image: b:1§}, {image: $(params.x)}, {ref: {name: y}}], sidecars: [{image: c:1§}]}`
		pipeline = "{tasks: [{taskSpec: " + task + "}, {pipelineSpec: {tasks: [{taskSpec: " + task + "}]}}], finally: [{taskSpec: " + task + "}]}"
		workflow = `{templateDefaults: {container: {image: a:1§}}, templates: [{container: {image: "{{inputs.parameters.x}}"}}, {script: {image: b:1§}, sidecars: [{image: c:1§}]},
  {containerSet: {containers: [{image: d:1§}]}}, {steps: [[{inline: {container: {image: e:1§}}}]]}, {dag: {tasks: [{inline: {script: {image: f:1§}}}]}}]}`
	)
	for _, row := range [][3]string{
		{"tekton.dev", "Task ClusterTask", task},
		{"tekton.dev", "StepAction", "{image: a:1§}"},
		{"tekton.dev", "TaskRun", "{taskSpec: " + task + "}"},
		{"tekton.dev", "Pipeline", pipeline},
		{"tekton.dev", "PipelineRun", "{pipelineSpec: " + pipeline + "}"},
		{"argoproj.io", "Workflow WorkflowTemplate ClusterWorkflowTemplate", workflow},
		{"argoproj.io", "CronWorkflow", "{workflowSpec: " + workflow + "}"},
		{"argoproj.io", "Rollout", template},
		{"argoproj.io", "Experiment", "{templates: [" + template + "]}"},
		{"argoproj.io", "AnalysisTemplate ClusterAnalysisTemplate AnalysisRun", "{metrics: [{provider: {job: {spec: " + template + "}}}]}"},
		{"serving.knative.dev", "Service Configuration", template},
		{"serving.knative.dev", "Revision", podSpec},
		{"keda.sh", "ScaledJob", "{jobTargetRef: " + template + "}"},
		{"postgresql.cnpg.io", "Cluster", "{imageName: a:1§, postgresql: {extensions: [{image: {reference: b:1§}}]}}"},
		{"postgresql.cnpg.io", "Pooler", "{pgbouncer: {image: a:1§}, template: {spec: " + podSpec + "}}"},
		{"postgresql.cnpg.io", "ImageCatalog ClusterImageCatalog", "{images: [{major: 17, image: a:1§}]}"},
		{"monitoring.coreos.com", "Prometheus", "{image: a:1§, thanos: {image: b:1§}, containers: [{name: patch, image: ''}]}"},
		{"monitoring.coreos.com", "PrometheusAgent Alertmanager ThanosRuler", "{image: a:1§, initContainers: [{image: b:1§}]}"},
	} {
		for kind := range strings.FieldsSeq(row[1]) {
			samples[row[0]+"-"+kind+".yaml"] = resource(row[0], kind, row[2])
		}
	}
}

func TestAPathInThePolicyAndTheTableCountsOnce(t *testing.T) {
	f, err := newPinner(t, "").Parser.Parse("x.yaml", []byte(resource("tekton.dev", "Task", "{steps: [{image: a:1}]}")), false)
	if err != nil || len(f.Units) != 1 || len(f.Units[0].Images) != 1 || f.Skipped != nil {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestUnjudgedImagesNameTheEntryThatCoversThem(t *testing.T) {
	suggestion := regexp.MustCompile(`add (\{.*paths: \["(.*)"\]\}) to imagePaths`)
	for input, want := range map[string][]string{
		resource("a.io", "App", "{image: nginx, initImage: a:1, db: {imageName: b/c:1}}"):         {"spec.image", "spec.initImage", "spec.db.imageName"},
		resource("a.io", "App", "{pods: [{containers: [{image: a:1}]}], images: [b:1]}"):          {"spec.pods[*].containers[*].image", "spec.images[*]"},
		resource("a.io", "App", "{by: {x.y: {image: {repository: a, tag: v1}}}}"):                 {"spec.by.*.image"},
		resource("a.io", "App", "{image: a, tag: v1, initImage: b:1}"):                            {"spec", "spec.initImage"},
		resource("monitoring.coreos.com", "Prometheus", "{baseImage: a/b}"):                       {"spec.baseImage"},
		resource("a.io", "App", "{image: logo.png, a: {image: 'https://a.io/b'}, osImage: core}"): nil,
		resource("a.io", "App", "{image: true, git: {repository: a/b, tag: v1}}"):                 nil,
		resource("a.io", "App", "{annotations: {image: a:1}}\nstatus: {image: a:1}"):              nil,
		resource("apiextensions.k8s.io", "CustomResourceDefinition", "{default: {image: a:1}}"):   nil,
		"apiVersion: v1\nkind: ConfigMap\ndata: {image: a:1}\n":                                   nil,
	} {
		f, err := formats.Parser{}.Parse("x.yaml", []byte(input), false)
		if err != nil {
			t.Fatal(err)
		}
		var got, entries []string
		for _, skip := range f.Skipped {
			match := suggestion.FindStringSubmatch(skip.Why)
			entries, got = append(entries, match[1]), append(got, match[2])
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s%s", input, diff)
		}
		file, err := policy.Parse([]byte("imagePaths: [" + strings.Join(entries, ", ") + "]"))
		if err != nil {
			t.Fatal(err)
		}
		f, err = formats.Parser{ImagePaths: file.ImagePaths}.Parse("x.yaml", []byte(input), false)
		if err != nil || f.Skipped != nil || want != nil && len(f.Units[0].Images) != len(want) {
			t.Errorf("%swith %v: %+v, %v", input, entries, f, err)
		}
	}
}
