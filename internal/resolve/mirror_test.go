package resolve_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func mirrored(t *testing.T, only bool, options ...func(*service.Options)) (upstream, mirror *registrytest.Registry, p *servicetest.Pinner) {
	t.Helper()
	upstream, mirror = registrytest.New(t), registrytest.New(t)
	return upstream, mirror, servicetest.Start(t, fmt.Sprintf(`
registries:
  allow: [%[1]q]
  hosts:
    - {host: %[1]q, caFile: %[2]q, mirrors: ["https://%[3]s/hub"], mirrorsOnly: %[5]t}
    - {host: %[3]q, caFile: %[4]q}`, upstream.Host, upstream.CAFile, mirror.Host, mirror.CAFile, only), options...)
}

func TestAMirrorAnswersUnderTheUpstreamName(t *testing.T) {
	upstream, mirror, p := mirrored(t, false)
	d := mirror.Push("hub/app:1")
	mirror.Intercept(registrytest.OnManifests(func(_ http.ResponseWriter, req *http.Request) bool {
		if ns := req.FormValue("ns"); ns != upstream.Host {
			t.Errorf("ns is %q", ns)
		}
		return false
	}))
	p.Run(upstream.Image("app:1")).MustRun(t, upstream.Image("app:1@"+d.String()))
	upstream.Expect(t, counts{})
	mirror.Expect(t, cold)
	p.Run(mirror.Image("hub/app:1")).MustBeDenied(t, "RegistryNotAllowed")
}

func TestAMirrorThatCannotAnswerIsPassedOver(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]registrytest.Interceptor{"404": nil, "503": registrytest.Status(http.StatusServiceUnavailable), "hanging": registrytest.Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream, mirror, p := mirrored(t, false)
			mirror.Intercept(fault)
			want := upstream.Pinned("app:1")
			p.Run(upstream.Image("app:1")).MustRun(t, want)
		})
	}
}

func TestMirrorsOnlyNeverAsksTheUpstream(t *testing.T) {
	upstream, mirror, p := mirrored(t, true)
	upstream.Push("app:1")
	p.Run(upstream.Image("app:1")).MustBeDenied(t, "NotFound", mirror.Host)
	mirror.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	p.Run(upstream.Image("app:2")).MustBeDenied(t, "Unavailable", mirror.Host)
	upstream.Expect(t, counts{})
}

func TestAMirrorGetsItsOwnLogin(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.json")
	upstream, mirror, p := mirrored(t, true, func(o *service.Options) { o.DockerConfig = config })
	servicetest.WriteFile(t, config, fmt.Sprintf(`{"auths": {%q: {"username": "up", "password": "1"}, %q: {"username": "mirror", "password": "2"}}}`, upstream.Host, mirror.Host))
	d := mirror.Push("hub/app:1")
	mirror.Private("hub/app", "mirror", "2")
	mirror.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		if user, _, _ := req.BasicAuth(); user == "up" {
			t.Error("the mirror was sent the upstream's login")
		}
		return false
	})
	p.Run(upstream.Image("app:1")).MustRun(t, upstream.Image("app:1@"+d.String()))
}

func TestAMirrorsOutageIsNoViolation(t *testing.T) {
	upstream, mirror, p := mirrored(t, false)
	upstream.Private("app", "only the mirror", "has this")
	want, only := upstream.Image("app:1@"+mirror.Push("hub/app:1").String()), upstream.Image("only:1@"+mirror.Push("hub/only:1").String())
	p.Run(upstream.Image("app:1"), upstream.Image("only:1")).MustRun(t, want)
	mirror.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	p.Advance(time.Minute)
	p.Run(upstream.Image("app:1")).MustRun(t, want).MustWarn(t, "stale", mirror.Host)
	if reply := p.Do(http.MethodGet, "/v1/resolve?image="+upstream.Image("only:1"), nil); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("the resolve API answered %d: %s", reply.Status, reply.Body)
	}
	p.Run(upstream.Image("only:1")).MustRun(t, only)
	p.Run(upstream.Image("app:2")).MustBeDenied(t, "Unavailable", mirror.Host)
	p.Run(upstream.Image("typo:1")).MustBeDenied(t, "NotFound")
}
