package trust

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"

	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

// cosign's older format spreads what a bundle holds over a layer and these annotations.
const (
	signatureAnnotation   = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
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
	return &claim{bundle: b, message: a.Content, subjects: []digest.Digest{payload.Critical.Image.Digest}, predicateType: policy.Signature}, nil
}

func readLegacyAttestation(a registry.Attachment) (*claim, error) {
	envelope := new(protodsse.Envelope)
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(a.Content, envelope); err != nil {
		return nil, err
	}
	b := legacyBundle(a.Annotations)
	b.Content = &protobundle.Bundle_DsseEnvelope{DsseEnvelope: envelope}
	return readStatement(b)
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

func legacyLogEntry(annotation string) (*protorekor.TransparencyLogEntry, error) {
	var entry struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body           []byte `json:"body"`
			IntegratedTime int64  `json:"integratedTime"`
			LogIndex       int64  `json:"logIndex"`
			LogID          string `json:"logID"`
		}
	}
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
