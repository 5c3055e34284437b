package service_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func allowing(host string) string { return "registries: {allow: [" + host + "]}\n" }

// admits needs no lookup, since its image has a digest.
func admits(p *servicetest.Pinner, host string) bool {
	return p.Run(host + "/app@sha256:" + strings.Repeat("a", 64)).Allowed
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func awaitFailing(t *testing.T, p *servicetest.Pinner, file string, want float64) {
	t.Helper()
	servicetest.Eventually(t, fmt.Sprintf("pinner_reload_failing of %s to be %v", file, want), func() bool {
		return p.Metric("pinner_reload_failing", fmt.Sprintf("file=%q", file)) == want
	})
}

func awaitLog(t *testing.T, p *servicetest.Pinner, text string) {
	t.Helper()
	servicetest.Eventually(t, text+" in the log", func() bool { return strings.Contains(p.Log.String(), text) })
}

func TestAFolderOfPoliciesReloadsAsOne(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) { servicetest.WriteFile(t, filepath.Join(dir, name), content) }
	write("a.yaml", allowing("a.example")+"requireDigest: true")
	write("README.md", "no policy")
	p := servicetest.Start(t, "", func(o *service.Options) { o.Config = []string{dir} })

	write("b.YML", allowing("b.example")+"namespaces: [{match: [x]}, {match: [x]}]")
	awaitLog(t, p, "namespaces[1] never applies")
	write("c.yaml", allowing("c.example")+"requireDigest: false")
	awaitFailing(t, p, "policy", 1)
	if !admits(p, "a.example") || !admits(p, "b.example") || admits(p, "c.example") {
		t.Error("the policy is not that of the first two files")
	}
	must(t, os.Remove(filepath.Join(dir, "a.yaml")))
	servicetest.Eventually(t, "the last two files", func() bool { return admits(p, "c.example") && !admits(p, "a.example") })
}

func TestPolicyReloads(t *testing.T) {
	for name, write := range map[string]func(t *testing.T, path, content string){
		"rename":   func(t *testing.T, path, content string) { servicetest.WriteFile(t, path, content) },
		"in place": func(t *testing.T, path, content string) { must(t, os.WriteFile(path, []byte(content), 0o600)) },
		"ConfigMap": func(t *testing.T, path, content string) {
			dir, name := filepath.Split(path)
			old, _ := filepath.EvalSymlinks(dir + "..data")
			next, err := os.MkdirTemp(dir, "..version")
			must(t, err, os.WriteFile(filepath.Join(next, name), []byte(content), 0o600),
				os.Symlink(filepath.Base(next), dir+"..data_tmp"), os.Rename(dir+"..data_tmp", dir+"..data"))
			if old == "" {
				must(t, os.Symlink("..data/"+name, path))
			} else {
				must(t, os.RemoveAll(old))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "policy.yaml")
			write(t, path, allowing("a.example"))
			p := servicetest.Start(t, "", func(o *service.Options) { o.Config = []string{path} })
			for _, host := range []string{"b.example", "c.example"} {
				write(t, path, allowing(host))
				servicetest.Eventually(t, host, func() bool { return admits(p, host) })
			}
			if admits(p, "a.example") {
				t.Error("the first policy still applies")
			}
		})
	}
}

func TestBadPolicyLeavesTheOldInForce(t *testing.T) {
	for _, c := range []struct{ name, content, logged string }{
		{"broken", "registries: {allow: [b.example", "yaml: line"},
		{"unknown key", "registries: {alow: [b.example]}", "unknown key"},
		{"empty", "", "the file is empty"},
		{"empty allow-list", allowing(""), "no registry is allowed"},
		{"deleted", "", "no such file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := servicetest.Start(t, allowing("a.example"))
			if c.name == "deleted" {
				must(t, os.Remove(p.PolicyFile))
			} else {
				servicetest.WriteFile(t, p.PolicyFile, c.content)
			}
			awaitFailing(t, p, "policy", 1)
			if log := p.Log.String(); !admits(p, "a.example") || admits(p, "b.example") || strings.Count(log, "level=ERROR") != 1 || !strings.Contains(log, c.logged) {
				t.Errorf("want the old policy, and one error with %q in\n%s", c.logged, log)
			}
			servicetest.WriteFile(t, p.PolicyFile, allowing("b.example"))
			awaitFailing(t, p, "policy", 0)
			if !admits(p, "b.example") {
				t.Error("the mended policy does not apply")
			}
		})
	}
}

func TestPolicyWaitsForItsCAFile(t *testing.T) {
	r, p := registrytest.New(t), servicetest.Start(t, allowing("a.example"))
	servicetest.WriteFile(t, p.PolicyFile, fmt.Sprintf("registries: {allow: [%q], hosts: [{host: %[1]q, caFile: ca.pem}]}", r.Host))
	awaitFailing(t, p, "policy", 1)
	must(t, os.Rename(r.CAFile, filepath.Join(filepath.Dir(p.PolicyFile), "ca.pem")))
	awaitFailing(t, p, "policy", 0)
	pinned := r.Pinned("app:1")
	p.Run(r.Image("app:1")).MustRun(t, pinned)
}

func TestEmptyPolicyBesideAllow(t *testing.T) {
	allow, err := image.ParsePatterns("a.example")
	must(t, err)
	p := servicetest.Start(t, "", func(o *service.Options) { o.Allow = allow })
	servicetest.WriteFile(t, p.PolicyFile, "# a comment\n")
	awaitLog(t, p, "msg=reloaded")
	servicetest.WriteFile(t, p.PolicyFile, allowing("b.example"))
	servicetest.Eventually(t, "b.example", func() bool { return admits(p, "b.example") })
	servicetest.WriteFile(t, p.PolicyFile, "")
	awaitFailing(t, p, "policy", 1)
	if !admits(p, "a.example") || !admits(p, "b.example") {
		t.Error("the allow-list has shrunk")
	}
	if p.Close(); strings.Count(p.Journal.String(), `"kind":"policy"`) != 2 {
		t.Errorf("want a record for each of two revisions in\n%s", p.Journal)
	}
}

func TestRequestKeepsThePolicyThatItBeganWith(t *testing.T) {
	r := registrytest.New(t)
	r.Push("app:1")
	entered, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(entered)
		<-release
	})
	r.Intercept(func(http.ResponseWriter, *http.Request) bool {
		hold()
		return false
	})
	p := servicetest.Start(t, servicetest.Allow(r))
	req := servicetest.Create(servicetest.Pod(r.Image("app:1")))
	var slow sync.WaitGroup
	slow.Go(func() { p.Review("/validate", req) })
	<-entered
	servicetest.WriteFile(t, p.PolicyFile, servicetest.Allow(r)+"requireDigest: true")
	awaitLog(t, p, "msg=reloaded")
	close(release)
	slow.Wait()
	p.Review("/validate", req)

	records := p.Records()
	if len(records) != 4 {
		t.Fatalf("want two policies and two decisions in\n%s", p.Journal)
	}
	for i, allowed := range []bool{true, false} {
		if d := records[2+i]; d.Allowed != allowed || string(d.PolicyRevision) != records[i].Revision {
			t.Errorf("want allowed %t under %s, got %+v", allowed, records[i].Revision, d.Decision)
		}
	}
}

func TestTokensReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	servicetest.WriteFile(t, path, "first\n")
	p := servicetest.Start(t, allowing("a.example"), func(o *service.Options) { o.APITokenFile = path })
	expect := func(want string) {
		t.Helper()
		for _, token := range []string{"first", "second", ""} {
			if status := p.Do(http.MethodGet, "/v1/policy", nil, "Authorization", "Bearer "+token).Status; (status == http.StatusOK) != (token == want) {
				t.Errorf("%q gets %d while the token is %q", token, status, want)
			}
		}
	}
	servicetest.WriteFile(t, path, "")
	awaitFailing(t, p, "api-tokens", 1)
	expect("first")
	servicetest.WriteFile(t, path, "second\n")
	awaitFailing(t, p, "api-tokens", 0)
	expect("second")
}

func TestCertificatesReload(t *testing.T) {
	now, dir := time.Now(), t.TempDir()
	issue := func(pair certs.Pair, err error) certs.Pair {
		must(t, err)
		return pair
	}
	ca, otherCA := issue(certs.NewAuthority(now, 9*time.Hour)), issue(certs.NewAuthority(now, time.Hour))
	first := issue(certs.NewServer(ca, []string{"127.0.0.1"}, now, time.Hour))
	second := issue(certs.NewServer(ca, []string{"127.0.0.1"}, now, 2*time.Hour))
	write := func(name string, content []byte) string {
		servicetest.WriteFile(t, filepath.Join(dir, name), string(content))
		return filepath.Join(dir, name)
	}
	p := servicetest.Start(t, allowing("a.example"), func(o *service.Options) {
		o.Cert, o.Key, o.ClientCA = write("tls.crt", first.Cert), write("tls.key", first.Key), write("ca.crt", otherCA.Cert)
	})
	roots, err := certs.Pool(ca.Cert)
	client, clientErr := issue(certs.NewClient(ca, "apiserver", now, time.Hour)).Parse()
	must(t, err, clientErr)
	var served time.Time
	p.Client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		RootCAs: roots, Certificates: []tls.Certificate{*client},
		VerifyConnection: func(state tls.ConnectionState) error {
			served = state.PeerCertificates[0].NotAfter
			return nil
		},
	}}}
	expect := func(lifetime time.Duration) {
		t.Helper()
		p.Do(http.MethodGet, "/healthz", nil)
		want, exported := now.Add(lifetime).Unix(), int64(p.Metric("pinner_certificate_expiry_timestamp_seconds"))
		if served.Unix() != want || exported != want {
			t.Errorf("the certificate ends at %d and its metric at %d, want %d", served.Unix(), exported, want)
		}
	}
	write("tls.crt", second.Cert)
	awaitFailing(t, p, "certificate", 1)
	expect(time.Hour)
	write("tls.key", second.Key[:len(second.Key)/2])
	awaitLog(t, p, "PEM data in key input")
	expect(time.Hour)
	write("tls.key", second.Key)
	awaitFailing(t, p, "certificate", 0)
	expect(2 * time.Hour)

	write("ca.crt", nil)
	awaitFailing(t, p, "client-ca", 1)
	if status := p.Do(http.MethodPost, "/validate", nil).Status; status != http.StatusUnauthorized {
		t.Errorf("a client of another CA gets %d", status)
	}
	write("ca.crt", ca.Cert)
	awaitFailing(t, p, "client-ca", 0)
	if !admits(p, "a.example") {
		t.Error("the new client CA does not apply")
	}
}
