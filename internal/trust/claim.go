package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"google.golang.org/protobuf/encoding/protojson"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

// claim is what an attachment says, before anybody has checked who says it.
type claim struct {
	// A claim has a bundle or a Notation signature, unless it is a statement in an attestation manifest.
	bundle   *protobundle.Bundle
	notation *notationSignature
	// chain has the certificates that come with a bundle, the leaf first.
	chain    []*x509.Certificate
	oldEntry *oldEntry
	// message is what the bundle signs, if that is not inside it.
	message []byte

	// These come from the signed bytes alone.
	subjects      []subject
	predicateType policy.PredicateType
	predicate     []byte
}

type subject struct {
	digest      digest.Digest
	annotations map[string]string
}

// textsOf leaves out the annotations that are no strings.
func textsOf(annotations jsontext.Value) map[string]string {
	var values map[string]jsontext.Value
	if hasTooManyItems(annotations) || json.Unmarshal(annotations, &values) != nil {
		return nil
	}
	texts := map[string]string{}
	for name, value := range values {
		if text := ""; value.Kind() == '"' && json.Unmarshal(value, &text) == nil {
			texts[name] = text
		}
	}
	return texts
}

var errMalformed = errors.New("malformed")

// maxItems is 20 times what a bundle has, and allows for the 1,024 subjects that sigstore-go reads.
const maxItems = 4096

// hasTooManyItems is asked before JSON is decoded into lists and maps, where "{}," takes fifty times
// its size. Each item but the first follows a comma, and base64 has none.
func hasTooManyItems(text []byte) bool { return bytes.Count(text, []byte(",")) > maxItems }

func readClaim(a registry.Attachment) (*claim, error) {
	c, err := readFormat(a)
	if err != nil {
		return nil, err
	}
	material := c.bundle.GetVerificationMaterial()
	certificates := material.GetX509CertificateChain().GetCertificates()
	if material.GetCertificate() != nil {
		certificates = append(certificates, material.GetCertificate())
	}
	for _, one := range certificates[:min(len(certificates), maxChain)] {
		parsed, err := x509.ParseCertificate(one.GetRawBytes())
		if err != nil { // a key's signature needs none
			break
		}
		c.chain = append(c.chain, parsed)
	}
	if len(c.chain) == 1 {
		c.chain = append(c.chain, legacyChain(a.Annotations)...)
	}
	return c, nil
}

const maxChain = 8

func readFormat(a registry.Attachment) (*claim, error) {
	switch {
	case a.Format == registry.NotationJWS, a.Format == registry.NotationCOSE:
		return readNotation(a)
	case a.Format == registry.SignatureTag:
		return readLegacySignature(a)
	case hasTooManyItems(a.Content):
		return nil, errMalformed
	case a.Format == registry.AttestationTag:
		return readLegacyAttestation(a)
	default:
		b := new(protobundle.Bundle)
		if err := protojson.Unmarshal(a.Content, b); err != nil {
			return nil, err
		}
		return readEnvelope(b)
	}
}

// readEnvelope reads the in-toto statement in a bundle.
func readEnvelope(b *protobundle.Bundle) (*claim, error) {
	if b.GetDsseEnvelope().GetPayloadType() != bundle.IntotoMediaType {
		return nil, errMalformed
	}
	c, err := readStatement(b.GetDsseEnvelope().GetPayload())
	if err == nil {
		c.bundle = b
	}
	return c, err
}

func readStatement(text []byte) (*claim, error) {
	var statement struct {
		Subject       jsontext.Value `json:"subject"`
		PredicateType string         `json:"predicateType"`
		Predicate     jsontext.Value `json:"predicate"`
	}
	var subjects []struct {
		Digest      map[digest.Algorithm]string `json:"digest"`
		Annotations jsontext.Value              `json:"annotations"`
	}
	if json.Unmarshal(text, &statement) != nil || hasTooManyItems(statement.Subject) || json.Unmarshal(statement.Subject, &subjects) != nil {
		return nil, errMalformed
	}
	c := &claim{predicateType: policy.PredicateType(statement.PredicateType), predicate: statement.Predicate}
	for _, one := range subjects {
		for algorithm, encoded := range one.Digest {
			c.subjects = append(c.subjects, subject{digest.NewDigestFromEncoded(algorithm, encoded), textsOf(one.Annotations)})
		}
	}
	return c, nil
}

// about returns the claim's subject with a digest, or nil.
func (c *claim) about(d digest.Digest) *subject {
	if i := slices.IndexFunc(c.subjects, func(s subject) bool { return s.digest == d }); i >= 0 {
		return &c.subjects[i]
	}
	return nil
}

// artifact tells sigstore-go what the claim must sign. It serves one verification.
func (c *claim) artifact(d digest.Digest) sigstore.ArtifactPolicyOption {
	if c.message != nil {
		return sigstore.WithArtifact(bytes.NewReader(c.message))
	}
	sum, _ := hex.DecodeString(d.Encoded()) // the digest is valid
	return sigstore.WithArtifactDigest(string(d.Algorithm()), sum)
}

// unsignedSize is how much of an attachment its signature does not cover.
func (c *claim) unsignedSize(a registry.Attachment) int {
	size := len(a.Content) - len(c.message) - base64.StdEncoding.EncodedLen(len(c.bundle.GetDsseEnvelope().GetPayload()))
	for name, value := range a.Annotations {
		size += len(name) + len(value)
	}
	return size
}
