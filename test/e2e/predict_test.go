//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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
	// workloads counts those that were applied. Each has one pod.
	workloads int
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
			f.workloads++
		}
		f.Apply(manifest, "-n", namespace).OK(f.t)
	}
	rig.Eventually(f.t, func() error {
		// The draws that follow depend on the number of pods.
		if pods := rig.List[corev1.Pod](f.Cluster, kube.Pods, kube.Query{Fields: "status.phase=Running"}); len(pods) != f.workloads {
			return errors.New("pods are missing")
		}
		return nil
	})
}

// scaleSomeDown returns a pod of each workload, and leaves some workloads with none.
func (f *forecast) scaleSomeDown() (pods []corev1.Pod, isIdle map[types.UID]bool) {
	pods, isIdle = rig.List[corev1.Pod](f.Cluster, kube.Pods, kube.Query{}), map[types.UID]bool{}
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return strings.Compare(a.Namespace+a.Labels["app"], b.Namespace+b.Labels["app"])
	})
	for _, pod := range pods {
		if app := pod.Labels["app"]; pod.OwnerReferences[0].Kind == "ReplicaSet" && strings.HasPrefix(app, "pinned") && f.IntN(4) > 0 {
			f.Kubectl("-n", pod.Namespace, "scale", "--replicas=0", "deployment/"+app).OK(f.t)
			f.Kubectl("-n", pod.Namespace, "wait", "--for=delete", "pod/"+pod.Name).OK(f.t)
			isIdle[pod.UID] = true
		}
	}
	time.Sleep(6 * time.Second) // a younger pin is taken on trust
	return pods, isIdle
}

// change lets a week pass: tags move or go, old builds are collected, and locks are replaced.
func (f *forecast) change() {
	for _, tag := range forecastTags {
		if n := f.IntN(6); n < 2 {
			f.push(tag)
		} else if n == 2 {
			f.registry.Delete(tag)
		} else if old := f.builds[tag][:len(f.builds[tag])-1]; n == 3 {
			f.registry.Delete(tag[:1] + "@" + pick(f.Rand, old...).String())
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

// submit returns the digest that a copy of a pod, with the image of its template, gets, or the reasons for which it is refused.
func (f *forecast) submit(like *corev1.Pod, isSameRevision bool) (d digest.Digest, reasons []string) {
	pod := rig.Pod(like.Spec.Containers[0].Image)
	if original := cluster.ParseNotes(like.Annotations[cluster.OriginalImagesAnnotation])["web"]; original != "" {
		pod = rig.Pod(original)
	}
	if pod.Namespace = like.Namespace; isSameRevision {
		pod.Labels, pod.OwnerReferences = like.Labels, like.OwnerReferences
	}
	stored, err := f.TryPod(pod)
	if err == nil {
		return digestOf(stored), nil
	}
	for _, match := range deniedReason.FindAllStringSubmatch(err.Error(), -1) {
		reasons = append(reasons, match[1])
	}
	if reasons == nil {
		f.t.Fatal(err)
	}
	return "", reasons
}

func digestOf(pod *corev1.Pod) digest.Digest {
	ref, _ := image.Parse(pod.Spec.Containers[0].Image)
	return ref.Digest()
}

// explain is what pinner why says of a pod's workload.
func (f *forecast) explain(pod *corev1.Pod) audit.ExplainedContainer {
	name := strings.Replace(pod.OwnerReferences[0].Kind, "ReplicaSet", "Deployment", 1) + "/" + pod.Labels["app"]
	out := rig.CLI(f.t, "why", name, "-n", pod.Namespace, "--kubeconfig", f.Kubeconfig, "--config", f.replicas[0].PolicyFile, "-o", "json")
	var x audit.Explanation
	if err := json.Unmarshal([]byte(out.Stdout), &x); err != nil || len(x.Containers) != 1 {
		f.t.Fatal(out)
	}
	return x.Containers[0]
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
	pods, isIdle := f.scaleSomeDown()

	seen := map[string]int{}
	for round := range 16 {
		f.change()
		policy := f.randomPolicy(round)
		f.setPolicy(rig.Allow(f.registry.Host, f.registry.CAFile) + policy)
		nextPod, nextRevision := f.predictions()
		for _, pod := range pods {
			key := pod.Namespace + "/" + pod.Labels["app"]
			d, got := f.submit(&pod, true)
			if seen[cmp.Or(append(got, "admitted")...)]++; !slices.Equal(got, nextPod[key]) {
				t.Errorf("the next pod of %s got %v, and scan said %v", key, got, nextPod[key])
			}
			// A run of why for each would take minutes.
			if n := f.IntN(16); got == nil && (n == 0 || n < 8 && isIdle[pod.UID]) {
				if said := f.explain(&pod).NextPod.Digest; said != d {
					t.Errorf("the next pod of %s got %q, and why said %q", key, d, said)
				} else if isIdle[pod.UID] && d != "" && d != digestOf(&pod) {
					seen["replaced"]++
				}
			}
			if kind := pod.OwnerReferences[0].Kind; kind == "Job" || kind == "ReplicationController" {
				continue // it has only one revision
			}
			// scan does not repeat a finding that the present revision has too.
			_, got = f.submit(&pod, false)
			seen["next revision"] += len(nextRevision[key])
			if said := nextRevision[key]; !sets.New(got...).HasAll(said...) || !sets.New(slices.Concat(said, nextPod[key])...).HasAll(got...) {
				t.Errorf("the next revision of %s got %v, and scan said %v and %v", key, got, nextPod[key], said)
			}
		}
		if t.Failed() {
			t.Fatalf("in round %d, under:\n%s", round, policy)
		}
	}
	t.Log(seen)
	for _, outcome := range []string{"admitted", "replaced", "next revision", "RegistryNotAllowed", "ForbiddenTag", "DeniedDigest", "NotLocked", "Unverified"} {
		if seen[outcome] == 0 {
			t.Errorf("no case was %s", outcome)
		}
	}
}

func TestAnObjectWithDeepNestingIsReadLikeAnyOther(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	pinned := "@" + digest.FromString("any").String()
	c.Apply(deployment("plain", "a.test/app"+pinned, 0)).OK(t)
	// The API server takes 10,000 levels, and a list puts the object two levels deeper.
	fields := strings.Repeat(`{"f:a":`, 9995) + "{}" + strings.Repeat("}", 9995)
	deep := `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"deep","managedFields":[{"manager":"m","operation":"Update","apiVersion":"apps/v1","fieldsType":"FieldsV1","fieldsV1":` + fields + `}]},
		"spec":{"selector":{"matchLabels":{"a":"b"}},"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"web","image":"a.test/deep` + pinned + `"}]}}}}`
	c.Tool("kubectl", deep, "create", "--raw", "/apis/apps/v1/namespaces/team/deployments", "-f", "-").OK(t)
	contains(t, rig.CLI(t, "scan", "--kubeconfig", c.Kubeconfig, "--offline", "--only", "denied", "--allow", "b.test").Stdout, "Deployment/plain", "Deployment/deep", "a.test/deep")
	contains(t, rig.CLI(t, "images", "--kubeconfig", c.Kubeconfig).OK(t), "Deployment/plain", "Deployment/deep")
}
