package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	imagepolicyv1alpha1 "k8s.io/api/imagepolicy/v1alpha1"

	"pinner.dev/pinner/internal/service/api"
)

// Step is one request and what the server made of it.
type Step struct {
	Title   string `json:"title"`
	Request string `json:"request"`
	Image   string `json:"image"`
	Allowed bool   `json:"allowed"`
	// Answer is the pinned reference, or the message of a refusal.
	Answer string `json:"answer"`
}

// Tour sends the requests that an API server and a release tool would.
func (d *Demo) Tour(ctx context.Context) ([]Step, error) {
	shop := d.Registry + "/shop"
	steps := []Step{
		{Title: "A pod is pinned to the digest behind its tag", Request: "POST /mutate", Image: shop + ":1.4.2"},
		{Title: "latest is denied, although the registry has it", Request: "POST /validate", Image: shop + ":latest"},
		{Title: "A tag that does not exist is denied", Request: "POST /validate", Image: shop + ":1.4.3"},
		{Title: "A registry off the allow-list is denied, and never contacted", Request: "POST /validate", Image: "registry.example/miner:1"},
		{Title: "The ImagePolicyWebhook backend applies the same rules", Request: "POST /image_policy", Image: shop + ":1.4.2"},
		{Title: "Release tools ask the resolve API", Request: "GET /v1/resolve", Image: shop + ":1.4.2"},
		{Title: "bank must be signed, and this build is", Request: "GET /v1/resolve", Image: d.Registry + "/bank:2.0.0"},
		{Title: "An unsigned build of bank is denied", Request: "POST /validate", Image: d.Registry + "/bank:2.0.1"},
	}
	for i := range steps {
		step := &steps[i]
		ask := d.admit
		switch step.Request {
		case "POST /image_policy":
			ask = d.reviewImage
		case "GET /v1/resolve":
			ask = d.resolve
		}
		if err := ask(ctx, step); err != nil {
			return nil, fmt.Errorf("%s: %w", step.Request, err)
		}
	}
	return steps, nil
}

// PodReview is the least AdmissionReview that creates a pod with an image.
func PodReview(image string) string {
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"demo","kind":{"kind":"Pod"},`+
		`"operation":"CREATE","namespace":"default","object":{"spec":{"containers":[{"name":"web","image":%q}]}}}}`, image)
}

func (d *Demo) admit(ctx context.Context, step *Step) error {
	review, err := call[admissionv1.AdmissionReview](ctx, d.Server, step.Request, PodReview(step.Image))
	if err != nil {
		return err
	}
	if step.Allowed = review.Response.Allowed; !step.Allowed {
		step.Answer = review.Response.Result.Message
		return nil
	}
	var patch []struct{ Value json.RawMessage }
	if err := json.Unmarshal(review.Response.Patch, &patch); err != nil {
		return fmt.Errorf("the pod was not pinned: %v", review.Response.Warnings)
	}
	return json.Unmarshal(patch[0].Value, &step.Answer)
}

func (d *Demo) reviewImage(ctx context.Context, step *Step) error {
	body := fmt.Sprintf(`{"apiVersion":"imagepolicy.k8s.io/v1alpha1","kind":"ImageReview","spec":{"containers":[{"image":%q}]}}`, step.Image)
	review, err := call[imagepolicyv1alpha1.ImageReview](ctx, d.Server, step.Request, body)
	step.Allowed, step.Answer = review.Status.Allowed, review.Status.Reason+review.Status.AuditAnnotations["image-1"]
	return err
}

func (d *Demo) resolve(ctx context.Context, step *Step) error {
	result, err := call[api.Result](ctx, d.Server, step.Request+"?image="+step.Image, "")
	step.Allowed, step.Answer = err == nil, result.Pinned
	if result.Signer != "" {
		step.Answer += ", signed by " + result.Signer
	}
	return err
}

func call[T any](ctx context.Context, server, request, body string) (T, error) {
	var reply T
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(ctx, method, server+path, bytes.NewBufferString(body))
	if err != nil {
		return reply, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("the server answered %s", resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply, err
}
