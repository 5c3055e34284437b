package cloud

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"testing"
	"time"

	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	googleRegistry = "europe-west1-docker.pkg.dev"
	googleToken    = "google-" + secret
	googleGrant    = `{"access_token":"` + googleToken + `","token_type":"Bearer","expires_in":3600}`
	metadataPath   = "/computeMetadata/v1/instance/service-accounts/default/token"
	googleSTS      = "sts.googleapis.com/v1/token"
	googleOAuth    = "oauth2.googleapis.com/token"
)

func newGKE(t *testing.T) (*world, credentials.Cloud) {
	t.Helper()
	w := newWorld(t, "sts.googleapis.com", "oauth2.googleapis.com")
	w.handle(w.plain+metadataPath, func(rw http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Metadata-Flavor") != "Google" {
			t.Errorf("the metadata server got the headers %v", req.Header)
		}
		answer(200, googleGrant)(rw, req)
	})
	return w, &gcp{web: w.transport, direct: w.transport}
}

func newGoogleFederation(t *testing.T) (*world, credentials.Cloud) {
	t.Helper()
	w, cloud := newGKE(t)
	t.Setenv(googleFileVariable, writeFile(t, fmt.Sprintf(`{"type":"external_account","audience":"pool","token_url":%q,
		"subject_token_type":"urn:ietf:params:oauth:token-type:jwt","credential_source":{"file":%q}}`, "https://"+googleSTS, writeFile(t, podToken))))
	w.handle(googleSTS, func(rw http.ResponseWriter, req *http.Request) {
		w.expectForm(req, "subject_token", podToken, "audience", "pool", "scope", googleScope)
		answer(200, googleGrant)(rw, req)
	})
	return w, cloud
}

func newGoogleKey(t *testing.T) (*world, credentials.Cloud) {
	t.Helper()
	w, cloud := newGKE(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	t.Setenv(googleFileVariable, writeFile(t, fmt.Sprintf(`{"type":"service_account","client_email":"pinner@example.test","private_key":%q}`,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))))
	w.handle(googleOAuth, answer(200, googleGrant))
	return w, cloud
}

func TestGoogleLogin(t *testing.T) {
	for name, c := range map[string]struct {
		start setUp
		route string
	}{
		"metadata server": {newGKE, metadataPath},
		"federation":      {newGoogleFederation, googleSTS},
		"key":             {newGoogleKey, googleOAuth},
	} {
		t.Run(name, func(t *testing.T) {
			w, cloud := c.start(t)
			mustLogin(t, cloud, googleRegistry, "oauth2accesstoken", googleToken, 30*time.Minute)
			w.expect(w.route(c.route))
		})
	}
}

func TestGoogleForgetsRefusals(t *testing.T) {
	w, cloud := newGKE(t)
	const step = "getting a token from Google's metadata server: "
	for _, c := range []struct {
		handler http.HandlerFunc
		want    string
	}{
		{answer(403, secret), step + w.plain + " answered HTTP 403"},
		{answer(200, secret), step + "no usable token was obtained"},
		{answer(200, `{"expires_in":3600}`), step + "no usable token was obtained"},
		{answer(200, `{"access_token":"`+secret+`"}`), errExpired.Error()},
	} {
		w.handle(w.plain+metadataPath, c.handler)
		mustFail(t, cloud, googleRegistry, c.want)
	}
	w.handle(w.plain+metadataPath, answer(200, `{"access_token":"short","expires_in":240}`))
	mustLogin(t, cloud, googleRegistry, "oauth2accesstoken", "short", 2*time.Minute)
}

func TestGoogleFileThatFailsIsNotReplacedByTheNodesIdentity(t *testing.T) {
	w, cloud := newGoogleFederation(t)
	w.handle(googleSTS, answer(400, `{"error":"invalid_grant","error_description":"`+podToken+`"}`))
	mustFail(t, cloud, googleRegistry, "getting a token with GOOGLE_APPLICATION_CREDENTIALS: sts.googleapis.com answered HTTP 400")
	for _, content := range []string{secret, `{"type":"authorized_user"}`} {
		t.Setenv(googleFileVariable, writeFile(t, content))
		mustFail(t, cloud, googleRegistry, "GOOGLE_APPLICATION_CREDENTIALS must name a JSON file of type external_account or service_account")
	}
	absent := t.TempDir() + "/absent"
	t.Setenv(googleFileVariable, absent)
	mustFail(t, cloud, googleRegistry, "reading GOOGLE_APPLICATION_CREDENTIALS: open "+absent+": no such file or directory")
	w.expect(googleSTS)
}
