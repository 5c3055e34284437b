//go:build e2e

package bench

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

// What a stage with everything on holds, at a scale of 1.
const (
	deniedDigests  = 1000
	namespaces     = 200
	locks          = 20
	entriesPerLock = 100
	signedImages   = 200
)

const scanType = "https://cosign.sigstore.dev/attestation/vuln/v1"

// newFullStage is a stage whose pods meet every rule: denied digests, a signature, an attestation,
// a recent scan, a rule on the image, a cooldown, and a lock that a selector on their namespace's labels requires.
func newFullStage(b *testing.B, scale int) *stage {
	b.Helper()
	s, signing := newStage(b), newSigning(b)
	s.Kubectl("wait", "--for=condition=Established", "crd/imagelocks.pinner.dev").OK(b)
	s.Kubectl("label", "namespace", rig.Namespace, "tier=prod").OK(b)
	objects := []string{lockOf(b, entriesPerLock, s.images)}
	for i := 1; i < scale*namespaces; i++ {
		objects = append(objects, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: team-%[1]d, labels: {team: team-%[1]d, tier: dev}}}", i))
	}
	s.Apply(strings.Join(objects, "\n---\n"), "--server-side").OK(b)
	others := lockOf(b, entriesPerLock, nil)
	for i := 1; i < scale*locks; i++ {
		s.Apply(others, "--server-side", "--namespace", fmt.Sprint("team-", i)).OK(b)
	}

	signed := slices.Clone(s.images)
	for len(signed) < scale*signedImages {
		signed = append(signed, s.registry.Pinned(fmt.Sprintf("signed/service-%d:%d", len(signed)%100, len(signed))))
	}
	for _, pinned := range signed {
		signing.sign(s.registry, pinned)
	}
	for _, pinned := range s.images {
		ref, _ := image.Parse(pinned)
		s.registry.Attach(ref.Path(), ref.Digest(), signing.key.Attestation(ref.Digest(), scanType,
			fmt.Appendf(nil, `{"scanner": {"result": []}, "metadata": {"scanFinishedOn": %q}}`, time.Now().Format(time.RFC3339))))
	}
	var policy strings.Builder
	policy.WriteString(rig.ReadFile(b, s.pinner.PolicyFile))
	policy.WriteString(strings.Replace(signing.policy, `[{images: ["*"]`, `[{images: ["*"], namespaces: [team], signedBy: [release],
  attestations: [{type: "`+scanType+`", maxAge: 7d, condition: 'predicate.scanner.result.all(id, id in cleared)'}]},
  {images: ["*"], namespaces: ["team*"]`, 1))
	policy.WriteString(`imageRules: [{images: ["*"], namespaces: [team], condition: 'image.user != "root"'}]` + "\n")
	policy.WriteString(`cooldown: [{images: ["*"], namespaces: [team], age: 72h}]` + "\n")
	policy.WriteString("namespaces: [{selector: {matchLabels: {tier: prod}}, requireLock: true}]\ndeniedDigests:\n")
	for i := range scale * deniedDigests {
		fmt.Fprintf(&policy, "- {digest: %q}\n", digest.FromString(fmt.Sprint("denied ", i)))
	}
	s.pinner.Kill()
	s.pinner = rig.StartPinner(b, s.certs, policy.String(), "--kubeconfig", s.Kubeconfig, "--namespace", rig.Namespace, "--pprof")
	for batch := range slices.Chunk(signed, 10) {
		pod := servicetest.Pod(batch...)
		pod.Namespace = "team-1"
		s.post(b, "/validate", string(servicetest.Encode(servicetest.Create(pod))))
	}
	s.post(b, "/mutate", s.owned)
	rig.Eventually(b, func() error {
		stored := strings.Count(s.Kubectl("get", "imageevidence", "--all-namespaces", "--output=name").OK(b), "\n")
		counted, held := s.pinner.Metric("pinner_evidence_objects"), s.pinner.Metric("pinner_locks")
		if stored != len(signed) || counted < float64(stored) || held != float64(scale*locks) {
			return fmt.Errorf("%v objects of evidence, which pinner counts as %v, and %v locks", stored, counted, held)
		}
		return nil
	})
	return s
}

// liveHeap is in MiB, after a collection.
func (s *stage) liveHeap(b *testing.B) float64 {
	b.Helper()
	for range 2 { // the second empties the pools
		_, err := rig.Get(b, http.DefaultClient, "http://"+s.pinner.OpsAddress+"/debug/pprof/heap?gc=1")
		rig.Must(b, err)
	}
	return s.pinner.Metric("go_memstats_heap_alloc_bytes") / (1 << 20)
}

// BenchmarkEverything compares a ReplicaSet's pod with every rule on against the same pod with none,
// and against ten times the denied digests, locks, evidence and namespaces. Each has its own cluster.
func BenchmarkEverything(b *testing.B) {
	plain, full, tenfold := newStage(b), newFullStage(b, 1), newFullStage(b, 10)
	b.Run("heap", func(b *testing.B) {
		base := plain.liveHeap(b)
		once, tenTimes := full.liveHeap(b)-base, tenfold.liveHeap(b)-base
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(once, "MiB-above-plain")
		b.ReportMetric(tenTimes/once, "times-at-tenfold")
	})
	stages := []*stage{plain, full, tenfold}
	// A pod takes both routes.
	var plainPod, fullPod turns
	for _, route := range []string{"mutate", "validate"} {
		b.Run(route, func(b *testing.B) {
			var runners []runner
			for _, s := range stages {
				body := s.owned
				if route == "validate" {
					body = s.ownedAndPinned()
				}
				runners = append(runners, runner{s.pinner.URL() + "/" + route, body})
			}
			all := alternate(b, runners...)
			plainPod, fullPod = plainPod.then(all[0]), fullPod.then(all[1])
			ofPlain, _ := all[1].against(all[0])
			ofFull, _ := all[2].against(all[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*ofPlain, "%-of-plain")
			b.ReportMetric(100*ofFull, "%-at-tenfold")
			if *profiles != "" {
				full.profile(b, "everything-"+route+".prof", "/"+route, runners[1].body)
			}
			for _, s := range stages {
				rig.Must(b, os.Truncate(s.pinner.Decisions, 0))
			}
		})
	}
	b.Run("both", func(b *testing.B) {
		ofPlain, _ := fullPod.against(plainPod)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(100*ofPlain, "%-of-plain")
	})
	b.Run("full-cache", func(b *testing.B) {
		full.fillCacheAndLoad(b)
		load(b, full.pinner.URL()+"/validate", full.ownedAndPinned(), 5)
		full.reportPeak(b)
	})
	for _, s := range stages[1:] {
		s.mustApplyEveryRule(b)
	}
}

// mustApplyEveryRule fails if the measured pods were refused, or if a rule was not in force.
func (s *stage) mustApplyEveryRule(b *testing.B) {
	b.Helper()
	if refused := s.pinner.Metric("pinner_decisions_total", `action="Deny"`); refused > 0 {
		b.Fatalf("%v pods were refused", refused)
	}
	_, pinned, _ := strings.Cut(s.images[0], "@")
	for reason, other := range map[string]digest.Digest{"DeniedDigest": digest.FromString("denied 0"), "NotLocked": digest.FromString("unlisted")} {
		s.post(b, "/validate", strings.Replace(s.pinned, pinned, other.String(), 1))
		if s.pinner.Metric("pinner_decisions_total", `action="Deny"`, `reason="`+reason) != 1 {
			b.Fatalf("no pod was refused as %s", reason)
		}
	}
}
