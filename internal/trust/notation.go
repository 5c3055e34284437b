package trust

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/goccy/go-json/v2"
	"github.com/notaryproject/notation-core-go/revocation"
	"github.com/notaryproject/notation-core-go/revocation/result"
	envelopes "github.com/notaryproject/notation-core-go/signature"
	"github.com/notaryproject/notation-core-go/signature/cose"
	"github.com/notaryproject/notation-core-go/signature/jws"
	"github.com/notaryproject/notation-go"
	notationverifier "github.com/notaryproject/notation-go/verifier"
	"github.com/notaryproject/notation-go/verifier/truststore"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

// notationSignature is an envelope of the Notary Project.
type notationSignature struct {
	mediaType string
	envelope  []byte
	target    ocispec.Descriptor
	info      *envelopes.SignerInfo
}

func readNotation(a registry.Attachment) (*claim, error) {
	n := &notationSignature{mediaType: jws.MediaTypeEnvelope, envelope: a.Content}
	if a.Format == registry.NotationCOSE {
		n.mediaType = cose.MediaTypeEnvelope
	}
	if len(a.Content) > maxUnsigned {
		return nil, errMalformed
	}
	envelope, err := envelopes.ParseEnvelope(n.mediaType, a.Content)
	if err != nil {
		return nil, err
	}
	content, err := envelope.Content()
	if err != nil {
		return nil, err
	}
	var payload struct {
		Target ocispec.Descriptor `json:"targetArtifact"`
	}
	err = json.Unmarshal(content.Payload.Content, &payload)
	n.target, n.info = payload.Target, &content.SignerInfo
	return &claim{notation: n, subjects: []subject{{n.target.Digest, n.target.Annotations}}, predicateType: policy.Signature}, err
}

// holder is the signer as a policy names it.
func (n *notationSignature) holder() string {
	if profile := awsProfileOf(n.info); profile != "" {
		return profile
	}
	return n.info.CertificateChain[0].Subject.String()
}

// verify asks no server, so it does not know of revocations. until may be past.
func (n *notationSignature) verify(ctx context.Context, signer *policy.Notation) (until time.Time, flaw string) {
	verifier, err := notationverifier.NewWithOptions(signer.TrustPolicy(), ownStore{signer}, awsSigner{subject: signer, info: n.info}, notationverifier.VerifierOptions{
		RevocationCodeSigningValidator: noRevocations{}, RevocationTimestampingValidator: noRevocations{},
	})
	var outcome *notation.VerificationOutcome
	if err == nil { // the policy has one scope, so any name will do
		outcome, err = verifier.Verify(ctx, n.target, n.envelope, notation.VerifierVerifyOptions{ArtifactReference: "image.invalid/any@" + n.target.Digest.String(), SignatureMediaType: n.mediaType})
	}
	if err != nil {
		return until, "by Notation, as " + quote(n.holder()) + ", that does not verify (" + quote(err.Error()) + ")"
	}
	until = n.info.SignedAttributes.Expiry
	if expiry := expiryOf(n.info.CertificateChain); n.info.SignedAttributes.SigningScheme == envelopes.SigningSchemeX509 && time.Now().Before(expiry) {
		until = earlier(until, expiry)
	}
	if slices.ContainsFunc(outcome.VerificationResults, func(r *notation.ValidationResult) bool { return r.Error != nil }) {
		return time.Unix(0, 0), ""
	}
	return until, ""
}

type ownStore struct{ *policy.Notation }

func (s ownStore) GetCertificates(_ context.Context, kind truststore.Type, _ string) ([]*x509.Certificate, error) {
	if kind == truststore.TypeTSA {
		return s.TSA.List, nil
	}
	return s.CA.List, nil
}

// noRevocations keeps a certificate from having pinner call the addresses in it.
type noRevocations struct{}

func (noRevocations) ValidateContext(_ context.Context, o revocation.ValidateContextOptions) (all []*result.CertRevocationResult, _ error) {
	for range o.CertChain {
		all = append(all, &result.CertRevocationResult{Result: result.ResultNonRevokable})
	}
	return all, nil
}
