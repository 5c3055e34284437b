package rig

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"pinner.dev/pinner/internal/cluster/kube"
)

// AddNode registers a node, which gives each DaemonSet one more pod.
func (c *Cluster) AddNode(name string) {
	c.tb.Helper()
	c.Apply(fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: %s}", name)).OK(c.tb)
}

// ReportPodsReady stands in for the kubelets, so that rollouts proceed. Pods are
// bound to no node, and so go as soon as they are deleted. The chart's own are left to a Kubelet.
func (c *Cluster) ReportPodsReady() { c.RunPods(func(string) bool { return true }) }

// RunPods is ReportPodsReady for nodes that may fail to pull a pod's first image. They keep trying.
func (c *Cluster) RunPods(canPull func(image string) bool) {
	var loop sync.WaitGroup
	c.tb.Cleanup(loop.Wait)
	loop.Go(func() {
		wait.UntilWithContext(c.tb.Context(), func(ctx context.Context) {
			// Errors mean that a pod or the test has ended.
			_, _ = kube.List(ctx, c.Client, kube.Pods, kube.Query{Fields: "status.phase=Pending,metadata.namespace!=" + OwnNamespace}, func(pod *corev1.Pod) {
				first := pod.Spec.Containers[0]
				if canPull(first.Image) {
					_ = c.Report(ctx, pod, corev1.PodRunning)
					return
				}
				stuck := corev1.ContainerStatus{Name: first.Name, Image: first.Image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}
				if pod.Status.ContainerStatuses == nil {
					_ = kube.Patch(ctx, c.Client, kube.Pods, pod.Namespace, pod.Name, types.MergePatchType, map[string]corev1.PodStatus{"status": {ContainerStatuses: []corev1.ContainerStatus{stuck}}}, "status")
				}
			})
		}, 100*time.Millisecond)
	})
}

// ReportImageID says what a pod's first container runs, as its kubelet would.
func (c *Cluster) ReportImageID(pod *corev1.Pod, imageID string) {
	c.tb.Helper()
	container := pod.Spec.Containers[0]
	patch := map[string]corev1.PodStatus{"status": {ContainerStatuses: []corev1.ContainerStatus{{
		Name: container.Name, Image: container.Image, ImageID: imageID,
		Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}}}
	Must(c.tb, c.Report(c.tb.Context(), pod, corev1.PodRunning))
	Must(c.tb, kube.Patch(c.tb.Context(), c.Client, kube.Pods, pod.Namespace, pod.Name, types.MergePatchType, patch, "status"))
}

// Report sets a pod's phase, as its kubelet would.
func (c *Cluster) Report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	// Long ago, so that no controller waits out a back-off.
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
	if ready.LastTransitionTime.Time = time.Now().Add(-time.Hour); phase == corev1.PodRunning {
		ready.Status = corev1.ConditionTrue
	}
	status := corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{ready}}
	for _, container := range pod.Status.ContainerStatuses {
		if container.State.Waiting != nil {
			container.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		}
		status.ContainerStatuses = append(status.ContainerStatuses, container)
	}
	patch := map[string]corev1.PodStatus{"status": status}
	return kube.Patch(ctx, c.Client, kube.Pods, pod.Namespace, pod.Name, types.MergePatchType, patch, "status")
}
