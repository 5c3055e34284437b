package registry

import (
	"net/http"
	"net/url"
	"regexp"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
)

// RedirectOf returns the repository at another host that has refused a lookup which
// t's repository redirected there. The caller adds a login for it with
// Login.WithOnward, so that the answer is cached under both logins.
func (c *Client) RedirectOf(t Target) (credentials.Repo, bool) {
	held, ok := c.redirects.Stale(t.repository()) // it must last as long as those answers
	return held.Value, ok
}

// onward authenticates a hop to another host, never with the registry's own login.
func (s *session) onward(req *http.Request) (*http.Response, error) {
	repo := repoAt(req.URL, s.target.Path)
	var login credentials.Login
	if req.URL.Scheme == "https" {
		login = s.login.Onward(repo.Host)
	}
	resp, _, err := s.negotiate(req, challenge{}, login, repo.Path)
	switch {
	case hasStatus(err, http.StatusUnauthorized):
	case err != nil:
		return nil, err
	case !isRefusal(resp.StatusCode):
		return resp, nil
	case resp.StatusCode == http.StatusForbidden && req.Method == http.MethodHead: // a signed URL may be for GET alone
		return resp, nil
	default:
		discard(resp)
	}
	s.client.redirects.Put(s.target.repository(), repo, challengeTTL)
	refusal := s.refusedOnward(repo.Host, login)
	if isTokenFailure(err) {
		return nil, &tokenError{refusal}
	}
	return nil, refusal
}

func (s *session) refusedOnward(host string, login credentials.Login) error {
	if login.IsAnonymous() {
		return fail(image.Unauthorized, "%s, where registry %s sent pinner, wants a login for %s; add a pull secret or a login for that host",
			image.Quote(host), s.target.Host, s.target.Path)
	}
	return fail(image.Unauthorized, "%s, where registry %s sent pinner, refused %s for %s; check the login for that host",
		image.Quote(host), s.target.Host, login, s.target.Path)
}

var apiPath = regexp.MustCompile(`/v2/([a-z0-9._/-]{1,255})/(?:manifests|blobs)/[^/]+$`)

// repoAt is the repository that u belongs to. It has the given path if u is not
// an address of the registry API.
func repoAt(u *url.URL, path string) credentials.Repo {
	repo := credentials.Repo{Host: u.Host, Path: path}
	if canonical, err := image.ParsePattern(u.Host); err == nil && canonical.IsLiteral() && canonical.Path() == "" {
		repo.Host = canonical.Host()
	}
	if match := apiPath.FindStringSubmatch(u.Path); match != nil {
		repo.Path = match[1]
	}
	return repo
}
