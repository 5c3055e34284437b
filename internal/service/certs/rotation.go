package certs

import (
	"bytes"
	"crypto/x509"
	"maps"
	"slices"
	"time"
)

// The keys of the shared Secret. They are a stored format.
const (
	// bundleKey is what the webhook configurations trust.
	bundleKey = "ca.crt"
	// Each of these is a pair, with ".crt" and ".key".
	servingKey = "tls"
	signerKey  = "signer"
	nextKey    = "next-signer"
)

const (
	servingLifetime = 365 * 24 * time.Hour
	// RetireAfter is how long an old CA stays trusted, for a replica that is slow
	// to take up the new certificate.
	RetireAfter = 10 * time.Minute
)

// Rotation is what an operator can ask for.
type Rotation string

// The rotations.
const (
	RotateCertificate Rotation = "certificate"
	RotateCA          Rotation = "ca"
)

// secretData is the data of the shared Secret.
type secretData map[string][]byte

func (m secretData) pair(key string) Pair { return Pair{m[key+".crt"], m[key+".key"]} }

func (m secretData) set(key string, p Pair) {
	m[key+".crt"], m[key+".key"] = p.Cert, p.Key
}

// leaf is nil unless the pair is whole and has not expired.
func (m secretData) leaf(key string, now time.Time) *x509.Certificate {
	parsed, err := m.pair(key).Parse()
	if err != nil || now.After(parsed.Leaf.NotAfter) {
		return nil
	}
	return parsed.Leaf
}

func isAgeing(c *x509.Certificate, now time.Time) bool {
	return c.NotAfter.Sub(now) < c.NotAfter.Sub(c.NotBefore)/3
}

// advance returns m one step further. A CA is replaced in three: the next one
// joins the bundle; once that has settled in every API server, it signs a new
// certificate; later the old one leaves the bundle. So at no time is a
// certificate served that an API server does not trust.
func (m secretData) advance(names []string, asked Rotation, settled bool, now time.Time) (secretData, error) {
	next := secretData{}
	maps.Copy(next, m)
	serving, signer, staged := m.leaf(servingKey, now), m.leaf(signerKey, now), m.leaf(nextKey, now)
	if staged == nil && (signer == nil || isAgeing(signer, now) || asked == RotateCA) {
		ca, err := NewAuthority(now, AuthorityLifetime)
		if err != nil {
			return nil, err
		}
		next.set(nextKey, ca)
		staged, settled = next.leaf(nextKey, now), false
	}
	reissue := serving == nil || isAgeing(serving, now) || asked == RotateCertificate ||
		slices.ContainsFunc(names, func(name string) bool {
			return !slices.Contains(serving.DNSNames, name) && serving.VerifyHostname(name) != nil
		})
	// With no signer and nothing being served, there is no call to break.
	if staged != nil && (settled || signer == nil && serving == nil) {
		next.set(signerKey, next.pair(nextKey))
		delete(next, nextKey+".crt")
		delete(next, nextKey+".key")
		signer, staged, reissue = staged, nil, true
	}
	switch {
	case signer != nil && (reissue || serving.CheckSignatureFrom(signer) != nil):
		pair, err := NewServer(next.pair(signerKey), withNamesOf(serving, names), now, servingLifetime)
		if err != nil {
			return nil, err
		}
		next.set(servingKey, pair)
	case signer != nil && staged == nil && now.Sub(serving.NotBefore) > backdate+RetireAfter:
		next[bundleKey] = nil
	}
	for _, key := range []string{signerKey, nextKey} {
		if ca := next.pair(key).Cert; !bytes.Contains(next[bundleKey], ca) {
			next[bundleKey] = appendPEM(next[bundleKey], ca)
		}
	}
	return next, nil
}

// appendPEM starts block on a line of its own, which a bundle written by others may not leave.
func appendPEM(bundle, block []byte) []byte {
	if bundle = bytes.TrimSpace(bundle); len(bundle) == 0 {
		return block
	}
	return slices.Concat(bundle, []byte("\n"), block)
}

// withNamesOf keeps old names, or during an upgrade that changes them the old
// and the new replicas would replace each other's certificate without end.
func withNamesOf(old *x509.Certificate, names []string) []string {
	all := slices.Clone(names)
	if old != nil {
		all = append(all, old.DNSNames...)
		for _, ip := range old.IPAddresses {
			all = append(all, ip.String())
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
