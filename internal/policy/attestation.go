package policy

import (
	"errors"
	"fmt"
	"strings"

	"pinner.dev/pinner/internal/image"
)

// Attestation asks for one signed statement.
type Attestation struct {
	Type PredicateType `json:"type"`
	// SignedBy is nil for that of the rule.
	SignedBy  []SignerName `json:"signedBy,omitzero"`
	Condition *Condition   `json:"condition,omitzero"`
	// Newest is nil for the type's default.
	Newest *bool    `json:"newest,omitzero"`
	MaxAge Duration `json:"maxAge,omitzero"`
	// ClearedBy are those whose VEX fills the condition's variable cleared. It is nil for SignedBy.
	ClearedBy []SignerName `json:"clearedBy,omitzero"`
}

func (a *Attestation) check() error {
	switch usesVEX := a.Condition.uses(clearedVariable); {
	case a.Type == "":
		return errors.New("type is missing")
	case usesVEX && !a.IsNewestOnly():
		return errors.New("a condition with cleared needs newest: true")
	case a.ClearedBy != nil && (!usesVEX || len(a.ClearedBy) == 0):
		return errors.New("clearedBy takes at least one signer, and a condition that uses cleared")
	}
	return nil
}

// IsNewestOnly reports whether the newest statement decides, and not just any.
func (a *Attestation) IsNewestOnly() bool {
	return or(a.Newest, a.Type.IsScan() || a.Type.IsVersionOf(OpenVEX))
}

// PredicateType says what sort of statement something is.
type PredicateType string

// The types that pinner knows.
const (
	// Signature is that of a statement that only signs an image.
	Signature  PredicateType = "https://sigstore.dev/cosign/sign/v1"
	CosignScan PredicateType = "https://cosign.sigstore.dev/attestation/vuln/v1"
	InTotoScan PredicateType = "https://in-toto.io/attestation/vulns"
	OpenVEX    PredicateType = "https://openvex.dev/ns"
	SPDX       PredicateType = "https://spdx.dev/Document"
	CycloneDX  PredicateType = "https://cyclonedx.org/bom"
)

// UnmarshalText refuses cosign's short names, which no statement carries.
func (t *PredicateType) UnmarshalText(text []byte) error {
	if *t = PredicateType(text); !strings.Contains(string(text), ":") {
		return fmt.Errorf("%s is not a predicate type; write its URI, such as https://slsa.dev/provenance/v1", image.Quote(string(text)))
	}
	return nil
}

// IsVersionOf reports whether t is base, with or without a version after it.
func (t PredicateType) IsVersionOf(base PredicateType) bool {
	return t == base || strings.HasPrefix(string(t), string(base)+"/v")
}

// IsScan reports whether such a statement lists vulnerabilities.
func (t PredicateType) IsScan() bool { return t == CosignScan || t.IsVersionOf(InTotoScan) }
