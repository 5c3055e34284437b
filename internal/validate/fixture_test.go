package validate_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

const given = "@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

// What the requester reads about the images of a fixture.
const (
	malformed    = `InvalidReference: the repository path must be lower case; write [host/]path:tag or [host/]path:tag@sha256:digest`
	foreign      = `RegistryNotAllowed: Images from a non whitelisted registry are not allowed; use an allowed registry, or have foreign.example/app added to registries.allow`
	latest       = `ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest`
	missing      = `NotFound: registry REG has no app:2; check the spelling, or push it first`
	unauthorized = `Unauthorized: registry REG wants a login for private, or has no such repository; check the name, or add a pull secret or a login`
	unavailable  = `Unavailable: registry REG answered HTTP 502; try again, or add mirrors under registries.hosts`
	notPinned    = `NotPinned: the policy requires a digest; use REG/app:1@DIGEST`
)

// fixture is a pinner that allows one registry. That has app:1, app:latest and
// private:1, and fails for the repositories broken and busy.
type fixture struct {
	*servicetest.Pinner
	registry *registrytest.Registry
	// expand replaces REG with the registry's host, and DIGEST with that of app:1.
	expand func(string) string
}

func start(t *testing.T, policy string) fixture {
	t.Helper()
	r := registrytest.New(t)
	expand := strings.NewReplacer("REG", r.Host, "DIGEST", r.Push("app:1").String()).Replace
	r.Push("app:latest")
	r.Push("private:1")
	r.Private("private", "user", "password")
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.HasPrefix(req.URL.Path, "/v2/broken/") && registrytest.Status(http.StatusBadGateway)(w, req) ||
			strings.HasPrefix(req.URL.Path, "/v2/busy/") && registrytest.Status(http.StatusTooManyRequests, "Retry-After", "60")(w, req)
	})
	return fixture{servicetest.Start(t, servicetest.Allow(r)+expand(policy)), r, expand}
}

func (f fixture) pod(images ...string) *corev1.Pod {
	pod := servicetest.Pod(images...)
	for i := range images {
		pod.Spec.Containers[i].Image = f.expand(images[i])
	}
	return pod
}

// about is the message for a problem with the first container; none gives none.
func (f fixture) about(image, problem string) string {
	if problem == "" {
		return ""
	}
	return f.expand(`container "c0", image "` + image + `": ` + problem)
}

// answer is a reply of /validate; Denial is empty if the request is allowed.
type answer struct{ Denial, Warnings string }

func (f fixture) validate(t *testing.T, req *admissionv1.AdmissionRequest) answer {
	t.Helper()
	r := f.Review("/validate", req)
	a := answer{Warnings: strings.Join(r.Warnings, "\n")}
	if r.Result != nil {
		a.Denial = r.Result.Message
	}
	if r.Patch != nil || r.Allowed != (a.Denial == "") || !r.Allowed && (r.Result == nil || r.Result.Code != http.StatusForbidden) {
		t.Errorf("the reply is neither an admission nor a 403 with a message: %+v", r)
	}
	return a
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
