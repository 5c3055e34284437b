package trust

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"time"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"pinner.dev/pinner/internal/policy"
)

// isSignedWith reports whether key made a bundle's signature. The key is the whole
// proof, so any certificate, log entry or timestamp in the bundle is left aside.
func isSignedWith(key crypto.PublicKey, b *protobundle.Bundle, artifact func() sigstore.ArtifactPolicyOption) bool {
	bare, err := bundle.NewBundle(&protobundle.Bundle{
		MediaType: b.GetMediaType(),
		Content:   b.GetContent(),
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: new(protocommon.PublicKeyIdentifier)},
		},
	})
	if err != nil {
		return false
	}
	for _, algorithm := range algorithmsOf(key) {
		trusted := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			verifier, err := algorithm()
			return root.NewExpiringKey(verifier, time.Time{}, time.Time{}), err
		})
		verifier, err := sigstore.NewVerifier(trusted, sigstore.WithNoObserverTimestamps(), sigstore.WithoutStatementPredicate())
		if err == nil {
			_, err = verifier.Verify(bare, sigstore.NewPolicy(artifact(), sigstore.WithKey()))
		}
		if err == nil {
			return true
		}
	}
	return false
}

type algorithm func() (signature.Verifier, error)

// algorithmsOf lists the ways in which versions of cosign sign with a key.
func algorithmsOf(key crypto.PublicKey) []algorithm {
	algorithms := []algorithm{func() (signature.Verifier, error) { return signature.LoadDefaultVerifier(key) }}
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		if key.Curve != elliptic.P256() {
			return append(algorithms, func() (signature.Verifier, error) { return signature.LoadVerifier(key, crypto.SHA256) })
		}
	case ed25519.PublicKey:
		return append(algorithms, func() (signature.Verifier, error) { return signature.LoadDefaultVerifier(key, options.WithED25519ph()) })
	}
	return algorithms
}

// identityOf verifies a keyless bundle, and returns who made it. The signature must be
// dated by a log or a timestamp authority, and be in each sort of log that the root has.
func identityOf(b *protobundle.Bundle, trusted *root.TrustedRoot, artifact sigstore.ArtifactPolicyOption) (policy.Identity, error) {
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
	whole, err := bundle.NewBundle(b)
	if err != nil {
		return policy.Identity{}, err
	}
	// The caller matches the identity, once for all signers, with policy.Signer.Accepts.
	result, err := verifier.Verify(whole, sigstore.NewPolicy(artifact, sigstore.WithoutIdentitiesUnsafe()))
	if err != nil {
		return policy.Identity{}, err
	}
	holder := result.Signature.Certificate
	if holder == nil {
		return policy.Identity{}, errMalformed
	}
	id := policy.Identity{
		Issuer: holder.Issuer, Subject: holder.SubjectAlternativeName,
		Repository: holder.SourceRepositoryURI, Ref: cmp.Or(holder.SourceRepositoryRef, holder.GithubWorkflowRef),
	}
	if id.Repository == "" && holder.GithubWorkflowRepository != "" { // a certificate from before 2023
		id.Repository = "https://github.com/" + holder.GithubWorkflowRepository
	}
	return id, nil
}
