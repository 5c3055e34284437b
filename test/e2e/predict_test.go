//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"k8s.io/apimachinery/pkg/util/sets"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	cluster "pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/verdict"
	"pinner.dev/pinner/test/rig"
)

var forecastSeed = flag.Uint64("predict-seed", 1, "the seed of TestScanPredictsAdmission")

// forecast is a cluster with a random history.
type forecast struct {
	*fleet
	*rand.Rand
	t   *testing.T
	key *sigstoretest.Key
	// builds has every digest that each tag has named. About half are signed.
	builds map[string][]digest.Digest
}

var (
	forecastTags       = []string{"a:1", "a:2", "b:1", "b:rc", "c:1"}
	forecastNamespaces = []string{rig.Namespace, "prod"}
)

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func (f *forecast) push(tag string) {
	d := f.registry.Push(tag)
	if f.builds[tag] = append(f.builds[tag], d); f.IntN(3) > 0 {
		f.registry.Attach(tag[:1], d, f.key.Signature(d))
	}
}

func (f *forecast) anyBuild(tag string) digest.Digest { return pick(f.Rand, f.builds[tag]...) }

// deploy applies some workloads, and waits for their pods.
func (f *forecast) deploy(prefix string) {
	for _, namespace := range forecastNamespaces {
		var manifest string
		for i := range 8 {
			kind, tag := pick(f.Rand, "Deployment", "Deployment", "StatefulSet", "DaemonSet", "ReplicationController", "Job"), pick(f.Rand, forecastTags...)
			written := f.registry.Image(tag) + pick(f.Rand, "", "", "", "@"+f.anyBuild(tag).String())
			manifest += workload(kind, fmt.Sprint(prefix, i), written, "")
		}
		f.Apply(manifest, "-n", namespace).OK(f.t)
	}
	rig.Eventually(f.t, func() error {
		if pods := rig.List[corev1.Pod](f.Cluster, kube.Pods, kube.Query{Labels: "app in (" + prefix + "0," + prefix + "7)", Fields: "status.phase=Running"}); len(pods) < 4 {
			return errors.New("pods are missing")
		}
		return nil
	})
}

// change lets a week pass: tags move or go, and locks are replaced.
func (f *forecast) change() {
	for _, tag := range forecastTags {
		if n := f.IntN(6); n < 2 {
			f.push(tag)
		} else if n == 2 {
			f.registry.Delete(tag)
		}
	}
	for _, namespace := range forecastNamespaces {
		var entries []string
		for _, tag := range forecastTags {
			if f.IntN(2) == 0 {
				entries = append(entries, fmt.Sprintf("{image: %q, digest: %q}", f.registry.Image(tag), f.anyBuild(tag)))
			}
		}
		f.Apply("---\n{apiVersion: pinner.dev/v1alpha1, kind: ImageLock, metadata: {name: images}, spec: {images: ["+strings.Join(entries, ", ")+"]}}", "-n", namespace).OK(f.t)
	}
}

func (f *forecast) randomPolicy(round int) string {
	line := func(options ...string) string { return pick(f.Rand, options...) + "\n" }
	return strings.ReplaceAll(fmt.Sprintf("cache: {ttl: 0s, size: %d}\nsigners: {ci: {keys: [%q]}}\n", 1000+round, f.key.PEM())+
		line("", "requireDigest: true")+
		line("", "pinnedForm: Digest")+
		line("", "forbiddenTags: [rc]", `forbiddenTags: ["2"]`)+
		line("", fmt.Sprintf("deniedDigests: [{digest: %s}]", f.anyBuild(pick(f.Rand, forecastTags...))))+
		line("", "verify: [{name: signed, images: [REG], signedBy: [ci]}]", "verify: [{name: signed, images: [REG/a], signedBy: [ci], actions: [Warn]}]",
			"verify: [{name: signed, images: [REG], exclude: [REG/c], signedBy: [ci], selector: {matchLabels: {kubernetes.io/metadata.name: prod}}}]")+
		line("", "requireLock: true", "namespaces: [{match: [prod], requireLock: true}]", "namespaces: [{match: [team], allow: [REG/a, REG/b]}]")+
		line("", "", "exceptions: [{name: e, images: [REG/b], effect: CheckOnly}]", "exceptions: [{name: e, images: [REG/c], effect: Skip}]",
			"exceptions: [{name: e, images: [REG/b, REG/c], effect: Waive, waive: [Unverified, NotLocked, RegistryNotAllowed]}]"),
		"REG", f.registry.Host)
}

var deniedReason = regexp.MustCompile(`image "[^"]*": (\w+): `)

// submit returns the reasons for which a copy of a pod, with the image of its template, is refused.
func (f *forecast) submit(like *corev1.Pod, isSameRevision bool) []string {
	pod := rig.Pod(like.Spec.Containers[0].Image)
	if original := cluster.ParseNotes(like.Annotations[cluster.OriginalImagesAnnotation])["web"]; original != "" {
		pod = rig.Pod(original)
	}
	if pod.Namespace = like.Namespace; isSameRevision {
		pod.Labels, pod.OwnerReferences = like.Labels, like.OwnerReferences
	}
	var reasons []string
	if _, err := f.TryPod(pod); err != nil {
		for _, match := range deniedReason.FindAllStringSubmatch(err.Error(), -1) {
			reasons = append(reasons, match[1])
		}
		if reasons == nil {
			f.t.Fatal(err)
		}
	}
	return reasons
}

// predictions has the reasons that scan gives for each workload's next pod, and those that it adds for its next revision.
func (f *forecast) predictions() (nextPod, nextRevision map[string][]string) {
	out := rig.CLI(f.t, "scan", "--kubeconfig", f.Kubeconfig, "--config", f.replicas[0].PolicyFile, "--only", "denied", "-o", "json")
	var report audit.Report
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || len(report.Unchecked) > 0 {
		f.t.Fatal(out)
	}
	nextPod, nextRevision = map[string][]string{}, map[string][]string{}
	for _, w := range report.Workloads {
		for _, finding := range w.Findings {
			switch key := w.Namespace + "/" + w.Name; {
			case finding.Action != verdict.Deny, finding.Digest != "": // the second is about running pods
			case finding.NextRevision:
				nextRevision[key] = append(nextRevision[key], string(finding.Reason))
			default:
				nextPod[key] = append(nextPod[key], string(finding.Reason))
			}
		}
	}
	return nextPod, nextRevision
}

func TestScanPredictsAdmission(t *testing.T) {
	t.Parallel()
	f := &forecast{
		fleet: &fleet{Cluster: rig.StartCluster(t), registry: registrytest.New(t)}, Rand: rand.New(rand.NewPCG(*forecastSeed, 0)),
		t: t, key: sigstoretest.NewKey(t), builds: map[string][]digest.Digest{},
	}
	f.installCRD(t)
	f.CreateNamespace("prod")
	f.AddNode("one")
	f.StartControllers()
	f.ReportPodsReady()
	for _, tag := range slices.Concat(forecastTags, forecastTags) {
		f.push(tag)
	}
	f.deploy("older")
	for _, pod := range rig.List[corev1.Pod](f.Cluster, kube.Pods, kube.Query{}) {
		if ref, _ := image.Parse(pod.Spec.Containers[0].Image); !ref.IsPinned() {
			f.ReportImageID(&pod, ref.Name()+"@"+f.anyBuild(ref.Path()+":"+ref.Tag()).String())
		}
	}
	f.installPinner(t)
	f.deploy("pinned")

	seen := map[string]int{}
	for round := range 16 {
		f.change()
		policy := f.randomPolicy(round)
		f.setPolicy(rig.Allow(f.registry.Host, f.registry.CAFile) + policy)
		nextPod, nextRevision := f.predictions()
		for _, pod := range rig.List[corev1.Pod](f.Cluster, kube.Pods, kube.Query{}) {
			key := pod.Namespace + "/" + pod.Labels["app"]
			got := f.submit(&pod, true)
			if seen[cmp.Or(append(got, "admitted")...)]++; !slices.Equal(got, nextPod[key]) {
				t.Errorf("the next pod of %s got %v, and scan said %v", key, got, nextPod[key])
			}
			if kind := pod.OwnerReferences[0].Kind; kind == "Job" || kind == "ReplicationController" {
				continue // it has only one revision
			}
			// scan does not repeat a finding that the present revision has too.
			got, seen["next revision"] = f.submit(&pod, false), seen["next revision"]+len(nextRevision[key])
			if said := nextRevision[key]; !sets.New(got...).HasAll(said...) || !sets.New(slices.Concat(said, nextPod[key])...).HasAll(got...) {
				t.Errorf("the next revision of %s got %v, and scan said %v and %v", key, got, nextPod[key], said)
			}
		}
		if t.Failed() {
			t.Fatalf("in round %d, under:\n%s", round, policy)
		}
	}
	t.Log(seen)
	for _, outcome := range []string{"admitted", "next revision", "RegistryNotAllowed", "ForbiddenTag", "DeniedDigest", "NotLocked", "Unverified"} {
		if seen[outcome] == 0 {
			t.Errorf("no case was %s", outcome)
		}
	}
}

func TestAnObjectWithDeepNestingHidesNoOther(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	c.Apply(deployment("plain", "a.test/app", 0)).OK(t)
	// The API server takes 10,000 levels, and a list puts the object two levels deeper.
	fields := strings.Repeat(`{"f:a":`, 9995) + "{}" + strings.Repeat("}", 9995)
	deep := `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"deep","managedFields":[{"manager":"m","operation":"Update","apiVersion":"apps/v1","fieldsType":"FieldsV1","fieldsV1":` + fields + `}]},
		"spec":{"selector":{"matchLabels":{"a":"b"}},"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"web","image":"a.test/deep"}]}}}}`
	c.Tool("kubectl", deep, "create", "--raw", "/apis/apps/v1/namespaces/team/deployments", "-f", "-").OK(t)
	contains(t, rig.CLI(t, "scan", "--kubeconfig", c.Kubeconfig, "--offline").Stdout, "Deployment/plain", "/deep")
}
