package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"pinner.dev/pinner/internal/service/kubeauth"
)

// Tokens are the hashes of the bearer tokens that open /v1.
type Tokens [][sha256.Size]byte

// SplitTokens reads one token a line, passing over blank lines and # comments.
func SplitTokens(text string) ([]string, error) {
	var tokens []string
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#':
		case strings.ContainsFunc(line, func(r rune) bool { return r <= ' ' || r > '~' }):
			return nil, fmt.Errorf("line %d: a token holds a space or a character that is not ASCII; write one token a line", i+1)
		default:
			tokens = append(tokens, line)
		}
	}
	if len(tokens) == 0 {
		return nil, errors.New("the file holds no token")
	}
	return tokens, nil
}

// ParseTokens hashes the result of SplitTokens.
func ParseTokens(text string) (Tokens, error) {
	plain, err := SplitTokens(text)
	tokens := make(Tokens, len(plain))
	for i, token := range plain {
		tokens[i] = sha256.Sum256([]byte(token))
	}
	return tokens, err
}

func (ts Tokens) contain(token string) bool {
	sum, found := sha256.Sum256([]byte(token)), 0
	for _, t := range ts {
		found |= subtle.ConstantTimeCompare(t[:], sum[:])
	}
	return found == 1
}

// access is what a caller of /v1 has shown.
type access struct {
	// hasToken is set for one of the server's own, which opens every namespace.
	hasToken bool
	// user is set for a Kubernetes token.
	user *kubeauth.User
}

// authenticate answers the request itself if it reports false. Where /v1 is open, a token
// that is not Kubernetes' is passed over.
func (s *Server) authenticate(c *gin.Context) (caller access, ok bool) {
	scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	err := kubeauth.ErrUnknown
	switch {
	case s.Tokens != nil && s.Tokens().contain(token):
		return access{hasToken: true}, true
	case s.Users != nil && strings.Count(token, ".") == 2:
		caller.user, err = s.Users.Authenticate(c.Request.Context(), token, c.RemoteIP())
	case s.Tokens == nil:
		err = nil
	}
	return caller, s.isGranted(c, err)
}

// authorize answers the request itself if it reports false.
func (s *Server) authorize(c *gin.Context, caller access, namespace string) bool {
	return caller.user == nil || s.isGranted(c, s.Users.Authorize(c.Request.Context(), caller.user, namespace))
}

func (s *Server) isGranted(c *gin.Context, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, kubeauth.ErrUnknown):
		c.Header("WWW-Authenticate", `Bearer realm="pinner"`)
		s.reject(c, http.StatusUnauthorized, "send one of the server's tokens, or a Kubernetes token for the audience "+kubeauth.Audience+", as Authorization: Bearer TOKEN")
	case errors.Is(err, kubeauth.ErrForbidden):
		s.reject(c, http.StatusForbidden, err.Error())
	case errors.Is(err, kubeauth.ErrBusy):
		s.reject(c, http.StatusTooManyRequests, err.Error())
	default:
		s.sparingLog.Warn("cannot have a token reviewed; pinner needs create on tokenreviews and subjectaccessreviews", "error", err)
		s.reject(c, http.StatusServiceUnavailable, "the API server has not reviewed the token; try again, or see pinner's log")
	}
	return false
}

// withAccess runs a handler of /v1 for a caller that may reach it.
func (s *Server) withAccess(handle func(*gin.Context, *claim, access)) gin.HandlerFunc {
	return func(c *gin.Context) {
		if caller, ok := s.authenticate(c); ok {
			s.within(s.api, func(c *gin.Context, held *claim) { handle(c, held, caller) })(c)
		}
	}
}
