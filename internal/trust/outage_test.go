package trust_test

import (
	"bytes"
	"cmp"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/testing/tuftest"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/internal/trust/publicroot"
)

func (w *world) store() *evidence.Store {
	return evidence.New(w.cluster.Client, kubetest.Digests(w.cluster.Client), "pinner-system", slog.New(slog.DiscardHandler), time.Now)
}

func (b build) location() image.Ref {
	ref, _ := image.Parse(b.pinned)
	return ref.WithoutTag()
}

func (w *world) isKept(b build) bool {
	_, err := w.store().Get(w.Context(), "", b.location())
	return err == nil
}

func (w *world) awaitKept(b build) {
	w.Helper()
	servicetest.Eventually(w.T, "the evidence", func() bool { return w.isKept(b) })
}

func TestEvidenceOutlastsAnOutageAndIsVerifiedAgain(t *testing.T) {
	w := newWorld(t)
	const rule = "\nverify: [{images: [REG], signedBy: [release]}]\nonLookupFailure: Allow"
	const bothKeys = "signers: {release: {keys: [RELEASE, NEXT]}}" + rule
	old, resigned, unseen := w.push(w.release.Signature), w.push(w.release.LegacySignature, w.next.LegacySignature), w.push(w.release.Signature)
	first := w.start(bothKeys, w.inCluster)
	w.mustRun(first, old)
	w.mustRun(first, resigned)
	w.awaitKept(old)
	w.awaitKept(resigned)
	first.Close()

	w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	p := w.start(bothKeys, w.inCluster)
	p.Run(old.pinned).MustRun(t, old.pinned)
	w.mustRefuse(p.Run(unseen.pinned), "Unavailable")
	if got := p.Metric("pinner_verifications_total", `source="evidence"`, `result="passed"`); got != 1 {
		t.Errorf("%v verifications from evidence", got)
	}

	w.change(p, "signers: {release: {keys: [NEXT]}}"+rule)
	w.mustRefuse(p.Run(old.pinned), "Unavailable")
	p.Run(resigned.pinned).MustRun(t, resigned.pinned)
	w.registry.Intercept(nil)
	p.Advance(time.Minute)
	w.mustRefuse(p.Run(old.pinned), "found one by another key")
}

func TestAnAnonymousCallerLearnsNoPrivateSigner(t *testing.T) {
	w := newWorld(t)
	p, b := w.start(byRelease, w.inCluster), w.push(w.release.Signature)
	w.mustRun(p, b)
	ask := func() string { return string(p.Do(http.MethodGet, "/v1/resolve?image="+b.pinned, nil).Body) }
	if got := ask(); !strings.Contains(got, `"signer":"release"`) {
		t.Errorf("while it is public: %s", got)
	}
	w.registry.Private("app", "user", "password")
	if got := ask(); !strings.Contains(got, "Unauthorized") || strings.Contains(got, "release") {
		t.Errorf("once it is private: %s", got)
	}
}

func TestForgedEvidenceProvesNothing(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease, w.inCluster)
	for _, forge := range []attachment{w.thief.Signature, func(digest.Digest) sigstoretest.Signed { return w.release.Signature(w.push().digest) }} {
		b := w.push()
		forged := forge(b.digest)
		content, err := json.Marshal([]registry.Attachment{{Format: forged.Format, Content: forged.Content}})
		if err := cmp.Or(err, w.store().Put(t.Context(), "", b.location(), content, "")); err != nil {
			t.Fatal(err)
		}
		w.mustRefuse(p.Run(b.tag), "Unverified", "found one ")
	}
}

func TestDeletingASignatureRevokesNothingAndABanDoes(t *testing.T) {
	w := newWorld(t)
	b := w.push(w.release.Signature)
	w.mustRun(w.start(byRelease, w.inCluster), b)
	w.awaitKept(b)
	w.registry.Detach("app", b.digest)
	p := w.start(byRelease, w.inCluster)
	w.mustRun(p, b)
	w.change(p, byRelease+"deniedDigests: [{digest: '"+b.digest.String()+"'}]")
	w.mustRefuse(p.Run(b.tag), "DeniedDigest")
}

func TestEvidenceThatCouldNotBeWrittenIsWrittenLater(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease, w.inCluster)
	b := w.push(w.release.Signature)
	w.cluster.Fail(http.StatusForbidden)
	w.mustRun(p, b)
	servicetest.Eventually(t, "the warning", func() bool { return strings.Contains(p.Log.String(), "outage") })
	w.cluster.Fail(0)
	p.Advance(time.Hour)
	w.mustRun(p, b)
	w.awaitKept(b)
}

func TestADryRunStoresNothing(t *testing.T) {
	w := newWorld(t)
	p := w.start(byRelease, w.inCluster)
	b := w.push(w.release.Signature)
	dry := servicetest.Create(servicetest.Pod(b.pinned))
	dry.DryRun = new(true)
	if allowed := p.Review("/validate", dry).Allowed; !allowed || w.isKept(b) {
		t.Errorf("allowed %t, stored %t", allowed, w.isKept(b))
	}
	w.mustRun(p, b)
	w.awaitKept(b)
}

func TestAKeyFileThatChangesIsReadAgain(t *testing.T) {
	w := newWorld(t)
	file := filepath.Join(t.TempDir(), "release.pub")
	servicetest.WriteFile(t, file, w.release.PEM())
	p := w.start(byRelease + "signers: {release: {keys: ['" + file + "']}}")
	b := w.push(w.release.Signature)
	w.mustRun(p, b)
	w.afterReload(p, func() { servicetest.WriteFile(t, file, w.next.PEM()) })
	w.mustRefuse(p.Run(b.tag), "by another key")
	servicetest.WriteFile(t, file, "half a k")
	servicetest.Eventually(t, "the refusal of the file", func() bool { return p.Metric("pinner_reload_failing", `file="policy"`) == 1 })
	w.mustRun(p, w.push(w.next.Signature))
}

func TestThePublicRootHoldsUpNeitherTheStartNorPlainKeys(t *testing.T) {
	w := newWorld(t)
	tuf := tuftest.New(t, w.sigstore.TrustedRoot())
	mirror := func(o *service.Options) { o.TUF = publicroot.Options{Mirror: tuf.URL, Root: tuf.Anchor} }
	w.mustRun(w.start(byRelease, mirror), w.push(w.release.Signature))
	if got := tuf.Requests(); got != 0 {
		t.Errorf("a policy with only keys made %d requests to TUF", got)
	}

	const policy = "signers: {release: {keys: [RELEASE]}, ci: {github: {repository: acme/app}}}\nverify: [{images: [REG], signedBy: [ci, release]}]"
	keyless := w.sigstore.Keyless(workflow, sigstoretest.RekorV1)
	tuf.Intercept(tuftest.Hang)
	w.mustRun(w.start(policy, mirror), w.push(keyless.Signature, w.release.Signature))
	tuf.Intercept(tuftest.Down)
	b := w.push(keyless.Signature)
	w.mustRefuse(w.start(policy, mirror).Run(b.tag), "Unavailable: a keyless signature cannot be verified")

	tuf.Intercept(nil)
	first := w.start(policy, mirror, w.inCluster)
	w.mustRun(first, b)
	w.awaitKept(b)
	tuf.Intercept(tuftest.Down)
	w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	servicetest.Eventually(t, "a restart with neither TUF nor the registry", func() bool {
		p := w.start(policy, mirror, w.inCluster)
		defer p.Close()
		return p.Run(b.pinned).Allowed
	})
}

func TestWhatRunsGetsItsEvidenceWhenARuleIsAdded(t *testing.T) {
	w := newWorld(t)
	runs, rollback := w.push(w.release.Signature), w.push(w.release.Signature)
	w.cluster.Put(kube.Pods, servicetest.Pod(runs.pinned))
	kubetest.PutValue(w.cluster, pin.Resource, servicetest.Pin(pin.Revision{Kind: "ReplicaSet", Name: "old", UID: "1"}, rollback.pinned))
	p := w.start("", w.inCluster)
	w.change(p, byRelease)
	w.awaitKept(runs)
	w.awaitKept(rollback)

	w.attach(runs, w.next.Signature)
	before, _ := w.store().Get(t.Context(), "", runs.location())
	w.change(p, "verify: [{images: [REG], signedBy: [next]}]")
	servicetest.Eventually(t, "the new key's signature", func() bool {
		after, err := w.store().Get(t.Context(), "", runs.location())
		return err == nil && !bytes.Equal(before, after)
	})
}

func TestImagesThatShareARepositoryOfSignaturesShareItsEvidence(t *testing.T) {
	w := newWorld(t)
	const policy = `verify: [{images: ["REG/app"], signedBy: [release], signaturesIn: "REG/s"}, {images: ["REG/prod"], signedBy: [next], signaturesIn: "REG/s"}]`
	b := w.push()
	promoted := w.registry.Image("prod@" + b.digest.String())
	w.registry.Attach("s", b.digest, w.release.Signature(b.digest))
	p := w.start(policy, w.inCluster)
	w.mustRun(p, b)
	w.registry.Attach("s", b.digest, w.next.Signature(b.digest))
	p.Run(promoted).MustRun(t, promoted)
	w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	servicetest.Eventually(t, "both after a restart", func() bool { return w.start(policy, w.inCluster).Run(b.pinned, promoted).Allowed })
}
