package trust

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"google.golang.org/protobuf/encoding/protojson"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

// cosign's older format spreads what a bundle holds over a layer and these annotations.
const (
	signatureAnnotation   = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	chainAnnotation       = "dev.sigstore.cosign/chain"
	logEntryAnnotation    = "dev.sigstore.cosign/bundle"
	timestampAnnotation   = "dev.sigstore.cosign/rfc3161timestamp"

	// firstBundleType is the version of bundles whose log entries need no inclusion proof.
	firstBundleType = "application/vnd.dev.sigstore.bundle+json;version=0.1"
)

func readLegacySignature(a registry.Attachment) (*claim, error) {
	var payload struct {
		Critical struct {
			Image struct {
				Digest digest.Digest `json:"docker-manifest-digest,case:ignore"`
			} `json:"image,case:ignore"`
		} `json:"critical,case:ignore"`
		Optional jsontext.Value `json:"optional,case:ignore"`
	}
	signature, err := base64.StdEncoding.DecodeString(a.Annotations[signatureAnnotation])
	if err := cmp.Or(err, json.Unmarshal(a.Content, &payload)); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(a.Content)
	b := legacyBundle(a.Annotations)
	b.Content = &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
		MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]},
		Signature:     signature,
	}}
	return &claim{bundle: b, message: a.Content, subjects: []subject{{payload.Critical.Image.Digest, textsOf(payload.Optional)}}, predicateType: policy.Signature}, nil
}

// usualPayloads are what versions of cosign sign for an image, if they are given no annotations.
func usualPayloads(pinned image.Ref) (payloads [][]byte) {
	repository := pinned.Name()
	if path, isHub := strings.CutPrefix(repository, "docker.io/"); isHub {
		repository = "index.docker.io/" + path
	}
	for _, name := range []string{repository, repository + "@" + pinned.Digest().String()} {
		for _, optional := range []string{"null", "{}"} {
			payloads = append(payloads, fmt.Appendf(nil, `{"critical":{"identity":{"docker-reference":%q},"image":{"docker-manifest-digest":%q},`+
				`"type":"cosign container image signature"},"optional":%s}`, name, pinned.Digest(), optional))
		}
	}
	return payloads
}

// legacyChain is the intermediates that come with a layer.
func legacyChain(annotations map[string]string) []*x509.Certificate {
	chain, _ := cryptoutils.UnmarshalCertificatesFromPEMLimited([]byte(annotations[chainAnnotation]), maxChain) // verification misses what is malformed
	return chain
}

func readLegacyAttestation(a registry.Attachment) (*claim, error) {
	envelope := new(protodsse.Envelope)
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(a.Content, envelope); err != nil {
		return nil, err
	}
	b := legacyBundle(a.Annotations)
	b.Content = &protobundle.Bundle_DsseEnvelope{DsseEnvelope: envelope}
	c, err := readEnvelope(b)
	if entries := b.GetVerificationMaterial().GetTlogEntries(); err == nil && entries != nil &&
		entries[0].GetKindVersion().GetKind() == "intoto" && entries[0].GetKindVersion().GetVersion() == "0.0.1" {
		c.oldEntry = &oldEntry{envelope: a.Content}
		err = json.Unmarshal([]byte(a.Annotations[logEntryAnnotation]), &c.oldEntry.logged)
	}
	return c, err
}

// legacyBundle leaves out an annotation that is malformed. Verification then misses it.
func legacyBundle(annotations map[string]string) *protobundle.Bundle {
	material := new(protobundle.VerificationMaterial)
	if leaf, _ := pem.Decode([]byte(annotations[certificateAnnotation])); leaf != nil {
		material.Content = &protobundle.VerificationMaterial_X509CertificateChain{X509CertificateChain: &protocommon.X509CertificateChain{
			Certificates: []*protocommon.X509Certificate{{RawBytes: leaf.Bytes}},
		}}
	}
	if entry, err := legacyLogEntry(annotations[logEntryAnnotation]); err == nil {
		material.TlogEntries = []*protorekor.TransparencyLogEntry{entry}
	}
	var timestamp struct{ SignedRFC3161Timestamp []byte }
	if json.Unmarshal([]byte(annotations[timestampAnnotation]), &timestamp) == nil {
		material.TimestampVerificationData = &protobundle.TimestampVerificationData{
			Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: timestamp.SignedRFC3161Timestamp}},
		}
	}
	return &protobundle.Bundle{MediaType: firstBundleType, VerificationMaterial: material}
}

// logged is a log's promise, as a layer has it.
type logged struct {
	SignedEntryTimestamp []byte
	Payload              struct {
		Body           []byte `json:"body"`
		IntegratedTime int64  `json:"integratedTime"`
		LogID          string `json:"logID"`
		LogIndex       int64  `json:"logIndex"`
	}
}

func legacyLogEntry(annotation string) (*protorekor.TransparencyLogEntry, error) {
	var entry logged
	if err := json.Unmarshal([]byte(annotation), &entry); err != nil {
		return nil, err
	}
	var body struct {
		Kind       string `json:"kind"`
		APIVersion string `json:"apiVersion"`
	}
	logID, err := hex.DecodeString(entry.Payload.LogID)
	if err := cmp.Or(err, json.Unmarshal(entry.Payload.Body, &body)); err != nil {
		return nil, err
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex:          entry.Payload.LogIndex,
		LogId:             &protocommon.LogId{KeyId: logID},
		KindVersion:       &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion},
		IntegratedTime:    entry.Payload.IntegratedTime,
		InclusionPromise:  &protorekor.InclusionPromise{SignedEntryTimestamp: entry.SignedEntryTimestamp},
		CanonicalizedBody: entry.Payload.Body,
	}, nil
}
