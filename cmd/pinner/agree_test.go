package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	imagepolicy "k8s.io/api/imagepolicy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

// judges is one random policy, and every way to put an image before it.
type judges struct {
	t      *testing.T
	server *servicetest.Pinner
	rules  *policy.Policy
}

// imageCase is one image in one namespace.
type imageCase struct {
	name, namespace, image string
	breakGlass             bool
}

func (c imageCase) pod(image string) *corev1.Pod {
	pod := servicetest.Pod(image)
	pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	pod.Name, pod.Namespace = c.name, c.namespace
	if c.breakGlass {
		pod.Annotations = map[string]string{policy.BreakGlassAnnotation: "outage"}
	}
	return pod
}

func (c imageCase) deployment() *appsv1.Deployment {
	pod := c.pod(c.image)
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: c.name, Namespace: c.namespace, UID: types.UID(c.name)},
		Spec:       appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}},
	}
}

// randomPolicy has REG for a registry that pinner trusts, LAN for one that only
// "*" or one namespace allows, and BAD for a digest.
func randomPolicy(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] + "\n" }
	return "registries:\n  hosts: [{host: REG, caFile: CAFILE}]\n" +
		pick("  allow: [REG]", `  allow: ["*"]`, "  allow: [REG/app, REG/new, REG/copy]") +
		pick("", "forbiddenTags: [latest, dev]") +
		pick("", "requireDigest: true") +
		pick("", "pinnedForm: Digest") +
		pick("", "", "actions: [Warn]") +
		pick("", "deniedDigests: [{digest: BAD, reason: broken}]", "deniedDigests: [{digest: 'a.example/b:1@BAD'}]") +
		pick("", "breakGlass: {namespaces: [dev]}", `breakGlass: {namespaces: ["*"]}`) +
		pick("", "rewrites: [{from: 'REG/old:1', to: 'REG/new:2'}, {from: 'REG/app:latest', to: 'REG/app:1'}]",
			"rewrites: [{from: REG/old, to: REG/copy}]", "rewrites: [{from: 'REG/old:1', to: 'REG/app:bad'}]") +
		pick("", "exceptions: [{name: e, images: [REG/app], effect: CheckOnly}]", "exceptions: [{name: e, images: [REG/copy, REG/new], effect: CheckOnly}]",
			"exceptions: [{name: e, namespaces: [dev], images: [REG/app, LAN], effect: Skip}]") +
		pick("", "namespaces: [{match: [prod], forbiddenTags: [latest, '1']}]", "namespaces: [{match: [dev], allow: [REG, LAN], forbiddenTags: []}]",
			"namespaces: [{match: [prod], allow: [REG/new]}, {match: [dev], allow: [LAN]}]")
}

var agreeImages = []string{
	"REG/app:1", "REG/app:dev", "REG/app", "REG/app:bad", "REG/app:absent", "REG/app@BAD", "REG/app:1@BAD", "REG/app:latest@GOOD",
	"REG/old:1", "REG/old:1", "REG/old:bad", "REG/old:1@GOOD", "REG/new:2", "REG/private:1", "REG/App:1", "LAN/app:1", "LAN/app@BAD",
}

func TestRoutesAndCommandsAgreeAndPinChangesNothingThatRuns(t *testing.T) {
	registry, lan := registrytest.New(t), registrytest.New(t)
	var bad digest.Digest
	for _, name := range []string{"app:bad", "old:bad", "copy:bad"} {
		bad = registry.PushRaw(name, "application/vnd.oci.image.index.v1+json", []byte(`{"schemaVersion":2,"manifests":[]}`))
	}
	for _, name := range []string{"app:dev", "app:latest", "old:1", "new:2", "copy:1", "private:1"} {
		registry.Push(name)
	}
	registry.Private("private", "user", "password")
	expand := strings.NewReplacer("REG", registry.Host, "LAN", lan.Host, "CAFILE", registry.CAFile, "BAD", bad.String(), "GOOD", registry.Push("app:1").String()).Replace
	random, seen := rand.New(rand.NewPCG(11, 1)), map[image.Reason]int{}
	for i := range 24 {
		text := expand(randomPolicy(random))
		var cases []imageCase
		for j := range 30 {
			cases = append(cases, imageCase{
				name: fmt.Sprint("case", j), namespace: []string{"team", "dev", "prod"}[random.IntN(3)],
				image: expand(agreeImages[random.IntN(len(agreeImages))]), breakGlass: random.IntN(5) == 0,
			})
		}
		t.Run(fmt.Sprint("policy ", i), func(t *testing.T) {
			file, err := policy.Parse([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			d := judges{t, servicetest.Start(t, text), policy.New(file)}
			for _, reason := range d.compare(cases) {
				seen[reason]++
			}
			if t.Failed() {
				t.Log(text)
			}
		})
	}
	for _, reason := range []image.Reason{"", image.InvalidReference, image.RegistryNotAllowed, image.ForbiddenTag, image.NotFound, image.Unauthorized, image.DeniedDigest} {
		if seen[reason] < 5 {
			t.Errorf("only %d cases gave %q", seen[reason], reason)
		}
	}
}

// compare holds every route and command against the two webhooks, and returns their reasons.
func (d judges) compare(cases []imageCase) []image.Reason {
	t := d.t
	checkedPods := d.check(d.folder(cases, func(c imageCase) servicetest.Object { return c.pod(c.image) }))
	checked := d.check(d.templates(cases))
	scanned := d.scan(cases)
	pinFailures, pinned := d.pin(cases, "--config", d.server.PolicyFile)
	remoteFailures, remotePinned := d.pin(cases, "--server", d.server.URL(service.MainPort))
	equal(t, "failures of pin --server", remoteFailures, pinFailures)
	equal(t, "images after pin --server", remotePinned, pinned)

	var reasons []image.Reason
	for _, c := range cases {
		about := fmt.Sprintf("%+v at ", c)
		pod, want := d.admit(c, c.image)
		reasons = append(reasons, want)
		equal(t, about+"/validate, as a template", d.validate(c.deployment()), want)
		equal(t, about+"check", checked[c.name], want)
		equal(t, about+"scan", scanned[c.name], want)

		// These three judge a pod as it stands, with no /mutate before them.
		asItStands := d.validate(c.pod(c.image))
		equal(t, about+"check, as a Pod", checkedPods[c.name], asItStands)
		equal(t, about+"/image_policy", d.imagePolicy(c), asItStands)

		rules := d.rules.For(c.namespace)
		read, brokeGlass := rules.Read(c.image, true, time.Now()), c.breakGlass && rules.BreaksGlass("outage")
		if !read.Rewritten && read.Exception == nil && !brokeGlass { // the resolve API knows none of these
			result := d.resolve(c)
			equal(t, about+"the resolve API", result.Reason, want)
			if want == "" {
				equal(t, about+"the resolve API: digest", result.Digest, pod.Digest())
			}
		}

		// pin leaves an image under an exception alone, unless its digest is refused.
		if read.Exception != nil && !want.IsAboutDigest() {
			equal(t, about+"pin", pinFailures[c.name], "")
		} else {
			equal(t, about+"pin", pinFailures[c.name], want)
		}
		if want == "" {
			after, reason := d.admit(c, pinned[c.name])
			equal(t, about+"the webhooks, after pin wrote "+pinned[c.name], reason, "")
			equal(t, about+"the node, after pin wrote "+pinned[c.name], after.WithoutTag().String(), pod.WithoutTag().String())
		}
	}
	return reasons
}

var anyReason = regexp.MustCompile(strings.NewReplacer("[", "(", "]", "): ", " ", "|").Replace(fmt.Sprint(image.Reasons())))

func reasonIn(text string) image.Reason {
	return image.Reason(strings.TrimSuffix(anyReason.FindString(text), ": "))
}

// admit returns what the node would be asked to run, and what /validate says of it.
func (d judges) admit(c imageCase, written string) (image.Ref, image.Reason) {
	pod, _ := d.server.Mutate(servicetest.Create(c.pod(written)))
	ref, _ := image.Parse(pod.Spec.Containers[0].Image)
	return ref, d.validate(pod)
}

func (d judges) validate(object servicetest.Object) image.Reason {
	return reasonIn(string(d.server.Do(http.MethodPost, "/validate", servicetest.Encode(servicetest.Create(object))).Body))
}

func (d judges) imagePolicy(c imageCase) image.Reason {
	review := imagepolicy.ImageReview{TypeMeta: metav1.TypeMeta{APIVersion: "imagepolicy.k8s.io/v1alpha1", Kind: "ImageReview"}}
	review.Spec = imagepolicy.ImageReviewSpec{Namespace: c.namespace, Annotations: c.pod(c.image).Annotations, Containers: []imagepolicy.ImageReviewContainerSpec{{Image: c.image}}}
	reply := d.server.Do(http.MethodPost, "/image_policy", []byte(encodeJSON(d.t, review)))
	if reply.Status == http.StatusServiceUnavailable { // this route sends no body with a failed lookup
		return image.Unavailable
	}
	return reasonIn(string(reply.Body))
}

func (d judges) resolve(c imageCase) api.Result {
	reply := d.server.Do(http.MethodPost, "/v1/resolve?namespace="+c.namespace, []byte(encodeJSON(d.t, api.Batch{Images: []string{c.image}})))
	return decodeJSON[api.Results](d.t, string(reply.Body)).Results[0]
}

// folder has a file for each case, with its name.
func (d judges) folder(cases []imageCase, object func(imageCase) servicetest.Object) string {
	dir := d.t.TempDir()
	for _, c := range cases {
		servicetest.WriteFile(d.t, filepath.Join(dir, c.name+".json"), encodeJSON(d.t, object(c)))
	}
	return dir
}

func (d judges) templates(cases []imageCase) string {
	return d.folder(cases, func(c imageCase) servicetest.Object { return c.deployment() })
}

func reasonsByCase(findings []verdict.Finding) map[string]image.Reason {
	reasons := map[string]image.Reason{}
	for _, f := range slices.Backward(findings) { // the first counts
		reasons[strings.TrimSuffix(filepath.Base(f.File), ".json")] = f.Reason
	}
	return reasons
}

func (d judges) check(dir string) map[string]image.Reason {
	findings := decodeJSON[files.Report](d.t, execute(d.t, "check", "--config", d.server.PolicyFile, "-o", "json", dir).Stdout).Findings
	// That a digest is not its tag's is a warning about the file, and no rule of the policy.
	return reasonsByCase(slices.DeleteFunc(findings, func(f verdict.Finding) bool { return f.Reason == image.StaleDigest && f.Advisory }))
}

// pin returns the failures, and the images of the other cases once they are pinned.
func (d judges) pin(cases []imageCase, flags ...string) (map[string]image.Reason, map[string]string) {
	run := func(dir string) files.Plan {
		return decodeJSON[files.Plan](d.t, execute(d.t, append([]string{"pin", "-o", "json", dir}, flags...)...).Stdout)
	}
	failures := reasonsByCase(run(d.templates(cases)).Failures)
	good := slices.DeleteFunc(slices.Clone(cases), func(c imageCase) bool { return failures[c.name] != "" })
	dir := d.templates(good)
	equal(d.t, "failures without the failing files", len(run(dir).Failures), 0)
	images := map[string]string{}
	for _, c := range good {
		images[c.name] = decodeJSON[appsv1.Deployment](d.t, contentOf(d.t, filepath.Join(dir, c.name+".json"))).Spec.Template.Spec.Containers[0].Image
	}
	return failures, images
}

func (d judges) scan(cases []imageCase) map[string]image.Reason {
	cluster := scannedCluster(d.t)
	for _, c := range cases {
		cluster.Put(kube.Resource{APIVersion: "apps/v1", Plural: "deployments"}, c.deployment())
	}
	result := decodeJSON[audit.Report](d.t, execute(d.t, "scan", "--config", d.server.PolicyFile, "--only", "denied", "-o", "json").Stdout)
	reasons := map[string]image.Reason{}
	for _, w := range result.Workloads {
		reasons[w.Name] = w.Findings[0].Reason
	}
	for _, gap := range result.Unchecked {
		reasons[gap.Workload.Name] = gap.Reason
	}
	return reasons
}

func encodeJSON[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decodeJSON[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}
