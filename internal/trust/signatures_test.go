package trust_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
)

const byWorkflow = `
trustedRoot: ROOT
signers: {ci: {github: {repository: acme/app, workflow: release.yml, ref: "refs/tags/v*"}}}
verify: [{images: [REG], signedBy: [ci]}]
`

var workflow = sigstoretest.GitHub("acme/app", "release.yml", "refs/tags/v1")

func TestEachFormatIsFoundWithNoSetting(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease)
	w.mustRun(p, w.push(w.release.LegacySignature))
	w.mustRun(p, w.push(w.release.Signature))
	w.registry.ServeReferrers(2)
	last := w.push(w.thief.Signature, w.thief.Signature, w.thief.Signature, w.thief.Signature, w.release.Signature)
	p.Run(last.pinned).MustRun(t, last.pinned)
	records := p.Records()
	if got := records[len(records)-1].Images[0].Signer; got != "release" {
		t.Errorf("the record names the signer %q", got)
	}
}

func TestEachKindOfKeyCounts(t *testing.T) {
	for _, key := range []*sigstoretest.Key{sigstoretest.NewRSAKey(t), sigstoretest.NewEd25519Key(t)} {
		w := newWorld(t)
		w.release = key
		p := w.start(byRelease)
		w.mustRun(p, w.push(key.Signature))
		w.mustRun(p, w.push(key.LegacySignature))
	}
}

func TestARefusalSaysWhatWasFound(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease)
	other := w.push(w.release.Signature)
	copied := func(sign attachment) attachment {
		return func(digest.Digest) sigstoretest.Signed { return sign(other.digest) }
	}
	junk := func(digest.Digest) sigstoretest.Signed {
		return sigstoretest.Signed{Format: registry.Bundle, Content: []byte("{junk")}
	}
	// The annotation is not signed, so anybody can call an attestation a signature.
	relabelled := func(d digest.Digest) sigstoretest.Signed {
		signed := w.release.Attestation(d, provenance, []byte("{}"))
		signed.Annotations = w.release.Signature(d).Annotations
		return signed
	}
	tampered := func(d digest.Digest) sigstoretest.Signed {
		signed := w.release.LegacySignature(other.digest)
		signed.Content = []byte(strings.ReplaceAll(string(signed.Content), other.digest.String(), d.String()))
		return signed
	}
	padded := func(d digest.Digest) sigstoretest.Signed {
		signed := w.release.Signature(d)
		signed.Content = append(signed.Content, strings.Repeat(" ", 100<<10)...)
		return signed
	}
	crowded := func(d digest.Digest) sigstoretest.Signed {
		signed := w.release.Signature(d)
		signed.Content = []byte(strings.Replace(string(signed.Content), `"signatures":[`, `"signatures":[`+strings.Repeat("{},", 5000), 1))
		return signed
	}
	manySubjects := func(digest.Digest) sigstoretest.Signed {
		statement := `{"predicateType":"` + provenance + `","subject":[` + strings.Repeat("{},", 5000) + `{}]}`
		return sigstoretest.Signed{Format: registry.Bundle, Content: fmt.Appendf(nil,
			`{"dsseEnvelope":{"payloadType":"application/vnd.in-toto+json","payload":%q}}`, base64.StdEncoding.EncodeToString([]byte(statement)))}
	}
	const onlyProvenance = `none, only an attestation of type "` + provenance + `"`
	for _, c := range []struct {
		found       string
		attachments []attachment
	}{
		{"none", nil},
		{"one by another key", []attachment{w.thief.Signature}},
		{"one by another key", []attachment{w.thief.LegacySignature}},
		{"one by another key", []attachment{tampered}},
		{"one for another digest", []attachment{copied(w.release.Signature)}},
		{"one for another digest", []attachment{copied(w.release.LegacySignature)}},
		{"one by another key, and one for another digest", []attachment{copied(w.release.Signature), w.next.LegacySignature}},
		{"one that is padded with unsigned bytes", []attachment{padded}},
		{"one that is keyless", []attachment{w.sigstore.Keyless(workflow, sigstoretest.RekorV1).Signature}},
		{onlyProvenance, []attachment{attests(w.release.Attestation, provenance, "{}")}},
		{"none", []attachment{attests(w.release.LegacyAttestation, provenance, "{}")}},
		{onlyProvenance, []attachment{relabelled}},
		{"none, only an attachment that cannot be read", []attachment{junk}},
		{"none, only an attachment that cannot be read", []attachment{crowded}},
		{"none, only an attachment that cannot be read", []attachment{manySubjects}},
	} {
		b := w.push(c.attachments...)
		w.mustRefuse(p.Run(b.tag), fmt.Sprintf("Unverified: verify[0] wants a signature by release, and found %s; have the digest signed at %s@%s,",
			c.found, w.registry.Image("app"), b.digest))
		w.attach(b, w.release.Signature)
		p.Advance(5 * time.Second)
		w.mustRun(p, b) // and what was there does not hide it
	}
}

func TestAKeylessSignatureMustBeLoggedAndDated(t *testing.T) {
	w := newWorld(t)
	p := w.start(byWorkflow)
	w.mustRun(p, w.push(w.sigstore.Keyless(workflow, sigstoretest.RekorV1).Signature))
	w.mustRun(p, w.push(w.sigstore.Keyless(workflow, sigstoretest.RekorV1).LegacySignature))
	w.mustRun(p, w.push(w.sigstore.Keyless(workflow, sigstoretest.RekorV2).Signature))
	dated := w.sigstore.Keyless(workflow, sigstoretest.TimestampOnly)
	undated := w.sigstore.Keyless(workflow, sigstoretest.NoProof)
	foreign := sigstoretest.New(t).Keyless(workflow, sigstoretest.RekorV1)
	for _, sign := range []attachment{dated.Signature, undated.Signature, undated.LegacySignature, foreign.Signature, foreign.LegacySignature} {
		w.mustRefuse(p.Run(w.push(sign).tag), "found one that does not verify under the trusted root")
	}

	w.change(p, strings.Replace(byWorkflow, "ROOT", fmt.Sprintf("%q", w.sigstore.TrustedRootWithoutLogs()), 1))
	w.mustRun(p, w.push(dated.Signature))
	w.mustRun(p, w.push(dated.LegacySignature))
	w.mustRefuse(p.Run(w.push(undated.Signature).tag), "does not verify")
}

func TestAnotherIdentityIsNamed(t *testing.T) {
	w := newWorld(t)
	p := w.start(byWorkflow)
	caller := workflow
	caller.Repository = "thief/app"
	w.mustRefuse(p.Run(w.push(w.sigstore.Keyless(caller, sigstoretest.RekorV1).Signature).tag),
		`found one by another identity (subject "https://github.com/acme/app/.github/workflows/release.yml@refs/tags/v1", `+
			`issuer "https://token.actions.githubusercontent.com", run for "https://github.com/thief/app@refs/tags/v1")`)
}

func TestAnyOneSignerAndEveryRuleMustHold(t *testing.T) {
	w := newWorld(t)
	p := w.start(`verify: [{images: [REG], signedBy: [release, next]}, {images: [REG], namespaces: ["prod-*"], signedBy: [next]}]`)
	inProduction := func(b build) servicetest.Admission {
		pod := servicetest.Pod(b.tag)
		pod.Namespace = "prod-1"
		return p.Admit(pod)
	}
	old, both := w.push(w.release.Signature), w.push(w.release.Signature, w.next.LegacySignature)
	w.mustRun(p, old)
	w.mustRefuse(inProduction(old), "verify[1] wants a signature by next, and found one by release;")
	w.mustRun(p, both)
	w.registry.AttachmentCounts()
	inProduction(both).MustRun(t, both.pinned)
	if got := w.registry.AttachmentCounts(); got.Total() != 0 {
		t.Errorf("the second namespace fetched %+v", got)
	}
}

func TestAttestations(t *testing.T) {
	w := newWorld(t)
	const rule = `verify: [{images: [REG], attestations: [{type: "` + provenance + `", signedBy: [release], condition: %q}]}]`
	p := w.start(fmt.Sprintf(rule, `predicate.builder == "ci" && predicate.level >= 2`))
	const good, bad = `{"builder": "ci", "level": 2}`, `{"builder": "laptop", "level": 2}`
	for _, attest := range []func(digest.Digest, string, []byte) sigstoretest.Signed{w.release.Attestation, w.release.LegacyAttestation} {
		w.mustRun(p, w.push(attests(attest, provenance, bad), attests(attest, provenance, good)))
		w.mustRefuse(p.Run(w.push(attests(attest, provenance, bad), attests(w.thief.Attestation, provenance, good)).tag),
			"found one by another key, and one for which the condition", "is false")
		w.mustRefuse(p.Run(w.push(attests(attest, provenance, `{}`)).tag), `the condition fails with "no such key: builder"`)
		mislabelled := func(d digest.Digest) sigstoretest.Signed {
			signed := attest(d, sbom, []byte(good))
			signed.Annotations = attest(d, provenance, []byte(good)).Annotations
			return signed
		}
		w.mustRefuse(p.Run(w.push(mislabelled).tag), `found none, only an attestation of type "`+sbom)
	}
	w.mustRefuse(p.Run(w.push(w.release.Signature).tag), "found none, only a signature")

	verified := w.push(attests(w.release.Attestation, provenance, good))
	w.mustRun(p, verified)
	w.change(p, fmt.Sprintf(rule, `predicate.level >= 3`))
	w.mustRefuse(p.Run(verified.tag), `the condition "predicate.level >= 3" is false`)

	w.change(p, fmt.Sprintf(rule, `predicate.all(a, predicate.all(b, predicate.all(c, a + b + c >= 0.0)))`))
	costly := w.push(attests(w.release.Attestation, provenance, "["+strings.Repeat("1,", 300)+"1]"))
	w.mustRefuse(p.Run(costly.tag), "the condition fails with")
}

func TestAFiveMegabyteSBOMIsVerifiedAndKept(t *testing.T) {
	w := newWorld(t)
	const policy = `verify: [{images: [REG], attestations: [{type: "` + sbom + `", signedBy: [release], condition: "size(predicate.packages) > 1000"}]}]`
	var packages []string
	for i := range 25_000 {
		packages = append(packages, fmt.Sprintf(`{"name": "package-%d", "checksum": %q, "note": %q}`, i, digest.FromString(fmt.Sprint(i)), strings.Repeat("x", 90)))
	}
	b := w.push(attests(w.release.Attestation, sbom, `{"packages": [`+strings.Join(packages, ",")+`]}`))
	p := w.start(policy, w.inCluster)
	// On a slow machine the first pod runs out of time, and the search goes on.
	servicetest.Eventually(t, "the pod", func() bool { return p.Run(b.pinned).Allowed })
	w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	restarted := w.start(policy, w.inCluster)
	servicetest.Eventually(t, "the pod in an outage", func() bool { return restarted.Run(b.pinned).Allowed })
}

func TestSignaturesInAnotherRepository(t *testing.T) {
	w := newWorld(t)
	p := w.start(`verify: [{images: [REG], signedBy: [release], signaturesIn: "REG/signatures"}]`)
	for _, sign := range []attachment{w.release.Signature, w.release.LegacySignature} {
		b := w.push()
		w.registry.Attach("signatures", b.digest, sign(b.digest))
		w.mustRun(p, b)
	}
	w.mustRefuse(p.Run(w.push(w.release.Signature).tag), "found none; have the digest signed at "+w.registry.Image("signatures@"))
}

func TestSignedChildrenDoNotVouchForTheirIndex(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease)
	_, children := w.registry.PushPlatforms("app:multi", "amd64", "arm64")
	for _, child := range children {
		w.registry.Attach("app", child, w.release.Signature(child))
	}
	w.mustRefuse(p.Run(w.registry.Image("app:multi")), "Unverified", "found none")
	if reply := p.Do(http.MethodGet, "/v1/resolve?platform=linux/arm64&image="+w.registry.Image("app:multi"), nil); !strings.Contains(string(reply.Body), `"signer":"release"`) {
		t.Errorf("the child: %s", reply.Body)
	}
}
