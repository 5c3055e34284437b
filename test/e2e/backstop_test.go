//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

// markerPair refuses the ConfigMap that has its name.
const markerPair = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}
  validations: [{expression: "object.metadata.name != '%[1]s'", message: the marker is in force}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`

// applyBackstop uses the manual's command, and waits until all of it is in force. The API server takes in
// changes in their order, so once a later pair works, so do the new bindings, and the pruned pairs are gone.
func applyBackstop(t *testing.T, c *rig.Cluster, policyFile string) {
	t.Helper()
	out := rig.CLI(t, "backstop", "--config", policyFile)
	if strings.Contains(out.Stderr, "warning") {
		t.Error(out.Stderr)
	}
	c.Apply(out.OK(t), "--prune", "-l", "app.kubernetes.io/name=pinner-backstop",
		"--prune-allowlist=admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy",
		"--prune-allowlist=admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding").OK(t)
	revision := c.Field("validatingadmissionpolicy/pinner-backstop", `.metadata.annotations.pinner\.dev/policy-revision`)
	marker := fmt.Sprint("marker-", time.Now().UnixNano())
	c.Apply(fmt.Sprintf(markerPair, marker)).OK(t)
	rig.Eventually(t, func() error {
		if out := c.Kubectl("create", "configmap", marker, "--dry-run=server"); !strings.Contains(out.Stderr, "the marker is in force") {
			return fmt.Errorf("%s is not in force: %s", marker, out)
		}
		out := c.Kubectl("run", "probe", "--image=sha256:ab", "--dry-run=server")
		if !strings.Contains(out.Stderr, revision) {
			return fmt.Errorf("revision %s is not in force: %s", revision, out)
		}
		return nil
	})
}

// failOpen makes both webhooks fail open, and waits until a good image is admitted.
func failOpen(t *testing.T, c *rig.Cluster, pinned string) {
	t.Helper()
	for _, kind := range []string{"mutating", "validating"} {
		c.Kubectl("patch", kind+"webhookconfiguration/pinner", "--type=json", "-p", `[{"op":"add","path":"/webhooks/0/failurePolicy","value":"Ignore"}]`).OK(t)
	}
	rig.Eventually(t, func() error { _, err := c.CreatePod(rig.Pod(pinned)); return err })
}

func TestTheBackstopHoldsWithPinnerStopped(t *testing.T) {
	t.Parallel()
	c, registry, certs := rig.StartCluster(t), rig.StartRegistry(t), rig.NewCerts(t)
	c.CreateNamespace("pinner-system")
	c.Kubectl("-n", "kube-system", "create", "serviceaccount", "default").OK(t)
	pinned, old := registry.Push("app:1"), "pod/"+created(t, c, rig.Pod("nginx")).Name
	pinner := rig.StartPinner(t, certs, rig.Allow(registry.Host, registry.CAFile)+"requireDigest: true")
	c.Register(pinner.URL(), certs, "v1")
	applyBackstop(t, c, pinner.PolicyFile)
	equal(t, "image", created(t, c, rig.Pod(registry.Image("app:1"))).Spec.Containers[0].Image, pinned)
	c.Kubectl("run", "typo", "--image", registry.Image("app:2")).Refused(t, "Warning:", "NotFound", "a warning on this request gives the cause")

	pinner.Kill()
	failOpen(t, c, pinned)
	refused(t, c, rig.Pod(registry.Image("app:1")), `container "c0"`, "NotPinned", "pinner's backstop")
	refused(t, c, rig.Pod(registry.Image("app")), "ForbiddenTag: Images using latest tag are not allowed")
	refused(t, c, rig.Pod(pinned, "nginx:1"), `container "c1", image "nginx:1": RegistryNotAllowed`)
	c.Kubectl("label", old, "seen=yes").OK(t)
	c.Kubectl("set", "image", old, "c0=nginx:1").Refused(t, "RegistryNotAllowed")
	c.Kubectl("debug", old, "--profile=general", "--image=busybox:1").Refused(t, "ephemeral container", "RegistryNotAllowed")
	c.Kubectl("debug", old, "--profile=general", "--image", pinned).OK(t)
	for _, namespace := range []string{"pinner-system", "kube-system"} {
		c.Kubectl("-n", namespace, "run", "own", "--image=nginx").OK(t)
	}
	mirror := `{"spec":{"nodeName":"one"},"metadata":{"annotations":{"kubernetes.io/config.mirror":"x"}}}`
	c.Kubectl("run", "forged", "--image=nginx", "--overrides", mirror).Refused(t, "RegistryNotAllowed")
	c.Kubectl("run", "static", "--image=nginx", "--overrides", mirror, "--as=system:node:one", "--as-group=system:nodes", "--as-group=system:masters").OK(t)
}

var deniedHex = digest.FromString("bad build").Encoded()

var comparedPolicies = []string{
	`registries: {allow: [docker.io/library, ghcr.io/acme, "localhost:5000"]}`,
	`
registries: {allow: [docker.io, ghcr.io, quay.io]}
deniedDigests: [{digest: "sha256:` + deniedHex + `", reason: CVE-2026-1234}, {digest: "sha512:` + deniedHex + deniedHex + `", reason: long}]
breakGlass: {namespaces: [team]}
namespaces: [{match: [dev-a], actions: [Warn]}, {match: [dev-b], allow: ["*"]}, {match: [lab], actions: [Audit]}]
exceptions:
  - {name: check, images: [docker.io/acme, quay.io], effect: CheckOnly}
  - {name: skip, images: [docker.io/library/nginx], effect: Skip}`,
	`
registries: {allow: ["*"]}
forbiddenTags: [latest, "*-rc[0-9]", "v?.x", Dev]
requireDigest: true
requiredLabels: [team]
breakGlass: {namespaces: ["dev-*"]}`,
	`
registries: {allow: ["*.example.com", "registry.corp:*", "ghcr.io/acme-*/app", "[::1]:5000", docker.io/acme]}
forbiddenTags: []
requireDigest: true
namespaces:
  - {match: [dev-a], allow: [quay.io], forbiddenTags: ["1.*"], requireDigest: false}
  - {match: ["dev-*"], actions: [Warn, Audit]}
  - {match: [lab], actions: [Audit]}
exceptions:
  - {name: check, images: [docker.io/acme, quay.io], effect: CheckOnly}
  - {name: skip, namespaces: [team, dev-b], images: [localhost, docker.io/library/nginx], effect: Skip}
  - {name: past, namespaces: [team], effect: Skip, expires: 2020-01-01}`,
	`
registries: {allow: [docker.io, ghcr.io]}
requireDigest: true
onLookupFailure: Allow
actions: [Warn]
exceptions: [{name: all, namespaces: [lab], effect: Skip}]`,
	`
registries: {allow: [docker.io/library]}
namespaces:
  - {match: ["dev-*"], selector: {matchLabels: {tier: low, team: ""}}, allowAlso: [ghcr.io]}
  - {selector: {matchExpressions: [{key: tier, operator: NotIn, values: [low]}, {key: team, operator: Exists}]}, actions: [Warn]}
  - {match: [lab], allow: [quay.io]}
  - {selector: {matchExpressions: [{key: team, operator: DoesNotExist}]}, forbiddenTags: ["1.*"]}`,
	`
registries: {allow: [docker.io/library]}
requireDigest: true
requiredLabels: [team]
deniedDigests: [{digest: "sha256:` + deniedHex + `"}]
exceptions:
  - {name: vendor, namespaces: ["dev-*"], images: [quay.io], effect: Waive, waive: [RegistryNotAllowed]}
  - {name: builds, images: [ghcr.io], digests: ["` + digest.FromString("image").String() + `", "sha256:` + deniedHex + `"], effect: Waive, waive: [RegistryNotAllowed]}
  - {name: tags, images: [docker.io/library/nginx], effect: Waive, waive: [ForbiddenTag]}
  - {name: lab, namespaces: [lab], effect: Waive, waive: [NotPinned, MissingLabel]}
  - {name: past, namespaces: [team], effect: Waive, waive: [RegistryNotAllowed], expires: 2020-01-01}`,
}

// seededReferences mixes sound parts with, one time in six, an odd one.
func seededReferences(random *rand.Rand, n int) []string {
	hex := digest.FromString("image").Encoded()
	pick := func(sound, odd []string) string {
		if random.IntN(6) == 0 {
			sound = odd
		}
		return sound[random.IntN(len(sound))]
	}
	references := []string{hex, "sha256:" + hex, "sha256:ab", "sha256:xy", "localhost:5000", "localhost", "ghcr.io", "auto", "@", "/", ":"}
	for len(references) < n {
		reference := pick(
			[]string{"", "", "docker.io/", "index.docker.io/", "Registry-1.Docker.io/", "ghcr.io/", "GHCR.io/", "quay.io/", "localhost/", "localhost:5000/", "a.example.com/", "registry.corp:443/", "[::1]:5000/"},
			[]string{"ghcr.io:443/", "a.b.example.com/", "example.com/", "aXexample.com/", "registry.corp/", "registry.corp:0/", "registry.corp:65536/", "registry.corp:000443/", "LOCALHOST/", "Foo/", "a_b.example.com/", "-a.io/", "https://ghcr.io/", "ghcr.io./", "é.io/", "[::1]/", strings.Repeat("a", 241) + ".example.com/", strings.Repeat("a", 242) + ".example.com/"},
		) + pick(
			[]string{"nginx", "library/nginx", "acme/app", "acme", "acme-x/app", "acme-x/app/a__b", "a.b/c--d"},
			[]string{"Nginx", "acme//app", "acme/../app", "a___b", "app-", "", "a b", "a\nb", `a"b'\`, strings.Repeat("a", 247), strings.Repeat("a", 248), strings.Repeat("a", 256)},
		) + pick(
			[]string{"", ":latest", ":1.27", ":2-rc1", ":v1.x", ":Dev", ":dev"},
			[]string{":", ":-x", ":LATEST", ":a:b", ":v1Xx", ":" + strings.Repeat("t", 128), ":" + strings.Repeat("t", 129)},
		) + pick(
			[]string{"", "", "", "@sha256:" + hex, "@sha256:" + deniedHex},
			[]string{"@", "@sha256:abc", "@sha256:" + strings.ToUpper(hex), "@sha512:" + hex + hex, "@sha512:" + deniedHex + deniedHex, "@md5:" + hex[:32], "@sha256:" + hex + "@sha256:" + hex},
		)
		if reference != "" && !slices.Contains(references, reference) {
			references = append(references, reference)
		}
	}
	return references
}

var reasons = regexp.MustCompile(`InvalidReference|RegistryNotAllowed|ForbiddenTag|DeniedDigest|NotPinned|Unavailable`)

// answerOf is a denial or a warning, and its reasons. Of an image's reasons, the backstop gives only the first.
func answerOf(allowed bool, text string) string {
	found := reasons.FindAllString(strings.ReplaceAll(text, "MissingLabel", ""), 1)
	if strings.Contains(text, "MissingLabel") {
		found = append(found, "MissingLabel")
	}
	return fmt.Sprint("allowed ", allowed, found)
}

func TestTheBackstopAgreesWithPinner(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	namespaces := []string{rig.Namespace, "dev-a", "dev-b", "lab"}
	for _, name := range namespaces[1:] {
		c.CreateNamespace(name)
	}
	c.Kubectl("label", "namespace", "dev-a", "lab", "tier=low", "team=").OK(t)
	c.Kubectl("label", "namespace", "dev-b", "team=b").OK(t)
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	rig.Must(t, err)
	client, err := rest.HTTPClientFor(config)
	rig.Must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	references, seen := seededReferences(random, 1000), map[string]int{}
	for _, text := range comparedPolicies {
		// This pinner's dialer reaches no registry, so a verdict that needs a lookup shows as Unavailable.
		pinner := servicetest.Start(t, text, func(o *service.Options) { o.Cluster = c.Client })
		pinner.Client = client
		applyBackstop(t, c, pinner.PolicyFile)
		file, err := policy.Load(pinner.PolicyFile)
		rig.Must(t, err)
		compared := 0
		for _, reference := range references {
			pod := randomPod(random, namespaces, reference)
			body, err := json.Marshal(pod)
			rig.Must(t, err)
			reply := pinner.Do(http.MethodPost, config.Host+"/api/v1/namespaces/"+pod.Namespace+"/pods?dryRun=All", body, "Content-Type", "application/json")
			got := answerOf(reply.Status == http.StatusCreated, strings.Join(reply.Header.Values("Warning"), "")+refusalOf(reply))
			answer := pinner.Review("/validate", servicetest.Create(pod))
			said := strings.Join(answer.Warnings, "")
			if !answer.Allowed {
				said = answer.Result.Message
			}
			want := answerOf(answer.Allowed, said)
			if strings.Contains(said, "Unavailable") || strings.Contains(said, "internal address") {
				// Whatever a registry said, only the digest rule could object.
				rules := policy.New(file).For(pod.Namespace)
				read := rules.Read(reference, false, time.Now())
				needsDigest := !read.Ref.IsPinned() && rules.RequireDigest && rules.OnLookupFailure == policy.FailDeny && read.Exception == nil &&
					rules.Waiver("", image.NotPinned, read.Ref, time.Now()) == nil && rules.Mentions(image.NotPinned)
				if strings.Contains(got, "NotPinned") != needsDigest || regexp.MustCompile(`Invalid|NotAllowed|Forbidden|Denied`).MatchString(got) {
					t.Errorf("%q in %s: the backstop says %s, and pinner would look it up", reference, pod.Namespace, got)
				}
				continue
			}
			compared++
			if seen[want]++; got != want {
				t.Errorf("%q in %s: the backstop says %s, pinner %s\n%s", reference, pod.Namespace, got, want, text)
			}
		}
		if compared < 500 {
			t.Errorf("only %d verdicts were compared", compared)
		}
	}
	t.Log(seen)
	for _, want := range []string{"allowed true []", "allowed true [ForbiddenTag]", "allowed false [InvalidReference]", "allowed false [RegistryNotAllowed]", "allowed false [ForbiddenTag MissingLabel]", "allowed false [DeniedDigest]", "allowed true [DeniedDigest]"} {
		if seen[want] == 0 {
			t.Errorf("no case gave %s", want)
		}
	}
}

// denying is the part of a policy that denies n digests, those of "0", "1" and so on.
func denying(n int, reason string) string {
	var text strings.Builder
	text.WriteString("deniedDigests:\n")
	for i := range n {
		fmt.Fprintf(&text, "  - {digest: %q, reason: %q}\n", digest.FromString(fmt.Sprint(i)), fmt.Sprint(reason, i))
	}
	return text.String()
}

func TestTheBackstopDeniesManyDigests(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	c.CreateNamespace("prod")
	numbered := func(i int) string { return "registry.example/app:1@" + digest.FromString(fmt.Sprint(i)).String() }
	const rules = `
registries: {allow: [registry.example]}
namespaces: [{match: ["dev-*"], actions: [Warn]}, {match: [lab], actions: [Audit]}, {match: [prod], requireDigest: true}]
`
	policyFile := func(text string) string { return rig.WriteFile(t, t.TempDir(), "policy.yaml", rules+text) }
	old := "pod/" + created(t, c, rig.Pod(numbered(0), numbered(-1))).Name

	t.Run("1,000 with long reasons", func(t *testing.T) {
		reason := strings.Repeat("x", 146) + " "
		applyBackstop(t, c, policyFile(denying(1000, reason)))
		for _, namespace := range []string{rig.Namespace, "prod"} {
			for i := 0; i < 1000; i += 111 {
				pod := rig.Pod(numbered(i))
				pod.Namespace = namespace
				refused(t, c, pod, "DeniedDigest", fmt.Sprint(reason, i))
			}
		}
		large := slices.Repeat([]string{numbered(1000)}, 100)
		created(t, c, rig.Pod(large...))
		refused(t, c, rig.Pod(append(large, numbered(999))...), `container "c100"`, "DeniedDigest")
	})

	t.Run("only a changed image is judged", func(t *testing.T) {
		c.Kubectl("label", old, "seen=yes").OK(t)
		c.Kubectl("set", "image", old, "c1="+numbered(-2)).OK(t)
		c.Kubectl("set", "image", old, "c1="+numbered(1)).Refused(t, `container "c1"`, "DeniedDigest")
		c.Kubectl("debug", old, "--profile=general", "--image", numbered(0)).Refused(t, "ephemeral container", "DeniedDigest")
	})

	t.Run("a reason stays text", func(t *testing.T) {
		const reason = `it's "bad" \n \ é😀 %s ' + object.metadata.name + '} `
		applyBackstop(t, c, policyFile(denying(1, reason)))
		refused(t, c, rig.Pod(numbered(0)), "DeniedDigest", image.Quote(reason+"0"))
	})

	t.Run("3,000 need a server-side apply", func(t *testing.T) {
		out := rig.CLI(t, "backstop", "--config", policyFile(denying(3000, "CVE-2026-")))
		contains(t, out.Stderr, "use kubectl apply --server-side --force-conflicts")
		c.Apply(out.OK(t)).Refused(t, "metadata.annotations: Too long")
		c.Apply(out.OK(t), "--server-side", "--force-conflicts").OK(t)
		rig.Eventually(t, func() error {
			if _, err := c.CreatePod(rig.Pod(numbered(2999))); err == nil {
				return errors.New("the last digest was admitted")
			}
			return nil
		})
		refused(t, c, rig.Pod(numbered(2999)), "DeniedDigest", "CVE-2026-2999")
		created(t, c, rig.Pod(slices.Repeat([]string{numbered(3000)}, 100)...))
	})
}

func refusalOf(reply servicetest.Reply) string {
	var status struct{ Message string }
	_ = json.Unmarshal(reply.Body, &status) // a pod has no message
	return status.Message
}

func randomPod(random *rand.Rand, namespaces []string, reference string) *corev1.Pod {
	pod := rig.Pod(reference)
	pod.Namespace = namespaces[random.IntN(len(namespaces))]
	if random.IntN(8) > 0 {
		pod.Labels = map[string]string{"team": ""}
	}
	if random.IntN(8) == 0 {
		pod.Annotations = map[string]string{policy.BreakGlassAnnotation: []string{"outage", " "}[random.IntN(2)]}
	}
	return pod
}
