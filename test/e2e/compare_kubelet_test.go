//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	v1types "github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/test/rig"
)

const syncEvery = 500 * time.Millisecond

// pullingKubelet starts a pod once the registry has served its image. No pod finds another's
// image, as if each came to a new node. It tries again with no back-off.
type pullingKubelet struct {
	cluster *rig.Cluster
	client  *http.Client
	// started has the build of each pod that has run. One that a restore of etcd
	// brings back is on the same node as before, which still has its image.
	started map[types.UID]digest.Digest
}

// seenPod has no build until it has started.
type seenPod struct {
	revision string
	build    digest.Digest
	isPinned bool
}

// sight is the pods of a cluster at one moment, by their workload.
type sight map[string][]seenPod

func (c *clusterPair) startKubelets(t *testing.T) {
	t.Helper()
	var kubelets []*pullingKubelet
	for _, cluster := range c.clusters() {
		kubelets = append(kubelets, &pullingKubelet{cluster: cluster, client: c.client, started: map[types.UID]digest.Digest{}})
	}
	var loop sync.WaitGroup
	t.Cleanup(loop.Wait)
	loop.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			c.tally.noteSights(func() (time.Time, sight, sight) { return time.Now(), kubelets[0].sync(ctx), kubelets[1].sync(ctx) })
			_, _ = kube.List(ctx, c.with.Client, kube.Events, kube.Query{Fields: "source=pinner"}, c.tally.noteEvent) // the next list has them too
		}, syncEvery)
	})
}

// sync returns nil while the API server is down.
func (k *pullingKubelet) sync(ctx context.Context) sight {
	var pods []corev1.Pod
	if _, err := kube.List(ctx, k.cluster.Client, kube.Pods, kube.Query{Namespace: rig.Namespace}, func(pod *corev1.Pod) { pods = append(pods, *pod) }); err != nil {
		return nil
	}
	builds := make([]digest.Digest, len(pods))
	var pulls sync.WaitGroup
	for i := range pods {
		if builds[i] = k.started[pods[i].UID]; builds[i] == "" || pods[i].Status.Phase != corev1.PodRunning {
			pulls.Go(func() { builds[i] = k.start(ctx, &pods[i], builds[i]) })
		}
	}
	pulls.Wait()
	seen := sight{}
	for i, pod := range pods {
		k.started[pod.UID] = cmp.Or(builds[i], k.started[pod.UID])
		revision := pod.Labels["pod-template-hash"] + pod.Labels["controller-revision-hash"]
		seen[pod.Labels["app"]] = append(seen[pod.Labels["app"]], seenPod{revision, builds[i], strings.Contains(pod.Spec.Containers[0].Image, "@")})
	}
	return seen
}

// start pulls unless it is given the build, and reports the outcome. It returns no build if either fails.
func (k *pullingKubelet) start(ctx context.Context, pod *corev1.Pod, build digest.Digest) digest.Digest {
	container := pod.Spec.Containers[0]
	ref, _ := image.Parse(container.Image)
	if build == "" {
		build = k.pull(ctx, ref)
	}
	// Long ago, so that no controller waits out a back-off.
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady", LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}
	state := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	status := corev1.PodStatus{Phase: corev1.PodPending}
	switch {
	case build != "":
		status.Phase, ready.Status, state.Ready = corev1.PodRunning, corev1.ConditionTrue, true
		state.ImageID, state.State.Running = ref.Host()+"/"+ref.Path()+"@"+build.String(), &corev1.ContainerStateRunning{}
	case pod.Status.Phase == corev1.PodPending && pod.Status.ContainerStatuses != nil:
		return ""
	default:
		state.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}
	}
	status.Conditions, status.ContainerStatuses = []corev1.PodCondition{ready}, []corev1.ContainerStatus{state}
	// The UID keeps the report from a successor with the same name.
	patch := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: pod.UID}, Status: status}
	if kube.Patch(ctx, k.cluster.Client, kube.Pods, pod.Namespace, pod.Name, types.MergePatchType, patch, "status") != nil {
		return ""
	}
	return build
}

func (k *pullingKubelet) pull(ctx context.Context, ref image.Ref) digest.Digest {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, "https://"+ref.Host()+"/v2/"+ref.Path()+"/manifests/"+cmp.Or(ref.Digest().String(), ref.Tag()), http.NoBody)
	if err != nil {
		return ""
	}
	req.Header.Set("Accept", string(v1types.OCIImageIndex))
	resp, err := k.client.Do(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	return digest.Digest(resp.Header.Get("Docker-Content-Digest"))
}
