package server_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

const given = "sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

// What the requester reads about the images of a fixture.
const (
	foreign      = `RegistryNotAllowed: Images from a non whitelisted registry are not allowed; use an allowed registry, or have foreign.example/app added to registries.allow`
	latest       = `ForbiddenTag: Images using latest tag are not allowed (no tag means latest); use a version tag or a digest`
	missing      = `NotFound: registry REG has no app:2; check the spelling, or push it first`
	unauthorized = `Unauthorized: registry REG wants a login for private, or has no such repository; check the name, or add a pull secret or a login`
	unavailable  = `Unavailable: registry REG answered HTTP 502; try again, or add mirrors under registries.hosts`
)

// fixture is a pinner that allows one registry. That has app:1, app:latest and
// private:1, and fails for the repositories broken and busy.
type fixture struct {
	*servicetest.Pinner
	registry *registrytest.Registry
	// expand replaces REG with the registry's host, and DIGEST with that of its images.
	expand func(string) string
}

const indexType = "application/vnd.oci.image.index.v1+json"

func start(t *testing.T, policy string, options ...func(*service.Options)) fixture {
	t.Helper()
	return startWith(t, registrytest.New(t), policy, options...)
}

func startWith(t *testing.T, r *registrytest.Registry, policy string, options ...func(*service.Options)) fixture {
	t.Helper()
	var digest string
	for _, name := range []string{"app:1", "app:latest", "private:1"} {
		digest = r.PushRaw(name, indexType, []byte(`{"schemaVersion":2,"manifests":[]}`)).String()
	}
	r.Private("private", "user", "password")
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.HasPrefix(req.URL.Path, "/v2/broken/") && registrytest.Status(http.StatusBadGateway)(w, req) ||
			strings.HasPrefix(req.URL.Path, "/v2/busy/") && registrytest.Status(http.StatusTooManyRequests, "Retry-After", "60")(w, req)
	})
	expand := strings.NewReplacer("REG", r.Host, "DIGEST", digest).Replace
	return fixture{servicetest.Start(t, servicetest.Allow(r)+expand(policy), options...), r, expand}
}

func (f fixture) podReview(image string) []byte {
	return servicetest.Encode(servicetest.Create(servicetest.Pod(f.expand(image))))
}

func decode[T any](t *testing.T, reply servicetest.Reply) T {
	t.Helper()
	var value T
	if err := json.Unmarshal(reply.Body, &value); err != nil {
		t.Fatalf("HTTP %d, %s: %v", reply.Status, reply.Body, err)
	}
	return value
}

// isProblem checks an RFC 9457 reply. A detail that ends in "..." is a prefix,
// for messages that go on in a library's words.
func isProblem(t *testing.T, reply servicetest.Reply, status int, reason, detail string) {
	t.Helper()
	got := decode[api.Problem](t, reply)
	if prefix, open := strings.CutSuffix(detail, "..."); open && strings.HasPrefix(got.Detail, prefix) {
		detail = got.Detail
	}
	equal(t, "status", reply.Status, status)
	equal(t, "Content-Type", reply.Header.Get("Content-Type"), "application/problem+json")
	equal(t, "problem", got, api.Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Reason: reason, Detail: detail, Image: got.Image, Findings: got.Findings})
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
