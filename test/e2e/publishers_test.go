//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

// shape is one way in which images are signed.
type shape struct {
	// rule is its verify rule without the images.
	rule string
	// sign signs in a way that counts. wrong has ways that do not, by a part of the refusal.
	sign     func(pinned string)
	wrong    map[string]func(pinned string)
	registry *rig.Registry
}

// shapes also returns their signers.
func (s *signingTools) shapes(t *testing.T) (map[string]shape, string) {
	t.Helper()
	const (
		jws, cose = "application/jose+json", "application/cose"
		profile   = "arn:aws:signer:us-east-1:111122223333:/signing-profiles/release"
	)
	with := func(base rig.Signing, isLegacy bool, flags ...string) rig.Signing {
		base.Legacy, base.Flags = isLegacy, flags
		return base
	}
	cosign := func(by *rig.Cosign, signing rig.Signing) func(string) {
		return func(pinned string) { by.Sign(t, signing, pinned) }
	}
	notation := func(n rig.Notation, r *rig.Registry) func(string) {
		return func(pinned string) { r.SignWithNotation(n, pinned) }
	}
	attest := func(by *rig.Cosign, signing rig.Signing) func(string) {
		return func(pinned string) {
			by.Attest(t, with(signing, true, "--rekor-entry-type=intoto"), pinned, provenanceType, provenance(ourBuilder))
		}
	}
	type wrong = map[string]func(string)
	private, stranger, pki, later := rig.StartCosign(t, s.registry.CAFile), s.newKey(t), sigstoretest.NewPKI(t), time.Now().Add(time.Hour)
	holder, expired := pki.Issue(t, "Acme", "ci@corp.example", later), pki.Issue(t, "Acme", "ci@corp.example", time.Now().Add(-time.Hour))
	other, foreign := pki.Issue(t, "Other", "ci@other.example", later), sigstoretest.NewPKI(t).Issue(t, "Acme", "ci@corp.example", later)
	enterprise := rig.Signing{Identity: s.ci.Identity, Proof: sigstoretest.TimestampOnly}
	enterprise.Identity.Issuer += "/acme"
	certified, asReferrer := s.cosign.Import(t, holder), "--registry-referrers-mode=oci-1-1"

	all := map[string]shape{
		"private-github": {"signedBy: [private]", cosign(private, enterprise), wrong{
			untrusted: cosign(s.cosign, enterprise), "by another identity": cosign(private, rig.Signing{Identity: s.ci.Identity, Proof: sigstoretest.TimestampOnly}),
		}, s.withAPI},
		"tekton": {"attestations: [{type: '" + provenanceType + "', signedBy: [ci]}]", attest(s.cosign, s.ci), wrong{
			"in no log of the root": attest(private, s.ci), anotherIdentity: attest(s.cosign, rig.Signing{Identity: sigstoretest.GitHub("acme/other", "release.yml", "refs/tags/v1")}),
		}, s.registry},
		"own-ca": {"signedBy: [pki]", cosign(s.cosign, certified), wrong{
			"has expired": cosign(s.cosign, s.cosign.Import(t, expired)), "under the signer's ca": cosign(s.cosign, s.cosign.Import(t, foreign)),
			"by another identity": cosign(s.cosign, s.cosign.Import(t, other)), anotherKey: cosign(s.cosign, with(stranger, true)),
			anotherDigest: func(pinned string) {
				good := s.registry.Push("own-ca:original")
				s.cosign.Sign(t, certified, good)
				s.registry.CopySignature(good, pinned)
			},
		}, s.registry},
		"aws": {"signedBy: [aws]", notation(rig.Notation{Holder: holder, MediaType: jws, AWSProfile: profile}, s.withAPI), wrong{
			"another signing profile": notation(rig.Notation{Holder: holder, MediaType: jws, AWSProfile: profile + "-2"}, s.withAPI),
			"does not verify":         notation(rig.Notation{Holder: foreign, MediaType: jws, AWSProfile: profile}, s.withAPI),
			"no x509 trusted":         notation(rig.Notation{Holder: holder, MediaType: jws}, s.withAPI),
		}, s.withAPI},
	}
	for name, r := range map[string]*rig.Registry{"api": s.withAPI, "fallback": s.registry} {
		isLegacy, mediaType := r == s.registry, map[string]string{"api": cose, "fallback": jws}[name]
		all["referrer-"+name] = shape{"signedBy: [release]", cosign(s.cosign, with(s.release, true, asReferrer)), wrong{anotherKey: cosign(s.cosign, with(stranger, true, asReferrer))}, r}
		all["annotated-"+name] = shape{"signedBy: [release], annotations: {env: prod}", cosign(s.cosign, with(s.release, isLegacy, "-a", "env=prod")), wrong{
			`without the annotation "env=prod"`: cosign(s.cosign, with(s.release, isLegacy, "-a", "env=dev")), anotherKey: cosign(s.cosign, with(stranger, isLegacy, "-a", "env=prod")),
		}, r}
		sign := func(n rig.Notation) func(string) {
			n.MediaType, n.Metadata = mediaType, map[string]string{"env": "prod"}
			return notation(n, r)
		}
		all["notation-"+name] = shape{"signedBy: [notary], annotations: {env: prod}", sign(rig.Notation{Holder: holder}), wrong{
			"O=Other": sign(rig.Notation{Holder: other}), "does not verify": sign(rig.Notation{Holder: foreign}), anotherDigest: sign(rig.Notation{Holder: holder, For: digest.FromString("another")}),
			"has expired": sign(rig.Notation{Holder: expired, At: time.Now().Add(-2 * time.Hour)}), "runs no plugin": sign(rig.Notation{Holder: holder, AWSProfile: profile}),
			"without the annotation": notation(rig.Notation{Holder: holder, MediaType: mediaType}, r),
		}, r}
	}
	return all, fmt.Sprintf(`signers:
  private: {github: {repository: acme/app, issuer: %q}, trustedRoot: %q}
  pki: {ca: %[3]q, subject: "*@corp.example"}
  notary: {notation: {ca: %[3]q, subject: "C=US, ST=WA, O=Acme"}}
  aws: {notation: {ca: %[3]q, subject: %q}}
`, enterprise.Identity.Issuer, private.TrustedRootWithoutLogs, rig.WriteFile(t, t.TempDir(), "root.pem", pki.RootPEM()), profile)
}

func TestSignaturesAsPublishersMakeThem(t *testing.T) {
	t.Parallel()
	f := startSignedFleet(t)
	shapes, signers := f.tools.shapes(t)
	unruled := f.policy
	f.policy = strings.Replace(f.policy, "signers:\n", signers, 1)
	for name, s := range shapes {
		f.policy += fmt.Sprintf("  - {images: [%q], %s}\n", s.registry.Image(name), s.rule)
	}
	f.setPolicy(f.policy)
	running := map[string]string{}
	for name, s := range shapes {
		running[name] = s.registry.Push(name + ":good")
		s.sign(running[name])
		created(t, f.Cluster, rig.Pod(running[name]))
		f.Apply(deployment(name, tagOf(running[name]), 1)).OK(t)
		for refusal, sign := range s.wrong {
			pinned := s.registry.Push(name + ":bad")
			sign(pinned)
			refused(t, f.Cluster, rig.Pod(pinned), "Unverified", refusal)
		}
		allRun(t, awaitPods(t, f.Cluster, name, 1), running[name])
	}

	t.Run("verify prints the entries that would match", func(t *testing.T) {
		dir := t.TempDir()
		rig.WriteFile(t, dir, "publisher.pub", rig.ReadFile(t, f.tools.release.Key.Public()))
		base, _, _ := strings.Cut(unruled, "signers:")
		for name, hint := range map[string]string{"tekton": `"workflow":"release.yml"`, "referrer-api": "keys:", "private-github": "publisher-root.json", "own-ca": "ci@corp.example", "aws": "arn:aws", "notation-api": "O=Acme"} {
			out := rig.CLI(t, "verify", "--config", rig.WriteFile(t, dir, "policy.yaml", base), running[name])
			equal(t, "exit status", out.Code, 1)
			contains(t, out.Stderr, "NOT YET TRUSTED", hint)
			if _, entries, _ := strings.Cut(out.Stderr, "# Attached"); !strings.Contains(entries, "publisher-root") {
				contains(t, rig.CLI(t, "verify", "--config", rig.WriteFile(t, dir, "policy.yaml", base+"#"+entries), running[name]).OK(t), "is signed by publisher-1")
			}
		}
	})

	f.tools.registry.Kill()
	f.restart()
	for name, pinned := range running {
		allRun(t, f.rollout(t, "deployment", name, 2, "scale", "--replicas=2"), pinned)
	}
}
