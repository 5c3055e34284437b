package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"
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

func (s *Server) authenticateToken(c *gin.Context) {
	if s.Tokens == nil {
		return
	}
	scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || !s.Tokens().contain(strings.TrimSpace(token)) {
		c.Header("WWW-Authenticate", `Bearer realm="pinner"`)
		s.reject(c, http.StatusUnauthorized, "send one of the server's tokens as Authorization: Bearer TOKEN")
	}
}

func (s *Server) authenticateCaller(c *gin.Context) {
	if state := c.Request.TLS; s.RequireClientCert && (state == nil || len(state.VerifiedChains) == 0) {
		s.reject(c, http.StatusUnauthorized, "this route needs a client certificate signed by --client-ca")
	}
}
