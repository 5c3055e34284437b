package registry_test

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// refusal answers as a registry does, with a list of errors.
func refusal(status int, code string) registrytest.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, fmt.Sprintf(`{"errors":[{"code":%q,"message":%q}]}`, code, registrytest.ErrorBody), status)
		return true
	}
}

func toPlainHTTP(w http.ResponseWriter, req *http.Request) bool {
	return registrytest.Status(http.StatusTemporaryRedirect, "Location", "http://"+req.Host+"/")(w, req)
}

func TestEachFailureHasItsMessageAndNextStep(t *testing.T) {
	for name, c := range map[string]struct {
		fault registrytest.Interceptor
		host  string
		noCA  bool
		want  string
	}{
		"401":               {fault: registrytest.Status(401), want: "Unauthorized: registry HOST wants a login for app, or has no such repository; check the name, or add a pull secret or a login"},
		"412":               {fault: registrytest.OnManifests(refusal(412, "PROJECTPOLICYVIOLATION")), want: "Unauthorized: registry HOST refuses app:1 by its own policy; see the project's settings there, or use another build (its error code is PROJECTPOLICYVIOLATION)"},
		"an error code":     {fault: registrytest.OnManifests(refusal(404, "NAME_UNKNOWN")), want: "push it first (its error code is NAME_UNKNOWN)"},
		"text for a code":   {fault: registrytest.OnManifests(refusal(404, registrytest.ErrorBody)), want: "NotFound"},
		"404 to everything": {fault: registrytest.Status(404), want: "Unavailable: HOST answers 404 to everything, also to /v2/"},
		"404":               {fault: registrytest.OnManifests(registrytest.Status(404)), want: "NotFound: registry HOST has no app:1; check the spelling, or push it first"},
		"429":               {fault: registrytest.Status(429, "Retry-After", "60"), want: "RateLimited: registry HOST is limiting requests made with no login; wait, use a login with more quota, or add mirrors under registries.hosts"},
		"500":               {fault: registrytest.Status(500), want: "Unavailable: registry HOST answered HTTP 500; try again, or add mirrors under registries.hosts"},
		"no DNS":            {host: "registry.invalid", want: "Unavailable: registry HOST cannot be found in DNS; check the spelling, or, if nodes reach it through a mirror or a proxy, set mirrors under registries.hosts or HTTPS_PROXY"},
		"bad certificate":   {noCA: true, want: "Unavailable: registry HOST has a certificate from an unknown authority; set caFile under registries.hosts"},
		"redirect loop":     {fault: registrytest.OnManifests(registrytest.Status(307, "Location", "/v2/app/manifests/1")), want: "Unavailable: registry HOST redirected more than 8 times; check its configuration"},
		"downgrade":         {fault: registrytest.OnManifests(toPlainHTTP), want: "Unavailable: registry HOST sent pinner to plain HTTP; correct its external URL, or set plainHTTP under registries.hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := registrytest.New(t)
			r.Intercept(c.fault)
			host, policy := cmp.Or(c.host, r.Host), servicetest.Allow(r)
			if c.host != "" || c.noCA {
				policy = fmt.Sprintf("registries: {allow: [%q]}", host)
			}
			p := servicetest.Start(t, policy)
			message := p.Review("/validate", servicetest.Create(servicetest.Pod(host+"/app:1"))).Result.Message
			if !strings.Contains(message, strings.ReplaceAll(c.want, "HOST", host)) || strings.Contains(message, registrytest.ErrorBody) {
				t.Errorf("got %s\nwant %s", message, c.want)
			}
		})
	}
}

func TestRetryAfterHoldsBackOneLoginAtOneHost(t *testing.T) {
	r, other, clock := registrytest.New(t), registrytest.New(t), servicetest.NewClock()
	config := filepath.Join(t.TempDir(), "config.json")
	servicetest.WriteFile(t, config, fmt.Sprintf(`{"auths": {"%s/paid": {"username": "u", "password": "p"}}}`, r.Host))
	p := servicetest.Start(t, servicetest.Allow(r, other), clock.Install, func(o *service.Options) { o.DockerConfig = config })
	app, paid, elsewhere := r.Pinned("app:1"), r.Pinned("paid:1"), other.Pinned("app:1")
	r.Intercept(registrytest.OnManifests(registrytest.Status(http.StatusTooManyRequests, "Retry-After", "120")))
	p.Run(r.Image("app:1")).MustBeDenied(t, "RateLimited", "next try in 2m0s")
	r.Expect(t, counts{Pings: 1, Tokens: 1, Heads: 1}) // and no GET

	r.Intercept(nil)
	clock.Advance(119 * time.Second)
	p.Run(r.Image("app:1"), r.Image("else:1")).MustBeDenied(t, "RateLimited", "next try in 1s")
	p.Do(http.MethodGet, "/v1/resolve?image="+r.Image("app:1"), nil)
	r.Expect(t, counts{})
	p.Run(r.Image("paid:1")).MustRun(t, paid)
	p.Run(other.Image("app:1")).MustRun(t, elsewhere)
	clock.Advance(time.Second)
	p.Run(r.Image("app:1")).MustRun(t, app)
}

func TestASilentRegistryTimesOut(t *testing.T) {
	inBubble(t, registry.Options{Timeout: time.Second}, func(b *bubble) {
		b.Intercept(registrytest.Hang)
		b.mustFail("app:1", "Unavailable: registry "+b.Host+" did not answer within 1s; try again, and check egress rules, HTTPS_PROXY or mirrors under registries.hosts")
	})
}

func TestAFailingRegistryIsCutOffForAWhile(t *testing.T) {
	inBubble(t, registry.Options{}, func(b *bubble) {
		first, second := b.Push("app:1"), b.Push("app:2")
		b.Intercept(registrytest.Status(http.StatusServiceUnavailable))
		for range 20 {
			b.mustFail("app:1", "Unavailable", "HTTP 503")
		}
		b.Expect(b.t, counts{Pings: 3})
		b.Intercept(nil)
		b.mustFail("app:1", "it is tried only every 5s")
		time.Sleep(registry.CutOffFor)
		b.Intercept(registrytest.Delay(10 * time.Millisecond)) // so that one lookup finds the other's probe under way
		var lookups sync.WaitGroup
		lookups.Go(func() { b.mustFind("app:1", first) })
		lookups.Go(func() { b.mustFind("app:2", second) })
		lookups.Wait()
	})
}

// Each lookup needs a token and a HEAD, and so gets a 429 between them. Only the
// answers that the route reports keep those from adding up to a limit that never lifts.
func TestAPatientCallerFinishesAtOneRequestASecond(t *testing.T) {
	inBubble(t, registry.Options{Patient: true}, func(b *bubble) {
		limit, tooMany := rate.NewLimiter(1, 1), registrytest.Status(http.StatusTooManyRequests)
		b.Intercept(func(w http.ResponseWriter, req *http.Request) bool { return !limit.Allow() && tooMany(w, req) })
		var lookups sync.WaitGroup
		for i := range 200 {
			name := fmt.Sprintf("app%d:1", i)
			want := b.Push(name)
			lookups.Go(func() { b.mustFind(name, want) })
		}
		lookups.Wait()

		b.Intercept(tooMany)
		b.Counts()
		b.mustFail("app:1", "RateLimited")
		b.Expect(b.t, counts{Tokens: 10})
	})
}

func TestBrokenRepositoriesAreCutOffAlone(t *testing.T) {
	r, clock := registrytest.New(t), servicetest.NewClock()
	p := servicetest.Start(t, servicetest.Allow(r), clock.Install)
	r.Intercept(registrytest.OnManifests(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.Contains(req.URL.Path, "/broken") && registrytest.Status(http.StatusBadGateway)(w, req)
	}))
	for _, name := range []string{"broken:1", "broken-too:1"} {
		for range 3 {
			p.Run(r.Image(name))
		}
		p.Run(r.Image(name)).MustBeDenied(t, "it is tried only every 5s")
	}
	want := r.Pinned("app:1")
	p.Run(r.Image("app:1")).MustRun(t, want)
}

func TestOneFailedRequestCountsOnce(t *testing.T) {
	inBubble(t, registry.Options{}, func(b *bubble) {
		b.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
			if req.URL.Path != "/token" {
				return false
			}
			time.Sleep(200 * time.Millisecond) // so that the lookups share it
			w.WriteHeader(http.StatusBadGateway)
			return true
		})
		var lookups sync.WaitGroup
		for i := range 8 {
			lookups.Go(func() { b.mustFail(fmt.Sprint("app:", i+2), "HTTP 502") })
		}
		lookups.Wait()
		b.Intercept(nil)
		b.mustFind("app:1", b.Push("app:1"))
	})
}

func TestPlainHTTPIsOptIn(t *testing.T) {
	r := registrytest.New(t)
	d := r.Push("app:1")
	var served atomic.Int32
	plain := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		served.Add(1)
		claimIndex(d.String())(w, req)
	}))
	plain.Config.ErrorLog = log.New(io.Discard, "", 0)
	plain.Start()
	defer plain.Close()
	host := plain.Listener.Addr().String()
	servicetest.Start(t, fmt.Sprintf("registries: {allow: [%q]}", host)).Run(host+"/app:1").MustBeDenied(t, "does not speak TLS", "set plainHTTP")
	if served.Load() != 0 {
		t.Error("plain HTTP was tried unasked")
	}
	p := servicetest.Start(t, fmt.Sprintf("registries: {allow: [%[1]q], hosts: [{host: %[1]q, plainHTTP: true}]}", host))
	p.Run(host+"/app:1").MustRun(t, host+"/app:1@"+d.String())
}

func TestAProxyCarriesLookups(t *testing.T) {
	r := registrytest.New(t, "registry.example")
	d := r.Push("app:1")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodConnect || req.Host != "registry.example:443" {
			t.Errorf("the proxy got %s %s", req.Method, req.Host)
		}
		upstream, dialErr := new(net.Dialer).DialContext(t.Context(), "tcp", r.Host)
		client, _, err := http.NewResponseController(w).Hijack()
		if err := cmp.Or(dialErr, err); err != nil {
			t.Error(err)
			return
		}
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client) }()
		_, _ = io.Copy(client, upstream)
		_ = client.Close()
	}))
	defer proxy.Close()
	policy := fmt.Sprintf("registries: {allow: [registry.example], hosts: [{host: registry.example, caFile: %q}]}", r.CAFile)
	p := servicetest.Start(t, policy, func(o *service.Options) {
		o.Registry.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})
	})
	p.Run("registry.example/app:1").MustRun(t, "registry.example/app:1@"+d.String())
}
