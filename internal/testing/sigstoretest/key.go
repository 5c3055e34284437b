package sigstoretest

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"testing"
)

// Key is a key pair. As a [Signer] it uses no log and no timestamp.
type Key struct {
	signer
	private crypto.Signer
	// Hash is SHA-256 unless it is set.
	Hash crypto.Hash
}

// NewKey returns an ECDSA P-256 key, the kind that cosign generates.
func NewKey(t testing.TB) *Key {
	t.Helper()
	return newKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
}

// NewRSAKey returns an RSA key of 2048 bits, which signs with PKCS #1 v1.5.
func NewRSAKey(t testing.TB) *Key {
	t.Helper()
	return newKey(must(rsa.GenerateKey(rand.Reader, 2048)))
}

// NewEd25519Key returns an Ed25519 key, which signs the message itself and not a hash of it.
func NewEd25519Key(t testing.TB) *Key {
	t.Helper()
	_, private, err := ed25519.GenerateKey(rand.Reader)
	return newKey(must(private, err))
}

func newKey(private crypto.Signer) *Key {
	k := &Key{private: private}
	k.signer = signer{key: k, proof: NoProof}
	return k
}

// PEM returns the public key, as cosign.pub holds it.
func (k *Key) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.der()}))
}

func (k *Key) der() []byte { return must(x509.MarshalPKIXPublicKey(k.private.Public())) }

// id names the key in a bundle's hint, and a log by its key.
func (k *Key) id() []byte { return hash(k.der()) }

func (k *Key) sign(message []byte) []byte {
	if private, ok := k.private.(ed25519.PrivateKey); ok {
		return ed25519.Sign(private, message)
	}
	function := cmp.Or(k.Hash, crypto.SHA256)
	sum := function.New()
	sum.Write(message)
	return must(k.private.Sign(rand.Reader, sum.Sum(nil), function))
}
