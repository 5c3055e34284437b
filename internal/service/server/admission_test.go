package server_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestReviewIsAnsweredInItsOwnVersion(t *testing.T) {
	f := start(t, "")
	for _, version := range []string{"admission.k8s.io/v1", "admission.k8s.io/v1beta1"} {
		for _, route := range []string{"/mutate", "/validate", "/"} {
			req := servicetest.Create(servicetest.Pod(f.expand("REG/app"), f.expand("REG/app:1")))
			reply := f.Do(http.MethodPost, route+"?timeout=10s", bytes.Replace(servicetest.Encode(req), []byte("admission.k8s.io/v1"), []byte(version), 1))
			review := decode[admissionv1.AdmissionReview](t, reply)
			equal(t, "Content-Type", reply.Header.Get("Content-Type"), "application/json")
			equal(t, route+": type", review.TypeMeta, metav1.TypeMeta{APIVersion: version, Kind: "AdmissionReview"})
			want := &admissionv1.AdmissionResponse{UID: req.UID, AuditAnnotations: review.Response.AuditAnnotations}
			if route == "/mutate" {
				want.Allowed, want.PatchType = true, new(admissionv1.PatchTypeJSONPatch)
				want.Patch = []byte(f.expand(`[{"op":"replace","path":"/spec/containers/1/image","value":"REG/app:1@DIGEST"},` +
					`{"op":"add","path":"/metadata/annotations","value":{"pinner.dev/original-images":"{\"c1\":\"REG/app:1\"}"}}]`))
			} else {
				want.Result = &metav1.Status{Status: "Failure", Reason: "Forbidden", Code: 403, Message: f.expand(`container "c0", image "REG/app": ` + latest)}
			}
			equal(t, route+": response", review.Response, want)
		}
	}
}

func TestRootIsValidate(t *testing.T) {
	f := start(t, "")
	for _, image := range []string{"REG/app:1", "REG/app:2"} {
		body := f.podReview(image)
		equal(t, image, string(f.Do(http.MethodPost, "/", body).Body), string(f.Do(http.MethodPost, "/validate", body).Body))
	}
}

func TestMalformedReviewNamesTheCause(t *testing.T) {
	f := start(t, "")
	const good = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":` +
		`{"uid":"1","kind":{"kind":"Pod"},"operation":"CREATE","object":{"spec":{"containers":[]}}}}`
	with := func(old, with string) string { return strings.Replace(good, old, with, 1) }
	const undecodable = "the body is not an AdmissionReview: ..."
	for _, c := range []struct{ name, body, detail string }{
		{"empty", "", "the body is empty"},
		{"YAML", "kind: AdmissionReview", undecodable},
		{"cut short", good[:len(good)-3], undecodable},
		{"two documents", good + good, undecodable},
		{"array", "[]", undecodable},
		{"deep", with("[]", strings.Repeat("[", 100_000)), undecodable},
		{"not UTF-8", with(`"1"`, "\"\xff\""), undecodable},
		{"wrong type", with("[]", `[{"image":1}]`), undecodable},
		{"null", "null", `kind is "", not AdmissionReview`},
		{"another kind", with("AdmissionReview", "ImageReview"), `kind is "ImageReview", not AdmissionReview`},
		{"another version", with("/v1", "/v2"), `apiVersion is "admission.k8s.io/v2", not admission.k8s.io/v1 or admission.k8s.io/v1beta1`},
		{"no request", with("request", "Request"), "request is missing"},
		{"no uid", with("uid", "id"), "request.uid is missing"},
		{"no kind", with("Pod", ""), "request.kind is missing"},
		{"another operation", with("CREATE", "create"), `request.operation is "create", not CREATE, UPDATE, DELETE or CONNECT`},
		{"no object", with(`{"spec":{"containers":[]}}`, "null"), "request.object is missing"},
		{"no old object", with("CREATE", "UPDATE"), "request.oldObject is missing from an UPDATE"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, route := range []string{"/mutate", "/validate", "/"} {
				isProblem(t, f.Do(http.MethodPost, route, []byte(c.body)), http.StatusBadRequest, "BadRequest", c.detail)
			}
		})
	}
	equal(t, "the good body after a byte-order mark", f.Do(http.MethodPost, "/validate", []byte("\ufeff"+good)).Status, http.StatusOK)
}

func TestReviewIsAnsweredWhileTheRegistryHangs(t *testing.T) {
	f := start(t, "")
	f.registry.Intercept(registrytest.Hang)
	response := f.Review("/validate?timeout=100ms", servicetest.Create(servicetest.Pod(f.expand("REG/app:1"))))
	if want := f.expand("Unavailable: registry REG did not answer within"); response.Allowed || !strings.Contains(response.Result.Message, want) {
		t.Errorf("got %+v, want a denial with %q", response, want)
	}
}

// Bodies are read into pooled buffers, and records are written in the background.
func TestConcurrentReviewsKeepTheirOwnText(t *testing.T) {
	f := start(t, "")
	const n = 200
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for i := client; i < n; i += 8 {
				pod := servicetest.Pod(fmt.Sprintf("foreign.example/app:%d", i))
				pod.Name = fmt.Sprint(i)
				f.Review("/validate", servicetest.Create(pod))
			}
		})
	}
	clients.Wait()
	seen := map[string]bool{}
	for _, r := range f.Records()[1:] {
		seen[r.Object.Name] = true
		equal(t, "image on record", r.Images[0].Image, "foreign.example/app:"+r.Object.Name)
	}
	equal(t, "pods on record", len(seen), n)
}
