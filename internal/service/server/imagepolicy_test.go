package server_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"k8s.io/api/imagepolicy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/testing/servicetest"
)

var imageReviewType = metav1.TypeMeta{APIVersion: "imagepolicy.k8s.io/v1alpha1", Kind: "ImageReview"}

func (f fixture) imageReview(t *testing.T, images ...string) servicetest.Reply {
	t.Helper()
	review := v1alpha1.ImageReview{TypeMeta: imageReviewType, Spec: v1alpha1.ImageReviewSpec{
		Namespace: "team", Annotations: map[string]string{policy.BreakGlassAnnotation: "outage"},
	}}
	for _, image := range images {
		review.Spec.Containers = append(review.Spec.Containers, v1alpha1.ImageReviewContainerSpec{Image: f.expand(image)})
	}
	body, err := json.Marshal(review)
	if err != nil {
		t.Fatal(err)
	}
	return f.Do(http.MethodPost, "/image_policy?timeout=30s", body)
}

func TestImageReview(t *testing.T) {
	type audit = map[string]string
	const aboutLatest = `container #1, image "REG/app": ` + latest
	for _, c := range []struct {
		name, policy string
		images       []string
		refusal      string
		audit        audit
	}{
		{name: "no images", audit: audit{"result": "passed"}},
		{
			name: "digests", images: []string{"REG/app:1", "REG/app@" + given},
			audit: audit{"result": "passed", "image-1": "REG/app:1@DIGEST", "image-2": "REG/app@" + given},
		},
		{
			name: "every offender", images: []string{"REG/app", "REG/app:1", "REG/app:2"},
			refusal: aboutLatest + `. container #3, image "REG/app:2": ` + missing,
			audit:   audit{"result": "violation", "image-2": "REG/app:1@DIGEST"},
		},
		{
			name: "not pinned", policy: "namespaces: [{match: [team], requireDigest: true}]", images: []string{"REG/app:1"},
			refusal: `container #1, image "REG/app:1": NotPinned: the policy requires a digest; use REG/app:1@DIGEST`,
			audit:   audit{"result": "violation", "image-1": "REG/app:1@DIGEST"},
		},
		{
			name: "not rewritten", policy: `rewrites: [{from: "REG/app:latest", to: "REG/app:1"}]`, images: []string{"REG/app"},
			refusal: aboutLatest, audit: audit{"result": "violation"},
		},
		{name: "labels are not sent", policy: "requiredLabels: [team]", audit: audit{"result": "passed"}},
		{name: "Warn", policy: "actions: [Warn]", images: []string{"REG/app"}, audit: audit{"result": "violation", "findings": aboutLatest}},
		{
			name: "Deny and Audit", policy: "actions: [Deny, Audit]", images: []string{"REG/app"},
			refusal: aboutLatest, audit: audit{"result": "violation", "findings": aboutLatest},
		},
		{
			name: "failing open", policy: "onLookupFailure: Allow", images: []string{"REG/broken:1"},
			audit: audit{"result": "lookup-failed", "findings": `container #1, image "REG/broken:1": ` + unavailable},
		},
		{
			name: "a violation is not left to defaultAllow", images: []string{"REG/broken:1", "REG/app"},
			refusal: `container #1, image "REG/broken:1": ` + unavailable + `. container #2, image "REG/app": ` + latest,
			audit:   audit{"result": "violation", "findings": `container #1, image "REG/broken:1": ` + unavailable + `. container #2, image "REG/app": ` + latest},
		},
		{
			name: "break-glass", policy: "breakGlass: {namespaces: [team]}", images: []string{"REG/app"},
			audit: audit{"result": "exempt", "break-glass": "outage"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := start(t, c.policy)
			got := decode[v1alpha1.ImageReview](t, f.imageReview(t, c.images...))
			records := f.Records()
			want := audit{"policy-revision": records[0].Revision, "uid": string(records[1].UID)}
			for key, value := range c.audit {
				want[key] = f.expand(value)
			}
			equal(t, "review", got, v1alpha1.ImageReview{TypeMeta: imageReviewType, Status: v1alpha1.ImageReviewStatus{
				Allowed: c.refusal == "", Reason: f.expand(c.refusal), AuditAnnotations: want,
			}})
		})
	}
}

func TestImageReviewLeavesAFailedLookupToDefaultAllow(t *testing.T) {
	f := start(t, "")
	for _, image := range []string{"REG/broken:1", "REG/busy:1"} {
		reply := f.imageReview(t, image, "REG/app@"+given)
		if reply.Status != http.StatusServiceUnavailable || len(reply.Body) > 0 || reply.Header.Get("Retry-After") != "" {
			t.Errorf("%s: got %d %v %q, want a bare 503", image, reply.Status, reply.Header, reply.Body)
		}
	}
}

func TestMalformedImageReviewNamesTheCause(t *testing.T) {
	f := start(t, "")
	const head = `{"kind":"ImageReview","apiVersion":"imagepolicy.k8s.io/v1alpha1"`
	for body, detail := range map[string]string{
		``:                                  "the body is empty",
		head:                                "the body is not an ImageReview: ...",
		head + `,"spec":{"containers":{}}}`: "the body is not an ImageReview: ...",
		head + `}`:                          "spec is missing",
		`{"kind":"AdmissionReview"}`:        `kind is "AdmissionReview", not ImageReview`,
		`{"kind":"ImageReview"}`:            `apiVersion is "", not imagepolicy.k8s.io/v1alpha1`,
	} {
		isProblem(t, f.Do(http.MethodPost, "/image_policy", []byte(body)), http.StatusBadRequest, "BadRequest", detail)
	}
}
