// Package credentials finds the logins that a node would try for a repository.
package credentials

import (
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/opencontainers/go-digest"
)

// Identity stands for whoever a login belongs to. Answers are cached under it,
// so two logins may share one only if they may see the same things.
type Identity string

// Fingerprint changes whenever the secret itself does.
type Fingerprint string

// Login is one way to authenticate. The zero Login is anonymous.
type Login struct {
	Identity    Identity
	Fingerprint Fingerprint
	// Origin says where the login was found, for messages.
	Origin string

	// A function, so that no formatting verb or encoder can print the secret.
	auth func() authn.AuthConfig
	// onward is set by WithOnward.
	onward *onward
}

// NewLogin returns a login that is identified by its secret, or the anonymous
// one if there is none.
func NewLogin(origin string, auth authn.AuthConfig) Login {
	if auth.Username+auth.Password+auth.IdentityToken+auth.RegistryToken == "" {
		return Login{}
	}
	sum := digest.FromString(fmt.Sprintf("%q %q %q %q", auth.Username, auth.Password, auth.IdentityToken, auth.RegistryToken))
	return Login{
		Identity:    Identity(sum.Encoded()),
		Fingerprint: Fingerprint(sum.Encoded()),
		Origin:      origin,
		auth:        func() authn.AuthConfig { return auth },
	}
}

// rotatingLogin is identified by its source, so that the answers which an outage
// will need outlive the token that they were obtained with.
func rotatingLogin(origin string, auth authn.AuthConfig) Login {
	login := NewLogin(origin, auth)
	if !login.IsAnonymous() {
		login.Identity = Identity(origin)
	}
	return login
}

// IsAnonymous reports whether the login has no secret.
func (l Login) IsAnonymous() bool { return l.auth == nil }

// Rotates reports whether the secret expires while its identity lives on.
func (l Login) Rotates() bool { return string(l.Identity) != string(l.Fingerprint) }

// Auth reveals the secret.
func (l Login) Auth() authn.AuthConfig {
	if l.IsAnonymous() {
		return authn.AuthConfig{}
	}
	return l.auth()
}

func (l Login) String() string {
	if l.IsAnonymous() {
		return "no login"
	}
	return l.Origin
}

// Repo is the repository that logins are wanted for.
type Repo struct{ Host, Path string }

// Found is the outcome of a search for logins.
type Found struct {
	// Logins are in the order in which to try them; empty means anonymous. Only the
	// last of several may be the anonymous one.
	Logins []Login
	// Notes name the sources that are absent or unusable.
	Notes []string
	// Hint is worth saying only if the registry refuses.
	Hint string
	// Confide, if set, gets the details of a refusal in the caller's place.
	Confide Confide
	// Incomplete is set if a source could not be asked, so that a refusal by the
	// registry proves nothing about the image.
	Incomplete bool
}
