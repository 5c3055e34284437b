package trust

import (
	"bytes"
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

// claim is what an attachment says, before anybody has checked who says it. The
// fields other than bundle come from the signed bytes alone.
type claim struct {
	bundle *protobundle.Bundle
	// message is what the bundle signs, if that is not inside it.
	message       []byte
	subjects      []digest.Digest
	predicateType policy.PredicateType
	predicate     []byte
}

var errMalformed = errors.New("malformed")

// maxItems is 20 times what a bundle has, and allows for the 1,024 subjects that sigstore-go reads.
const maxItems = 4096

// hasTooManyItems is asked before JSON is decoded into lists and maps, where "{}," takes fifty times
// its size. Each item but the first follows a comma, and base64 has none.
func hasTooManyItems(text []byte) bool { return bytes.Count(text, []byte(",")) > maxItems }

func readClaim(a registry.Attachment) (*claim, error) {
	switch {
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
		return readStatement(b)
	}
}

// readStatement reads the in-toto statement in a bundle.
func readStatement(b *protobundle.Bundle) (*claim, error) {
	var statement struct {
		Subject       jsontext.Value `json:"subject"`
		PredicateType string         `json:"predicateType"`
		Predicate     jsontext.Value `json:"predicate"`
	}
	envelope := b.GetDsseEnvelope()
	if envelope.GetPayloadType() != bundle.IntotoMediaType || json.Unmarshal(envelope.GetPayload(), &statement) != nil {
		return nil, errMalformed
	}
	var subjects []struct {
		Digest map[digest.Algorithm]string `json:"digest"`
	}
	if hasTooManyItems(statement.Subject) || json.Unmarshal(statement.Subject, &subjects) != nil {
		return nil, errMalformed
	}
	c := &claim{bundle: b, predicateType: policy.PredicateType(statement.PredicateType), predicate: statement.Predicate}
	for _, subject := range subjects {
		for algorithm, encoded := range subject.Digest {
			c.subjects = append(c.subjects, digest.NewDigestFromEncoded(algorithm, encoded))
		}
	}
	return c, nil
}

func (c *claim) isAbout(d digest.Digest) bool { return slices.Contains(c.subjects, d) }

func (c *claim) hasCertificate() bool {
	material := c.bundle.GetVerificationMaterial()
	return material.GetCertificate() != nil || material.GetX509CertificateChain() != nil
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
