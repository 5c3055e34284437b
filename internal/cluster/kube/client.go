package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"pinner.dev/pinner/internal/record/version"
)

// ErrNoCluster means that there is neither a kubeconfig nor a service account.
var ErrNoCluster = errors.New("no cluster access")

// Resource names a collection.
type Resource struct{ APIVersion, Plural string }

// Built-in resources that several packages use.
var (
	Secrets            = Resource{"v1", "secrets"}
	ServiceAccounts    = Resource{"v1", "serviceaccounts"}
	Pods               = Resource{"v1", "pods"}
	Events             = Resource{"v1", "events"}
	Namespaces         = Resource{"v1", "namespaces"}
	ConfigMaps         = Resource{"v1", "configmaps"}
	Leases             = Resource{"coordination.k8s.io/v1", "leases"}
	MutatingWebhooks   = Resource{"admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"}
	ValidatingWebhooks = Resource{"admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"}
)

// Client is safe for concurrent use.
type Client struct {
	rest *rest.RESTClient
	// Config is for client-go's typed clients.
	Config *rest.Config
}

// Connect uses the given kubeconfig, or else the pod's service account. It never
// looks in ~/.kube: a server must not borrow the rights of whoever starts it.
func Connect(kubeconfig string) (*Client, error) {
	if kubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
		}
		return New(config)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoCluster, err)
	}
	return New(config)
}

// New returns a client with no rate limit of its own: a pod is waiting on most
// calls, and the API server's priority and fairness protects it.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"}) // to read errors
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	config.QPS, config.UserAgent, config.WarningHandler = -1, version.UserAgent(), rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cluster access: %w", err)
	}
	return &Client{client, config}, nil
}

// at aims a request at a collection. An empty namespace stands for all, or none.
func at(req *rest.Request, r Resource, namespace string) *rest.Request {
	root := "/api/"
	if strings.Contains(r.APIVersion, "/") {
		root = "/apis/"
	}
	return req.AbsPath(root+r.APIVersion).NamespaceIfScoped(namespace, namespace != "").Resource(r.Plural)
}

func do[T any](ctx context.Context, req *rest.Request) (*T, error) {
	result := req.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	object := new(T)
	return object, json.Unmarshal(body, object)
}

func send[T, B any](ctx context.Context, req *rest.Request, body B) (*T, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return do[T](ctx, req.Body(data))
}

// Get reads one object.
func Get[T any](ctx context.Context, c *Client, r Resource, namespace, name string) (*T, error) {
	return do[T](ctx, at(c.rest.Get(), r, namespace).Name(name))
}

// Create returns the object as it was stored.
func Create[T any](ctx context.Context, c *Client, r Resource, namespace string, object *T) (*T, error) {
	return send[T](ctx, at(c.rest.Post(), r, namespace).SetHeader("Content-Type", runtime.ContentTypeJSON), object)
}

// Update replaces an object, unless it has changed since it was read.
func Update[T any](ctx context.Context, c *Client, r Resource, namespace, name string, object *T) (*T, error) {
	return send[T](ctx, at(c.rest.Put(), r, namespace).Name(name).SetHeader("Content-Type", runtime.ContentTypeJSON), object)
}

// Patch sends a patch of the given type.
func Patch[P any](ctx context.Context, c *Client, r Resource, namespace, name string, kind types.PatchType, patch P, subresource ...string) error {
	_, err := send[struct{}](ctx, at(c.rest.Patch(kind), r, namespace).Name(name).SubResource(subresource...), patch)
	return err
}

// Apply is a server-side apply, and returns the object as it was stored.
func Apply[T any](ctx context.Context, c *Client, r Resource, namespace, name string, object *T) (*T, error) {
	return send[T](ctx, at(c.rest.Patch(types.ApplyPatchType), r, namespace).Name(name).Param("fieldManager", "pinner").Param("force", "true"), object)
}

// Merge sends a merge patch, and returns the object as it was stored.
func Merge[T any](ctx context.Context, c *Client, r Resource, namespace, name string, patch *T) (*T, error) {
	return send[T](ctx, at(c.rest.Patch(types.MergePatchType), r, namespace).Name(name), patch)
}

// TryPod creates a pod as a dry run, and returns the warnings.
func (c *Client) TryPod(ctx context.Context, pod *corev1.Pod) (warnings []string, _ error) {
	body, _ := json.Marshal(pod) // every field marshals
	result := at(c.rest.Post(), Pods, pod.Namespace).Param("dryRun", "All").SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx)
	for _, warning := range result.Warnings() {
		warnings = append(warnings, warning.Text)
	}
	return warnings, result.Error()
}

// AsDefaultAccount returns a client with a short-lived token of a namespace's default service account.
func (c *Client) AsDefaultAccount(ctx context.Context, namespace string) (*Client, error) {
	request := authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(600))}}
	granted, err := send[authenticationv1.TokenRequest](ctx, at(c.rest.Post(), ServiceAccounts, namespace).Name("default").SubResource("token").SetHeader("Content-Type", runtime.ContentTypeJSON), request)
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = granted.Status.Token
	return New(config)
}

// Delete removes one object.
func (c *Client) Delete(ctx context.Context, r Resource, namespace, name string) error {
	return at(c.rest.Delete(), r, namespace).Name(name).Do(ctx).Error()
}

// DeleteVersion removes an object, unless it has changed since that version was read.
func (c *Client) DeleteVersion(ctx context.Context, r Resource, namespace, name, resourceVersion string) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &resourceVersion}}
	_, err := send[struct{}](ctx, at(c.rest.Delete(), r, namespace).Name(name).SetHeader("Content-Type", runtime.ContentTypeJSON), options)
	return err
}

// Evict has a pod deleted, unless it has changed since that version was read.
func (c *Client) Evict(ctx context.Context, namespace, name, resourceVersion string) error {
	_, err := send[struct{}](ctx, at(c.rest.Post(), Pods, namespace).Name(name).SubResource("eviction").SetHeader("Content-Type", runtime.ContentTypeJSON), policyv1.Eviction{
		TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"}, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &resourceVersion}},
	})
	return err
}

// Discover gives NotFound unless the API server serves a resource. Every user may ask that.
func (c *Client) Discover(ctx context.Context, r Resource) error {
	group, err := do[metav1.APIResourceList](ctx, at(c.rest.Get(), Resource{APIVersion: r.APIVersion}, ""))
	if err == nil && !slices.ContainsFunc(group.APIResources, func(served metav1.APIResource) bool { return served.Name == r.Plural }) {
		return apierrors.NewNotFound(schema.GroupResource{Resource: r.Plural}, "")
	}
	return err
}

// LacksCRD reports whether a request has failed because no such resource is served. RBAC answers Forbidden either way.
func (c *Client) LacksCRD(ctx context.Context, r Resource, err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && apierrors.IsNotFound(c.Discover(ctx, r))
}

// Secret reads a Secret.
func (c *Client) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return Get[corev1.Secret](ctx, c, Secrets, namespace, name)
}

// ServiceAccount reads a ServiceAccount.
func (c *Client) ServiceAccount(ctx context.Context, namespace, name string) (*corev1.ServiceAccount, error) {
	return Get[corev1.ServiceAccount](ctx, c, ServiceAccounts, namespace, name)
}
