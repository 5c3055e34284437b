// Package certs makes a private certificate authority and its certificates.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/image"
)

// backdate allows for clocks that lag.
const backdate = time.Hour

// Pair is a certificate and its key, in PEM.
type Pair struct{ Cert, Key []byte }

// Parse checks that the two belong together.
func (p Pair) Parse() (*tls.Certificate, error) {
	certificate, err := tls.X509KeyPair(p.Cert, p.Key)
	return &certificate, err
}

// NewAuthority returns a self-signed CA.
func NewAuthority(now time.Time, lifetime time.Duration) (Pair, error) {
	return sign(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "pinner CA " + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// NewServer returns a serving certificate for DNS names and IP addresses.
func NewServer(ca Pair, names []string, now time.Time, lifetime time.Duration) (Pair, error) {
	template := leaf("pinner", x509.ExtKeyUsageServerAuth, now, lifetime)
	for _, typed := range names {
		name := strings.ToLower(strings.TrimSpace(typed))
		ip := net.ParseIP(name)
		switch {
		case ip != nil:
			template.IPAddresses = append(template.IPAddresses, ip)
		case strings.Trim(name, "0123456789.") != "" && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) == 0:
			template.DNSNames = append(template.DNSNames, name)
		default:
			return Pair{}, fmt.Errorf("%s is not a DNS name or an IP address; write it with no scheme or port", image.Quote(typed))
		}
	}
	return sign(template, &ca)
}

// NewClient returns a client certificate.
func NewClient(ca Pair, user string, now time.Time, lifetime time.Duration) (Pair, error) {
	return sign(leaf(user, x509.ExtKeyUsageClientAuth, now, lifetime), &ca)
}

// Pool reads a bundle of CAs.
func Pool(bundle []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(bundle) {
		return nil, errors.New("the file holds no PEM certificate")
	}
	return pool, nil
}

func leaf(name string, usage x509.ExtKeyUsage, now time.Time, lifetime time.Duration) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}
}

// sign makes a key for template; without a CA, it signs itself.
func sign(template *x509.Certificate, ca *Pair) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	issuer := &tls.Certificate{Leaf: template, PrivateKey: key}
	if ca != nil {
		if issuer, err = ca.Parse(); err != nil {
			return Pair{}, fmt.Errorf("the CA: %w", err)
		}
		end, now := issuer.Leaf.NotAfter, template.NotBefore.Add(backdate)
		switch {
		case !issuer.Leaf.IsCA:
			return Pair{}, errors.New("the CA's certificate is not that of an authority; make a new CA")
		case !end.After(now):
			return Pair{}, fmt.Errorf("the CA expired on %s; make a new one", end.Format(time.DateOnly))
		case template.NotAfter.After(end):
			template.NotAfter = end
		}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, err
}
