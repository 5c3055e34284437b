//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

// signedFleet is a fleet that enforces signatures, with the real registry in place of its own.
type signedFleet struct {
	*fleet
	tools *signingTools
}

func startSignedFleet(t *testing.T) signedFleet {
	t.Helper()
	f := signedFleet{&fleet{Cluster: rig.StartCluster(t), certs: rig.NewCerts(t)}, startSigningTools(t)}
	f.installCRD(t)
	f.Kubectl("wait", "--for=condition=Established", "crd/imageevidences.pinner.dev").OK(t)
	f.CreateNamespace(rig.OwnNamespace)
	f.StartControllers()
	f.ReportPodsReady()
	f.policy = f.tools.policy(f.tools.cosign.TrustedRoot, f.tools.release.Key)
	for range 2 {
		f.replicas = append(f.replicas, rig.StartPinner(t, f.certs, f.policy, "--kubeconfig", f.Kubeconfig, "--namespace", rig.OwnNamespace))
	}
	f.Register(rig.Race(t, f.certs, f.replicas...), f.certs, "v1")
	return f
}

// The subtests share a cluster and its images, and run in order: the last ones take parts away.
// It runs beside no other test, since its own parallel cases would wait behind all of those.
func TestSignatures(t *testing.T) {
	f := startSignedFleet(t)
	t.Run("each format, beside cosign", func(t *testing.T) { f.compare(t, f.tools.signEveryWay(t)) })
	t.Run("a Sigstore with no log", f.testWithoutLogs)
	t.Run("an image that is signed after its refusal passes", f.testSignedLate)
	t.Run("every command gives the webhook's reason", f.testCommands)
	t.Run("a signed tag that reaches validation unpinned is refused", f.testUnpinned)
	t.Run("with the registry down and both replicas restarted", f.testOutage)
}

// compare has the API server judge each image, by tag and by digest, and then cosign.
func (f signedFleet) compare(t *testing.T, cases []signedCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			tag, digest, _ := strings.Cut(c.pinned, "@")
			byDigest := tag[:strings.LastIndexByte(tag, ':')] + "@" + digest
			passes := c.refusal == ""
			if passes {
				equal(t, "by tag", created(t, f.Cluster, rig.Pod(tag)).Spec.Containers[0].Image, c.pinned)
				equal(t, "by digest", created(t, f.Cluster, rig.Pod(byDigest)).Spec.Containers[0].Image, byDigest)
				equal(t, "the record's signer", f.recordedSigner(t, c.pinned), c.signer())
			} else {
				refused(t, f.Cluster, rig.Pod(tag), "Unverified", c.refusal)
				refused(t, f.Cluster, rig.Pod(byDigest), "Unverified", c.refusal)
			}
			out := f.tools.askCosign(t, c)
			if differs := (out.Code == 0) != passes; differs != c.cosignDiffers {
				t.Errorf("cosign differs = %v, want %v: %s", differs, c.cosignDiffers, out)
			}
		})
	}
}

// recordedSigner waits for the record of an image's validation.
func (f signedFleet) recordedSigner(t *testing.T, pinned string) string {
	t.Helper()
	var signer string
	rig.Eventually(t, func() error {
		for _, r := range f.replicas[0].Records() {
			if r.Route == record.Validate && r.Allowed && len(r.Images) == 1 && r.Images[0].Image == pinned {
				signer = r.Images[0].Signer
				return nil
			}
		}
		return fmt.Errorf("%s has no record", pinned)
	})
	return signer
}

func (f signedFleet) testWithoutLogs(t *testing.T) {
	cosign, registry := f.tools.cosign, f.tools.registry
	bundle := rig.Signing{Identity: f.tools.ci.Identity, Proof: sigstoretest.TimestampOnly}
	legacy := rig.Signing{Identity: f.tools.ci.Identity, Proof: sigstoretest.TimestampOnly, Legacy: true}
	// cosign refuses to make a legacy attestation with a timestamp.
	cases := []signedCase{
		{name: "bundle", pinned: registry.Push("signed:timestamp"), trusted: bundle},
		{name: "legacy", pinned: registry.Push("signed:timestamp-legacy"), trusted: legacy},
		{name: "bundle-attested", pinned: registry.Push("attested:timestamp"), trusted: bundle},
	}
	for _, c := range cases {
		if c.needsAttestation() {
			cosign.Attest(t, c.trusted, c.pinned, provenanceType, provenance(ourBuilder))
		} else {
			cosign.Sign(t, c.trusted, c.pinned)
		}
		// The root in force has logs, so it wants an entry.
		refused(t, f.Cluster, rig.Pod(c.pinned), "Unverified", untrusted)
	}
	f.setPolicy(f.tools.policy(cosign.TrustedRootWithoutLogs, f.tools.release.Key))
	t.Cleanup(func() { f.setPolicy(f.policy) })
	f.compare(t, cases)
}

func (f signedFleet) testSignedLate(t *testing.T) {
	pinned := f.tools.registry.Push("signed:late")
	f.Apply(deployment("late", tagOf(pinned), 2)).OK(t)
	contains(t, f.awaitFailedCreate(t, f.replicaSetOf(t, "late")), "Unverified", noSignature)
	f.tools.cosign.Sign(t, f.tools.release, pinned)
	rig.Eventually(t, func() error {
		_, err := f.CreatePod(rig.Pod(tagOf(pinned)))
		return err
	})
	allRun(t, awaitPods(t, f.Cluster, "late", 2), pinned)
}

func (f signedFleet) testCommands(t *testing.T) {
	const namespace = "commands"
	old := f.tools.newKey(t)
	good, bad := f.tools.registry.Push("signed:commands-good"), f.tools.registry.Push("signed:commands-bad")
	f.tools.cosign.Sign(t, f.tools.release, good)
	f.tools.cosign.Sign(t, old, bad)

	// Both run, from the time before the old key was retired.
	f.setPolicy(f.tools.policy(f.tools.cosign.TrustedRoot, old.Key, f.tools.release.Key))
	f.CreateNamespace(namespace)
	f.Kubectl("run", "-n", namespace, "good", "--image", good).OK(t)
	f.Kubectl("run", "-n", namespace, "bad", "--image", bad).OK(t)
	f.setPolicy(f.policy)

	why := "wants a signature by release or ci, and found one " + anotherKey
	refused(t, f.Cluster, rig.Pod(bad), "Unverified", why)
	config := "--config=" + f.replicas[0].PolicyFile
	file := func(image string) string {
		return rig.WriteFile(t, t.TempDir(), "app.yaml", deployment("app", image, 1))
	}
	for name, command := range map[string]func(image string) rig.Output{
		"verify": func(image string) rig.Output { return rig.CLI(t, "verify", config, tagOf(image)) },
		"check":  func(image string) rig.Output { return rig.CLI(t, "check", config, file(image)) },
		"pin":    func(image string) rig.Output { return rig.CLI(t, "pin", config, file(tagOf(image))) },
	} {
		command(good).OK(t)
		out := command(bad)
		equal(t, "exit status of "+name, out.Code, 1)
		contains(t, out.String(), "Unverified", why)
	}
	contains(t, rig.CLI(t, "verify", config, good).OK(t), good+" is signed by release")

	scan := []string{config, "--kubeconfig", f.Kubeconfig, "-n", namespace}
	equal(t, "findings", scanned(t, 1, scan...), "Pod/bad denied 1/1 Unverified")
	contains(t, rig.CLI(t, append([]string{"scan", "-o", "json"}, scan...)...).Stdout, why)

	for _, replica := range f.replicas {
		resolve := func(image string) string {
			return send(t, f.certs.Client(t), replica, call{http.MethodGet, "/v1/resolve?image=" + url.QueryEscape(tagOf(image)), nil})
		}
		contains(t, resolve(good), "200 OK", `"signer":"release"`)
		contains(t, resolve(bad), "403 Forbidden", "Unverified", why)
	}
}

func (f signedFleet) testUnpinned(t *testing.T) {
	pinned := f.tools.registry.Push("signed:unpinned")
	f.tools.cosign.Sign(t, f.tools.release, pinned)
	uncovered := tagOf(f.tools.registry.Push("uncovered:1"))
	awaitImage := func(isPinned bool) {
		rig.Eventually(t, func() error {
			if got := created(t, f.Cluster, rig.Pod(uncovered)).Spec.Containers[0].Image; (got != uncovered) != isPinned {
				return fmt.Errorf("a pod still gets %s", got)
			}
			return nil
		})
	}
	mutateOn := func(operation string) {
		patch := fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/rules/0/operations/0", "value": %q}]`, operation)
		f.Kubectl("patch", "mutatingwebhookconfiguration/pinner", "--type=json", "-p", patch).OK(t)
	}
	mutateOn("CONNECT")
	awaitImage(false)
	refused(t, f.Cluster, rig.Pod(tagOf(pinned)), "NotPinned")
	created(t, f.Cluster, rig.Pod(pinned))
	mutateOn("CREATE")
	awaitImage(true)
}

func (f signedFleet) testOutage(t *testing.T) {
	cosign, registry := f.tools.cosign, f.tools.registry
	byKey := registry.Push("signed:shop")
	cosign.Sign(t, f.tools.release, byKey)
	f.Apply(deployment("shop", tagOf(byKey), 2)).OK(t)
	allRun(t, awaitPods(t, f.Cluster, "shop", 2), byKey)
	firstRevision := f.replicaSetOf(t, "shop")
	keyless := registry.Push("signed:shop")
	cosign.Sign(t, f.tools.ci, keyless)
	allRun(t, f.rollout(t, "deployment", "shop", 2, "rollout", "restart"), keyless)
	neverSeen := registry.Push("signed:never-seen")
	cosign.Sign(t, f.tools.release, neverSeen)

	registry.Kill()
	f.restart()

	t.Run("a verified revision scales and rolls back", func(t *testing.T) {
		allRun(t, f.rollout(t, "deployment", "shop", 4, "scale", "--replicas=4"), keyless)
		allRun(t, f.rollout(t, "deployment", "shop", 4, "rollout", "undo"), byKey)
	})

	t.Run("an image never seen is refused, though failed lookups are allowed", func(t *testing.T) {
		created(t, f.Cluster, rig.Pod(registry.Image("uncovered:never-seen")))
		refused(t, f.Cluster, rig.Pod(tagOf(neverSeen)), "Unavailable")
		refused(t, f.Cluster, rig.Pod(neverSeen), "Unavailable", "the signatures cannot be fetched")
	})

	t.Run("removing a key refuses the next pod, and stops none", func(t *testing.T) {
		running := identities(f.Pods("app=shop"))
		f.setPolicy(f.tools.policy(cosign.TrustedRoot, cosign.NewKey(t)))
		f.Kubectl("scale", "--replicas=5", "deployment/shop").OK(t)
		// The stored signature no longer counts, and the registry cannot say if there is another.
		contains(t, f.awaitFailedCreate(t, firstRevision), "Unavailable", "the signatures cannot be fetched")
		equal(t, "pods", identities(f.Pods("app=shop")), running)
		created(t, f.Cluster, rig.Pod(keyless))
	})
}
