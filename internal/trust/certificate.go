package trust

import (
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/policy"
)

// expiryOf is when the first of some certificates expires.
func expiryOf(chain []*x509.Certificate) time.Time {
	return slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, one := range certificates {
		pool.AddCert(one)
	}
	return pool
}

// namesOf are a certificate's subject alternative names.
func namesOf(leaf *x509.Certificate) []string {
	names := slices.Concat(leaf.EmailAddresses, leaf.DNSNames)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	return names
}

// verifyCertificate holds a claim against a signer with a CA of its own. It counts until its
// certificate expires, which may be past, or for ever with a timestamp from before then.
func (c *claim) verifyCertificate(d digest.Digest, signer *policy.Signer, now time.Time) (until time.Time, flaw string) {
	leaf := c.chain[0]
	verify := func(at time.Time) ([][]*x509.Certificate, error) {
		return leaf.Verify(x509.VerifyOptions{
			Roots: poolOf(signer.CA.List), Intermediates: poolOf(c.chain[1:]), CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		})
	}
	chains, err := verify(now)
	if err != nil {
		chains, err = verify(earlier(now, expiryOf(c.chain)))
	}
	switch names := namesOf(leaf); {
	case err != nil:
		return until, "whose certificate does not verify under the signer's ca (" + quote(err.Error()) + ")"
	case !c.isSignedWith(leaf.PublicKey, d):
		return until, "by another key than its certificate's"
	case signer.Subject != "*" && !slices.ContainsFunc(names, signer.Subject.Match):
		return until, "by another identity (subject " + quote(strings.Join(names, ", ")) + ")"
	}
	for _, at := range c.signedTimes(signer.TrustedRoot) {
		if _, err := verify(at); err == nil {
			return time.Time{}, ""
		}
	}
	return expiryOf(chains[0]), ""
}

// signedTimes are those at which the root's timestamp authorities have seen the signature. trusted may be nil.
func (c *claim) signedTimes(trusted *policy.TrustedRoot) (times []time.Time) {
	if trusted == nil {
		return nil
	}
	dated := c.bundle.GetMessageSignature().GetSignature()
	if signatures := c.bundle.GetDsseEnvelope().GetSignatures(); len(signatures) == 1 {
		dated = signatures[0].GetSig()
	}
	stamps := c.bundle.GetVerificationMaterial().GetTimestampVerificationData().GetRfc3161Timestamps()
	for _, stamp := range stamps[:min(len(stamps), 4)] {
		for _, authority := range trusted.Root.TimestampingAuthorities() {
			if verified, err := authority.Verify(stamp.GetSignedTimestamp(), dated); err == nil {
				times = append(times, verified.Time)
			}
		}
	}
	return times
}
