package trust

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/trust/publicroot"
)

// author is a signer that has made a claim.
type author struct {
	signer policy.SignerName
	// key says which of its keys signed.
	key int
	// until is when the claim stops counting, or zero.
	until time.Time
}

// earlier takes zero for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// flawNoRoot marks a finding that must be made again.
const flawNoRoot = "that is keyless, with no trusted root at hand"

// authorsOf returns the signers that made a claim about d, or else who did. public is nil while the public root is missing.
func authorsOf(ctx context.Context, c *claim, d digest.Digest, signers map[policy.SignerName]*policy.Signer, public *publicroot.Root, now time.Time) (authors []author, flaw string) {
	switch flaw = "by another key"; {
	case c.notation != nil:
		flaw = "by Notation"
	case c.isKeyless():
		flaw = "that is keyless"
	case c.chain != nil:
		flaw = "with a certificate from " + quote(c.chain[0].Issuer.String()) + ", which no signer has as its ca"
	}
	identities := map[*root.TrustedRoot]func() (policy.Identity, error){}
	isPrecise := false
	for _, name := range slices.Sorted(maps.Keys(signers)) {
		var until time.Time
		var why string
		switch signer := signers[name]; {
		case (c.notation != nil) != (signer.Notation != nil):
			continue
		case signer.Notation != nil:
			until, why = c.notation.verify(ctx, signer.Notation)
		case signer.CA != nil && c.chain != nil:
			until, why = c.verifyCertificate(d, signer, now)
		case signer.IsKeyless() && c.chain != nil:
			var trusted *root.TrustedRoot
			if signer.TrustedRoot != nil {
				trusted = signer.TrustedRoot.Root
			} else if public != nil {
				trusted = public.Material
			}
			if identities[trusted] == nil {
				identities[trusted] = sync.OnceValues(func() (policy.Identity, error) { return c.identity(d, trusted) })
			}
			why = whyNotBy(signer, identities[trusted])
		default:
			for i, key := range signer.Keys {
				if c.isSignedWith(key.Key, d) {
					authors = append(authors, author{signer: name, key: i})
				}
			}
			continue
		}
		if why == "" {
			authors = append(authors, author{signer: name, until: until})
		} else if !isPrecise || why == flawNoRoot {
			flaw, isPrecise = why, why == flawNoRoot || strings.HasPrefix(why, "by another identity")
		}
	}
	return authors, flaw
}

// isSignedWith reports whether key made a claim's signature. The key is the whole
// proof, so any certificate, log entry or timestamp in the bundle is left aside.
func (c *claim) isSignedWith(key crypto.PublicKey, d digest.Digest) bool {
	b := c.bundle
	if c.message != nil {
		// cosign verify takes the long hashes with --signature-digest-algorithm, as some KMS keys have them.
		return slices.ContainsFunc(verifiersOf(key, crypto.SHA384, crypto.SHA512), func(verifier signature.Verifier) bool {
			return verifier.VerifySignature(bytes.NewReader(b.GetMessageSignature().GetSignature()), bytes.NewReader(c.message)) == nil
		})
	}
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
	return slices.ContainsFunc(verifiersOf(key), func(loaded signature.Verifier) bool {
		trusted := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(loaded, time.Time{}, time.Time{}), nil
		})
		verifier, err := sigstore.NewVerifier(trusted, sigstore.WithNoObserverTimestamps(), sigstore.WithoutStatementPredicate())
		if err == nil {
			_, err = verifier.Verify(bare, sigstore.NewPolicy(c.artifact(d), sigstore.WithKey()))
		}
		return err == nil
	})
}

// verifiersOf has the ways in which versions of cosign sign with a key, and one for each of some more hashes.
func verifiersOf(key crypto.PublicKey, hashes ...crypto.Hash) (verifiers []signature.Verifier) {
	add := func(verifier signature.Verifier, err error) {
		if err == nil {
			verifiers = append(verifiers, verifier)
		}
	}
	add(signature.LoadDefaultVerifier(key))
	if curved, ok := key.(*ecdsa.PublicKey); ok && curved.Curve != elliptic.P256() {
		add(signature.LoadVerifier(key, crypto.SHA256))
	} else if _, ok := key.(ed25519.PublicKey); ok {
		add(signature.LoadDefaultVerifier(key, options.WithED25519ph()))
	}
	for _, hash := range hashes {
		add(signature.LoadVerifier(key, hash))
	}
	return verifiers
}
