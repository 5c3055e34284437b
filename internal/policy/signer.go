package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"pinner.dev/pinner/internal/image"
)

// SignerName names an entry under signers, in lower case.
type SignerName string

var nameSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// UnmarshalText accepts any letter case.
func (n *SignerName) UnmarshalText(text []byte) error {
	if *n = SignerName(strings.ToLower(string(text))); !nameSyntax.MatchString(string(*n)) {
		return fmt.Errorf(`%s is not a signer's name: use up to 63 letters, digits, ".", "_" and "-"`, image.Quote(string(text)))
	}
	return nil
}

// Signer is one party whose signatures can count: some keys, a GitHub workflow, or
// any other keyless identity.
type Signer struct {
	Keys    []PublicKey `json:"keys,omitzero"`
	GitHub  *GitHub     `json:"github,omitzero"`
	Issuer  Wildcard    `json:"issuer,omitzero"`
	Subject Wildcard    `json:"subject,omitzero"`
}

func (s *Signer) check() error {
	forms := 0
	for _, isGiven := range []bool{s.Keys != nil, s.GitHub != nil, s.Issuer != "" || s.Subject != ""} {
		if isGiven {
			forms++
		}
	}
	switch {
	case forms != 1:
		return errors.New("give one of keys, github, or issuer with subject")
	case s.Keys != nil && len(s.Keys) == 0:
		return errors.New("keys must list at least one key")
	case (s.Issuer == "") != (s.Subject == ""):
		return errors.New("give both issuer and subject; either alone can be anybody")
	}
	return nil
}

// IsKeyless reports whether the signer is named by a certificate.
func (s *Signer) IsKeyless() bool { return len(s.Keys) == 0 }

// Identity is what a verified certificate says of its holder.
type Identity struct {
	Issuer, Subject string
	// Repository, as a URL, and Ref are what a CI run was started for. With a reusable
	// workflow, Subject names another repository.
	Repository, Ref string
}

// Accepts reports whether id is this signer.
func (s *Signer) Accepts(id Identity) bool {
	if s.GitHub != nil {
		return s.GitHub.accepts(id)
	}
	return s.Issuer != "" && s.Issuer.Match(id.Issuer) && s.Subject.Match(id.Subject)
}

const (
	githubIssuer    = "https://token.actions.githubusercontent.com"
	githubURL       = "https://github.com/"
	workflowsFolder = ".github/workflows/"
)

// GitHub is a workflow of GitHub Actions. An empty Workflow or Ref means any.
type GitHub struct {
	Repository Wildcard `json:"repository"`
	// Workflow is a file of Repository, or a reusable workflow in full, with its own ref.
	Workflow Wildcard `json:"workflow,omitzero"`
	Ref      Wildcard `json:"ref,omitzero"`
}

var (
	repositorySyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*/[a-z0-9._*-]+$`)
	reusableSyntax   = regexp.MustCompile(`^[\w-]+/[\w.*-]+/\.github/workflows/[^/@]+@.+$`)
)

func (g *GitHub) check() error {
	g.Repository = Wildcard(strings.TrimPrefix(strings.ToLower(string(g.Repository)), githubURL))
	g.Workflow = Wildcard(strings.TrimPrefix(strings.TrimPrefix(string(g.Workflow), githubURL), workflowsFolder))
	switch {
	case !repositorySyntax.MatchString(string(g.Repository)):
		return errors.New("repository must be owner/name, such as acme/app or acme/*; the owner has no *, since anybody can make an account")
	case g.isReusable() && !reusableSyntax.MatchString(string(g.Workflow)):
		return errors.New("workflow must be a file, such as release.yml, or a reusable one in full, such as acme/ci/.github/workflows/build.yml@refs/tags/v*")
	case g.Ref != "" && g.Ref != "*" && !strings.HasPrefix(string(g.Ref), "refs/"):
		return errors.New("ref must be written in full, such as refs/heads/main or refs/tags/v*")
	}
	return nil
}

func (g *GitHub) isReusable() bool { return strings.ContainsAny(string(g.Workflow), "/@") }

// accepts always checks the repository that started the run. Anybody can call a
// public reusable workflow, and the certificate's subject then names that workflow.
func (g *GitHub) accepts(id Identity) bool {
	repository, isOnGitHub := strings.CutPrefix(id.Repository, githubURL)
	if id.Issuer != githubIssuer || !isOnGitHub || !g.Repository.Match(strings.ToLower(repository)) || g.Ref != "" && !g.Ref.Match(id.Ref) {
		return false
	}
	if g.isReusable() {
		wantFile, wantRef, _ := strings.Cut(githubURL+string(g.Workflow), "@")
		file, ref, _ := strings.Cut(id.Subject, "@") // a branch's name may hold another
		return Wildcard(wantFile).Match(file) && Wildcard(wantRef).Match(ref)
	}
	file, isOwn := strings.CutPrefix(id.Subject, id.Repository+"/"+workflowsFolder)
	file, isSameRef := strings.CutSuffix(file, "@"+id.Ref)
	return isOwn && isSameRef && (g.Workflow == "" || g.Workflow.Match(file))
}

// Wildcard matches a whole string. "*" stands for any text, and every other character for itself.
type Wildcard string

// UnmarshalText refuses what is plainly a regular expression, which would match nothing.
func (w *Wildcard) UnmarshalText(text []byte) error {
	if *w = Wildcard(text); strings.ContainsAny(string(text), `^$\`) {
		return fmt.Errorf(`%s looks like a regular expression; write the text as it is, with * for any part`, image.Quote(string(text)))
	}
	return nil
}

// Match reports whether w covers all of s.
func (w Wildcard) Match(s string) bool {
	parts := strings.Split(string(w), "*")
	if len(parts) == 1 {
		return s == parts[0]
	}
	rest, ok := strings.CutPrefix(s, parts[0])
	for i := 1; ok && i < len(parts)-1; i++ {
		_, rest, ok = strings.Cut(rest, parts[i])
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
