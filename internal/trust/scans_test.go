package trust_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
)

const noCritical = `verify: [{name: scanned, images: [REG], signedBy: [release], attestations: [{type: "` + string(policy.CosignScan) + `", %s
  condition: 'predicate.scanner.result.all(id, id in cleared)'}]}]
`

// scan has found some vulnerabilities, so long ago.
func scan(key *sigstoretest.Key, age time.Duration, found ...string) attachment {
	list, _ := json.Marshal(append([]string{}, found...))
	return attests(key.Attestation, string(policy.CosignScan), fmt.Sprintf(`{"scanner": {"result": %s}, "metadata": {"scanFinishedOn": %q}}`,
		list, time.Now().Add(-age).In(time.FixedZone("", int(age/time.Hour)%12*3600)).Format(time.RFC3339Nano)))
}

func vex(key *sigstoretest.Key, age time.Duration, statements ...string) attachment {
	return attests(key.LegacyAttestation, string(policy.OpenVEX)+"/v0.2.0",
		fmt.Sprintf(`{"timestamp": %q, "statements": [%s]}`, time.Now().Add(-age).Format(time.RFC3339), strings.Join(statements, ",")))
}

func TestTheNewestScanAndTheNewestVEXDecide(t *testing.T) {
	const (
		day      = 24 * time.Hour
		harmless = `{"vulnerability": {"name": "CVE-1"}, "status": "not_affected"}`
	)
	w := newWorld(t)
	ours, undated := w.release, attests(w.release.Attestation, string(policy.CosignScan), `{"scanner": {"result": ["CVE-1"]}, "metadata": {"scanFinishedOn": "0001-01-01T00:00:00Z"}}`)
	critical := scan(ours, time.Hour, "CVE-1")
	for name, c := range map[string]struct {
		keys, refusal string
		attachments   []attachment
	}{
		"a clean scan is outdated":       {"", "is false", []attachment{critical, scan(ours, 2*time.Hour)}},
		"a critical scan is outdated":    {"", "", []attachment{scan(ours, time.Hour), scan(ours, 2*time.Hour, "CVE-1")}},
		"a stranger's is newer":          {"", "is false", []attachment{critical, scan(w.thief, 0)}},
		"a stranger's is critical":       {"", "", []attachment{scan(ours, day), scan(w.thief, 0, "CVE-1")}},
		"one has no time":                {"", "with no time", []attachment{scan(ours, 0), undated}},
		"one is from next year":          {"", "is false", []attachment{critical, scan(ours, -365*day)}},
		"within maxAge":                  {"maxAge: 7d,", "", []attachment{scan(ours, 6*day)}},
		"past maxAge":                    {"maxAge: 7d,", "not within the maxAge", []attachment{scan(ours, 8*day)}},
		"cleared":                        {"", "", []attachment{critical, vex(ours, 0, harmless)}},
		"cleared by an alias":            {"", "", []attachment{critical, vex(ours, 0, `{"vulnerability": {"name": "GHSA-1", "aliases": ["CVE-1"]}, "status": "fixed", "products": [{"@id": "pkg:oci/app"}]}`)}},
		"cleared by a stranger":          {"", "is false", []attachment{critical, vex(w.next, 0, harmless)}},
		"cleared by the named signer":    {"clearedBy: [next],", "", []attachment{critical, vex(w.next, 0, harmless)}},
		"cleared for another image":      {"", "is false", []attachment{critical, vex(ours, 0, `{"vulnerability": "CVE-1", "status": "fixed", "products": ["pkg:oci/other"]}`)}},
		"cleared for another digest":     {"", "is false", []attachment{critical, vex(ours, 0, `{"vulnerability": "CVE-1", "status": "fixed", "products": ["pkg:oci/app@sha256%3A`+strings.Repeat("a", 64)+`"]}`)}},
		"cleared for another reference":  {"", "is false", []attachment{critical, vex(ours, 0, `{"vulnerability": "CVE-1", "status": "fixed", "products": [{"@id": "registry.example/other:1"}]}`)}},
		"taken back by a later document": {"", "is false", []attachment{critical, vex(ours, time.Hour), vex(ours, day, harmless)}},
		"taken back by a later statement": {"", "is false", []attachment{critical, vex(ours, day,
			`{"vulnerability": "CVE-1", "status": "affected", "timestamp": "`+time.Now().Format(time.RFC3339)+`"}`, harmless)}},
	} {
		t.Run(name, func(t *testing.T) {
			b := w.push(append(c.attachments, ours.Signature)...)
			if got := w.start(fmt.Sprintf(noCritical, c.keys)).Run(b.tag); c.refusal == "" {
				got.MustRun(t, b.pinned)
			} else if got.Allowed || !strings.Contains(got.Message, c.refusal) {
				t.Errorf("allowed %t: %s", got.Allowed, got.Message)
			}
		})
	}
	p := w.start(`verify: [{images: [REG], attestations: [{type: "` + string(policy.CosignScan) + `", signedBy: [release], newest: false,
  condition: 'size(predicate.scanner.result) == 0 && now - timestamp(predicate.metadata.scanFinishedOn) < duration("3h")'}]}]`)
	b := w.push(critical, scan(ours, 2*time.Hour))
	w.mustRun(p, b)
	p.Advance(2 * time.Hour)
	w.mustRefuse(p.Run(b.tag), "is false")
}

func TestAnOldScanDoesNotStandInForOneThatCannotBeFetched(t *testing.T) {
	for _, status := range []int{http.StatusBadGateway, http.StatusForbidden, http.StatusNotFound} {
		w := newWorld(t)
		p, b := w.start(fmt.Sprintf(noCritical, ""), w.inCluster), w.push(w.release.Signature, scan(w.release, time.Hour))
		critical := scan(w.release, 0, "CVE-1")(b.digest)
		w.registry.Attach("app", b.digest, critical)
		w.registry.Intercept(func(rw http.ResponseWriter, req *http.Request) bool {
			return strings.HasSuffix(req.URL.Path, digest.FromBytes(critical.Content).String()) && registrytest.Status(status)(rw, req)
		})
		for range 2 {
			w.mustRefuse(p.Run(b.pinned), "Un")
			p.Advance(time.Minute)
		}
	}
}

func TestAScanWithNoTimeCountsOnlyWhileItIsAttached(t *testing.T) {
	w := newWorld(t)
	p := w.start(fmt.Sprintf(noCritical, "maxAge: 7d,"), w.inCluster)
	b := w.push(w.release.Signature, attests(w.release.Attestation, string(policy.CosignScan), `{"scanner": {"result": []}}`))
	w.mustRefuse(p.Run(b.tag), "with no time")
	w.awaitKept(b)
	w.registry.Detach("app", b.digest)
	w.attach(b, scan(w.release, 0))
	p.Advance(time.Minute)
	w.mustRun(p, b)
}

func TestARevisionThatRanBeforeTheRuleHasStarted(t *testing.T) {
	w := newWorld(t)
	b := w.push(w.release.Signature)
	for set, written := range map[string]string{"old": b.pinned, "other": w.registry.Image("other@") + b.digest.String()} {
		pod := w.podOf(set, written)
		pod.Name, pod.Namespace = set+"-a", "team"
		w.cluster.Put(kube.Pods, pod)
	}
	p := w.start(strings.Replace(fmt.Sprintf(noCritical, ""), "[REG]", `["REG/app"]`, 1))
	w.mustRefuse(p.Admit(w.podOf("old", b.pinned)), "Unverified") // with no cluster, no revision is known
	p = w.start(strings.Replace(fmt.Sprintf(noCritical, ""), "[REG]", `["REG/app"]`, 1), func(o *service.Options) { o.Cluster = w.cluster.Client })
	w.awaitPins(p, 1)
	w.mustRefuse(p.Admit(w.podOf("other", b.pinned)), "Unverified")
	w.cluster.Remove(kube.Pods, "team", "old-a")
	servicetest.Eventually(t, "the pod's end", func() bool { return p.Metric("pinner_inventory_objects", `resource="pods"`) == 1 })
	p.Admit(w.podOf("old", b.pinned)).MustRun(t, b.pinned)
}

// podOf is a pod of a ReplicaSet, which it makes.
func (w *world) podOf(set, written string) *corev1.Pod {
	w.cluster.Put(workload.ReplicaSet.Resource(), &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: set, UID: apitypes.UID(set)}})
	pod := servicetest.Pod(written)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set, UID: apitypes.UID(set), Controller: new(true)}}
	return pod
}

func (w *world) awaitPins(p *servicetest.Pinner, n float64) {
	w.Helper()
	servicetest.Eventually(w.T, "the pins", func() bool { return p.Metric("pinner_revision_pins") == n })
}

func TestAScanBindsARevisionWhenItStarts(t *testing.T) {
	for _, isTyped := range []bool{false, true} {
		w := newWorld(t)
		rules := fmt.Sprintf(noCritical, "maxAge: 7d,") + "watch: {every: 0}\n"
		p := w.start(rules, w.inCluster)
		good, bad := w.push(w.release.Signature, scan(w.release, time.Hour)), w.push(w.release.Signature, scan(w.release, time.Hour), scan(w.release, 2*time.Hour))
		admit := func(p *servicetest.Pinner, set string, b build) servicetest.Admission {
			if isTyped {
				return p.Admit(w.podOf(set, b.pinned))
			}
			return p.Admit(w.podOf(set, b.tag))
		}
		admit(p, "good-1", good).MustRun(t, good.pinned)
		admit(p, "bad-1", bad).MustRun(t, bad.pinned)
		w.attach(bad, scan(w.release, 0, "CVE-1"))
		admit(p, "bad-2", bad).MustRun(t, bad.pinned) // within cache.ttl
		w.awaitPins(p, 3)
		p.Advance(time.Minute)
		w.registry.AttachmentCounts()
		w.mustRefuse(admit(p, "bad-3", bad), "is false")
		if got := w.registry.AttachmentCounts().Blobs; got != 3 {
			t.Errorf("%d blobs were fetched, and not only the signature and the last two scans", got)
		}
		admit(p, "bad-1", bad).MustRun(t, bad.pinned)
		w.awaitPins(p, 3)

		w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
		restarted := w.start(rules, w.inCluster)
		w.awaitPins(restarted, 3)
		restarted.Run(good.pinned).MustRun(t, good.pinned)
		w.mustRefuse(restarted.Run(bad.pinned), "Unavailable")
		restarted.Advance(8 * 24 * time.Hour)
		w.mustRefuse(restarted.Run(good.pinned), "Unavailable")
		admit(restarted, "good-1", good).MustRun(t, good.pinned)
		admit(restarted, "bad-1", bad).MustRun(t, bad.pinned)

		w.change(restarted, rules+"signers: {release: {keys: [NEXT]}}")
		w.mustRefuse(admit(restarted, "good-1", good), "Unavailable") // a signer binds every pod
	}
}
