//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

const (
	provenanceType = "https://slsa.dev/provenance/v1"
	ourBuilder     = "https://ci.test"
)

func provenance(builder string) string {
	return fmt.Sprintf(`{"buildDefinition": {"buildType": "https://ci.test/v1", "externalParameters": {}}, "runDetails": {"builder": {"id": %q}}}`, builder)
}

// signingTools are real cosign, a real registry, and the signers that the policy trusts.
type signingTools struct {
	cosign *rig.Cosign
	// registry has no referrers API. withAPI is the same one with it, two to a page.
	registry, withAPI *rig.Registry
	release, ci       rig.Signing
}

func startSigningTools(t *testing.T) *signingTools {
	t.Helper()
	s := &signingTools{registry: rig.StartRegistry(t)}
	s.withAPI = s.registry.WithReferrersAPI(2)
	s.cosign = rig.StartCosign(t, s.registry.CAFile)
	s.release = s.newKey(t)
	s.ci = rig.Signing{Identity: sigstoretest.GitHub("acme/app", "release.yml", "refs/tags/v1")}
	return s
}

func (s *signingTools) newKey(t *testing.T) rig.Signing {
	t.Helper()
	return rig.Signing{Key: s.cosign.NewKey(t), Proof: sigstoretest.NoProof}
}

// policy has a repository for each rule: signed, attested and apart. The signer "release" has the keys given.
// It is as lenient as can be about digests and outages, which must not matter under a rule.
func (s *signingTools) policy(trustedRoot string, keys ...rig.Key) string {
	var files []string
	for _, key := range keys {
		files = append(files, key.Public())
	}
	return fmt.Sprintf(`
registries:
  allow: [%[1]q, %[2]q]
  hosts: [{host: %[1]q, caFile: %[3]q}, {host: %[2]q, caFile: %[3]q}]
requireDigest: false
onLookupFailure: Allow
trustedRoot: %[4]q
signers:
  release: {keys: [%[5]s]}
  ci: {github: {repository: acme/app, workflow: release.yml, ref: "refs/tags/v*"}}
verify:
  - images: ["%[1]s/signed", "%[2]s/signed"]
    signedBy: [release, ci]
  - images: ["%[1]s/attested", "%[2]s/attested"]
    attestations:
      - {type: %[6]q, signedBy: [release, ci], condition: 'predicate.runDetails.builder.id == %[7]q'}
  - images: ["%[1]s/apart"]
    signedBy: [release]
    signaturesIn: "%[1]s/signatures"
`, s.registry.Host, s.withAPI.Host, s.registry.CAFile, trustedRoot, strings.Join(files, ", "), provenanceType, ourBuilder)
}

// signedCase is an image, and what pinner and cosign make of it.
type signedCase struct {
	name, pinned string
	// trusted is the signing that cosign is asked about.
	trusted rig.Signing
	// refusal is a part of pinner's message, or empty if the image passes.
	refusal string
	// cosignDiffers is set where cosign's verdict is known to be the opposite.
	cosignDiffers bool
}

// signer is the policy's name for the trusted signing.
func (c signedCase) signer() string {
	if c.trusted.Key == "" {
		return "ci"
	}
	return "release"
}

func (c signedCase) needsAttestation() bool { return strings.Contains(c.pinned, "/attested:") }

func tagOf(pinned string) string {
	tag, _, _ := strings.Cut(pinned, "@")
	return tag
}

// askCosign puts the question of the image's rule to cosign.
func (s *signingTools) askCosign(t *testing.T, c signedCase) rig.Output {
	t.Helper()
	if c.needsAttestation() {
		return s.cosign.VerifyAttestation(t, c.trusted, c.pinned, provenanceType, fmt.Sprintf("predicate: runDetails: builder: id: %q", ourBuilder))
	}
	return s.cosign.Verify(t, c.trusted, c.pinned)
}

// What pinner says about signatures that do not count.
const (
	noSignature     = "and found none"
	onlyAttestation = "found none, only an attestation"
	anotherKey      = "by another key"
	anotherIdentity = `by another identity (subject "https://github.com/acme/other/`
	anotherDigest   = "for another digest"
	anotherType     = `only an attestation of type "https://ci.test/notes/v1"`
	falseCondition  = "is false"
	untrusted       = "does not verify under the trusted root"
)

// signEveryWay signs images, well and badly, in each format, by key and keyless.
func (s *signingTools) signEveryWay(t *testing.T) []signedCase {
	t.Helper()
	otherKey := s.newKey(t)
	otherIdentity := rig.Signing{Identity: sigstoretest.GitHub("acme/other", "release.yml", "refs/tags/v1")}
	var cases []signedCase
	for _, format := range []struct {
		name     string
		registry *rig.Registry
		legacy   bool
	}{{"legacy", s.registry, true}, {"fallback", s.registry, false}, {"referrers", s.withAPI, false}} {
		for _, who := range []struct {
			name           string
			ours, stranger rig.Signing
			strangerIs     string
		}{{"key", s.release, otherKey, anotherKey}, {"keyless", s.ci, otherIdentity, anotherIdentity}} {
			who.ours.Legacy = format.legacy
			who.stranger.Legacy = format.legacy
			push := func(repository, name, refusal string) string {
				name = format.name + "-" + who.name + "-" + name
				pinned := format.registry.Push(repository + ":" + name)
				cases = append(cases, signedCase{name: name, pinned: pinned, trusted: who.ours, refusal: refusal})
				return pinned
			}
			good := push("signed", "signed", "")
			s.cosign.Sign(t, who.ours, good)
			s.cosign.Sign(t, who.stranger, push("signed", "stranger", who.strangerIs))
			if format.legacy {
				format.registry.CopySignature(good, push("signed", "copied", anotherDigest))
			} else {
				format.registry.CopyBundle(good, push("signed", "copied", anotherDigest))
			}
			s.cosign.Attest(t, who.ours, push("signed", "attestation-alone", onlyAttestation), provenanceType, provenance(ourBuilder))
			// cosign verify takes any bundle for a signature, whatever its predicate type.
			if cases[len(cases)-1].cosignDiffers = !format.legacy; format.legacy {
				cases[len(cases)-1].refusal = noSignature // the .att tag is not read
			}

			s.cosign.Attest(t, who.ours, push("attested", "attested", ""), provenanceType, provenance(ourBuilder))
			s.cosign.Attest(t, who.ours, push("attested", "another-type", anotherType), "https://ci.test/notes/v1", provenance(ourBuilder))
			s.cosign.Attest(t, who.ours, push("attested", "false-condition", falseCondition), provenanceType, provenance("https://laptop.test"))
		}
	}
	return append(cases, s.signOddly(t, otherKey)...)
}

// signOddly makes the cases that need no repeating in each format.
func (s *signingTools) signOddly(t *testing.T, stranger rig.Signing) []signedCase {
	t.Helper()
	sign := func(pinned string, signings ...rig.Signing) string {
		for _, signing := range signings {
			s.cosign.Sign(t, signing, pinned)
		}
		return pinned
	}
	legacy := rig.Signing{Key: s.release.Key, Proof: sigstoretest.NoProof, Legacy: true}
	logged := rig.Signing{Key: s.release.Key, Proof: sigstoretest.RekorV1}
	loggedLegacy := rig.Signing{Key: s.release.Key, Proof: sigstoretest.RekorV1, Legacy: true}
	rekorV2 := rig.Signing{Identity: s.ci.Identity, Proof: sigstoretest.RekorV2}
	apart := s.release
	apart.Repository = s.registry.Image("signatures")
	apartLegacy := legacy
	apartLegacy.Repository = apart.Repository
	return []signedCase{
		{name: "unsigned", pinned: s.registry.Push("signed:unsigned"), trusted: s.release, refusal: noSignature},
		{name: "unsigned-referrers", pinned: s.withAPI.Push("signed:unsigned-referrers"), trusted: s.ci, refusal: noSignature},
		{name: "key-in-a-log", pinned: sign(s.registry.Push("signed:logged"), logged), trusted: logged},
		{name: "legacy-key-in-a-log", pinned: sign(s.registry.Push("signed:logged-legacy"), loggedLegacy), trusted: loggedLegacy},
		// cosign 3.0.4 enters a bundle in Rekor v2 as kind dsse. sigstore-go reads only the kind hashedrekord there.
		{name: "rekor-v2-dsse", pinned: sign(s.registry.Push("signed:rekor-v2"), rekorV2), trusted: rekorV2, refusal: "dsse implementation for version '0.0.2' not found", cosignDiffers: true},
		// Once cosign has found a bundle, anyone's, it does not look at the .sig tag.
		{name: "beside-a-strangers-bundle", pinned: sign(s.registry.Push("signed:mixed"), legacy, stranger), trusted: legacy, cosignDiffers: true},
		// cosign reads only the first page of referrers.
		{name: "second-page", pinned: sign(s.withAPI.Push("signed:second-page"), stranger, stranger, s.release), trusted: s.release, cosignDiffers: true},
		{name: "signaturesIn-legacy", pinned: sign(s.registry.Push("apart:legacy"), apartLegacy), trusted: apartLegacy},
		// cosign writes a bundle to COSIGN_REPOSITORY, but does not look for one there.
		{name: "signaturesIn-bundle", pinned: sign(s.registry.Push("apart:bundle"), apart), trusted: apart, cosignDiffers: true},
		{name: "signaturesIn-unsigned", pinned: s.registry.Push("apart:unsigned"), trusted: apart, refusal: noSignature},
	}
}
