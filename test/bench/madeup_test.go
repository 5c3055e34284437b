//go:build e2e

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
	"pinner.dev/pinner/test/rig"
)

const podsPerRevision = 25

// madeUpCluster is an API server that makes its Deployments, ReplicaSets, pods and pins up, page by
// page. Storing 50,000 pods in a real one would take far longer than the benchmark.
type madeUpCluster struct {
	pods int
	// running has the tag and digest of each image.
	running []image.Ref
	// isPinned is false for a cluster that is older than pinner.
	isPinned bool

	template     corev1.Pod
	pins, events atomic.Int64
	mu           sync.Mutex
	lease        []byte
}

// start returns a kubeconfig.
func (c *madeUpCluster) start(b *testing.B, registry string) string {
	b.Helper()
	var sample struct{ Request struct{ Object corev1.Pod } }
	rig.Must(b, json.Unmarshal([]byte(review(b, registry)), &sample))
	c.template = sample.Request.Object
	server := httptest.NewServer(c)
	b.Cleanup(server.Close)
	return rig.WriteFile(b, b.TempDir(), "kubeconfig", fmt.Sprintf(
		"{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", server.URL))
}

func (c *madeUpCluster) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch name, query := path.Base(req.URL.Path), req.URL.Query(); {
	case query.Has("watch"):
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	case strings.Contains(req.URL.Path, "/leases"):
		c.serveLease(w, req)
	case req.Method == http.MethodPost:
		map[string]*atomic.Int64{"imagepins": &c.pins, "events": &c.events}[name].Add(1)
		_, _ = io.WriteString(w, "{}")
	case query.Has("limit"):
		from, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		_ = json.NewEncoder(w).Encode(c.page(name, from, limit))
	case strings.Contains(req.URL.Path, "/replicasets/"):
		_, _ = fmt.Fprintf(w, `{"metadata":{"name":%[1]q,"uid":%[1]q}}`, name)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// serveLease checks no version, so the replicas must start one after the other.
func (c *madeUpCluster) serveLease(w http.ResponseWriter, req *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if req.Method != http.MethodGet {
		c.lease, _ = io.ReadAll(req.Body)
	} else if c.lease == nil {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = w.Write(c.lease)
}

type page struct {
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

func (c *madeUpCluster) page(plural string, from, limit int) (p page) {
	total := map[string]int{"pods": c.pods, "deployments": c.pods / podsPerRevision, "replicasets": c.pods / podsPerRevision}
	if c.isPinned {
		total["imagepins"] = total["replicasets"]
	}
	for i := from; i < min(from+limit, total[plural]); i++ {
		p.Items = append(p.Items, c.object(plural, i))
	}
	if from+limit < total[plural] {
		p.Metadata.Continue = strconv.Itoa(from + limit)
	}
	return p
}

func (c *madeUpCluster) object(plural string, i int) (text json.RawMessage) {
	n := i
	if plural == "pods" {
		n /= podsPerRevision
	}
	namespace, top, running := fmt.Sprint("team-", n%50), fmt.Sprint("shop-", n), c.running[n%len(c.running)]
	tag, _ := running.Tagged()
	meta := func(name, ownerKind, owner string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(name), Annotations: map[string]string{"deployment.kubernetes.io/revision": "1"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: owner, UID: types.UID(owner), Controller: new(owner != "")}},
		}
	}
	pod := c.template.DeepCopy()
	pod.Spec.InitContainers = nil
	for j := range pod.Spec.Containers {
		pod.Spec.Containers[j].Image = tag.String()
	}
	template := corev1.PodTemplateSpec{Spec: pod.Spec}
	switch plural {
	case "deployments":
		text, _ = json.Marshal(appsv1.Deployment{ObjectMeta: meta(top, "", ""), Spec: appsv1.DeploymentSpec{Template: template}})
	case "replicasets":
		text, _ = json.Marshal(appsv1.ReplicaSet{ObjectMeta: meta(top+"-a", "Deployment", top), Spec: appsv1.ReplicaSetSpec{Template: template}})
	case "imagepins":
		revision := pin.Revision{Kind: workload.ReplicaSet, Name: top + "-a", UID: types.UID(top + "-a")}
		text, _ = json.Marshal(pin.New(workload.Deployment.Named(namespace, top), revision, tag, running.Digest(), verdict.FromRegistry, time.Now()))
	default:
		own := meta(fmt.Sprint(top, "-a-", i), "ReplicaSet", top+"-a")
		pod.Name, pod.Namespace, pod.OwnerReferences, pod.Spec.NodeName, pod.Status.Phase = own.Name, namespace, own.OwnerReferences, fmt.Sprint("node-", i%500), corev1.PodRunning
		originals := workload.Notes{}
		for j := range pod.Spec.Containers {
			container := &pod.Spec.Containers[j]
			if pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, ImageID: running.String()}); c.isPinned {
				originals[container.Name], container.Image = container.Image, running.String()
			}
		}
		if notes, _ := json.Marshal(originals); c.isPinned {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, workload.OriginalImagesAnnotation, string(notes))
		}
		text, _ = json.Marshal(pod)
	}
	return text
}
