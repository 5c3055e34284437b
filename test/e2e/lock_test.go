//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

const (
	staging     = "staging"
	requireLock = "namespaces: [{match: [" + rig.Namespace + "], requireLock: true}]\n"
)

// promotion is the chart with two namespaces: staging, and rig.Namespace as production.
type promotion struct{ *release }

// startPromotion leaves out the ImageLock CRD, as an upgrade by Helm does.
func startPromotion(t *testing.T) promotion {
	t.Helper()
	p := promotion{newRelease(t)}
	p.Kubectl("apply", "-f", rig.Path("deploy/helm/pinner/crds/imagepins.yaml"), "-f", rig.Path("deploy/helm/pinner/crds/imageevidences.yaml")).OK(t)
	p.Helm(p.values+"enforce: true\n", "--skip-crds").OK(t)
	p.CreateNamespace(staging)
	p.StartControllers()
	p.ReportPodsReady()
	p.start(t)
	for _, replica := range p.replicas {
		replica.PolicyFile = filepath.Join(filepath.Dir(replica.PolicyFile), "etc/pinner/policy/policy.yaml")
	}
	p.policy = rig.ReadFile(t, p.replicas[0].PolicyFile)
	return p
}

// addPolicy puts the chart's policy in force, with more keys.
func (p promotion) addPolicy(t *testing.T, keys string) {
	t.Helper()
	if policy := p.policy + keys; policy != rig.ReadFile(t, p.replicas[0].PolicyFile) {
		p.setPolicy(policy)
	}
}

// clear removes the workloads and locks of both namespaces.
func (p promotion) clear(t *testing.T) {
	t.Helper()
	for _, namespace := range []string{staging, rig.Namespace} {
		p.Kubectl("-n", namespace, "delete", "deployments,replicasets,pods,imagelocks", "--all", "--wait=false").OK(t)
	}
}

// promote is the pipe: pinner images -n FROM -o lock | kubectl apply -f -.
func (p promotion) promote(t *testing.T, from string) {
	t.Helper()
	rig.Eventually(t, func() error { // a digest is exported only once a pod has pulled it
		if pods := rig.List[corev1.Pod](p.Cluster, kube.Pods, kube.Query{Namespace: from, Fields: "status.phase=Pending"}); len(pods) > 0 {
			return fmt.Errorf("%s has not started", pods[0].Name)
		}
		return nil
	})
	p.Apply(rig.CLI(t, "images", "-n", from, "-o", "lock", "--kubeconfig", p.Kubeconfig, "--config", p.replicas[0].PolicyFile).OK(t)).OK(t)
}

// scale checks what all of an app's pods run, once there are n.
func (p promotion) scale(t *testing.T, app string, n int, want string) {
	t.Helper()
	p.Kubectl("scale", "deployment/"+app, "--replicas", strconv.Itoa(n)).OK(t)
	allRun(t, awaitPods(t, p.Cluster, app, n), want)
}

// awaitCovered waits until the one pin of a tag says that the lock "images" covers it.
func (p promotion) awaitCovered(t *testing.T, name string) {
	t.Helper()
	rig.Eventually(t, func() error {
		if pins := p.pinsOf(name); len(pins) != 1 || pins[0].Metadata.Annotations.Lock != "images" {
			return fmt.Errorf("the pins of %s are %+v", name, pins)
		}
		return nil
	})
}

// imageLock has an entry for each tag@digest.
func imageLock(name string, pinned ...string) string {
	entries := make([]string, len(pinned))
	for i, ref := range pinned {
		tag, d, _ := strings.Cut(ref, "@")
		entries[i] = fmt.Sprintf("{image: %q, digest: %q}", tag, d)
	}
	return fmt.Sprintf("apiVersion: pinner.dev/v1alpha1\nkind: ImageLock\nmetadata: {name: %s}\nspec: {images: [%s]}\n---\n", name, strings.Join(entries, ", "))
}

func stagingPod(image string) *corev1.Pod {
	pod := rig.Pod(image)
	pod.Namespace = staging
	return pod
}

func TestLocks(t *testing.T) {
	t.Parallel()
	p := startPromotion(t)
	if !t.Run("without the CRD pinner works as before, and requireLock refuses", p.withoutTheCRD) {
		return
	}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"production gets staging's digest with the registry down, and is promoted again", p.promoteTwice},
		{"requireLock refuses what no lock lists, in its namespace only", p.refuseUnlisted},
		{"the next pod obeys a new lock", p.obeyAtOnce},
		{"a locked digest that is denied or unsigned is refused", p.outrankNothing},
		{"revisions older than their lock stay covered", func(t *testing.T) { p.stayCovered(t, "TagAndDigest") }},
		{"and so they do under pinnedForm Digest", func(t *testing.T) { p.stayCovered(t, "Digest") }},
		{"tenants may only read locks, and nobody can say that one covered a pin", p.keepRights},
		{"the schema takes the longest lock, and no malformed entry", p.checkSchema},
	} {
		p.clear(t)
		t.Run(step.name, step.run)
	}
	p.checkLogs(t)
}

// checkLogs shows that the chart's rights have been enough since the replicas last started.
func (p promotion) checkLogs(t *testing.T) {
	t.Helper()
	for _, replica := range p.replicas {
		if log := rig.ReadFile(t, replica.LogFile); strings.Contains(log, "forbidden") || strings.Contains(log, `"ERROR"`) {
			t.Error(log)
		}
	}
}

func (p promotion) withoutTheCRD(t *testing.T) {
	tag, pinned := p.registry.Image("early:1"), p.registry.Pinned("early:1")
	equal(t, "warnings", p.Apply(deployment("early", tag, 1)).Stderr, "")
	allRun(t, awaitPods(t, p.Cluster, "early", 1), pinned)
	p.awaitPins(t, "early:1", 1)
	contains(t, rig.ReadFile(t, p.replicas[0].LogFile), "the CRD of imagelocks is not installed, so they have no effect")

	p.addPolicy(t, requireLock)
	refused(t, p.Cluster, rig.Pod(tag), "NotLocked", "the ImageLock CRD is not installed")
	refused(t, p.Cluster, rig.Pod(pinned), "NotLocked", "the ImageLock CRD is not installed")
	equal(t, "in staging", created(t, p.Cluster, stagingPod(tag)).Spec.Containers[0].Image, pinned)

	p.installCRD(t)
	p.Kubectl("wait", "--for=condition=Established", "crd/imagelocks.pinner.dev").OK(t)
	p.Apply(imageLock("images", pinned)).OK(t)
	rig.Eventually(t, func() error {
		if p.replicas[0].Metric("pinner_locks")+p.replicas[1].Metric("pinner_locks") != 2 {
			return errors.New("a replica has not picked up the CRD")
		}
		return nil
	})
	created(t, p.Cluster, rig.Pod(tag))
}

func (p promotion) promoteTwice(t *testing.T) {
	p.addPolicy(t, requireLock)
	tag, first := p.registry.Image("shop:1"), p.registry.Pinned("shop:1")
	p.Apply(deployment("shop", tag, 1), "-n", staging).OK(t)
	p.Kubectl("-n", staging, "rollout", "status", "--timeout=1m", "deployment/shop").OK(t)
	second := p.registry.Pinned("shop:1")
	p.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	defer p.registry.Intercept(nil)

	p.promote(t, staging)
	p.registry.Counts()
	equal(t, "warnings", p.Apply(deployment("shop", tag, 1)).Stderr, "")
	pod := awaitPods(t, p.Cluster, "shop", 1)[0]
	equal(t, "the first pod", pod.Spec.Containers[0].Image, first)
	p.registry.Expect(t, registrytest.Counts{})
	rig.Eventually(t, func() error {
		for line := range strings.Lines(rig.ReadFile(t, p.replicas[0].Decisions) + rig.ReadFile(t, p.replicas[1].Decisions)) {
			if strings.Contains(line, pod.GenerateName) && strings.Contains(line, `"/mutate"`) && strings.Contains(line, `"source":"lock"`) {
				return nil
			}
		}
		return errors.New("no record of the pod has source: lock")
	})
	contains(t, p.Kubectl("get", "imagelocks").OK(t), "GENERATION", "FIRST IMAGE", "AGE", tag)
	contains(t, p.Kubectl("get", "imagepins").OK(t), "LOCK", " images ")

	p.registry.Intercept(nil)
	p.Kubectl("-n", staging, "rollout", "restart", "deployment/shop").OK(t)
	p.Kubectl("-n", staging, "rollout", "status", "--timeout=1m", "deployment/shop").OK(t)
	p.registry.Push("shop:1")
	p.promote(t, staging)
	p.scale(t, "shop", 2, first)
	allRun(t, p.rollout(t, "deployment", "shop", 2, "rollout", "restart"), second)
	allRun(t, p.rollout(t, "deployment", "shop", 2, "rollout", "undo"), first)
	refused(t, p.Cluster, rig.Pod(first), "NotLocked")
}

func (p promotion) refuseUnlisted(t *testing.T) {
	p.addPolicy(t, requireLock)
	tag, locked, moved := p.registry.Image("api:1"), p.registry.Pinned("api:1"), p.registry.Pinned("api:1")
	unlisted := p.registry.Pinned("api:2")
	untagged := strings.NewReplacer(":1@", "@").Replace
	p.Apply(imageLock("images", locked)).OK(t)
	for image, want := range map[string]string{tag: locked, locked: locked, untagged(locked): untagged(locked)} {
		equal(t, image, created(t, p.Cluster, rig.Pod(image)).Spec.Containers[0].Image, want)
	}
	refused(t, p.Cluster, rig.Pod(p.registry.Image("api:2")), "NotLocked", `"images" does not list`, "pinner lock")
	refused(t, p.Cluster, rig.Pod(moved), "NotLocked", `"images" has`)
	refused(t, p.Cluster, rig.Pod(untagged(moved)), "NotLocked")
	for image, want := range map[string]string{tag: moved, moved: moved, p.registry.Image("api:2"): unlisted} {
		equal(t, image+" in staging", created(t, p.Cluster, stagingPod(image)).Spec.Containers[0].Image, want)
	}

	p.Apply(imageLock("rival", moved)).OK(t)
	for _, image := range []string{tag, locked, moved} {
		refused(t, p.Cluster, rig.Pod(image), "NotLocked", `"images"`, `"rival"`, "disagree")
	}
}

func (p promotion) obeyAtOnce(t *testing.T) {
	for i, keys := range []string{requireLock, ""} {
		p.addPolicy(t, keys)
		for round := range 3 {
			name := fmt.Sprintf("quick:%d.%d", i, round)
			locked := p.registry.Pinned(name)
			p.registry.Push(name)
			p.Apply(imageLock("images", locked)).OK(t)
			equal(t, name, created(t, p.Cluster, rig.Pod(p.registry.Image(name))).Spec.Containers[0].Image, locked)
		}
	}
	locked := p.registry.Pinned("quick:0.0")
	p.registry.Push("quick:0.0")
	p.Apply(imageLock("images", locked) + deployment("quick", p.registry.Image("quick:0.0"), 2)).OK(t)
	allRun(t, awaitPods(t, p.Cluster, "quick", 2), locked)
}

func (p promotion) outrankNothing(t *testing.T) {
	key, good, bad := sigstoretest.NewKey(t), p.registry.Push("signed:good"), p.registry.Push("signed:bad")
	p.registry.Attach("signed", good, key.Signature(good))
	p.registry.Attach("signed", bad, key.Signature(bad))
	signed := p.registry.Image("signed:good@" + good.String())
	p.Apply(imageLock("images", signed, p.registry.Image("signed:bad@"+bad.String()), p.registry.Pinned("signed:not"))).OK(t)
	p.addPolicy(t, requireLock+fmt.Sprintf(`
deniedDigests: [{digest: %q, reason: recalled}]
signers: {release: {keys: [%q]}}
verify: [{images: [%q], signedBy: [release]}]
`, bad, key.PEM(), p.registry.Image("signed")))
	equal(t, "a signed one", created(t, p.Cluster, rig.Pod(p.registry.Image("signed:good"))).Spec.Containers[0].Image, signed)
	refused(t, p.Cluster, rig.Pod(p.registry.Image("signed:bad")), "DeniedDigest", "recalled")
	refused(t, p.Cluster, rig.Pod(p.registry.Image("signed:not")), "Unverified")
}

// stayCovered exports a namespace's own lock, turns requireLock on, and promotes other builds.
func (p promotion) stayCovered(t *testing.T, form string) {
	suffix := "-" + strings.ToLower(form)
	tagged, typed, late := "tagged"+suffix, "typed"+suffix, "late"+suffix
	runs := map[string]string{tagged: p.registry.Pinned(tagged + ":1"), typed: p.registry.Pinned(typed + ":1")}
	p.registry.Push(late + ":1")
	p.addPolicy(t, "pinnedForm: "+form+"\n")
	p.Apply(deployment(tagged, p.registry.Image(tagged+":1"), 1) + deployment(typed, runs[typed], 1)).OK(t)
	for app := range runs {
		if form == "Digest" {
			runs[app] = strings.Replace(runs[app], ":1@", "@", 1)
		}
		allRun(t, awaitPods(t, p.Cluster, app, 1), runs[app])
	}

	p.promote(t, rig.Namespace)
	p.awaitCovered(t, tagged+":1")
	p.scale(t, typed, 2, runs[typed]) // it has no pin until a pod starts under a lock
	p.Apply(deployment(late, p.registry.Image(late+":1"), 1)).OK(t)
	awaitPods(t, p.Cluster, late, 1)

	p.addPolicy(t, "pinnedForm: "+form+"\n"+requireLock)
	p.Apply(imageLock("images", p.registry.Pinned(tagged+":1"), p.registry.Pinned(typed+":1"))).OK(t)
	for app, want := range runs {
		p.scale(t, app, 3, want)
		refused(t, p.Cluster, rig.Pod(want), "NotLocked")
	}
	p.Kubectl("scale", "deployment/"+late, "--replicas=2").OK(t)
	contains(t, p.awaitFailedCreate(t, p.replicaSetOf(t, late)), "NotLocked", late)
	equal(t, "pods of a pin that no lock has covered", len(p.Pods("app="+late)), 1)

	p.checkLogs(t)
	p.restart()
	for app, want := range runs {
		p.scale(t, app, 4, want)
	}
}

func (p promotion) keepRights(t *testing.T) {
	p.addPolicy(t, "")
	p.Apply(imageLock("images", p.registry.Pinned("covered:1"))).OK(t)
	for _, role := range []string{"view", "edit", "admin"} {
		p.Kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", role+"-user").OK(t)
		rights := p.Kubectl("auth", "can-i", "--list", "--as", role+"-user").OK(t)
		equal(t, role, verbsOn(rights, "imagelocks.pinner.dev"), "[get list watch]")
	}
	rights := p.Kubectl("auth", "can-i", "--list", "--as=system:serviceaccount:pinner-system:pinner").OK(t)
	equal(t, "pinner", verbsOn(rights, "imagelocks.pinner.dev"), "[list watch]")

	p.registry.Push("open:1")
	p.Apply(deployment("covered", p.registry.Image("covered:1"), 1) + deployment("open", p.registry.Image("open:1"), 1)).OK(t)
	awaitPods(t, p.Cluster, "open", 1)
	p.awaitCovered(t, "covered:1")
	for _, name := range []string{"covered:1", "open:1"} {
		pin := "imagepin/" + p.pinsOf(name)[0].Metadata.Name
		p.Kubectl("annotate", "--overwrite", pin, "pinner.dev/lock=forged").Refused(t, "only pinner sets or changes")
		p.Kubectl("annotate", pin, "note=kept").OK(t)
	}
	// To orphan a pin, the garbage collector updates it. Only then does the owner go.
	p.Kubectl("delete", "deployment/covered", "--cascade=orphan", "--timeout=1m").OK(t)
	p.Kubectl("delete", "replicaset", "-l", "app=covered", "--cascade=orphan", "--timeout=1m").OK(t)
}

// verbsOn returns the last column of a resource's lines in kubectl auth can-i --list.
func verbsOn(rights, resource string) (verbs string) {
	for line := range strings.Lines(rights) {
		if strings.HasPrefix(line, resource+" ") {
			verbs += strings.TrimSpace(line[strings.LastIndexByte(line, '['):])
		}
	}
	return verbs
}

func (p promotion) checkSchema(t *testing.T) {
	d := "@" + digest.FromString("build").String()
	p.Apply(imageLock("forms", "nginx:1.27"+d, "bitnami/redis:7"+d, "Reg.IO:5000/a__b/c--d.e:V1_rc-2"+d, "[::1]:5000/app:1"+d), "--dry-run=server").OK(t)
	var malformed []string
	for _, image := range []string{"", "nginx", "reg.io:5000/app", "nginx:", "Nginx:1", "my app:1", "https://reg.io/app:1"} {
		malformed = append(malformed, image+d)
	}
	malformed = append(malformed, "nginx:1@sha256:abc", "nginx:1"+strings.ToUpper(d), "nginx:1@")
	out := p.Apply(imageLock("malformed", malformed...))
	for i := range malformed {
		out.Refused(t, fmt.Sprintf("spec.images[%d].", i))
	}
	one := imageLock("malformed", "nginx:1"+d)
	p.Apply(strings.Replace(one, "nginx:1", "nginx:1"+d, 1)).Refused(t, "spec.images[0].image")
	p.Apply(strings.Replace(one, "digest:", "sha:", 1)).Refused(t, "spec.images[0].digest: Required")

	long := make([]string, lock.MaxEntries+1)
	for i := range long {
		long[i] = fmt.Sprintf("registry.example.com/platform/service-%04d:v1.20.3%s", i, d)
	}
	p.Apply(imageLock("long", long...), "--server-side").Refused(t, "must have at most 4000 items")
	p.Apply(imageLock("long", long[:1500]...), "--dry-run=server").OK(t)
	long[0] = p.registry.Pinned("long:1")
	p.Apply(imageLock("long", long[:lock.MaxEntries]...), "--server-side").OK(t)
	p.addPolicy(t, requireLock)
	p.registry.Push("long:1")
	equal(t, "a pod under it", created(t, p.Cluster, rig.Pod(p.registry.Image("long:1"))).Spec.Containers[0].Image, long[0])
}
