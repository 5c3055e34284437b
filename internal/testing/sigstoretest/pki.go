package sigstoretest

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"
)

// PKI is a company's root, with an intermediate that certifies signers.
type PKI struct{ root, intermediate authority }

// NewPKI returns one that shares no key with any other.
func NewPKI(t testing.TB) *PKI {
	t.Helper()
	p, key := &PKI{root: newCA(NewKey(t))}, NewKey(t)
	template := *p.root.certificate
	template.RawSubject, template.SerialNumber, template.SubjectKeyId, template.Subject = nil, nil, nil, pkix.Name{CommonName: "test intermediate"}
	template.PublicKey = key.private.Public()
	p.intermediate = authority{key, p.root.issue(&template, key.private.Public())}
	return p
}

// RootPEM is what a policy trusts.
func (p *PKI) RootPEM() string { return certificatePEM(p.root.certificate.Raw) }

// Holder has a certificate for code signing. As a [Signer] it sends the chain with a legacy layer, and no timestamp.
type Holder struct {
	signer
	Private crypto.Signer
	// Chain has the leaf first, and the root last.
	Chain []*x509.Certificate
}

// Issue certifies an e-mail address at an organization, from a year ago until notAfter.
func (p *PKI) Issue(t testing.TB, organization, email string, notAfter time.Time) *Holder {
	t.Helper()
	key := NewKey(t)
	leaf := p.intermediate.issue(&x509.Certificate{
		Subject:        pkix.Name{Country: []string{"US"}, Province: []string{"WA"}, Organization: []string{organization}, CommonName: "release"},
		EmailAddresses: []string{email}, NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: notAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
	}, key.private.Public())
	h := &Holder{Private: key.private, Chain: []*x509.Certificate{leaf, p.intermediate.certificate, p.root.certificate}}
	h.signer = signer{key: key, proof: NoProof, certificate: leaf.Raw, chain: certificatePEM(h.Chain[1].Raw) + p.RootPEM()}
	return h
}

// DatedBy returns the holder with timestamps of a Sigstore's authority, as of a time.
func (h *Holder) DatedBy(s *Sigstore, at time.Time) Signer {
	dated := h.signer
	dated.sigstore, dated.proof, dated.now = s, TimestampOnly, at
	return dated
}

// PEM returns the private key, the certificate and the rest of the chain.
func (h *Holder) PEM() (key, certificate, chain string) {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(h.Private))})), certificatePEM(h.certificate), h.chain
}
