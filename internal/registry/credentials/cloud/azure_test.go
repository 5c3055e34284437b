package cloud

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	acrRegistry   = "team.azurecr.io"
	otherACR      = "other.azurecr.io"
	regionalACR   = "team.eastus2.geo.azurecr.io"
	acrExchange   = acrRegistry + "/oauth2/exchange"
	acrPassword   = "acr-" + secret
	entraHost     = "login.microsoftonline.com"
	entraMetadata = entraHost + "/tenant/v2.0/.well-known/openid-configuration"
	entraGrant    = entraHost + "/tenant/oauth2/v2.0/token"
)

func newAzure(t *testing.T) (*world, credentials.Cloud) {
	t.Helper()
	w := newWorld(t, entraHost, acrRegistry, otherACR, regionalACR)
	t.Setenv("AZURE_TENANT_ID", "tenant")
	t.Setenv("AZURE_CLIENT_ID", "client")
	t.Setenv(azureFileVariable, writeFile(t, podToken))
	w.handle(entraMetadata, answer(200, fmt.Sprintf(
		`{"token_endpoint":"https://%s","authorization_endpoint":"https://%[2]s/tenant/oauth2/v2.0/authorize","issuer":"https://%[2]s/tenant/v2.0"}`,
		entraGrant, entraHost)))
	w.handle(entraGrant, func(rw http.ResponseWriter, req *http.Request) {
		w.expectForm(req, "client_id", "client", "client_assertion", podToken)
		if scope := req.PostFormValue("scope"); !slices.Contains(strings.Fields(scope), "https://containerregistry.azure.net/.default") {
			t.Errorf("Entra was asked for the scope %q", scope)
		}
		answer(200, `{"access_token":"entra-`+secret+`","token_type":"Bearer","expires_in":3600}`)(rw, req)
	})
	w.handle(acrExchange, func(rw http.ResponseWriter, req *http.Request) {
		w.expectForm(req, "grant_type", "access_token", "service", acrRegistry, "access_token", "entra-"+secret)
		answer(200, `{"refresh_token":"`+acrPassword+`"}`)(rw, req)
	})
	return w, &azure{web: w.transport}
}

func TestAzureLifetime(t *testing.T) {
	jwt := func(left time.Duration) string {
		return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(left).Unix())) + ".x"
	}
	w, cloud := newAzure(t)
	for token, want := range map[string]time.Duration{
		jwt(3 * time.Hour): time.Hour, jwt(20 * time.Minute): 10 * time.Minute,
		"opaque": 30 * time.Minute, "e30.e30.x": 30 * time.Minute, // half of the Entra token's
	} {
		w.handle(acrExchange, answer(200, `{"refresh_token":"`+token+`"}`))
		mustLogin(t, cloud, acrRegistry, acrUser, token, want)
	}
}

func TestAzureSharesItsEntraTokenUntilRenewal(t *testing.T) {
	w, cloud := newAzure(t)
	w.handle(otherACR+"/oauth2/exchange", answer(200, `{"refresh_token":"other"}`))
	mustLogin(t, cloud, acrRegistry, acrUser, acrPassword, 30*time.Minute)
	mustLogin(t, cloud, otherACR, acrUser, "other", 30*time.Minute)
	w.expect(entraMetadata, entraGrant, acrExchange, otherACR+"/oauth2/exchange")

	cloud.(*azure).held.Load().RefreshOn = time.Time{}
	mustLogin(t, cloud, acrRegistry, acrUser, acrPassword, 30*time.Minute)
	w.expect(entraMetadata, entraGrant, acrExchange)
}

func TestAzureRefusals(t *testing.T) {
	const fromEntra, fromACR = "getting a Microsoft Entra token: ", "exchanging the Microsoft Entra token: "
	garbage := func(rw http.ResponseWriter, req *http.Request) {
		_ = req.ParseForm()
		if conn, _, err := http.NewResponseController(rw).Hijack(); err == nil {
			_, _ = fmt.Fprint(conn, secret, "\r\n\r\n")
			_ = conn.Close()
		}
	}
	for name, c := range map[string]struct {
		route   string
		handler http.HandlerFunc
		want    string
	}{
		"no federated credential": {
			entraGrant, answer(401, `{"error":"invalid_client","error_description":"AADSTS700213: `+podToken+`"}`),
			fromEntra + entraHost + " answered HTTP 401 (AADSTS700213)",
		},
		"Entra sends no JSON": {entraGrant, answer(200, secret), fromEntra + "no usable token was obtained"},
		"registry refuses":    {acrExchange, answer(401, `{"refresh_token":"`+secret+`"}`), fromACR + acrRegistry + " answered HTTP 401"},
		"registry redirects": {
			acrExchange, http.RedirectHandler("https://"+otherACR+"/"+secret, http.StatusTemporaryRedirect).ServeHTTP,
			fromACR + acrRegistry + " answered HTTP 307",
		},
		"no token":   {acrExchange, answer(200, `{}`), fromACR + "no usable token was obtained"},
		"huge token": {acrExchange, answer(200, `{"refresh_token":"`+strings.Repeat("x", maxExchangeBytes)+`"}`), fromACR + "no usable token was obtained"},
		"not HTTP":   {acrExchange, garbage, fromACR + "no answer from " + acrRegistry + ": the connection failed"},
	} {
		t.Run(name, func(t *testing.T) {
			w, cloud := newAzure(t)
			w.handle(c.route, c.handler)
			mustFail(t, cloud, acrRegistry, c.want)
		})
	}
}

func TestAzureForgetsAFailedSetUp(t *testing.T) {
	_, cloud := newAzure(t)
	unsetenv(t, azureFileVariable)
	mustFail(t, cloud, acrRegistry, "setting up Azure workload identity: no token file specified. Check pod configuration or set TokenFilePath in the options")
	absent := t.TempDir() + "/absent"
	t.Setenv(azureFileVariable, absent)
	mustFail(t, cloud, acrRegistry, "reading AZURE_FEDERATED_TOKEN_FILE: open "+absent+": no such file or directory")
	t.Setenv(azureFileVariable, writeFile(t, podToken))
	mustLogin(t, cloud, acrRegistry, acrUser, acrPassword, 30*time.Minute)
}
