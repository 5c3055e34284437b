package resolve_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/testing/registrytest"
)

var subject = digest.FromString("an image")

// place makes a registry or a mirror what a test needs.
type place func(r *registrytest.Registry, path string)

func holding(contents ...string) place {
	return func(r *registrytest.Registry, path string) {
		r.ServeReferrers(1)
		for _, content := range contents {
			r.Attach(path, subject, registrytest.Layer{Format: registry.Bundle, Content: []byte(content)})
		}
	}
}

func failing(fault registrytest.Interceptor) place {
	return func(r *registrytest.Registry, _ string) { r.Intercept(fault) }
}

func private(r *registrytest.Registry, path string) { r.Private(path, "user", "right") }

// findGood reports whether a search has seen the content "good", and the reason of its problem.
func findGood(t *testing.T, host, policyText string, keychain resolve.Keychain) (bool, image.Reason) {
	t.Helper()
	file, err := policy.Parse([]byte(policyText))
	if err != nil {
		t.Fatal(err)
	}
	ref, _ := image.Parse(host + "/app@" + string(subject))
	query := resolve.Query{Ref: ref, Rules: policy.New(file).For(""), Keychain: keychain}
	var found atomic.Bool
	_, problem := resolve.New(registry.New(registry.Options{}), 1, time.Now).Attachments(t.Context(), query, registry.Search{
		Visit: func(a registry.Attachment) bool {
			good := string(a.Content) == "good"
			found.CompareAndSwap(false, good)
			return good
		},
	})
	if problem != nil {
		return found.Load(), problem.Reason
	}
	return found.Load(), ""
}

func TestAttachmentsAreSoughtAtMirrorsAndThenTheRegistry(t *testing.T) {
	t.Parallel()
	down := failing(registrytest.Status(http.StatusBadGateway))
	for name, c := range map[string]struct {
		mirror, upstream          place
		only, found, asksUpstream bool
		reason                    image.Reason
	}{
		"on the mirror's third page":          {mirror: holding("a", "b", "good"), upstream: down, found: true},
		"the mirror drops all":                {mirror: holding(), upstream: holding("good"), found: true, asksUpstream: true},
		"the mirror drops some":               {mirror: holding("old"), upstream: holding("good"), found: true, asksUpstream: true},
		"the mirror hangs":                    {mirror: failing(registrytest.Hang), upstream: holding("good"), found: true, asksUpstream: true},
		"the mirror is down":                  {mirror: down, upstream: holding(), reason: image.Unavailable, asksUpstream: true},
		"the registry is down":                {mirror: holding("old"), upstream: down, reason: image.Unavailable, asksUpstream: true},
		"the registry refuses":                {mirror: holding(), upstream: private, reason: image.Unauthorized, asksUpstream: true},
		"the mirror with the login is down":   {mirror: down, upstream: private, reason: image.Unavailable, asksUpstream: true},
		"mirrorsOnly, and the mirror is bare": {mirror: holding(), upstream: holding("good"), only: true},
		"mirrorsOnly, and the mirror is down": {mirror: down, upstream: holding("good"), only: true, reason: image.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream, mirror := registrytest.New(t), registrytest.New(t)
			mirror.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
				if strings.Contains(req.URL.Path, "/app/") && req.FormValue("ns") != upstream.Host {
					t.Errorf("%s does not name the upstream", req.URL)
				}
				return false
			})
			c.mirror(mirror, "hub/app")
			c.upstream(upstream, "app")
			found, reason := findGood(t, upstream.Host, fmt.Sprintf(`
registries:
  allow: [%[1]q]
  hosts:
    - {host: %[1]q, caFile: %[2]q, mirrors: ["https://%[3]s/hub"], mirrorsOnly: %[5]t}
    - {host: %[3]q, caFile: %[4]q}`, upstream.Host, upstream.CAFile, mirror.Host, mirror.CAFile, c.only), nil)
			if asked := upstream.Counts().Total() > 0; found != c.found || reason != c.reason || asked != c.asksUpstream {
				t.Errorf("found: %t, reason: %q, asked the upstream: %t", found, reason, asked)
			}
		})
	}
}

// keychain has what it holds at first, and what it finds on reading its sources again.
type keychain struct{ held, renewed credentials.Found }

func (k keychain) Find(_ context.Context, _ credentials.Repo, since time.Time) credentials.Found {
	if since.IsZero() {
		return k.held
	}
	return k.renewed
}

func passwords(all ...string) credentials.Found {
	var found credentials.Found
	for _, password := range all {
		found.Logins = append(found.Logins, credentials.NewLogin(password, authn.AuthConfig{Username: "user", Password: password}))
	}
	return found
}

func TestAttachmentsAreSoughtWithEachLogin(t *testing.T) {
	for name, c := range map[string]struct {
		keychain keychain
		hides    bool
		reason   image.Reason
	}{
		"the second is right":      {keychain: keychain{held: passwords("wrong", "right")}},
		"the first gets 404":       {keychain: keychain{held: passwords("wrong", "right")}, hides: true},
		"the secret has changed":   {keychain: keychain{passwords("wrong"), passwords("right")}},
		"none is right":            {keychain: keychain{passwords("wrong"), passwords("wrong")}, reason: image.Unauthorized},
		"the secret is unreadable": {keychain: keychain{held: credentials.Found{Incomplete: true}}, hides: true, reason: image.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			r := registrytest.New(t)
			holding("good")(r, "app")
			private(r, "app")
			r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
				if _, password, _ := req.BasicAuth(); !c.hides || req.URL.Path != "/token" || password == "right" {
					return false
				}
				http.Error(w, `{"errors":[{"code":"NAME_UNKNOWN"}]}`, http.StatusNotFound)
				return true
			})
			found, reason := findGood(t, r.Host, fmt.Sprintf(`registries: {allow: [%[1]q], hosts: [{host: %[1]q, caFile: %[2]q}]}`, r.Host, r.CAFile), c.keychain)
			if reason != c.reason || found != (c.reason == "") {
				t.Errorf("found: %t, reason: %q", found, reason)
			}
		})
	}
}
