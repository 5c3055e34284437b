package rig

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

// Registry is the distribution project's registry, over TLS.
type Registry struct {
	*Process
	Host, CAFile string

	tb     testing.TB
	dir    string
	certs  Certs
	client *http.Client
	login  authn.Authenticator
}

// StartRegistry runs docker-registry, open to all.
func StartRegistry(tb testing.TB) *Registry {
	tb.Helper()
	return StartRegistryAt(tb, FreeAddress(tb), NewCerts(tb))
}

// StartRegistryAt is StartRegistry with the address and certificates given.
func StartRegistryAt(tb testing.TB, address string, certs Certs) *Registry {
	tb.Helper()
	r := &Registry{Host: address, tb: tb, dir: tb.TempDir(), certs: certs, login: authn.Anonymous}
	r.CAFile, r.client = r.certs.File("ca.crt"), r.certs.Client(tb)
	r.run("")
	return r
}

// RequireLogin restarts the registry with one user.
func (r *Registry) RequireLogin(user, password string) {
	r.tb.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	Must(r.tb, err)
	r.login = &authn.Basic{Username: user, Password: password}
	r.Kill()
	r.run(fmt.Sprintf("auth: {htpasswd: {realm: rig, path: %q}}", WriteFile(r.tb, r.dir, "htpasswd", user+":"+string(hash)+"\n")))
}

func (r *Registry) run(auth string) {
	r.tb.Helper()
	config := WriteFile(r.tb, r.dir, "config.yml", fmt.Sprintf(`
version: 0.1
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http: {addr: %q, secret: rig, tls: {certificate: %q, key: %q}}
%s
`, r.dir, r.Host, r.certs.File("tls.crt"), r.certs.File("tls.key"), auth))
	r.Process = Start(r.tb, Command(context.Background(), r.tb, "docker-registry", "serve", config))
	r.await(r.tb, func() error {
		_, err := Get(r.tb, r.client, "https://"+r.Host+"/")
		return err
	})
}

// Image qualifies path:tag with the registry's host.
func (r *Registry) Image(path string) string { return r.Host + "/" + path }

// Push points path:tag at a new image for two platforms, and returns
// host/path:tag@digest with the digest of its index.
func (r *Registry) Push(path string) string {
	r.tb.Helper()
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := random.Image(64, 1)
		Must(r.tb, err)
		platform := &v1.Platform{OS: "linux", Architecture: architecture}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return r.Put(path, index)
}

// Put points path:tag at an image or an index, and returns host/path:tag@digest.
func (r *Registry) Put(path string, manifest remote.Taggable) string {
	r.tb.Helper()
	Must(r.tb, remote.Push(r.parse(r.Image(path)), manifest, r.options()...))
	digest, err := partial.Digest(manifest)
	Must(r.tb, err)
	return r.Image(path) + "@" + digest.String()
}

// Delete removes the manifest of a pinned reference, as a clean-up job does.
func (r *Registry) Delete(pinned string) {
	r.tb.Helper()
	Must(r.tb, remote.Delete(r.parse(pinned), r.options()...))
}

// CollectGarbage has the registry's own collector remove every manifest that has no tag. The registry must be open to all.
func (r *Registry) CollectGarbage() {
	r.tb.Helper()
	r.Kill()
	Run(r.tb, Command(r.tb.Context(), r.tb, "docker-registry", "garbage-collect", "--delete-untagged", filepath.Join(r.dir, "config.yml"))).OK(r.tb)
	r.run("")
}

// Has reports whether the registry serves a reference.
func (r *Registry) Has(reference string) bool {
	r.tb.Helper()
	_, err := remote.Head(r.parse(reference), r.options()...)
	return err == nil
}

func (r *Registry) parse(reference string) name.Reference {
	r.tb.Helper()
	parsed, err := name.ParseReference(reference)
	Must(r.tb, err)
	return parsed
}

func (r *Registry) options() []remote.Option {
	return []remote.Option{remote.WithContext(r.tb.Context()), remote.WithTransport(r.client.Transport), remote.WithAuth(r.login)}
}

// Allow is the start of a policy that allows and trusts one registry.
func Allow(host, caFile string) string {
	return fmt.Sprintf("registries:\n  allow: [%[1]q]\n  hosts: [{host: %[1]q, caFile: %[2]q}]\n", host, caFile)
}
