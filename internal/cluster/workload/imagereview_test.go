package workload_test

import (
	"fmt"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/cluster/workload"
)

func imageReview(members string) string {
	return `{"apiVersion":"imagepolicy.k8s.io/v1alpha1","kind":"ImageReview",` + members + `}`
}

func TestDecodeImageReview(t *testing.T) {
	got, err := workload.DecodeImageReview([]byte(imageReview(
		`"spec":{"namespace":"ns","containers":[{"image":"a"},{"image":"b"}],"annotations":{"pinner.image-policy.k8s.io/break-glass":"why"}}`)))
	if err != nil {
		t.Fatal(err)
	}
	const want = `[container #1, image "a" container #2, image "b"]`
	if fmt.Sprint(got.Images()) != want || got.Spec.Namespace != "ns" || got.Spec.Annotations.BreakGlass != "why" {
		t.Errorf("got %v in %+v", got.Images(), got.Spec)
	}
}

func TestDecodeImageReviewNamesWhatIsWrong(t *testing.T) {
	for body, want := range map[string]string{
		"{":                        "the body is not an ImageReview: ",
		createPod("{}"):            `kind is "AdmissionReview", not ImageReview`,
		`{"kind":"ImageReview"}`:   `apiVersion is "", not imagepolicy.k8s.io/v1alpha1`,
		imageReview(`"status":{}`): "spec is missing",
	} {
		if _, err := workload.DecodeImageReview([]byte(body)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
