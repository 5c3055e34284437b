//go:build e2e

package bench

import (
	"bufio"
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

	"github.com/opencontainers/go-digest"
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

// ledElsewhere is a namespace in which another replica always has the leader's Lease.
const ledElsewhere = "led-elsewhere"

// madeUpCluster is an API server that makes its Deployments, ReplicaSets, pods and pins up, page by
// page. Storing 50,000 pods in a real one would take far longer than the benchmark.
type madeUpCluster struct {
	pods, workloads, namespaces int
	// running has the tag and digest of each image.
	running []image.Ref
	// old has the same for each of the workloads' old revisions.
	old [][]image.Ref
	// isPinned is false for a cluster that is older than pinner.
	isPinned bool

	template     corev1.Pod
	podText      []string
	pins, events atomic.Int64
	// requests does not count the watches.
	requests, watches atomic.Int64
	mu                sync.Mutex
	lease             []byte
}

// start returns a kubeconfig.
func (c *madeUpCluster) start(b *testing.B, registry string) string {
	b.Helper()
	var sample struct{ Request struct{ Object corev1.Pod } }
	rig.Must(b, json.Unmarshal([]byte(review(b, registry)), &sample))
	c.template = sample.Request.Object
	c.podText = c.makePodText()
	server := httptest.NewServer(c)
	b.Cleanup(server.Close)
	return rig.WriteFile(b, b.TempDir(), "kubeconfig", fmt.Sprintf(
		"{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", server.URL))
}

func (c *madeUpCluster) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	c.requests.Add(1)
	switch name, query := path.Base(req.URL.Path), req.URL.Query(); {
	case query.Has("watch"):
		c.requests.Add(-1)
		c.watches.Add(1)
		defer c.watches.Add(-1)
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	case strings.HasSuffix(req.URL.Path, "/"+ledElsewhere+"/leases/pinner"):
		_, _ = io.WriteString(w, `{"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}`)
	case strings.HasSuffix(req.URL.Path, "/leases/pinner"), name == "leases" && req.Method == http.MethodPost:
		c.serveLease(w, req)
	case req.Method == http.MethodPatch:
		_, _ = io.WriteString(w, "{}")
	case req.Method == http.MethodPost:
		map[string]*atomic.Int64{"imagepins": &c.pins, "events": &c.events}[name].Add(1)
		_, _ = io.WriteString(w, "{}")
	case query.Has("limit"):
		from, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		c.writePage(w, name, from, limit)
	case strings.Contains(req.URL.Path, "/replicasets/"):
		_, _ = fmt.Fprintf(w, `{"metadata":{"name":%q,"uid":%q}}`, name, uidOf(name))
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

func (c *madeUpCluster) writePage(w io.Writer, plural string, from, limit int) {
	total := map[string]int{"pods": c.pods, "deployments": c.workloads, "replicasets": c.workloads * (1 + len(c.old))}
	if c.isPinned {
		total["imagepins"] = total["replicasets"]
	}
	var next string
	if from+limit < total[plural] {
		next = strconv.Itoa(from + limit)
	}
	out := bufio.NewWriterSize(w, 1<<16)
	_, _ = fmt.Fprintf(out, `{"metadata":{"continue":%q},"items":[`, next)
	for i := from; i < min(from+limit, total[plural]); i++ {
		if i > from {
			_ = out.WriteByte(',')
		}
		if plural == "pods" {
			c.writePod(out, i)
		} else {
			_, _ = out.Write(c.object(plural, i))
		}
	}
	_, _ = out.WriteString("]}")
	_ = out.Flush() // the client may have gone
}

// madeUpWorkload is a Deployment at one of its ReplicaSets, whose two containers have the same image.
type madeUpWorkload struct {
	namespace, name, revision string
	tag, running              image.Ref
	// age is 0 for the present revision.
	age int
}

func (c *madeUpCluster) workload(n int) madeUpWorkload {
	age := n / c.workloads
	n %= c.workloads
	w := madeUpWorkload{namespace: fmt.Sprint("team-", n%c.namespaces), name: fmt.Sprint("shop-", n), running: c.running[n%len(c.running)], age: age}
	if w.revision = fmt.Sprintf("%s-%x", w.name, 0x7d9f8c6b54+age); age > 0 {
		w.running = c.old[age-1][n%len(c.running)]
	}
	w.tag, _ = w.running.Tagged()
	return w
}

// uidOf packs no better than a real one.
func uidOf(name string) types.UID { return types.UID(digest.FromString(name).Encoded()[:36]) }

func (c *madeUpCluster) spec(image string) *corev1.PodSpec {
	spec := c.template.Spec.DeepCopy()
	spec.InitContainers = nil
	for i := range spec.Containers {
		spec.Containers[i].Image = image
	}
	return spec
}

func ownedBy(kind, name string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: uid, Controller: new(true)}}
}

func (c *madeUpCluster) object(plural string, n int) (text []byte) {
	w := c.workload(n)
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: w.namespace, Name: name, UID: uidOf(name), ResourceVersion: "1", Annotations: map[string]string{"deployment.kubernetes.io/revision": strconv.Itoa(1 + len(c.old) - w.age)}}
	}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: c.template.Labels}, Spec: *c.spec(w.tag.String())}
	switch plural {
	case "deployments":
		text, _ = json.Marshal(appsv1.Deployment{ObjectMeta: meta(w.name), Spec: appsv1.DeploymentSpec{Template: template}})
	case "replicasets":
		set := appsv1.ReplicaSet{ObjectMeta: meta(w.revision), Spec: appsv1.ReplicaSetSpec{Template: template}}
		if w.age > 0 {
			set.Spec.Replicas = new(int32(0))
		}
		set.OwnerReferences = ownedBy("Deployment", w.name, uidOf(w.name))
		text, _ = json.Marshal(set)
	default:
		revision := pin.Revision{Kind: workload.ReplicaSet, Name: w.revision, UID: uidOf(w.revision)}
		text, _ = json.Marshal(pin.New(workload.Deployment.Named(w.namespace, w.name), revision, w.tag, w.running.Digest(), verdict.FromRegistry, time.Now()))
	}
	return text
}

// makePodText encodes a pod once, since encoding each would take the cores from pinner. Every second part names a blank.
func (c *madeUpCluster) makePodText() []string {
	pod, originals := c.template.DeepCopy(), workload.Notes{}
	pod.Name, pod.Namespace, pod.OwnerReferences = "§name§", "§namespace§", ownedBy("ReplicaSet", "§revision§", "§uid§")
	pod.ResourceVersion = "1"
	pod.Spec = *c.spec(map[bool]string{false: "§tag§", true: "§running§"}[c.isPinned])
	pod.Spec.NodeName, pod.Status.Phase, pod.Status.PodIPs = "§node§", corev1.PodRunning, []corev1.PodIP{{IP: "§address§"}}
	for _, container := range pod.Spec.Containers {
		originals[container.Name] = "§tag§"
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, ImageID: "§running§"})
	}
	if notes, _ := json.Marshal(originals); c.isPinned {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, workload.OriginalImagesAnnotation, string(notes))
	}
	text, _ := json.Marshal(pod)
	return strings.Split(string(text), "§")
}

func (c *madeUpCluster) writePod(out *bufio.Writer, i int) {
	w := c.workload(i / (c.pods / c.workloads))
	blanks := map[string]string{
		"name": fmt.Sprintf("%s-%05x", w.revision, i), "namespace": w.namespace, "revision": w.revision, "uid": string(uidOf(w.revision)),
		"tag": w.tag.String(), "running": w.running.String(), "node": fmt.Sprint("node-", i%(c.pods/30)), "address": fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255),
	}
	for n, part := range c.podText {
		if n%2 == 1 {
			part = blanks[part]
		}
		_, _ = out.WriteString(part)
	}
}
