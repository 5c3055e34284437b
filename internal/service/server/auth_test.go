package server_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/service/server"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	servicetest.WriteFile(t, path, content)
	return path
}

func withTokens(t *testing.T, content string) func(*service.Options) {
	t.Helper()
	return func(o *service.Options) { o.APITokenFile = tempFile(t, content) }
}

func TestTokensCloseTheAPIAlone(t *testing.T) {
	f := start(t, "", withTokens(t, "\ufefffirst\r\n\r\n# retired\r\n  second  "))
	for header, opens := range map[string]bool{
		"Bearer first": true, "bearer  second": true,
		"": false, "Bearer": false, "first": false, "Basic first": false, "Bearer firs": false, "Bearer First": false, "Bearer # retired": false,
	} {
		for _, reply := range []servicetest.Reply{
			f.get(t, "image=REG/app:1", "Authorization", header),
			f.call(t, http.MethodPost, "/v1/resolve", batchOf(1), "Authorization", header),
			f.call(t, http.MethodGet, "/v1/policy", "", "Authorization", header),
		} {
			if opens {
				equal(t, header, reply.Status, http.StatusOK)
				continue
			}
			isProblem(t, reply, http.StatusUnauthorized, "Unauthenticated", "send one of the server's tokens, or a Kubernetes token for the audience pinner.dev, as Authorization: Bearer TOKEN")
			equal(t, "challenge", reply.Header.Get("WWW-Authenticate"), `Bearer realm="pinner"`)
		}
		equal(t, header+": asked the registry", f.registry.Counts().Total() > 0, opens)
	}
	equal(t, "/openapi.json", f.Do(http.MethodGet, "/openapi.json", nil).Status, http.StatusOK)
	equal(t, "/validate", f.Do(http.MethodPost, "/validate", f.podReview("REG/app:1")).Status, http.StatusOK)
}

func TestUnusableTokenFileIsRefused(t *testing.T) {
	const notAToken = "a token holds a space or a character that is not ASCII; write one token a line"
	for text, want := range map[string]string{
		"":                   "the file holds no token",
		"# none yet\n\n":     "the file holds no token",
		"good\n\nsecret # a": "line 3: " + notAToken,
		"sécret":             "line 1: " + notAToken,
	} {
		_, err := server.ParseTokens(text)
		equal(t, text, fmt.Sprint(err), want)
	}
}

func TestOwnLoginsAreLentOnlyWithTokens(t *testing.T) {
	r := registrytest.New(t)
	logins := func(o *service.Options) {
		o.DockerConfig = tempFile(t, fmt.Sprintf(`{"auths":{%q:{"username":"user","password":"password"}}}`, r.Host))
	}
	open := startWith(t, r, "", logins)
	pinned := open.expand("REG/private:1@DIGEST")
	equal(t, "admission, which fills the cache", open.Admit(servicetest.Pod(r.Image("private:1"))).Image(), pinned)
	for _, options := range []string{"&maxAge=1h", ""} {
		isProblem(t, open.get(t, "image=REG/private:1"+options), http.StatusBadGateway, "Unauthorized", open.expand(`image "REG/private:1": `+unauthorized))
	}
	closed := startWith(t, r, "", logins, withTokens(t, "token"))
	equal(t, "with a token", decode[api.Result](t, closed.get(t, "image=REG/private:1", "Authorization", "Bearer token")).Pinned, pinned)
}

func TestClientCAClosesTheAdmissionRoutesAlone(t *testing.T) {
	own, other := t.TempDir(), t.TempDir()
	for _, dir := range []string{own, other} {
		if _, err := certs.WriteFolder(dir, []string{"127.0.0.1"}, time.Hour, false); err != nil {
			t.Fatal(err)
		}
	}
	f := start(t, "", func(o *service.Options) {
		o.Cert, o.Key, o.ClientCA = filepath.Join(own, "tls.crt"), filepath.Join(own, "tls.key"), filepath.Join(own, "ca.crt")
	})
	bundle, err := os.ReadFile(filepath.Join(own, "ca.crt"))
	if err != nil {
		t.Fatal(err)
	}
	roots, err := certs.Pool(bundle)
	if err != nil {
		t.Fatal(err)
	}
	// present sends the certificate even if the server asks for another CA's.
	present := func(name string) {
		f.Client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
			RootCAs: roots, MinVersion: tls.VersionTLS12,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				if name == "" {
					return new(tls.Certificate), nil
				}
				certificate, err := tls.LoadX509KeyPair(name+".crt", name+".key")
				return &certificate, err
			},
		}}}
	}

	present(filepath.Join(own, "client"))
	equal(t, "with a certificate", f.Admit(servicetest.Pod(f.expand("REG/app:1"))).Image(), f.expand("REG/app:1@DIGEST"))

	present("")
	for _, route := range []string{"/mutate", "/validate", "/", "/image_policy"} {
		isProblem(t, f.Do(http.MethodPost, route, f.podReview("REG/app:1")), http.StatusUnauthorized, "Unauthenticated",
			"this route needs a client certificate signed by --client-ca")
	}
	equal(t, "/readyz", f.Do(http.MethodGet, "/readyz", nil).Status, http.StatusOK)
	equal(t, "/v1/resolve", f.get(t, "image=REG/app:1").Status, http.StatusOK)

	for _, name := range []string{filepath.Join(other, "client"), filepath.Join(own, "tls")} {
		present(name)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, f.URL(service.MainPort)+"/validate", strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		if resp, err := f.Client.Do(req); err == nil {
			resp.Body.Close()
			t.Errorf("%s.crt got past the handshake, to %s", name, resp.Status)
		}
	}
}
