package rig

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
)

// ReleasedTag is the image tag for which a Kubelet runs ReleasedBinary. Any other gets this build.
const ReleasedTag = "released"

// Kubelet runs a Replica for each pod of the chart's Deployment, so that the real
// controllers roll it out and Helm can wait for that. It is as slow as a kubelet can
// be with a changed ConfigMap: a running pod never gets it.
type Kubelet struct {
	// MayStart, if not negative, is how many more pods are started.
	MayStart int

	cluster *Cluster
	service *Service
	running map[types.UID]*Pinner
	leaving sync.WaitGroup
}

// NewKubelet returns a Kubelet that puts ready pods behind a Service. It acts only in Sync.
func (c *Cluster) NewKubelet(service *Service) *Kubelet {
	k := &Kubelet{MayStart: -1, cluster: c, service: service, running: map[types.UID]*Pinner{}}
	c.tb.Cleanup(k.AwaitLeaving)
	return k
}

// Replicas are those of the pods that have not been deleted.
func (k *Kubelet) Replicas() []*Pinner { return slices.Collect(maps.Values(k.running)) }

// AwaitLeaving waits until the replicas of deleted pods have ended.
func (k *Kubelet) AwaitLeaving() { k.leaving.Wait() }

// Sync starts new pods, reports those that have got ready, and stops the deleted ones.
func (k *Kubelet) Sync() {
	c := k.cluster
	c.tb.Helper()
	deleted := maps.Clone(k.running)
	for _, pod := range List[corev1.Pod](c, kube.Pods, kube.Query{Namespace: OwnNamespace, Labels: "app.kubernetes.io/name=pinner"}) {
		delete(deleted, pod.UID)
		replica := k.running[pod.UID]
		if replica == nil {
			k.start(&pod)
			continue
		}
		replica.MustRun(c.tb)
		if pod.Status.Phase == corev1.PodPending && replica.Ready() == nil {
			k.service.Add(replica)
			_ = c.Report(c.tb.Context(), &pod, corev1.PodRunning) // it may just have been deleted
		}
	}
	for uid, replica := range deleted {
		delete(k.running, uid)
		k.service.Remove(replica)
		k.leaving.Go(func() { replica.Signal(syscall.SIGTERM) })
	}
}

func (k *Kubelet) start(pod *corev1.Pod) {
	if k.MayStart == 0 {
		return
	}
	k.MayStart--
	replica := k.cluster.replicaOf(pod.Spec)
	if strings.HasSuffix(pod.Spec.Containers[0].Image, ":"+ReleasedTag) {
		replica.Binary = ReleasedBinary(k.cluster.tb)
	}
	replica.Launch()
	k.running[pod.UID] = replica
}
