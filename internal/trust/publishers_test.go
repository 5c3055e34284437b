package trust_test

import (
	"crypto"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
)

func TestEachSignerHasItsOwnRootAndIssuer(t *testing.T) {
	w, private := newWorld(t), sigstoretest.New(t)
	enterprise := workflow
	enterprise.Issuer += "/acme"
	p := w.start(fmt.Sprintf(`
trustedRoot: ROOT
signers:
  open: {github: {repository: acme/app}}
  closed: {github: {repository: acme/app, issuer: %q}, trustedRoot: %q}
verify: [{images: [REG], signedBy: [open, closed]}]`, enterprise.Issuer, private.TrustedRootWithoutLogs()))
	w.mustRun(p, w.push(w.sigstore.Keyless(workflow, sigstoretest.RekorV1).Signature))
	w.mustRun(p, w.push(private.Keyless(enterprise, sigstoretest.TimestampOnly).Signature))
	caller := enterprise
	caller.Repository = "thief/app"
	for _, wrong := range []sigstoretest.Signer{
		private.Keyless(workflow, sigstoretest.TimestampOnly), w.sigstore.Keyless(enterprise, sigstoretest.RekorV1), private.Keyless(caller, sigstoretest.TimestampOnly),
	} {
		w.mustRefuse(p.Run(w.push(wrong.Signature).tag), "by another identity")
	}
	if got := p.Run(w.push(private.Keyless(enterprise, sigstoretest.NoProof).Signature).tag); got.Allowed || strings.Contains(got.Message, "%!") {
		t.Errorf("an undated signature got %t: %s", got.Allowed, got.Message)
	}
}

func TestRSAWithSHA512Counts(t *testing.T) {
	w := newWorld(t)
	w.release, w.thief = sigstoretest.NewRSAKey(t), sigstoretest.NewRSAKey(t)
	w.release.Hash, w.thief.Hash = crypto.SHA512, crypto.SHA512
	p := w.start(byRelease)
	w.mustRun(p, w.push(w.release.LegacySignature))
	w.mustRefuse(p.Run(w.push(w.thief.LegacySignature).tag), "by another key")
}

func TestACertificateCountsWhileItIsValidOrWithATimestamp(t *testing.T) {
	w, pki := newWorld(t), sigstoretest.NewPKI(t)
	p := w.start(fmt.Sprintf("signers: {pki: {ca: %q, subject: '*@corp.example', trustedRoot: ROOT}}\nverify: [{images: [REG], signedBy: [pki]}]", pki.RootPEM()), w.inCluster)
	valid, expired := pki.Issue(t, "Acme", "ci@corp.example", time.Now().Add(time.Hour)), pki.Issue(t, "Acme", "ci@corp.example", time.Now().Add(-time.Hour))
	w.mustRun(p, w.push(expired.DatedBy(w.sigstore, time.Now().Add(-2*time.Hour)).LegacySignature))
	for found, wrong := range map[string]sigstoretest.Signer{
		"has expired":                 expired,
		"with no trusted timestamp":   expired.DatedBy(w.sigstore, time.Now()),
		"or whose certificate has":    expired.DatedBy(sigstoretest.New(t), time.Now().Add(-2*time.Hour)),
		`subject "ci@thief.example"`:  pki.Issue(t, "Acme", "ci@thief.example", time.Now().Add(time.Hour)),
		"does not verify under the s": sigstoretest.NewPKI(t).Issue(t, "Acme", "ci@corp.example", time.Now().Add(time.Hour)),
	} {
		w.mustRefuse(p.Run(w.push(wrong.LegacySignature).tag), found)
	}
	borrowed := func(d digest.Digest) sigstoretest.Signed {
		signed := valid.LegacySignature(d)
		maps.Copy(signed.Annotations, w.thief.LegacySignature(d).Annotations)
		return signed
	}
	w.mustRefuse(p.Run(w.push(borrowed).tag), "by another key than its certificate's")

	b := w.push(valid.LegacySignature)
	p.Admit(w.podOf("web-1", b.tag)).MustRun(t, b.pinned)
	w.awaitPins(p, 1)
	p.Advance(2 * time.Hour)
	p.Admit(w.podOf("web-1", b.tag)).MustRun(t, b.pinned)
	w.mustRefuse(p.Admit(w.podOf("web-2", b.tag)), "has expired")
}

// pushBuildKit pushes an index of two platforms, each with provenance in an attestation manifest, and returns those manifests.
func (w *world) pushBuildKit(change func(platforms []digest.Digest)) (b build, entries []digest.Digest) {
	w.images++
	_, platforms := w.registry.PushPlatforms("app:parts", "amd64", "arm64")
	var listed []string
	attested := slices.Clone(platforms)
	change(platforms)
	for i, platform := range platforms {
		text := fmt.Appendf(nil, `{"subject": [{"digest": {"sha256": %q}}], "predicateType": %q, "predicate": {"builder": "ci"}}`, attested[i].Encoded(), provenance)
		entry := w.registry.PushRaw("app:entry", types.OCIManifestSchema1, fmt.Appendf(nil,
			`{"schemaVersion": 2, "config": {}, "layers": [{"mediaType": "application/vnd.in-toto+json", "digest": %q, "size": %d, "annotations": {"in-toto.io/predicate-type": %q}}]}`, w.registry.PushRaw("app:blob", "", text), len(text), provenance))
		entries, listed = append(entries, entry), append(listed, fmt.Sprintf(`{"digest": %[1]q, "platform": {"os": "linux", "architecture": "amd64"}}, {"digest": %[2]q,
			"platform": {"os": "unknown", "architecture": "unknown"}, "annotations": {"vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": %[1]q}}`, platform, entry))
	}
	name := fmt.Sprint("app:", w.images)
	b = build{tag: w.registry.Image(name), digest: w.registry.PushRaw(name, types.OCIImageIndex, fmt.Appendf(nil, `{"schemaVersion": 2, "manifests": [%s]}`, strings.Join(listed, ",")))}
	b.pinned = b.tag + "@" + b.digest.String()
	return b, entries
}

func TestTheAttestationManifestsOfAnIndex(t *testing.T) {
	w := newWorld(t)
	const attested = `attestations: [{type: "` + provenance + `", signedBy: [release], condition: 'predicate.builder == "ci"'}]`
	for _, policy := range []string{byRelease, "verify: [{images: [REG], " + attested + "}]", "verify: [{images: [REG], signedBy: [release], " + attested + "}]"} {
		w.registry.Intercept(nil)
		p := w.start(policy, w.inCluster)
		push := func(change func([]digest.Digest), keys ...*sigstoretest.Key) build {
			b, entries := w.pushBuildKit(change)
			for i, key := range keys {
				w.registry.Attach("app", entries[i], key.Signature(entries[i]))
			}
			return b
		}
		asBuilt := func([]digest.Digest) {}
		byEntries, byIndex := push(asBuilt, w.release, w.release), push(asBuilt)
		w.attach(byIndex, w.release.LegacySignature)
		w.attach(byEntries, w.next.Signature)
		w.mustRun(p, byEntries)
		w.mustRun(p, byIndex)
		swapped := push(func(platforms []digest.Digest) { platforms[1] = w.registry.Push("app:hostile") }, w.release, w.release)
		for _, b := range []build{push(asBuilt), push(asBuilt, w.release), push(asBuilt, w.release, w.thief), swapped} {
			w.mustRefuse(p.Run(b.tag), "Unverified")
		}
		w.awaitKept(byEntries)
		w.awaitKept(byIndex)
		w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
		restarted := w.start(policy, w.inCluster)
		restarted.Run(byEntries.pinned).MustRun(t, byEntries.pinned)
		restarted.Run(byIndex.pinned).MustRun(t, byIndex.pinned)
	}
}

func TestASignedReportAboutAnImageIsNoSignatureOfIt(t *testing.T) {
	w := newWorld(t)
	platform := w.registry.PushConfigured("app:part", "{}")
	report := w.registry.PushRaw("app:report", types.OCIManifestSchema1, fmt.Appendf(nil,
		`{"schemaVersion": 2, "artifactType": "application/sarif+json", "config": {}, "layers": [], "subject": {"digest": %q}}`, platform))
	w.registry.Attach("app", report, w.release.Signature(report))
	w.registry.PushRaw("app:1", types.OCIImageIndex, fmt.Appendf(nil, `{"schemaVersion": 2, "manifests": [{"digest": %[1]q}, {"digest": %[2]q, "platform": {"os": "unknown", "architecture": "unknown"},
		"annotations": {"vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": %[1]q}}]}`, platform, report))
	w.mustRefuse(w.start(byRelease).Run(w.registry.Image("app:1")), "Unverified")
}

func TestASearchEndsAtOneRequestForEachPause(t *testing.T) {
	for want, last := range map[string]func(*world) *sigstoretest.Key{"[release]": func(w *world) *sigstoretest.Key { return w.release }, "Unverified": func(w *world) *sigstoretest.Key { return w.thief }} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			b := w.push(w.thief.Signature, w.thief.Signature, w.thief.Signature, last(w).Signature)
			r := w.replica(byRelease, b)
			var allowance, served atomic.Int32
			w.registry.Intercept(func(rw http.ResponseWriter, req *http.Request) bool {
				if !strings.Contains(req.URL.Path, "/app/") {
					return false
				} else if allowance.Add(-1) < 0 {
					return registrytest.Status(http.StatusTooManyRequests, "Retry-After", "1ms")(rw, req)
				}
				served.Add(1)
				return false
			})
			got := string(image.RateLimited)
			for try := 0; got == string(image.RateLimited) && try < 60; try++ {
				allowance.Store(1)
				if got = r.ask(t.Context(), 0, false); got == string(image.RateLimited) {
					time.Sleep(25 * time.Millisecond)
				}
			}
			if w.equal(got, want); served.Load() > 15 { // three lists, four manifests with their blobs, and the index
				t.Errorf("it took %d answers", served.Load())
			}
		})
	}
}

func TestOnlyWhatARuleNeedsIsAskedFor(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease)
	var paths []string
	var mu sync.Mutex
	w.registry.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(req.URL.Path, "/app/") {
			paths = append(paths, req.URL.Path)
		}
		return false
	})
	usual := func(d digest.Digest) sigstoretest.Signed {
		return w.release.LegacySignatureOf(w.registry.Image("app"), d)
	}
	w.mustRun(p, w.push(usual))
	w.mustRefuse(p.Run(w.push().tag), "found none")
	mu.Lock()
	defer mu.Unlock()
	if all := strings.Join(paths, " "); strings.Contains(all, ".att") || strings.Contains(all, "/blobs/") {
		t.Errorf("asked for %q", paths)
	}
}

func TestA403ForAMissingTagIsNoRefusalOfTheLogin(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease)
	w.registry.Intercept(func(rw http.ResponseWriter, req *http.Request) bool {
		return strings.Contains(req.URL.Path, "/manifests/sha256-") && registrytest.Status(http.StatusForbidden)(rw, req)
	})
	w.mustRefuse(p.Run(w.push().tag), "Unverified", "found none")
	w.registry.Intercept(registrytest.OnManifests(registrytest.Status(http.StatusForbidden)))
	w.mustRefuse(p.Run(w.push().pinned), "Unauthorized")
}

func TestARedirectTargetsLimitHoldsNoRegistry(t *testing.T) {
	w := newWorld(t)
	site := registrytest.New(t)
	site.Intercept(registrytest.Status(http.StatusTooManyRequests, "Retry-After", "600"))
	w.registry.Intercept(func(rw http.ResponseWriter, req *http.Request) bool {
		return strings.Contains(req.URL.Path, "/referrers/") && registrytest.Status(http.StatusFound, "Location", "https://"+site.Host+"/page")(rw, req)
	})
	own, _ := os.ReadFile(w.registry.CAFile)
	other, _ := os.ReadFile(site.CAFile)
	servicetest.WriteFile(t, w.registry.CAFile, string(own)+string(other))
	p := w.start(byRelease)
	w.mustRefuse(p.Run(w.push().tag), "RateLimited", "where registry")
	w.mustRun(p, w.push(w.release.LegacySignature))
}
