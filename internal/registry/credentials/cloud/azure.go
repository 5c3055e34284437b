package cloud

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azpolicy "github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/google/go-containerregistry/pkg/authn"

	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	azureFileVariable = "AZURE_FEDERATED_TOKEN_FILE"
	// acrScope gives a token that is good for registries alone. Anybody can own a
	// name under azurecr.io, so none is shown a token for Resource Manager.
	acrScope = "https://containerregistry.azure.net/.default"
	// acrUser tells ACR that the password is a refresh token.
	acrUser          = "00000000-0000-0000-0000-000000000000"
	maxExchangeBytes = 64 << 10
)

var (
	acrName   = regexp.MustCompile(`^` + label + `(\.` + label + `\.geo)?\.azurecr\.(?:io|cn|us)$`)
	entraCode = regexp.MustCompile(`\bAADSTS[0-9]{1,8}\b`)
)

// azure logs in to Container Registry with Microsoft Entra Workload ID.
type azure struct {
	web http.RoundTripper
	// held serves every registry, so that made-up names cost Entra nothing.
	held atomic.Pointer[azcore.AccessToken]
}

// Registry follows AKS's credential provider, which adds an empty login under the key
// *.azurecr.*. That key has too few labels to match a regional endpoint.
func (*azure) Registry(host string) (credentials.CloudRegistry, bool) {
	parts := acrName.FindStringSubmatch(host)
	if parts == nil {
		return credentials.CloudRegistry{}, false
	}
	regional := parts[1] != ""
	return credentials.CloudRegistry{LoginHost: host, ThenAnonymous: !regional}, true
}

func (a *azure) Login(ctx context.Context, host string) (authn.AuthConfig, time.Duration, error) {
	if !acrName.MatchString(host) {
		return authn.AuthConfig{}, 0, errForeignHost
	}
	token, err := a.token(ctx)
	if err != nil {
		return authn.AuthConfig{}, 0, err
	}
	refreshToken, err := a.exchange(ctx, host, token.Token)
	if err != nil {
		return authn.AuthConfig{}, 0, err
	}
	return loginUntil(acrUser, refreshToken, jwtExpiry(refreshToken, token.ExpiresOn))
}

// token keeps the token and not the library's credential, whose callers queue
// on a lock that no context ends.
func (a *azure) token(ctx context.Context) (*azcore.AccessToken, error) {
	if held := a.held.Load(); held != nil && time.Now().Before(held.RefreshOn) {
		return held, nil
	}
	s := &step{ctx: ctx, what: "getting a Microsoft Entra token", next: a.web}
	identity, err := azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions: azcore.ClientOptions{Transport: s.client()},
		// Discovery vets an authority that a caller supplies; this one is the operator's.
		DisableInstanceDiscovery: true,
	})
	if err != nil {
		return nil, fmt.Errorf("setting up Azure workload identity: %w", err)
	}
	if err := checkTokenFile(azureFileVariable); err != nil {
		return nil, err
	}
	granted, err := identity.GetToken(ctx, azpolicy.TokenRequestOptions{Scopes: []string{acrScope}})
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		if code := entraCode.FindString(refusal.Error()); code != "" {
			return nil, fmt.Errorf("%w (%s)", s.failure(), code)
		}
	}
	if err != nil {
		return nil, s.failure()
	}
	ttl, err := lifetime(granted.ExpiresOn)
	if err != nil {
		return nil, err
	}
	granted.RefreshOn = time.Now().Add(ttl)
	a.held.Store(&granted)
	return &granted, nil
}

// exchange trades an Entra token for a refresh token of one registry.
func (a *azure) exchange(ctx context.Context, host, accessToken string) (string, error) {
	s := &step{ctx: ctx, what: "exchanging the Microsoft Entra token", next: a.web}
	form := url.Values{"grant_type": {"access_token"}, "service": {host}, "access_token": {accessToken}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host+"/oauth2/exchange", strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := s.client().Do(req)
	if err != nil {
		return "", s.failure()
	}
	defer resp.Body.Close()
	var reply struct {
		RefreshToken string `json:"refresh_token"`
	}
	if resp.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(resp.Body, maxExchangeBytes)).Decode(&reply) != nil || reply.RefreshToken == "" {
		return "", s.failure()
	}
	return reply.RefreshToken, nil
}

// jwtExpiry checks no signature: the claim only times the next login.
func jwtExpiry(token string, otherwise time.Time) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return otherwise
	}
	var claims struct {
		Expiry int64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expiry == 0 {
		return otherwise
	}
	return time.Unix(claims.Expiry, 0)
}
