package trust

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
	"time"

	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature"

	"pinner.dev/pinner/internal/policy"
)

var errNoRoot = errors.New("no trusted root")

// isKeyless reports whether the claim's certificate looks like Fulcio's.
func (c *claim) isKeyless() bool { return c.chain != nil && holderOf(c.chain[0]).Issuer != "" }

// holderOf is what a certificate says, whoever has issued it.
func holderOf(leaf *x509.Certificate) policy.Identity {
	holder, _ := certificate.SummarizeCertificate(leaf) // without a name it is nobody's
	id := policy.Identity{
		Issuer: holder.Issuer, Subject: holder.SubjectAlternativeName,
		Repository: holder.SourceRepositoryURI, Ref: cmp.Or(holder.SourceRepositoryRef, holder.GithubWorkflowRef),
	}
	if id.Repository == "" && holder.GithubWorkflowRepository != "" { // a certificate from before 2023
		id.Repository = "https://github.com/" + holder.GithubWorkflowRepository
	}
	return id
}

// whyNotBy is empty if the identity is the signer's.
func whyNotBy(signer *policy.Signer, identity func() (policy.Identity, error)) string {
	switch id, err := identity(); {
	case errors.Is(err, errNoRoot):
		return flawNoRoot
	case err != nil: // sigstore-go wraps an error that it does not have
		return "that does not verify under the trusted root (" + quote(strings.TrimRight(strings.ReplaceAll(err.Error(), "%!w(<nil>)", ""), "; :")) + ")"
	case !signer.Accepts(id):
		return "by another identity (" + describeIdentity(id) + ")"
	}
	return ""
}

// identity verifies a claim with a certificate, and returns who made it. The signature must be
// dated by a log or a timestamp authority, and be in each sort of log that the root has.
func (c *claim) identity(d digest.Digest, trusted *root.TrustedRoot) (policy.Identity, error) {
	switch {
	case trusted == nil:
		return policy.Identity{}, errNoRoot
	case c.oldEntry != nil:
		return holderOf(c.chain[0]), c.verifyOldEntry(d, trusted)
	}
	checks := []sigstore.VerifierOption{sigstore.WithObserverTimestamps(1), sigstore.WithoutStatementPredicate()}
	if len(trusted.RekorLogs()) > 0 {
		checks = append(checks, sigstore.WithTransparencyLog(1))
	}
	if len(trusted.CTLogs()) > 0 {
		checks = append(checks, sigstore.WithSignedCertificateTimestamps(1))
	}
	verifier, err := sigstore.NewVerifier(trusted, checks...)
	if err != nil {
		return policy.Identity{}, err
	}
	whole, err := bundle.NewBundle(c.bundle)
	if err != nil {
		return policy.Identity{}, err
	}
	// The caller matches the identity, once for all signers, with policy.Signer.Accepts.
	_, err = verifier.Verify(whole, sigstore.NewPolicy(c.artifact(d), sigstore.WithoutIdentitiesUnsafe()))
	return holderOf(c.chain[0]), err
}

// oldEntry is a log entry of the kind intoto 0.0.1, which Tekton Chains has written and sigstore-go cannot read.
// It has no signature, but the hash of the envelope that holds one.
type oldEntry struct {
	logged
	envelope []byte
}

func (c *claim) verifyOldEntry(d digest.Digest, trusted *root.TrustedRoot) error {
	var body struct {
		Spec struct {
			Content struct {
				Hash struct {
					Value string `json:"value"`
				} `json:"hash"`
			} `json:"content"`
			PublicKey []byte `json:"publicKey"`
		} `json:"spec"`
	}
	entry, leaf := c.oldEntry, c.chain[0]
	log, at := trusted.RekorLogs()[entry.Payload.LogID], time.Unix(entry.Payload.IntegratedTime, 0)
	if log == nil || at.Before(log.ValidityPeriodStart) || !log.ValidityPeriodEnd.IsZero() && at.After(log.ValidityPeriodEnd) {
		return errors.New("its entry is in no log of the root")
	}
	promised, _ := json.Marshal(entry.Payload) // its fields are in the canonical order
	verifier, err := signature.LoadVerifier(log.PublicKey, log.SignatureHashFunc)
	if err != nil || verifier.VerifySignature(bytes.NewReader(entry.SignedEntryTimestamp), bytes.NewReader(promised)) != nil {
		return errors.New("the log has not signed its entry")
	}
	err = json.Unmarshal(entry.Payload.Body, &body)
	if block, _ := pem.Decode(body.Spec.PublicKey); err != nil || block == nil || !bytes.Equal(block.Bytes, leaf.Raw) ||
		body.Spec.Content.Hash.Value != digest.FromBytes(entry.envelope).Encoded() || !c.isSignedWith(leaf.PublicKey, d) {
		return errors.New("its log entry, its certificate and its envelope do not belong together")
	}
	chains, err := sigstore.VerifyLeafCertificate(at, leaf, trusted)
	if err != nil || len(trusted.CTLogs()) == 0 {
		return err
	}
	return sigstore.VerifySignedCertificateTimestamp(chains, 1, trusted)
}
