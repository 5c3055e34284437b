package sigstoretest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/opencontainers/go-digest"
)

// Signer signs an image's digest in each of cosign's formats.
type Signer interface {
	// Signature returns a bundle, as cosign sign writes it.
	Signature(subject digest.Digest) Signed
	// Attestation returns a bundle, as cosign attest writes it.
	Attestation(subject digest.Digest, predicateType string, predicateJSON []byte) Signed
	// LegacySignature returns a layer of the .sig tag.
	LegacySignature(subject digest.Digest) Signed
	// LegacyAttestation returns a layer of the .att tag.
	LegacyAttestation(subject digest.Digest, predicateType string, predicateJSON []byte) Signed
}

// Proof is what shows that a signature was made while its certificate was valid.
type Proof int

const (
	// RekorV1 is an entry that the log has dated.
	RekorV1 Proof = iota
	// RekorV2 is an entry and a signed timestamp. A legacy layer has no place for the entry, and gets only the timestamp.
	RekorV2
	// TimestampOnly is a signed timestamp.
	TimestampOnly
	// NoProof leaves the signature undated.
	NoProof
)

func (p Proof) String() string {
	return [...]string{"RekorV1", "RekorV2", "TimestampOnly", "NoProof"}[p]
}

func (p Proof) hasTimestamp() bool { return p == RekorV2 || p == TimestampOnly }

// Keyless returns a signer with a certificate for id. It signs as of an hour ago, so that the certificate has
// expired, as those of real images have.
func (s *Sigstore) Keyless(id Identity, proof Proof) Signer {
	key := newKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	then := time.Now().Add(-time.Hour)
	return signer{key: key, proof: proof, sigstore: s, certificate: s.certify(id, key.private.Public(), then), chain: certificatePEM(s.ca.certificate.Raw), now: then}
}

type signer struct {
	key   *Key
	proof Proof
	// The rest is set for a keyless signer.
	sigstore    *Sigstore
	certificate []byte
	chain       string
	now         time.Time
}

// imageName is the unchecked name that a legacy layer gives its image.
const imageName = "registry.test/app"

func (s signer) Signature(subject digest.Digest) Signed {
	return s.Attestation(subject, "https://sigstore.dev/cosign/sign/v1", []byte("{}"))
}

func (s signer) Attestation(subject digest.Digest, predicateType string, predicateJSON []byte) Signed {
	e := s.seal(object{
		"_type":         "https://in-toto.io/Statement/v1",
		"subject":       []object{{"digest": digestSet(subject)}},
		"predicateType": predicateType,
		"predicate":     json.RawMessage(predicateJSON),
	})
	content := object{
		"mediaType":            "application/vnd.dev.sigstore.bundle.v0.3+json",
		"verificationMaterial": s.material(e),
		"dsseEnvelope":         e,
	}
	annotations := map[string]string{
		"dev.sigstore.bundle.content":       "dsse-envelope",
		"dev.sigstore.bundle.predicateType": predicateType,
	}
	return Signed{Format: Bundle, Content: content.json(), Annotations: annotations}
}

// material is what a bundle holds beside the envelope.
func (s signer) material(e envelope) object {
	if s.certificate == nil {
		return object{"publicKey": object{"hint": s.key.id()}}
	}
	material := object{"certificate": object{"rawBytes": s.certificate}}
	signature := e.Signatures[0].Sig
	if s.proof == RekorV1 {
		spec := envelopeSpec(e.json(), e, certificatePEM(s.certificate))
		material["tlogEntries"] = []object{s.sigstore.logV1("dsse", spec, s.now).inBundle()}
	}
	if s.proof == RekorV2 {
		material["tlogEntries"] = []object{s.sigstore.logV2(e.message(), signature, s.certificate).inBundle()}
	}
	if s.proof.hasTimestamp() {
		stamp := object{"signedTimestamp": s.sigstore.timestamp(signature, s.now)}
		material["timestampVerificationData"] = object{"rfc3161Timestamps": []object{stamp}}
	}
	return material
}

func (s signer) LegacySignature(subject digest.Digest) Signed {
	return s.LegacySignatureOf(imageName, subject)
}

// LegacySignatureOf also takes the image's repository.
func (s signer) LegacySignatureOf(repository string, subject digest.Digest) Signed {
	critical := object{
		"identity": object{"docker-reference": repository},
		"image":    object{"docker-manifest-digest": subject},
		"type":     "cosign container image signature",
	}
	payload := object{"critical": critical, "optional": nil}.json()
	signature := s.key.sign(payload)
	annotations := s.annotations("hashedrekord", messageSpec(payload, signature, certificatePEM(s.certificate)), signature)
	annotations["dev.cosignproject.cosign/signature"] = base64.StdEncoding.EncodeToString(signature)
	return Signed{Format: SignatureTag, Content: payload, Annotations: annotations}
}

func (s signer) LegacyAttestation(subject digest.Digest, predicateType string, predicateJSON []byte) Signed {
	e := s.seal(object{
		"_type":         "https://in-toto.io/Statement/v0.1",
		"subject":       []object{{"name": imageName, "digest": digestSet(subject)}},
		"predicateType": predicateType,
		"predicate":     json.RawMessage(predicateJSON),
	})
	content := e.json()
	// Here cosign dates the whole envelope, where a bundle dates the signature.
	annotations := s.annotations("dsse", envelopeSpec(content, e, certificatePEM(s.certificate)), content)
	annotations["dev.cosignproject.cosign/signature"] = ""
	annotations["predicateType"] = predicateType
	return Signed{Format: AttestationTag, Content: content, Annotations: annotations}
}

// annotations returns a legacy layer's certificate and proof: a log entry of that kind and spec, or a timestamp of dated.
func (s signer) annotations(kind string, spec object, dated []byte) map[string]string {
	annotations := map[string]string{}
	if s.certificate == nil {
		return annotations
	}
	annotations["dev.sigstore.cosign/certificate"] = certificatePEM(s.certificate)
	annotations["dev.sigstore.cosign/chain"] = s.chain
	if s.proof == RekorV1 {
		e := s.sigstore.logV1(kind, spec, s.now)
		annotations["dev.sigstore.cosign/bundle"] = string(object{"SignedEntryTimestamp": e.promise, "Payload": e.promised()}.json())
	}
	if s.proof.hasTimestamp() {
		stamp := object{"SignedRFC3161Timestamp": s.sigstore.timestamp(dated, s.now)}
		annotations["dev.sigstore.cosign/rfc3161timestamp"] = string(stamp.json())
	}
	return annotations
}

func digestSet(d digest.Digest) object { return object{d.Algorithm().String(): d.Encoded()} }

// envelope is a DSSE envelope.
type envelope struct {
	PayloadType string              `json:"payloadType"`
	Payload     []byte              `json:"payload"`
	Signatures  []envelopeSignature `json:"signatures"`
}

type envelopeSignature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

func (s signer) seal(statement object) envelope {
	e := envelope{PayloadType: "application/vnd.in-toto+json", Payload: statement.json()}
	e.Signatures = []envelopeSignature{{Sig: s.key.sign(e.message())}}
	return e
}

// message is what an envelope's signature signs.
func (e envelope) message() []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
}

func (e envelope) json() []byte { return must(json.Marshal(e)) }
