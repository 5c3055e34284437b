package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"pinner.dev/pinner/internal/cluster/kube"
)

// Namespace is where Kubectl works unless told otherwise.
const Namespace = "team"

const controllers = "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,garbagecollector,namespace,disruption,clusterrole-aggregation"

// Cluster is a control plane with RBAC, and with no nodes.
type Cluster struct {
	// Kubeconfig and Client are an administrator's.
	Kubeconfig string
	Client     *kube.Client

	tb      testing.TB
	dir     string
	address string
	certs   Certs
	// controllers is nil until StartControllers.
	etcd, apiServer, controllers *Process
}

// StartCluster runs etcd, and kube-apiserver with more flags.
func StartCluster(tb testing.TB, flags ...string) *Cluster {
	tb.Helper()
	return StartClusterAt(tb, FreeAddress(tb), NewCerts(tb), flags...)
}

// StartClusterAt is StartCluster with the API server's address and certificates given.
func StartClusterAt(tb testing.TB, address string, certs Certs, flags ...string) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb, dir: tb.TempDir(), address: address, certs: certs}
	etcd, peer, token := "http://"+FreeAddress(tb), "http://"+FreeAddress(tb), rand.Text()
	c.etcd = Start(tb, Command(context.Background(), tb, "etcd", "--data-dir", c.dataDir(), "--unsafe-no-fsync",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	host, port, _ := net.SplitHostPort(c.address)
	c.apiServer = Start(tb, Command(context.Background(), tb, "kube-apiserver", append([]string{
		"--etcd-servers", etcd, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--tls-cert-file", c.certs.File("tls.crt"), "--tls-private-key-file", c.certs.File("tls.key"),
		"--token-auth-file", WriteFile(tb, c.dir, "tokens.csv", token+",admin,admin,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://" + c.address, "--service-account-key-file", c.certs.File("client.crt"),
		"--service-account-signing-key-file", c.certs.File("client.key"), "--service-cluster-ip-range=10.96.0.0/16",
		"--feature-gates=ImageVolume=true", "--disable-admission-plugins=TaintNodesByCondition",
		// Loopback is no valid endpoint, and a webhook's ClusterIP must never be dialled.
		"--endpoint-reconciler-type=none", "--enable-aggregator-routing=true",
	}, flags...)...))
	c.Kubeconfig = c.KubeconfigFor(token)
	var err error
	c.Client, err = kube.Connect(c.Kubeconfig)
	Must(tb, err)
	c.awaitAPIServer()
	c.CreateNamespace(Namespace)
	return c
}

func (c *Cluster) dataDir() string { return filepath.Join(c.dir, "etcd") }

func (c *Cluster) awaitAPIServer() {
	c.tb.Helper()
	client := c.certs.Client(c.tb)
	c.apiServer.await(c.tb, func() error {
		_, err := Get(c.tb, client, "https://"+c.address+"/readyz")
		return err
	})
}

// StartControllers runs kube-controller-manager with more flags.
func (c *Cluster) StartControllers(flags ...string) {
	c.tb.Helper()
	c.controllers = Start(c.tb, Command(context.Background(), c.tb, "kube-controller-manager", append([]string{
		"--kubeconfig", c.Kubeconfig, "--secure-port=0",
		"--leader-elect=false", "--controllers", controllers, "--kube-api-qps=500", "--kube-api-burst=500",
	}, flags...)...))
}

// KubeconfigFor writes a kubeconfig with a bearer token.
func (c *Cluster) KubeconfigFor(token string) string {
	c.tb.Helper()
	return WriteFile(c.tb, c.dir, "kubeconfig-"+rand.Text(), fmt.Sprintf(`
apiVersion: v1
kind: Config
clusters: [{name: rig, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: rig, user: {token: %q}}]
contexts: [{name: rig, context: {cluster: rig, user: rig, namespace: %s}}]
current-context: rig
`, c.address, c.certs.File("ca.crt"), token, Namespace))
}

// KubeconfigOf writes a kubeconfig with the rights of a service account.
func (c *Cluster) KubeconfigOf(namespace, account string) string {
	c.tb.Helper()
	return c.KubeconfigFor(strings.TrimSpace(c.Kubectl("-n", namespace, "create", "token", account).OK(c.tb)))
}

// CreateNamespace also makes the default service account.
func (c *Cluster) CreateNamespace(name string) {
	c.tb.Helper()
	_, err := kube.Create(c.tb.Context(), c.Client, kube.Resource{APIVersion: "v1", Plural: "namespaces"}, "", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	Must(c.tb, err)
	_, err = kube.Create(c.tb.Context(), c.Client, kube.ServiceAccounts, name, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
	Must(c.tb, err)
}

// Tool runs kubectl or helm as the administrator, with text on standard input.
func (c *Cluster) Tool(tool, stdin string, args ...string) Output {
	c.tb.Helper()
	cmd := Command(c.tb.Context(), c.tb, tool, args...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "KUBECONFIG="+c.Kubeconfig), strings.NewReader(stdin)
	return Run(c.tb, cmd)
}

// Kubectl runs kubectl.
func (c *Cluster) Kubectl(args ...string) Output {
	c.tb.Helper()
	return c.Tool("kubectl", "", args...)
}

// Apply runs kubectl apply on a manifest.
func (c *Cluster) Apply(manifest string, args ...string) Output {
	c.tb.Helper()
	return c.Tool("kubectl", manifest, append([]string{"apply", "--validate=false", "-f", "-"}, args...)...)
}

// Field returns a JSONPath of an object, such as "pod/web" and ".spec.nodeName".
func (c *Cluster) Field(object, path string) string {
	c.tb.Helper()
	return c.Kubectl("get", object, "-o", "jsonpath={"+path+"}").OK(c.tb)
}

// List returns the objects of a resource.
func List[T any](c *Cluster, r kube.Resource, q kube.Query) []T {
	c.tb.Helper()
	var objects []T
	_, err := kube.List(c.tb.Context(), c.Client, r, q, func(object *T) { objects = append(objects, *object) })
	Must(c.tb, err)
	return objects
}

// Pods returns the pods in Namespace that match a label selector.
func (c *Cluster) Pods(labels string) []corev1.Pod {
	c.tb.Helper()
	return List[corev1.Pod](c, kube.Pods, kube.Query{Namespace: Namespace, Labels: labels})
}

// CreatePod returns the pod as it was stored. It may be called from any goroutine.
func (c *Cluster) CreatePod(pod *corev1.Pod) (*corev1.Pod, error) {
	return kube.Create(c.tb.Context(), c.Client, kube.Pods, pod.Namespace, pod)
}

// TryPod is CreatePod as a dry run.
func (c *Cluster) TryPod(pod *corev1.Pod) (*corev1.Pod, error) {
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	Must(c.tb, err)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dryRun{next} })
	client, err := kube.New(config)
	Must(c.tb, err)
	return kube.Create(c.tb.Context(), client, kube.Pods, pod.Namespace, pod)
}

type dryRun struct{ http.RoundTripper }

func (d dryRun) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.RawQuery = "dryRun=All"
	return d.RoundTripper.RoundTrip(req)
}

// Pod has a generated name, and a container for each image.
func Pod(images ...string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "web-", Namespace: Namespace}}
	for i, image := range images {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Image: image})
	}
	return pod
}
