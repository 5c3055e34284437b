//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

// upgrade is a release whose pods a rig.Kubelet runs, on a cluster that edits its webhooks as AKS does.
type upgrade struct {
	*release
	kubelet *rig.Kubelet
	traffic *traffic
	// The released build has adopted the digests of older, and resolved those of the other.
	older, released trio
	// releasedPins is the listing of the pins that the released build has made.
	releasedPins string
	pinsAtBan    string
	// firstReplica is one of the released build.
	firstReplica *rig.Pinner
}

// TestFromTheReleaseToEnforcingAndBack is one story, so a step that fails ends it.
func TestFromTheReleaseToEnforcingAndBack(t *testing.T) {
	t.Parallel()
	u := &upgrade{release: newRelease(t)}
	u.kubelet = u.NewKubelet(u.service)
	u.installTheRelease(t)
	failedCalls := u.failedWebhookCalls(t)
	u.traffic = startTraffic(t, u.fleet, u.released)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"old and new replicas serve side by side, under the release's CRDs", u.upgradeHalfWay},
		{"the upgrade ends, and the new CRDs are applied", u.finishTheUpgrade},
		{"the release's records and policy open whole", u.openTheReleasesFiles},
		{"enforce is in force when Helm returns", u.enforce},
		{"a policy edit applies with no restart", u.editThePolicy},
		{"the certificate's mode changes, and changes back", u.changeTheCertificateMode},
		{"the manual's way back from Deny works", u.goBackFromDeny},
		{"the changelog's way back keeps a ban", u.goBackWithABan},
		{"the manual's rollback works", u.rollBack},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			step.run(t)
			u.traffic.awaitRounds(t, 2)
			equal(t, "failed webhook calls", u.failedWebhookCalls(t), failedCalls)
		})
		if !passed || t.Failed() {
			return
		}
	}
	u.kubelet.AwaitLeaving()
	t.Log(u.traffic.stop(), "pods were replaced")
	equal(t, "failed webhook calls", u.failedWebhookCalls(t), failedCalls)
	equal(t, "the release's pins since the ban", u.pinsLessChildren(t), u.pinsAtBan)

	t.Run("the API server does count failed calls", func(t *testing.T) {
		for _, replica := range u.kubelet.Replicas() {
			replica.Kill()
			u.service.Remove(replica)
		}
		created(t, u.Cluster, rig.Pod("nginx"))
		if u.failedWebhookCalls(t) == failedCalls {
			t.Error("it has counted none")
		}
	})
	t.Run("a selector that Helm has lost can be reset", u.resetTheSelector)
}

// while does the work of the kubelets and of AKS's enforcer for as long as a command runs.
func (u *upgrade) while(t *testing.T, command func() rig.Output) string {
	t.Helper()
	var out rig.Output
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		out = command()
	}()
	for {
		select {
		case <-ended:
			u.sync(t)
			return out.OK(t)
		case <-time.After(100 * time.Millisecond):
			u.sync(t)
		}
	}
}

func (u *upgrade) sync(t *testing.T) {
	t.Helper()
	u.kubelet.Sync()
	u.replicas = u.kubelet.Replicas()
	editAsAKSDoes(t, u.Cluster)
}

// set upgrades to this chart with the values that the release has, and waits.
func (u *upgrade) set(t *testing.T, flags ...string) (notes string) {
	t.Helper()
	return u.while(t, func() rig.Output { return u.Helm("", append(flags, "--reuse-values", "--wait", "--history-max=0")...) })
}

// failedWebhookCalls is the API server's count, whether the webhook then failed open or closed.
func (u *upgrade) failedWebhookCalls(t *testing.T) float64 {
	t.Helper()
	page := u.Kubectl("get", "--raw", "/metrics").OK(t)
	return servicetest.SumMetric(page, "apiserver_admission_webhook_fail_open_count") +
		servicetest.SumMetric(page, "apiserver_admission_webhook_rejection_count", `error_type="calling_webhook_error"`)
}

func (f *fleet) listPins(w trio) string {
	var lines []string
	for _, pin := range f.pinsOf(w.tag) {
		lines = append(lines, fmt.Sprintln(pin.Metadata.Name, pin.Metadata.ResourceVersion, pin.Spec.Digest))
	}
	return strings.Join(lines, "")
}

// pinsLessChildren gives the release's pins without the one annotation that a ban lets the watcher add.
func (u *upgrade) pinsLessChildren(t *testing.T) string {
	t.Helper()
	pins := u.pinsOf(u.released.tag)
	for i := range pins {
		pins[i].Metadata.Annotations.Children, pins[i].Metadata.ResourceVersion = "", ""
	}
	text, err := json.Marshal(pins)
	rig.Must(t, err)
	return string(text)
}

// releasedReplicas counts those that run the released build.
func (u *upgrade) releasedReplicas(t *testing.T) (n int) {
	t.Helper()
	for _, replica := range u.replicas {
		if replica.Binary == rig.ReleasedBinary(t) {
			n++
		}
	}
	return n
}

// allForbiddenPodsGet asks at once and in parallel, so as to reach the replicas that
// are shutting down too: the API server still has connections to them.
func (u *upgrade) allForbiddenPodsGet(t *testing.T, refusal bool) {
	t.Helper()
	for _, err := range u.createPodsAtOnce(u.registry.Image("probe:latest")) {
		if (err != nil) != refusal || err != nil && !strings.Contains(err.Error(), "ForbiddenTag") {
			t.Fatalf("a pod with a forbidden tag got the error %v", err)
		}
	}
}

// createPodsAtOnce makes the API server open more connections than it keeps idle.
func (u *upgrade) createPodsAtOnce(image string) []error {
	errs := make([]error, 30)
	var requests sync.WaitGroup
	for i := range errs {
		requests.Go(func() { _, errs[i] = u.CreatePod(rig.Pod(image)) })
	}
	requests.Wait()
	return errs
}

func (u *upgrade) installTheRelease(t *testing.T) {
	t.Helper()
	rig.ReleasedBinary(t) // so that Helm does not wait for the compiler
	u.StartControllers()
	u.ReportPodsReady()
	u.AddNode("one")
	u.AddNode("two")
	u.registry.Push("probe:latest")
	u.older = u.applyTrio(t, "older")
	u.older.report(t, u.older.first)
	u.older.moveTag()

	chart := rig.ReleasedChart(t)
	u.while(t, func() rig.Output {
		return u.Tool("helm", u.values, "install", "pinner", chart, "-n", rig.OwnNamespace, "--create-namespace", "--wait", "-f", "-",
			"--set", "image.repository=registry.example/pinner,image.tag="+rig.ReleasedTag)
	})
	u.awaitPinning(t)
	u.firstReplica = u.replicas[0]
	u.released = u.applyTrio(t, "released")
	allRun(t, u.released.pods(t, 2), u.released.first)
	u.awaitPins(t, u.released.tag, len(trioKinds))
	u.awaitPins(t, u.older.tag, len(trioKinds))
	u.releasedPins = u.listPins(u.released)

	// The stand-in does get in the way of the released chart.
	manifest := u.Tool("helm", "", "get", "manifest", "pinner", "-n", rig.OwnNamespace).OK(t)
	u.Tool("kubectl", manifest, "-n", rig.OwnNamespace, "apply", "--server-side", "--field-manager=helm", "--dry-run=server", "-f", "-").
		Refused(t, enforcer, "namespaceSelector")
}

func (u *upgrade) upgradeHalfWay(t *testing.T) {
	u.kubelet.MayStart = 1
	u.Helm("", "--reuse-values", "--set", "image.tag=new").OK(t)
	rig.Eventually(t, func() error {
		if u.sync(t); len(u.replicas) != 2 || u.releasedReplicas(t) != 1 {
			return errors.New("there is not one replica of each build")
		}
		return nil
	})
	u.kubelet.AwaitLeaving()

	allRun(t, u.older.renew(t, 2), u.older.first)
	mixed := u.applyTrio(t, "mixed")
	allRun(t, mixed.pods(t, 2), mixed.first)
	u.traffic.add(u.older, mixed)

	var revisions []string
	for _, replica := range u.replicas {
		pinned := func() float64 { return replica.Metric("pinner_digests_total", `route="/mutate"`, `source="pin"`) }
		before := pinned()
		rig.Eventually(t, func() error {
			if pinned() > before {
				return nil
			}
			rig.Must(t, errors.Join(u.createPodsAtOnce(u.registry.Image("probe:1"))...))
			u.traffic.awaitRounds(t, 1)
			return fmt.Errorf("%s has answered for no revision", replica.Binary)
		})
		revisions = append(revisions, replica.Records()[0].Revision)
	}
	equal(t, "the policy's revision", revisions[0], revisions[1])
}

func (u *upgrade) finishTheUpgrade(t *testing.T) {
	u.kubelet.MayStart = -1
	u.while(t, func() rig.Output {
		return u.Kubectl("-n", rig.OwnNamespace, "rollout", "status", "deployment/pinner", "--timeout=2m")
	})
	equal(t, "replicas of the released build", u.releasedReplicas(t), 0)
	u.traffic.awaitRounds(t, 1)
	u.installCRD(t)
	late := u.applyTrio(t, "late")
	allRun(t, late.pods(t, 2), late.first)
	u.traffic.add(late)
}

func (u *upgrade) openTheReleasesFiles(t *testing.T) {
	u.kubelet.AwaitLeaving()
	openFilesOf(t, u.firstReplica)
}

func (u *upgrade) enforce(t *testing.T) {
	u.allForbiddenPodsGet(t, false)
	before := u.replicas
	u.set(t, "--set", "enforce=true")
	u.allForbiddenPodsGet(t, true)
	if slices.ContainsFunc(u.replicas, func(replica *rig.Pinner) bool { return slices.Contains(before, replica) }) {
		t.Error("Helm has not waited for new pods")
	}
	equal(t, "failure policy", u.Field("mutatingwebhookconfiguration/zzz-pinner", ".webhooks[0].failurePolicy"), "Fail")
	contains(t, u.Kubectl("-n", rig.OwnNamespace, "get", "configmap/pinner", "-o", "jsonpath={.data}").OK(t), `actions:\n- Deny\n- Audit`)
	contains(t, u.Field("mutatingwebhookconfiguration/zzz-pinner", ".webhooks[0].namespaceSelector"), "kubernetes.azure.com/managedby")
}

func (u *upgrade) editThePolicy(t *testing.T) {
	before := u.replicas
	u.set(t, "--set", "policy.forbiddenTags={latest,nightly}")
	for _, replica := range u.replicas {
		equal(t, "the replica is the same", slices.Contains(before, replica), true)
		rig.Eventually(t, func() error {
			if !strings.Contains(rig.ReadFile(t, replica.Decisions), `"forbiddenTags":["latest","nightly"]`) {
				return errors.New("a replica has not got the new policy")
			}
			return nil
		})
	}
	refused(t, u.Cluster, rig.Pod(u.registry.Image("probe:nightly")), "ForbiddenTag")
}

func (u *upgrade) changeTheCertificateMode(t *testing.T) {
	given := rig.NewCerts(t)
	u.Kubectl("-n", rig.OwnNamespace, "create", "secret", "tls", "given", "--cert", given.File("tls.crt"), "--key", given.File("tls.key")).OK(t)
	u.CreateNamespace("storage")
	runInStorage := func() rig.Output {
		return u.Kubectl("-n", "storage", "run", "driver", "--image=driver", "--dry-run=server")
	}

	// Each of these upgrades also changes what the webhooks skip, which costs no rollout of its own.
	u.set(t, "--set", "certificates.mode=secret,certificates.secretName=given,excludedNamespaces={storage}", "--set-file", "certificates.caBundle="+given.File("ca.crt"))
	for _, replica := range u.replicas {
		_, err := rig.Get(t, given.Client(t), replica.URL()+"/healthz")
		rig.Must(t, err)
	}
	runInStorage().OK(t)
	rig.Must(t, errors.Join(u.createPodsAtOnce(u.registry.Image("probe:1"))...))

	// This does what pinner does after certs.RetireAfter. Then Helm can take caBundle over.
	u.kubelet.AwaitLeaving()
	publish(t, u.Cluster, rig.ReadFile(t, given.File("ca.crt")))
	u.set(t)
	rights := u.Kubectl("auth", "can-i", "--as=system:serviceaccount:pinner-system:pinner", "patch", "mutatingwebhookconfigurations/zzz-pinner")
	equal(t, "pinner may still patch its webhooks", rights.Stdout, "no\n")

	u.set(t, "--set", "certificates.mode=managed,excludedNamespaces={other}")
	u.awaitServing(t, nil)
	runInStorage().Refused(t, "RegistryNotAllowed")
	rig.Must(t, errors.Join(u.createPodsAtOnce(u.registry.Image("probe:1"))...))
}

func (u *upgrade) goBackFromDeny(t *testing.T) {
	contains(t, u.set(t, "--set", "policy.actions={Warn,Audit}"), "To stop refusing, set enforce=false")
	u.allForbiddenPodsGet(t, true)

	// Every other way to refuse is on too.
	u.set(t, "--set", "policy.actions={Deny,Audit},webhooks.failurePolicy=Fail", "--set-json", `policy.namespaces=[{"match": ["prod"], "actions": ["Deny"]}]`)
	policy := rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(u.registry.Host, u.registry.CAFile))
	u.Apply(rig.CLI(t, "backstop", "--config", policy).OK(t)).OK(t)

	commands := commandsUnder(t, "docs/adopting.md", "Going back")
	notes := u.while(t, func() rig.Output { return shell(t, u.Cluster, commands) })
	u.allForbiddenPodsGet(t, false)
	contains(t, notes, "Warn and Audit", "fail open", "Deny under policy.namespaces[0]")
	equal(t, "failure policies", u.Field("validatingwebhookconfiguration/pinner", ".webhooks[*].failurePolicy"), "Ignore Ignore Ignore")
}

func (u *upgrade) goBackWithABan(t *testing.T) {
	equal(t, "the release's pins", u.listPins(u.released), u.releasedPins)
	u.pinsAtBan = u.pinsLessChildren(t)
	bad := u.registry.Pinned("probe:bad")
	rig.CLI(t, "ban", bad, "--reason", "broken", "--kubeconfig", u.Kubeconfig)
	banned := u.Kubectl("-n", rig.OwnNamespace, "get", "imageruleset/bans", "-o", "jsonpath={.spec.deniedDigests[0].digest}").OK(t)
	kept := rig.WriteFile(t, t.TempDir(), "kept.yaml", fmt.Sprintf("enforce: true\npolicy: {deniedDigests: [{digest: %q, reason: broken}]}", banned))
	commands := strings.NewReplacer("REVISION", "1", "OLD_CHART", rig.ReleasedChart(t), "KEPT.yaml", kept).Replace(commandsUnder(t, "CHANGELOG.md", "Rolling back to 32144a8"))
	// Helm keeps ten revisions, and the next step needs the first.
	u.while(t, func() rig.Output { return shell(t, u.Cluster, "export HELM_MAX_HISTORY=0\n"+commands) })
	u.kubelet.AwaitLeaving()
	equal(t, "replicas of the released build", u.releasedReplicas(t), 2)
	refused(t, u.Cluster, rig.Pod(bad), "DeniedDigest", "broken")
}

func (u *upgrade) rollBack(t *testing.T) {
	// The released build would refuse this policy, so the rollback must take it away too.
	u.set(t, "--set", "image.tag=new", "--set-json", `policy.exceptions=[{"name": "ticket", "namespaces": ["shop"], "effect": "Waive", "waive": ["ForbiddenTag"], "expires": "2099-01-01"}]`)
	commands := strings.ReplaceAll(commandsUnder(t, "docs/runbook.md", "Roll back"), "REVISION", "1")
	u.while(t, func() rig.Output { return shell(t, u.Cluster, commands) })
	equal(t, "replicas of the released build", u.releasedReplicas(t), 2)
}

// resetTheSelector needs no replica. Only the oldest chart puts excludedNamespaces in the selector.
func (u *upgrade) resetTheSelector(t *testing.T) {
	selectors := func() string {
		editAsAKSDoes(t, u.Cluster)
		return u.Field("mutatingwebhookconfigurations,validatingwebhookconfigurations", ".items[*].webhooks[*].namespaceSelector")
	}
	u.Tool("helm", "", "upgrade", "pinner", rig.OldestChart(t), "-n", rig.OwnNamespace, "--reset-then-reuse-values", "--force-conflicts", "--set", "excludedNamespaces={legacy}").OK(t)
	contains(t, selectors(), "legacy", "managedby")

	notes := u.Helm(recipe(t, "AKS"), "--reuse-values", "--set", "excludedNamespaces={other}").OK(t)
	contains(t, notes, "STILL SKIPS legacy")
	for line := range strings.Lines(notes) {
		if strings.HasPrefix(line, "  kubectl patch") {
			shell(t, u.Cluster, line).OK(t)
		}
	}
	notes = u.Helm("", "--reuse-values").OK(t)
	after := selectors()
	equal(t, "selectors that spare kube-system", strings.Count(after, "kube-system"), 3)
	if strings.Contains(notes, "STILL SKIPS") || strings.Contains(after, "legacy") || strings.Contains(after, "managedby") {
		t.Errorf("the selectors are %s\n%s", after, notes)
	}
}
