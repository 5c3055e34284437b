package server_test

import (
	"net/http"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/service"
)

func TestRoutesOfEachPort(t *testing.T) {
	const (
		probes    = "GET /healthz, GET /readyz"
		admission = "POST /mutate, POST /validate, POST /, POST /image_policy"
		api       = "GET /v1/resolve, POST /v1/resolve, GET /v1/policy, GET /openapi.json"
		metrics   = "GET /metrics"
	)
	join := func(routes ...string) string { return strings.Join(routes, ", ") }
	together, apart := start(t, ""), start(t, "", func(o *service.Options) { o.APIListen = "127.0.0.1:0" })
	for _, c := range []struct {
		f    fixture
		port service.Port
		want string
	}{
		{together, service.MainPort, join(probes, admission, api)},
		{together, service.OpsPort, join(probes, metrics)},
		{apart, service.MainPort, join(probes, admission)},
		{apart, service.APIPort, join(probes, api)},
	} {
		var served []string
		for route := range strings.SplitSeq(join(probes, admission, api, metrics), ", ") {
			if method, path, _ := strings.Cut(route, " "); c.f.Do(method, c.f.URL(c.port)+path, nil).Status != http.StatusNotFound {
				served = append(served, route)
			}
		}
		equal(t, "--"+string(c.port), join(served...), c.want)
	}
}

func TestWrongRouteOrMethod(t *testing.T) {
	f := start(t, "")
	isProblem(t, f.Do(http.MethodPost, "/mutate/", nil), http.StatusNotFound, "BadRequest", "this port has no such route")
	isProblem(t, f.Do(http.MethodGet, "/mutate", nil), http.StatusMethodNotAllowed, "BadRequest", "this route takes POST")
}

func TestDrainingServerIsNotReadyButAnswers(t *testing.T) {
	f := start(t, "")
	equal(t, "/readyz before", f.Do(http.MethodGet, "/readyz", nil).Status, http.StatusOK)
	f.Drain()
	equal(t, "/readyz", f.Do(http.MethodGet, "/readyz", nil).Status, http.StatusServiceUnavailable)
	equal(t, "/healthz", f.Do(http.MethodGet, "/healthz", nil).Status, http.StatusOK)
	equal(t, "/validate", f.Do(http.MethodPost, "/validate", f.podReview("REG/app:1")).Status, http.StatusOK)
}
