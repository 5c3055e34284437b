package trust

import (
	"context"
	"errors"
	"strings"

	envelopes "github.com/notaryproject/notation-core-go/signature"
	"github.com/notaryproject/notation-plugin-framework-go/plugin"

	"pinner.dev/pinner/internal/policy"
)

const (
	awsPlugin         = "com.amazonaws.signer.notation.plugin"
	awsProfileVersion = "com.amazonaws.signer.signingProfileVersion"
)

// awsSigner does in memory what the plugin of AWS Signer does for a signer's identity. All its customers share
// one root, so the identity is a signed attribute. It is its own plugin manager, and no program is ever run.
type awsSigner struct {
	plugin.SignPlugin
	subject *policy.Notation
	info    *envelopes.SignerInfo
}

// awsVersionOf is the ARN of the signing profile's version, or empty.
func awsVersionOf(info *envelopes.SignerInfo) string {
	attribute, _ := info.ExtendedAttribute(awsProfileVersion)
	if version, _ := attribute.Value.(string); attribute.Critical && info.SignedAttributes.SigningScheme == envelopes.SigningSchemeX509SigningAuthority {
		return version
	}
	return ""
}

func awsProfileOf(info *envelopes.SignerInfo) string {
	version := awsVersionOf(info)
	return version[:max(strings.LastIndexByte(version, '/'), 0)]
}

func (a awsSigner) List(context.Context) ([]string, error) { return []string{awsPlugin}, nil }

func (a awsSigner) Get(_ context.Context, name string) (plugin.Plugin, error) {
	if name != awsPlugin || !a.subject.IsAWS() {
		return nil, errors.New("pinner runs no plugin, and knows that of AWS Signer only for a subject that is an ARN")
	}
	return a, nil
}

func (awsSigner) GetMetadata(context.Context, *plugin.GetMetadataRequest) (*plugin.GetMetadataResponse, error) {
	return &plugin.GetMetadataResponse{Name: awsPlugin, Version: "1.999.0", Capabilities: []plugin.Capability{plugin.CapabilityTrustedIdentityVerifier}}, nil
}

func (a awsSigner) VerifySignature(context.Context, *plugin.VerifySignatureRequest) (*plugin.VerifySignatureResponse, error) {
	isTrusted := strings.EqualFold(a.subject.Subject, awsProfileOf(a.info)) || strings.EqualFold(a.subject.Subject, awsVersionOf(a.info))
	return &plugin.VerifySignatureResponse{
		VerificationResults: map[plugin.Capability]*plugin.VerificationResult{plugin.CapabilityTrustedIdentityVerifier: {Success: isTrusted, Reason: "another signing profile"}},
		ProcessedAttributes: []any{awsProfileVersion, "com.amazonaws.signer.signingJob", "com.amazonaws.signer.signingProfileAlias"},
	}, nil
}
