package cloud

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
)

var errUnusable = errors.New("no usable token was obtained")

// step carries the requests of one part of a login. It ends them with the
// login's context, which some libraries drop, and notes how the last one went,
// which some report only as text that quotes the response.
type step struct {
	ctx  context.Context
	what string
	next http.RoundTripper

	mu   sync.Mutex
	last error
}

// client follows no redirect, which would take a token in the body with it.
func (s *step) client() *http.Client {
	return &http.Client{Transport: s, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (s *step) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.next.RoundTrip(req.WithContext(s.ctx))
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		s.last = fmt.Errorf("no answer from %s: %w", req.URL.Host, localCause(err, errors.New("the connection failed")))
	case resp.StatusCode != http.StatusOK:
		s.last = fmt.Errorf("%s answered HTTP %d", req.URL.Host, resp.StatusCode)
	default:
		s.last = nil
	}
	return resp, err
}

// failure says why the step gave no token, in words that are safe to log.
func (s *step) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	cause := errUnusable
	if err := s.ctx.Err(); err != nil {
		cause = err
	} else if s.last != nil {
		cause = s.last
	}
	return fmt.Errorf("%s: %w", s.what, cause)
}

// localCause picks out of err a cause that cannot quote a response or a token.
func localCause(err, otherwise error) error {
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cause
	}
	return otherwise
}

// checkTokenFile reads the file that a variable names, if it is set. The
// libraries' reports of such a file cannot be told from those unsafe to log.
func checkTokenFile(variable string) error {
	if path := os.Getenv(variable); path != "" {
		if _, err := os.ReadFile(path); err != nil {
			return fmt.Errorf("reading %s: %w", variable, err)
		}
	}
	return nil
}
