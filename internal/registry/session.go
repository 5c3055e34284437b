package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"pinner.dev/pinner/internal/registry/credentials"
)

// maxChallenges bounds the ways in which one request is authenticated.
const maxChallenges = 5

// session authenticates the requests of one lookup.
type session struct {
	client    *Client
	route     route
	target    Target
	login     credentials.Login
	challenge challenge
	// isForRule has MaxContentSize apply.
	isForRule bool
}

func (c *Client) open(ctx context.Context, t Target, login credentials.Login) (*session, error) {
	pool, err := c.pool(ctx, t.CAFile)
	if err != nil {
		return nil, err
	}
	s := &session{client: c, target: t, login: login, route: route{options: &c.options, pool: pool, endpoint: t.Endpoint}}
	s.route.answered = func() { c.gate.holds.answered(loginScope(t, login)) }
	info, err := c.hostInfo(ctx, t.Endpoint)
	if err != nil {
		return nil, err
	}
	s.route.internal, s.challenge = info.internal, info.challenge
	if s.challenge.scheme == "bearer" {
		s.challenge.scope = pullScope(t.Path)
	}
	if own, ok := c.challenges.Get(t.repository()); ok {
		s.challenge = own.Value
	}
	return s, nil
}

func pullScope(path string) string { return "repository:" + path + ":pull" }

// RoundTrip authenticates one hop. It remembers a challenge only once that has worked.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	if !s.route.isOwn(req) {
		return s.onward(req)
	}
	known := s.challenge
	resp, last, err := s.negotiate(req, known, s.login, s.target.Path)
	if isTokenFailure(err) && !hasStatus(err, http.StatusUnauthorized, http.StatusNotFound) {
		s.forget(known)
	}
	if err != nil || resp.StatusCode == http.StatusUnauthorized || last == known {
		return resp, err
	}
	s.challenge = last
	if last.scheme == "" { // not remembered: it may be this login alone that gets no token
		return resp, nil
	}
	if known.scheme != "" && !last.sameService(known) {
		s.forget(known)
	}
	s.client.challenges.Put(s.target.repository(), last, challengeTTL)
	return resp, nil
}

// negotiate starts with a challenge, and follows the host's further ones until it
// is let in or has nothing new to try. It also returns the last one that it tried.
//
// When a challenge fails and names no other, the request goes bare: with no
// Authorization. The manifest may be open, and if not, the 401 says what the host
// wants now. Harbor names its token service only to a bare request.
func (s *session) negotiate(req *http.Request, c challenge, login credentials.Login, path string) (*http.Response, challenge, error) {
	var tried []challenge
	// failed is why the last request with Authorization did not get in.
	var failed error
	for try := 1; ; try++ {
		c = c.answerable(login)
		bare := c.scheme == ""
		resp, used, err := s.send(req, c, login)
		if !used.reused {
			tried = append(tried, c)
		}
		var next challenge
		switch {
		case isTokenFailure(err) && req.Context().Err() == nil:
			failed = err
		case err != nil && bare && isTokenFailure(failed):
			return nil, c, failed
		case err != nil:
			return nil, c, err
		case bare && failed != nil && mayHide(resp.StatusCode):
			discard(resp)
			return nil, c, failed
		case resp.StatusCode != http.StatusUnauthorized:
			return resp, c, nil
		default:
			s.client.revoke(used)
			next = c.after(challengeOf(req.Context(), resp), used, path).answerable(login)
			if !bare {
				failed = &statusError{status: resp.StatusCode}
			}
		}
		if slices.Contains(tried, next) && next.scheme != "bearer" {
			next = challenge{}
		}
		done := slices.Contains(tried, next) || try == maxChallenges
		if done && !isTokenFailure(failed) {
			return resp, c, nil
		}
		if resp != nil {
			discard(resp)
		}
		if done {
			return nil, c, failed
		}
		c = next
	}
}

// answerable is c, or no challenge if the login has no answer to it.
func (c challenge) answerable(login credentials.Login) challenge {
	if c.scheme == "basic" && login.IsAnonymous() {
		return challenge{}
	}
	return c
}

// after is the challenge to try when the answer to c got a 401 that asks for another.
func (c challenge) after(asked challenge, used token, path string) challenge {
	switch {
	case asked.scheme == "bearer" && asked.scope == "":
		asked.scope = pullScope(path)
	case asked.scheme != "bearer" && used.reused: // Harbor says Basic to a token that it no longer accepts
		return c
	}
	return asked
}

// mayHide reports whether a status may only mean that the request had no login.
func mayHide(status int) bool { return status == http.StatusForbidden || status == http.StatusNotFound }

// isTokenFailure reports whether a token service gave no token. One that asks for
// a pause has not failed.
func isTokenFailure(err error) bool {
	_, ok := errors.AsType[*tokenError](err)
	return ok && !hasStatus(err, http.StatusTooManyRequests)
}

func hasStatus(err error, statuses ...int) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, e.status)
}

func (s *session) send(req *http.Request, c challenge, login credentials.Login) (*http.Response, token, error) {
	if req = req.Clone(req.Context()); req.GetBody != nil { // an earlier try may have read it
		req.Body, _ = req.GetBody()
	}
	var used token
	auth := login.Auth()
	switch {
	case c.scheme != "" && auth.RegistryToken != "":
		req.Header.Set("Authorization", "Bearer "+auth.RegistryToken)
	case c.scheme == "basic":
		req.SetBasicAuth(auth.Username, auth.Password)
	case c.scheme == "bearer":
		var err error
		if used, err = s.token(req.Context(), req.URL.Host, c, login); err != nil {
			return nil, token{}, err
		}
		req.Header.Set("Authorization", "Bearer "+used.value)
	}
	resp, err := s.route.RoundTrip(req)
	return resp, used, err
}
