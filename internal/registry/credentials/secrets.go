package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/image"
)

const (
	// MaxPullSecrets bounds the API calls that one pod can cause.
	MaxPullSecrets = 64

	// Tenants write these, and the decoded form is larger still.
	maxSecretSize  = 256 << 10
	maxSecretKeys  = 1000
	maxSecretBytes = 32 << 20

	// Reads of Secrets and ServiceAccounts at once: in all, and for one namespace.
	maxClusterReads  = 16
	clusterReadsEach = 4

	secretTTL     = time.Minute
	secretTimeout = 3 * time.Second
)

// Cluster reads single objects, which is all that pinner's role permits.
type Cluster interface {
	Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	ServiceAccount(ctx context.Context, namespace, name string) (*corev1.ServiceAccount, error)
}

type objectName struct{ namespace, name string }

// nameOf keeps a text that is too long for a name out of the caches.
func nameOf(namespace, name string) objectName {
	if max(len(namespace), len(name)) > validation.DNS1123SubdomainMaxLength {
		return objectName{name: "(too long a name)"}
	}
	return objectName{namespace, name}
}

func (n objectName) isValid() bool {
	return len(validation.IsDNS1123Label(n.namespace)) == 0 && len(validation.IsDNS1123Subdomain(n.name)) == 0
}

// pullSecret is a Secret's logins, or a note that says why it has none.
type pullSecret struct {
	keyring keyring
	note    string
	// size is about the memory that it takes.
	size int
}

func (f *Finder) readSecret(ctx context.Context, n objectName) (pullSecret, time.Duration, error) {
	origin := "pull secret " + image.Quote(n.name)
	absent := pullSecret{note: origin + " does not exist"}
	if !n.isValid() {
		return absent, secretTTL, nil
	}
	secret, err := f.options.Cluster.Secret(ctx, n.namespace, n.name)
	switch {
	case apierrors.IsNotFound(err):
		return absent, secretTTL, nil
	case err != nil:
		return pullSecret{}, 0, f.clusterError(err, "secrets", n)
	}
	return decodeSecret(origin, secret), secretTTL, nil
}

// decodeSecret drops the decoder's error, which may quote the Secret.
func decodeSecret(origin string, secret *corev1.Secret) pullSecret {
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	size := len(secret.Data[corev1.DockerConfigJsonKey]) + len(secret.Data[corev1.DockerConfigKey])
	tooLarge := pullSecret{note: fmt.Sprintf("%s has more than %d KiB or %d keys; split it", origin, maxSecretSize>>10, maxSecretKeys)}
	if size > maxSecretSize {
		return tooLarge
	}
	var err error
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	case corev1.SecretTypeDockercfg:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	default:
		return pullSecret{note: fmt.Sprintf("%s is not of type %s, so nodes ignore it", origin, corev1.SecretTypeDockerConfigJson)}
	}
	if err != nil {
		return pullSecret{note: origin + " is malformed; make it again with kubectl create secret docker-registry"}
	}
	if len(config.Auths) > maxSecretKeys {
		return tooLarge
	}
	decoded := pullSecret{size: 2*size + 512*len(config.Auths)}
	for _, key := range slices.Sorted(maps.Keys(config.Auths)) {
		auth := config.Auths[key] // the kubelet ignores its tokens
		decoded.keyring.add(key, NewLogin(origin, authn.AuthConfig{Username: auth.Username, Password: auth.Password}))
	}
	return decoded
}

func (f *Finder) readAccount(ctx context.Context, n objectName) ([]string, time.Duration, error) {
	if !n.isValid() {
		return nil, secretTTL, nil
	}
	account, err := f.options.Cluster.ServiceAccount(ctx, n.namespace, n.name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, secretTTL, nil
	case err != nil:
		return nil, 0, f.clusterError(err, "serviceaccounts", n)
	}
	var names []string
	for _, secret := range account.ImagePullSecrets[:min(len(account.ImagePullSecrets), MaxPullSecrets+1)] {
		names = append(names, nameOf(n.namespace, secret.Name).name)
	}
	return names, secretTTL, nil
}

// clusterError logs the cause, and returns what a pod's author may be told.
func (f *Finder) clusterError(err error, resource string, n objectName) error {
	f.options.Log.Warn("cannot read from the API server", "resource", resource, "namespace", n.namespace, "name", n.name, "error", err)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the role in use lacks get on %s", resource)
	}
	return errors.New("the API server did not answer pinner")
}
