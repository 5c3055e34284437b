package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	googleFileVariable = "GOOGLE_APPLICATION_CREDENTIALS"
	googleScope        = "https://www.googleapis.com/auth/cloud-platform"
	googleUser         = "oauth2accesstoken"
)

var googleName = regexp.MustCompile(`^(?:(?:` + label + `\.)?gcr\.io|` + label + `-docker\.pkg\.dev|docker\.` + label + `\.rep\.pkg\.dev)$`)

// gcp logs in to Artifact Registry with the credentials file that the environment
// names, or else through the metadata server.
type gcp struct {
	// direct is for the metadata server, which no proxy can reach on pinner's behalf.
	web, direct http.RoundTripper
}

// Registry names one host for all, since Google's token is good for every one.
func (*gcp) Registry(host string) (credentials.CloudRegistry, bool) {
	return credentials.CloudRegistry{LoginHost: "gcr.io"}, googleName.MatchString(host)
}

func (g *gcp) Login(ctx context.Context, host string) (authn.AuthConfig, time.Duration, error) {
	if !googleName.MatchString(host) {
		return authn.AuthConfig{}, 0, errForeignHost
	}
	token, err := g.token(ctx)
	if err != nil {
		return authn.AuthConfig{}, 0, err
	}
	return loginUntil(googleUser, token.AccessToken, token.Expiry)
}

// token avoids google.FindDefaultCredentials, which asks the metadata server with
// no context, and takes one failed probe for it as final for the whole process.
func (g *gcp) token(ctx context.Context) (*oauth2.Token, error) {
	if path := os.Getenv(googleFileVariable); path != "" {
		return g.tokenFromFile(ctx, path)
	}
	s := &step{ctx: ctx, what: "getting a token from Google's metadata server", next: g.direct}
	reply, err := metadata.NewClient(s.client()).GetWithContext(ctx, "instance/service-accounts/default/token")
	var token oauth2.Token
	if err != nil || json.Unmarshal([]byte(reply), &token) != nil || token.AccessToken == "" {
		return nil, s.failure()
	}
	token.Expiry = time.Now().Add(time.Duration(token.ExpiresIn) * time.Second)
	return &token, nil
}

func (g *gcp) tokenFromFile(ctx context.Context, path string) (*oauth2.Token, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", googleFileVariable, err)
	}
	var file struct {
		Type google.CredentialsType `json:"type"`
	}
	if json.Unmarshal(content, &file) != nil || (file.Type != google.ExternalAccount && file.Type != google.ServiceAccount) {
		return nil, fmt.Errorf("%s must name a JSON file of type %s or %s", googleFileVariable, google.ExternalAccount, google.ServiceAccount)
	}
	s := &step{ctx: ctx, what: "getting a token with " + googleFileVariable, next: g.web}
	identity, err := google.CredentialsFromJSONWithType(context.WithValue(ctx, oauth2.HTTPClient, s.client()), content, file.Type, googleScope)
	if err != nil {
		return nil, s.failure()
	}
	token, err := identity.TokenSource.Token()
	if err != nil || token.AccessToken == "" {
		return nil, s.failure()
	}
	return token, nil
}
