package service_test

import (
	"net/http"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/testing/tuftest"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/internal/trust/publicroot"
)

func TestMetricsShowTheEvidenceAndThePublicRoot(t *testing.T) {
	const plain = "registries: {allow: [registry.example]}\n"
	const keyless = plain + `
signers: {ci: {issuer: "https://accounts.example", subject: ci@acme.example}}
verify: [{images: [registry.example], signedBy: [ci]}]`
	cluster, tuf := kubetest.New(t), tuftest.New(t, sigstoretest.New(t).TrustedRoot())
	cluster.Keep(evidence.Resource)
	start := func(policy string) *servicetest.Pinner {
		return servicetest.Start(t, policy, func(o *service.Options) {
			o.Cluster = cluster.Client
			o.Namespace = "own"
			o.TUF = publicroot.Options{Mirror: tuf.URL, Root: tuf.Anchor}
		})
	}
	await := func(p *servicetest.Pinner, metric string, want float64) {
		t.Helper()
		servicetest.Eventually(t, metric, func() bool { return p.Metric(metric) == want })
	}

	tuf.Intercept(tuftest.Down)
	p := start(plain)
	if p.Metric("pinner_public_root_missing") != 0 || tuf.Requests() != 0 {
		t.Error("a policy with no keyless signer wants the public root")
	}
	servicetest.WriteFile(t, p.PolicyFile, keyless)
	await(p, "pinner_public_root_missing", 1)
	servicetest.WriteFile(t, p.PolicyFile, plain)
	await(p, "pinner_public_root_missing", 0)
	p.Close()

	tuf.Intercept(nil)
	cluster.Refuse(evidence.Resource.Plural, http.StatusNotFound)
	p = start(keyless)
	await(p, "pinner_evidence_write_failures_total", 1)
	await(p, "pinner_public_root_missing", 0)
	p.Close()

	cluster.Refuse(evidence.Resource.Plural, 0)
	p = start(keyless)
	servicetest.Eventually(t, "the copy", func() bool { return len(cluster.Kept(evidence.Resource)) == 1 })
	p.Close()

	tuf.Intercept(tuftest.Hang)
	p = start(keyless)
	await(p, "pinner_public_root_missing", 0)
	await(p, "pinner_evidence_objects", 1)
	p.Advance(time.Hour)
	if age, size := p.Metric("pinner_public_root_age_seconds"), p.Metric("pinner_evidence_bytes"); age < 3600 || size == 0 {
		t.Errorf("age %v, bytes %v", age, size)
	}
}
