package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/notaryproject/notation-go/verifier/trustpolicy"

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

// Signer is one tenant whose signatures can count: some keys, a GitHub workflow, any other
// keyless identity, or the holder of a certificate who signs with cosign or with Notation.
type Signer struct {
	Keys     []PublicKey   `json:"keys,omitzero"`
	GitHub   *GitHub       `json:"github,omitzero"`
	Issuer   Wildcard      `json:"issuer,omitzero"`
	CA       *Certificates `json:"ca,omitzero"`
	Subject  Wildcard      `json:"subject,omitzero"`
	Notation *Notation     `json:"notation,omitzero"`
	// TrustedRoot stands in for the policy's. Beside CA, only its timestamp authorities count.
	TrustedRoot *TrustedRoot `json:"trustedRoot,omitzero"`
}

func (s *Signer) check() error {
	forms := 0
	for _, isGiven := range []bool{s.Keys != nil, s.GitHub != nil, s.Notation != nil, s.CA != nil, s.Issuer != "" || s.Subject != "" && s.CA == nil} {
		if isGiven {
			forms++
		}
	}
	switch {
	case forms != 1:
		return errors.New("give one of keys, github, notation, issuer with subject, or ca with subject")
	case s.Keys != nil && len(s.Keys) == 0:
		return errors.New("keys must list at least one key")
	case s.CA != nil && s.Subject == "":
		return errors.New(`give subject beside ca; write "*" for all whom it certifies for code signing`)
	case s.CA == nil && (s.Issuer == "") != (s.Subject == ""):
		return errors.New("give both issuer and subject; either alone can be anybody")
	case s.TrustedRoot != nil && (s.Keys != nil || s.Notation != nil):
		return errors.New("trustedRoot has no effect on keys or notation; remove it")
	}
	return nil
}

// IsKeyless reports whether a Sigstore certifies the signer.
func (s *Signer) IsKeyless() bool { return s.GitHub != nil || s.Issuer != "" }

// Notation is a signer of the Notary Project.
type Notation struct {
	CA *Certificates `json:"ca"`
	// Subject is a part of the certificate's subject, "*", or the ARN of a signing profile of AWS Signer.
	Subject string `json:"subject"`
	// TSA lets a signature with a timestamp outlast its certificate.
	TSA *Certificates `json:"tsa,omitzero"`
}

// IsAWS reports whether the subject is a signing profile.
func (n *Notation) IsAWS() bool { return strings.HasPrefix(n.Subject, "arn:") }

// TrustPolicy is the signer as notation-go takes it. A signature that is out of date still verifies, and its outcome says so.
func (n *Notation) TrustPolicy() *trustpolicy.Document {
	identity, stores := "x509.subject: "+n.Subject, []string{"ca:own", "signingAuthority:own"}
	if n.Subject == "*" || n.IsAWS() {
		identity = n.Subject
	}
	if n.TSA != nil {
		stores = append(stores, "tsa:own")
	}
	return &trustpolicy.Document{Version: "1.0", TrustPolicies: []trustpolicy.TrustPolicy{{
		Name: "signer", RegistryScopes: []string{"*"}, TrustStores: stores, TrustedIdentities: []string{identity},
		SignatureVerification: trustpolicy.SignatureVerification{
			VerificationLevel: trustpolicy.LevelStrict.Name, VerifyTimestamp: trustpolicy.OptionAfterCertExpiry,
			Override: map[trustpolicy.ValidationType]trustpolicy.ValidationAction{
				trustpolicy.TypeRevocation: trustpolicy.ActionSkip, trustpolicy.TypeExpiry: trustpolicy.ActionLog, trustpolicy.TypeAuthenticTimestamp: trustpolicy.ActionLog,
			},
		},
	}}}
}

func (n *Notation) check() error {
	if n.CA == nil {
		return errors.New("ca is missing")
	} else if n.TrustPolicy().Validate() != nil {
		return errors.New(`subject must have at least C, ST and O, as in "C=US, ST=WA, O=Acme"; or be "*", or the ARN of a signing profile`)
	}
	return nil
}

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
	// Issuer is empty for that of github.com.
	Issuer string `json:"issuer,omitzero"`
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
	case g.Issuer != "" && (!strings.HasPrefix(g.Issuer, "https://") || strings.Contains(g.Issuer, "*")):
		return errors.New("issuer must be a URL with no *, such as " + githubIssuer + "/acme")
	case g.Ref != "" && g.Ref != "*" && !strings.HasPrefix(string(g.Ref), "refs/"):
		return errors.New("ref must be written in full, such as refs/heads/main or refs/tags/v*")
	}
	return nil
}

func (g *GitHub) isReusable() bool { return strings.ContainsAny(string(g.Workflow), "/@") }

// accepts always checks the repository that started the run. Anybody can call a
// public reusable workflow, and the certificate's subject then names that workflow.
func (g *GitHub) accepts(id Identity) bool {
	site := githubURL
	if own, ok := strings.CutPrefix(g.Issuer, "https://token.actions."); ok && strings.HasSuffix(own, ".ghe.com") {
		site = "https://" + own + "/"
	}
	repository, isOnGitHub := strings.CutPrefix(id.Repository, site)
	if id.Issuer != cmp.Or(g.Issuer, githubIssuer) || !isOnGitHub || !g.Repository.Match(strings.ToLower(repository)) || g.Ref != "" && !g.Ref.Match(id.Ref) {
		return false
	}
	if g.isReusable() {
		wantFile, wantRef, _ := strings.Cut(site+string(g.Workflow), "@")
		file, ref, _ := strings.Cut(id.Subject, "@") // a branch's name may hold another
		return Wildcard(wantFile).Match(file) && Wildcard(wantRef).Match(ref)
	}
	file, isOwn := strings.CutPrefix(id.Subject, id.Repository+"/"+workflowsFolder)
	file, isSameRef := strings.CutSuffix(file, "@"+id.Ref)
	return isOwn && isSameRef && (g.Workflow == "" || g.Workflow.Match(file))
}

// Signer is the narrowest that also accepts the identity's later releases.
func (id Identity) Signer() Signer {
	repository, _ := strings.CutPrefix(id.Repository, githubURL)
	workflow, isOwn := strings.CutPrefix(id.Subject, id.Repository+"/"+workflowsFolder)
	if workflow = strings.TrimPrefix(workflow, githubURL); isOwn {
		workflow = strings.TrimSuffix(workflow, "@"+id.Ref)
	}
	g := &GitHub{Repository: Wildcard(repository), Workflow: Wildcard(workflow), Ref: Wildcard(id.Ref)}
	if strings.HasPrefix(id.Ref, "refs/tags/") {
		g.Ref = "refs/tags/*"
	}
	if id.Issuer != githubIssuer {
		g.Issuer = id.Issuer
	}
	if g.check() == nil && g.accepts(id) {
		return Signer{GitHub: g}
	}
	return Signer{Issuer: Wildcard(id.Issuer), Subject: Wildcard(id.Subject)}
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
