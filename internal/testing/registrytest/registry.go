// Package registrytest is a registry for tests, on loopback, that counts its
// requests and fails on demand.
package registrytest

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/service/certs"
)

// Counts are the requests that have arrived, intercepted ones too.
type Counts struct{ Pings, Tokens, Heads, Gets int }

// Manifests is the number of manifest requests.
func (c Counts) Manifests() int { return c.Heads + c.Gets }

// Total is the number of all requests.
func (c Counts) Total() int { return c.Pings + c.Tokens + c.Manifests() }

// Interceptor sees each request first, and reports whether it has answered it.
type Interceptor func(http.ResponseWriter, *http.Request) bool

type manifest struct {
	mediaType types.MediaType
	body      []byte
}

// Registry serves HTTPS. It asks for a bearer token, as Docker Hub does, and
// grants one to anyone for a repository that is not Private.
type Registry struct {
	// Host is 127.0.0.1 and a port; CAFile holds the CA of its certificate.
	Host, CAFile string

	mu          sync.Mutex
	manifests   map[string]manifest // by path:tag and by path:digest
	logins      map[string]string   // user:password by private repository
	tokens      map[string]string   // the repository that each opens
	attached    attachments
	serial      int
	counts      Counts
	interceptor Interceptor
}

// New starts a Registry whose certificate also holds the given names.
func New(tb testing.TB, names ...string) *Registry {
	tb.Helper()
	return start(tb, false, names)
}

// NewWithHTTP2 starts one that needs only one connection, as public registries do.
func NewWithHTTP2(tb testing.TB) *Registry {
	tb.Helper()
	return start(tb, true, nil)
}

func start(tb testing.TB, hasHTTP2 bool, names []string) *Registry {
	tb.Helper()
	must := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	ca, err := certs.NewAuthority(time.Now(), time.Hour)
	must(err)
	pair, err := certs.NewServer(ca, append([]string{"127.0.0.1"}, names...), time.Now(), time.Hour)
	must(err)
	certificate, err := pair.Parse()
	must(err)
	r := &Registry{
		CAFile:    filepath.Join(tb.TempDir(), "registry-ca.crt"),
		manifests: map[string]manifest{}, logins: map[string]string{}, tokens: map[string]string{},
	}
	must(os.WriteFile(r.CAFile, ca.Cert, 0o600))
	server := httptest.NewUnstartedServer(r)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = hasHTTP2
	server.StartTLS()
	tb.Cleanup(func() {
		server.CloseClientConnections() // frees the handlers that Hang
		server.Close()
	})
	r.Host = server.Listener.Addr().String()
	return r
}

// Image qualifies path:tag with the registry's host.
func (r *Registry) Image(name string) string { return r.Host + "/" + name }

// Push points path:tag at a new index, and returns its digest.
func (r *Registry) Push(name string) digest.Digest {
	body := fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"manifests":[],"annotations":{"build":%q}}`, types.OCIImageIndex, r.nextBuild())
	return r.PushRaw(name, types.OCIImageIndex, []byte(body))
}

// PushPlatforms points path:tag at a new index of one new manifest for each
// architecture. It returns the digests of the index and of its children.
func (r *Registry) PushPlatforms(name string, architectures ...string) (digest.Digest, []digest.Digest) {
	var children []digest.Digest
	var descriptors []string
	for _, architecture := range architectures {
		body := fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"config":{},"annotations":{"build":%q}}`, types.OCIManifestSchema1, r.nextBuild())
		child := r.PushRaw(name, types.OCIManifestSchema1, []byte(body))
		children = append(children, child)
		descriptors = append(descriptors, fmt.Sprintf(`{"mediaType":%q,"digest":%q,"size":%d,"platform":{"os":"linux","architecture":%q}}`,
			types.OCIManifestSchema1, child, len(body), architecture))
	}
	body := fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"manifests":[%s]}`, types.OCIImageIndex, strings.Join(descriptors, ","))
	return r.PushRaw(name, types.OCIImageIndex, []byte(body)), children
}

// PushConfigured points path:tag at a new manifest with a config in JSON.
func (r *Registry) PushConfigured(name, config string) digest.Digest {
	path, _, _ := strings.Cut(name, ":")
	blob := r.PushRaw(path+":config", types.OCIConfigJSON, []byte(config))
	return r.PushRaw(name, types.OCIManifestSchema1, fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":{"mediaType":%q,"digest":%q},"layers":[{"size":1000}],"annotations":{"build":%q}}`,
		types.OCIManifestSchema1, types.OCIConfigJSON, blob, r.nextBuild()))
}

// PushIndex points path:tag at an index of manifests for Linux, by architecture.
func (r *Registry) PushIndex(name string, children map[string]digest.Digest) digest.Digest {
	var entries []string
	for _, architecture := range slices.Sorted(maps.Keys(children)) {
		entries = append(entries, fmt.Sprintf(`{"mediaType":%q,"size":1,"digest":%q,"platform":{"os":"linux","architecture":%q}}`, types.OCIManifestSchema1, children[architecture], architecture))
	}
	return r.PushRaw(name, types.OCIImageIndex, fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"manifests":[%s]}`, types.OCIImageIndex, strings.Join(entries, ",")))
}

func (r *Registry) nextBuild() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serial++
	return fmt.Sprintf("%s %d", r.Host, r.serial)
}

// Pinned is Push, and returns the reference that pinner should make of the name.
func (r *Registry) Pinned(name string) string { return r.Image(name) + "@" + r.Push(name).String() }

// PushRaw points path:tag at any content, which is also served by its digest.
func (r *Registry) PushRaw(name string, mediaType types.MediaType, body []byte) digest.Digest {
	path, _, _ := strings.Cut(name, ":")
	d := digest.FromBytes(body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifests[name], r.manifests[path+":"+d.String()] = manifest{mediaType, body}, manifest{mediaType, body}
	return d
}

// Copy points a second path:tag at the manifest of a first.
func (r *Registry) Copy(from, to string) {
	r.mu.Lock()
	m := r.manifests[from]
	r.mu.Unlock()
	r.PushRaw(to, m.mediaType, m.body)
}

// Delete removes path:tag or path@digest, and leaves the other.
func (r *Registry) Delete(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.manifests, strings.Replace(name, "@", ":", 1))
}

// Has reports whether the registry serves a reference that has its host.
func (r *Registry) Has(reference string) bool {
	name, d, isPinned := strings.Cut(strings.TrimPrefix(reference, r.Host+"/"), "@")
	if path, _, _ := strings.Cut(name, ":"); isPinned {
		name = path + ":" + d
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, ok := r.manifests[name]
	return ok
}

// Collect removes the digest of a pinned reference, as a clean-up does.
func (r *Registry) Collect(pinned string) {
	name, d, _ := strings.Cut(strings.TrimPrefix(pinned, r.Host+"/"), "@")
	path, _, _ := strings.Cut(name, ":")
	r.Delete(path + "@" + d)
}

// Intercept replaces the Interceptor; nil removes it.
func (r *Registry) Intercept(i Interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interceptor = i
}

// Counts returns the requests since the last call.
func (r *Registry) Counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := r.counts
	r.counts = Counts{}
	return counts
}

// Expect checks the requests since the last call of it or of Counts.
func (r *Registry) Expect(tb testing.TB, want Counts) {
	tb.Helper()
	if got := r.Counts(); got != want {
		tb.Errorf("the registry got %+v, want %+v", got, want)
	}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if intercept := r.count(req); intercept != nil && intercept(w, req) {
		return
	}
	r.Serve(w, req)
}

// Serve answers as if there were no Interceptor, for one that alters the answer.
func (r *Registry) Serve(w http.ResponseWriter, req *http.Request) {
	answer := httptest.NewRecorder() // so that a client that reads slowly does not hold the lock
	r.answer(answer, req)
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (r *Registry) answer(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if req.URL.Path == tokenPath {
		r.grant(w, req)
		return
	}
	path, reference, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/v2/"), "/manifests/")
	if blobPath, blob, ok := strings.Cut(path, "/blobs/"); ok {
		path, reference = blobPath, blob
	}
	listPath, subject, isList := strings.Cut(path, "/referrers/")
	if isList {
		path = listPath
	}
	if !r.authorize(w, req, path) {
		return
	}
	if isList {
		r.listReferrers(w, req, path, digest.Digest(subject))
		return
	}
	m, ok := r.manifests[path+":"+reference]
	if !ok {
		http.Error(w, `{"errors":[{"code":"MANIFEST_UNKNOWN"}]}`, http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", string(m.mediaType))
	w.Header().Set("Content-Length", strconv.Itoa(len(m.body)))
	w.Header().Set("Docker-Content-Digest", digest.FromBytes(m.body).String())
	_, _ = w.Write(m.body)
}

func (r *Registry) count(req *http.Request) Interceptor {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attached.count(req)
	switch {
	case req.URL.Path == "/v2/":
		r.counts.Pings++
	case req.URL.Path == tokenPath:
		r.counts.Tokens++
	case req.Method == http.MethodHead:
		r.counts.Heads++
	default:
		r.counts.Gets++
	}
	return r.interceptor
}
