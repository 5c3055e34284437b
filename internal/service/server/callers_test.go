package server_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// caller is the pod's address in these tests. All of 127.0.0.0/8 is loopback.
const caller = "127.0.0.9"

func podAt(namespace string, edit func(*corev1.Pod)) *corev1.Pod {
	pod := servicetest.Pod("a.example/app:1")
	pod.Namespace, pod.Spec.NodeName = namespace, "one"
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: "fd00::9"}, {IP: caller}}}
	if edit != nil {
		edit(pod)
	}
	return pod
}

// startCalled returns once pinner has the pods. Its client calls from the address caller.
func startCalled(t *testing.T, cluster *kubetest.Server, options ...func(*service.Options)) fixture {
	t.Helper()
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(caller)}}
	if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", caller+":0"); err != nil {
		t.Skip("this system has only one loopback address: ", err)
	} else {
		_ = listener.Close()
	}
	f := start(t, "revisionPins: {enabled: false}", append(options, func(o *service.Options) { o.Cluster, o.Exempt = cluster.Client, []string{"kube-system"} })...)
	f.Client = &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
	servicetest.AwaitRequests(t, cluster, "pods", 2) // the list, and the watch after it
	return f
}

func (f fixture) statusOf(route string) int {
	return f.Do(http.MethodPost, route, f.podReview("REG/app:1")).Status
}

func TestOnlyATenantsPodIsTurnedAway(t *testing.T) {
	for name, c := range map[string]struct {
		pods []*corev1.Pod
		want int
	}{
		"a tenant":                {[]*corev1.Pod{podAt("team", nil)}, http.StatusForbidden},
		"its init container":      {[]*corev1.Pod{podAt("team", func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })}, http.StatusForbidden},
		"one that is ending":      {[]*corev1.Pod{podAt("team", func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) })}, http.StatusForbidden},
		"one too large to decode": {[]*corev1.Pod{podAt("team", func(p *corev1.Pod) { p.Spec.Containers = make([]corev1.Container, 20000) })}, http.StatusForbidden},
		"a tunnel's address":      {nil, http.StatusOK},
		"a konnectivity agent":    {[]*corev1.Pod{podAt("kube-system", nil)}, http.StatusOK},
		"one at a reused address": {[]*corev1.Pod{podAt("a-team", nil), podAt("kube-system", nil)}, http.StatusOK},
		"the host's network":      {[]*corev1.Pod{podAt("team", func(p *corev1.Pod) { p.Spec.HostNetwork = true })}, http.StatusOK},
		"a finished pod":          {[]*corev1.Pod{podAt("team", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })}, http.StatusOK},
		"a pod of a lost node": {[]*corev1.Pod{podAt("team", func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		})}, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := kubetest.New(t)
			for _, pod := range c.pods {
				cluster.Put(kube.Pods, pod)
			}
			f := startCalled(t, cluster)
			equal(t, "/mutate", f.statusOf("/mutate"), c.want)
			equal(t, "/validate", f.statusOf("/validate"), c.want)
			equal(t, "/v1/resolve", f.Do(http.MethodGet, f.expand("/v1/resolve?image=REG/app:1"), nil).Status, http.StatusOK)
			if c.want == http.StatusForbidden {
				equal(t, "/image_policy", f.statusOf("/image_policy"), c.want)
				equal(t, "the count", f.Metric("pinner_rejected_requests_total", `code="403"`), 3)
				equal(t, "log lines", strings.Count(f.Log.String(), "namespace=team address="+caller), 3)
				equal(t, "records of reviews", strings.Count(fmt.Sprint(f.Records()), "developer"), 0)
			}
		})
	}
}

func TestInDoubtACallerIsServed(t *testing.T) {
	t.Parallel()
	cluster := kubetest.New(t)
	cluster.Put(kube.Pods, podAt("team", nil))
	f := startCalled(t, cluster)
	becomes := func(what string, status int) {
		servicetest.Eventually(t, what, func() bool { return f.statusOf("/mutate") == status })
	}
	cluster.Refuse("pods", http.StatusInternalServerError)
	becomes("service while the watch is broken", http.StatusOK)
	cluster.Refuse("pods", 0)
	becomes("a refusal once it is mended", http.StatusForbidden)
	cluster.Remove(kube.Pods, "team", "web")
	becomes("service once the pod is gone", http.StatusOK)
}

func TestAPodCannotCallBeforeItsAddressIsReported(t *testing.T) {
	for isPod, want := range map[bool]int{true: http.StatusForbidden, false: http.StatusOK} {
		cluster := kubetest.New(t)
		cluster.Put(kube.Pods, podAt("team", func(p *corev1.Pod) { p.Status = corev1.PodStatus{} }))
		f := startCalled(t, cluster, func(o *service.Options) { o.CallerWait = time.Minute })
		time.AfterFunc(100*time.Millisecond, func() {
			cluster.Put(kube.Pods, podAt("team", func(p *corev1.Pod) {
				if !isPod {
					p.Status.PodIPs = p.Status.PodIPs[:1]
				}
			}))
		})
		equal(t, "status", f.statusOf("/mutate"), want)
	}
}
