package audit_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

// fixture is a cluster and a registry. In objects, policies and expectations,
// REG stands for the registry's host, and $A for the digest that was named A.
type fixture struct {
	t        *testing.T
	cluster  *kubetest.Server
	registry *registrytest.Registry
	words    []string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, cluster: kubetest.New(t), registry: registrytest.New(t)}
	f.words = []string{"REG", f.registry.Host}
	return f
}

func (f *fixture) name(word string, d digest.Digest) { f.words = append(f.words, "$"+word, d.String()) }

// push points a tag at a new index.
func (f *fixture) push(word, tag string) { f.name(word, f.registry.Push(tag)) }

// pushSingle points a tag at a new manifest for one platform.
func (f *fixture) pushSingle(word, tag string) {
	f.name(word, f.registry.PushRaw(tag, "application/vnd.oci.image.manifest.v1+json", fmt.Appendf(nil, `{"schemaVersion":2,"config":{},"annotations":{"build":%q}}`, word)))
}

func (f *fixture) expand(text string) string { return strings.NewReplacer(f.words...).Replace(text) }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

var apiVersions = map[string]string{
	"Pod": "v1", "Node": "v1", "Secret": "v1", "ServiceAccount": "v1", "ReplicationController": "v1",
	"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ControllerRevision": "apps/v1",
	"Job": "batch/v1", "CronJob": "batch/v1", "ImageLock": "pinner.dev/v1alpha1", "Rollout": "argoproj.io/v1alpha1",
}

// put stores an object at "[namespace:]Kind/name[ of Kind/name]", where the second
// is its controller. A UID is Kind/name.
func (f *fixture) put(at string, lines ...string) {
	f.t.Helper()
	namespace, rest, found := strings.Cut(at, ":")
	if !found {
		namespace, rest = "team", at
	}
	self, owner, owned := strings.Cut(rest, " of ")
	kind, name, _ := strings.Cut(self, "/")
	object := &unstructured.Unstructured{}
	f.must(yaml.Unmarshal([]byte(f.expand(strings.Join(lines, "\n"))), &object.Object))
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetUID(types.UID(self))
	if ownerKind, ownerName, _ := strings.Cut(owner, "/"); owned {
		object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersions[ownerKind], Kind: ownerKind, Name: ownerName, UID: types.UID(owner), Controller: new(true)}})
	}
	f.cluster.Put(kube.Resource{APIVersion: apiVersions[kind], Plural: strings.ToLower(kind) + "s"}, object)
}

// pin stores the ImagePin of a revision, given as Kind/name.
func (f *fixture) pin(of, pinned string) {
	kubetest.PutValue(f.cluster, pin.Resource, servicetest.Pin(revisionOf(of), f.expand(pinned)))
}

func revisionOf(of string) pin.Revision {
	kind, name, _ := strings.Cut(of, "/")
	return pin.Revision{Kind: workload.Kind(kind), Name: name, UID: types.UID(of)}
}

func containers(images ...string) string {
	list := make([]string, len(images))
	for i, written := range images {
		list[i] = fmt.Sprintf("{name: c%d, image: %q}", i, written)
	}
	return "containers: [" + strings.Join(list, ", ") + "]"
}

func spec(images ...string) string { return "spec: {" + containers(images...) + "}" }

func replicas(n int, images ...string) string {
	return fmt.Sprintf("spec: {replicas: %d, template: {%s}}", n, spec(images...))
}

func submitted(written string) string {
	return fmt.Sprintf(`metadata: {annotations: {pinner.dev/original-images: '{"c0": %q}'}}`, written)
}

func reporting(imageID string) string {
	return fmt.Sprintf("status: {containerStatuses: [{name: c0, imageID: %q}]}", imageID)
}

func (f *fixture) policy(rest string) *policy.Policy {
	f.t.Helper()
	file, err := policy.Parse([]byte(servicetest.Allow(f.registry) + f.expand(rest)))
	f.must(err)
	return policy.New(file)
}

// scanner can reach no registry but the fixture's.
func (f *fixture) scanner(pol *policy.Policy) *audit.Scanner {
	var options registry.Options
	network := &registrytest.Network{}
	network.Add("registry.test", "127.0.0.1", f.registry)
	network.Install(&options)
	return &audit.Scanner{Cluster: f.cluster.Client, Policy: pol, Core: core.New(core.Options{
		Registry: options, CacheSize: 1000, Cluster: f.cluster.Client, Secrets: f.cluster.Client, Now: time.Now, Log: slog.New(slog.DiscardHandler),
	})}
}

func (f *fixture) scan(pol *policy.Policy, scope audit.Scope) *audit.Report {
	f.t.Helper()
	report, err := f.scanner(pol).Scan(f.t.Context(), scope)
	f.must(err)
	return report
}

func only(kinds ...verdict.Kind) audit.Scope { return audit.Scope{Only: kinds} }

// expect compares a line for each finding, and then for each gap.
func (f *fixture) expect(report *audit.Report, want ...string) {
	f.t.Helper()
	var got []string
	add := func(words ...string) { got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " ")) }
	for _, w := range report.Workloads {
		for _, finding := range w.Findings {
			words := []string{strings.TrimPrefix(w.String(), "team/"), string(finding.Kind), fmt.Sprint(finding.Pods), finding.Container, finding.Image, string(finding.Reason), finding.Revision}
			if finding.NextRevision {
				words = append(words, "next")
			}
			if finding.Kind == verdict.Moved {
				words = append(words, string(finding.Digest), "to", string(finding.Current))
			}
			if finding.Kind == verdict.OffLock {
				words = append(words, string(finding.Digest), "not", string(finding.Locked))
			}
			for _, use := range finding.Digests {
				words = append(words, fmt.Sprint(use.Digest, "*", use.Pods))
			}
			add(words...)
		}
	}
	for _, gap := range report.Unchecked {
		add("unchecked", gap.Resource, gap.Workload.Name, string(gap.Reason))
	}
	for i := range want {
		want[i] = f.expand(want[i])
	}
	equal(f.t, got, want)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
