package workload_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	kjson "sigs.k8s.io/json"

	"pinner.dev/pinner/internal/cluster/workload"
)

func specOf[T any](find func(*T) *corev1.PodSpec) func([]byte) (*corev1.PodSpec, error) {
	return func(raw []byte) (*corev1.PodSpec, error) {
		object := new(T)
		err := kjson.UnmarshalCaseSensitivePreserveInts(raw, object)
		return find(object), err
	}
}

// apiServer decodes each kind as the API server does.
var apiServer = map[workload.Kind]func([]byte) (*corev1.PodSpec, error){
	workload.Pod:         specOf(func(o *corev1.Pod) *corev1.PodSpec { return &o.Spec }),
	workload.PodTemplate: specOf(func(o *corev1.PodTemplate) *corev1.PodSpec { return &o.Template.Spec }),
	workload.Deployment:  specOf(func(o *appsv1.Deployment) *corev1.PodSpec { return &o.Spec.Template.Spec }),
	workload.ReplicaSet:  specOf(func(o *appsv1.ReplicaSet) *corev1.PodSpec { return &o.Spec.Template.Spec }),
	workload.StatefulSet: specOf(func(o *appsv1.StatefulSet) *corev1.PodSpec { return &o.Spec.Template.Spec }),
	workload.DaemonSet:   specOf(func(o *appsv1.DaemonSet) *corev1.PodSpec { return &o.Spec.Template.Spec }),
	workload.Job:         specOf(func(o *batchv1.Job) *corev1.PodSpec { return &o.Spec.Template.Spec }),
	workload.CronJob:     specOf(func(o *batchv1.CronJob) *corev1.PodSpec { return &o.Spec.JobTemplate.Spec.Template.Spec }),
	workload.ReplicationController: specOf(func(o *corev1.ReplicationController) *corev1.PodSpec {
		if o.Spec.Template == nil {
			return new(corev1.PodSpec)
		}
		return &o.Spec.Template.Spec
	}),
}

func imagesOf(spec *corev1.PodSpec) (images []workload.Image) {
	add := func(field workload.Field, index int, name, written string) {
		images = append(images, workload.Image{Field: field, Index: index, Name: name, Written: written})
	}
	for i, c := range spec.InitContainers {
		add(workload.InitContainers, i, c.Name, c.Image)
	}
	for i, c := range spec.Containers {
		add(workload.Containers, i, c.Name, c.Image)
	}
	for i, c := range spec.EphemeralContainers {
		add(workload.EphemeralContainers, i, c.Name, c.Image)
	}
	for i, v := range spec.Volumes {
		if v.Image != nil {
			add(workload.Volumes, i, v.Name, v.Image.Reference)
		}
	}
	return images
}

func FuzzDecodeReview(f *testing.F) {
	for _, tc := range kinds {
		f.Add(review(tc.group, tc.kind, "UPDATE", `"object":`+tc.object+`,"oldObject":{}`))
	}
	for _, spec := range []string{
		`"containers":[{"image":"a","Image":"b"}],"Containers":[{"image":"c"}],"init_containers":[{"image":"d"}]`,
		`"containers":[{"image":"a"}],"containers":[{"name":"b"}]`,
		`"\u0063ontainers":[{"im\u0061ge":"a\/b\ud83d\ude00"}],"containerſ":[{}]`,
		`"containers":[{"image":"a","image":"b"},{"image":"c","image":null}]},"spec":null,"spec":{"volumes":[{"image":{"reference":"d"},"image":{}}]`,
		`"containers":[null,{"image":null}],"volumes":[{"image":null},{"image":{}}]`,
		`"ephemeralContainers":[{"name":"d","image":"a"}],"template":{"spec":{"containers":[{"image":"b"}]}}`,
	} {
		f.Add(createPod(`{"spec":{` + spec + `}}`))
	}
	for _, tc := range malformed {
		f.Add(tc.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		ours, err := workload.DecodeReview([]byte(body))
		var theirs admissionv1.AdmissionReview
		if err != nil || kjson.UnmarshalCaseSensitivePreserveInts([]byte(body), &theirs) != nil {
			return
		}
		// Kubernetes keeps the last of two whole objects, where pinner merges them.
		var sent struct {
			Request struct{ Object, OldObject times }
		}
		if json.Unmarshal([]byte(body), &sent) != nil || max(sent.Request.Object, sent.Request.OldObject) > 1 {
			return
		}
		got, want := ours.Request, theirs.Request
		if got.Kind.Group != want.Kind.Group || got.Kind.Kind != want.Kind.Kind || got.Operation != want.Operation || got.SubResource != want.SubResource {
			t.Fatalf("pinner reads %+v, the API server %+v", got.Header, want)
		}
		kind, ok := got.Workload()
		if !ok {
			return
		}
		compare := func(object *workload.Object, raw []byte) {
			spec, err := apiServer[kind](raw)
			if err != nil {
				return
			}
			if diff := cmp.Diff(imagesOf(spec), kind.PodSpec(object).Images(), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("images (-API server +pinner):\n%s", diff)
			}
		}
		compare(got.Object, want.Object.Raw)
		compare(got.OldObject, want.OldObject.Raw)
	})
}

// times counts how often its key is given.
type times int

func (n *times) UnmarshalJSON([]byte) error {
	*n++
	return nil
}
