package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	envelopes "github.com/notaryproject/notation-core-go/signature"
	"github.com/notaryproject/notation-go"
	notationregistry "github.com/notaryproject/notation-go/registry"
	"github.com/notaryproject/notation-go/signer"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	oras "oras.land/oras-go/v2/registry/remote"

	"pinner.dev/pinner/internal/testing/sigstoretest"
)

// Notation says how notation-go signs.
type Notation struct {
	*sigstoretest.Holder
	MediaType string
	Metadata  map[string]string
	// At, if set, is the time of signing. AWSProfile gives the signature the scheme and attributes of AWS Signer.
	At         time.Time
	AWSProfile string
	// For, if set, is the digest that is signed in place of the image's.
	For digest.Digest
}

// SignWithNotation signs a pinned reference, and pushes the signature.
func (r *Registry) SignWithNotation(n Notation, pinned string) {
	r.tb.Helper()
	reference := r.parse(pinned)
	repository, err := oras.NewRepository(reference.Context().Name())
	Must(r.tb, err)
	repository.Client, repository.SkipReferrersGC = r.client, true
	var with notation.Signer = n
	if n.At.IsZero() && n.AWSProfile == "" && n.For == "" {
		with, err = signer.NewGenericSigner(n.Private, n.Chain)
		Must(r.tb, err)
	}
	_, err = notation.Sign(r.tb.Context(), with, notationregistry.NewRepository(repository), notation.SignOptions{
		SignerSignOptions: notation.SignerSignOptions{SignatureMediaType: n.MediaType}, ArtifactReference: reference.Identifier(), UserMetadata: n.Metadata,
	})
	Must(r.tb, err)
}

// Sign makes the envelopes that notation-go leaves to a plugin.
func (n Notation) Sign(_ context.Context, target ocispec.Descriptor, _ notation.SignerSignOptions) ([]byte, *envelopes.SignerInfo, error) {
	target.Digest = cmp.Or(n.For, target.Digest)
	payload, _ := json.Marshal(map[string]ocispec.Descriptor{"targetArtifact": target})
	local, err := envelopes.NewLocalSigner(n.Chain, n.Private)
	if err != nil {
		return nil, nil, err
	}
	request := &envelopes.SignRequest{
		Payload: envelopes.Payload{ContentType: "application/vnd.cncf.notary.payload.v1+json", Content: payload},
		Signer:  local, SigningTime: cmp.Or(n.At, time.Now()), SigningScheme: envelopes.SigningSchemeX509,
	}
	if n.AWSProfile != "" {
		request.SigningScheme, request.ExtendedSignedAttributes = envelopes.SigningSchemeX509SigningAuthority, []envelopes.Attribute{
			{Key: "io.cncf.notary.verificationPlugin", Critical: true, Value: "com.amazonaws.signer.notation.plugin"},
			{Key: "com.amazonaws.signer.signingProfileVersion", Critical: true, Value: n.AWSProfile + "/v1"},
			{Key: "com.amazonaws.signer.signingJob", Critical: true, Value: "job"},
		}
	}
	envelope, err := envelopes.NewEnvelope(n.MediaType)
	if err != nil {
		return nil, nil, err
	}
	signature, err := envelope.Sign(request)
	return signature, &envelopes.SignerInfo{CertificateChain: n.Chain, SignedAttributes: envelopes.SignedAttributes{SigningTime: request.SigningTime}}, err
}
