package registry

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unique"

	json "github.com/goccy/go-json/v2"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// MaxManifestSize is above what containerd accepts.
const MaxManifestSize = 5 << 20

// accept lists what nodes accept. Without the list types, a registry silently
// answers with the linux/amd64 child.
const accept = string(types.DockerManifestSchema2 + ", " + types.DockerManifestList + ", " +
	types.OCIManifestSchema1 + ", " + types.OCIImageIndex)

func isDigest(reference string) bool { return strings.Contains(reference, ":") }

func isManifestType(t types.MediaType) bool { return t.IsImage() || t.IsIndex() }

// identify uses HEAD, which Docker Hub does not count as a pull, and GET only
// where HEAD is refused or says too little.
func (s *session) identify(ctx context.Context, reference string) (Manifest, error) {
	resp, err := s.request(ctx, http.MethodHead, s.target.resource("manifests", reference))
	if err != nil {
		return Manifest{}, err
	}
	discard(resp)
	claimed := Manifest{Digest: digest.Digest(resp.Header.Get("Docker-Content-Digest")), MediaType: contentType(resp)}
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		return Manifest{}, &statusError{status: resp.StatusCode}
	case resp.StatusCode != http.StatusOK, !isManifestType(claimed.MediaType):
	case isDigest(reference) && claimed.Digest == digest.Digest(reference):
		return claimed, nil
	case !isDigest(reference) && claimed.Digest.Validate() == nil:
		return claimed, nil
	}
	manifest, _, err := s.fetchManifest(ctx, reference)
	return manifest, err
}

// confirm checks that the digest, which is all that a node will ask for, exists.
// A lazy cache stores a manifest only when it is fetched by tag, so that is tried too.
func (s *session) confirm(ctx context.Context, d digest.Digest) error {
	if isDigest(s.target.Reference) {
		return nil
	}
	_, err := s.identify(ctx, string(d))
	if !hasStatus(err, http.StatusNotFound) {
		return err
	}
	if _, _, err := s.fetchManifest(ctx, s.target.Reference); err != nil {
		return err
	}
	_, err = s.identify(ctx, string(d))
	if hasStatus(err, http.StatusNotFound) {
		return fail(image.NotFound, "registry %s maps %s to %s but does not serve that digest (confirmDigest); push the image again, or repair the proxy cache",
			s.target.Host, s.target.name(), d)
	}
	return err
}

func (s *session) fetchManifest(ctx context.Context, reference string) (Manifest, []byte, error) {
	body, declared, err := s.fetch(ctx, "manifests", reference)
	if err != nil {
		return Manifest{}, nil, err
	}
	mediaType, err := s.recognise(body, declared)
	if isDigest(reference) {
		return Manifest{Digest: digest.Digest(reference), MediaType: mediaType}, body, err
	}
	return Manifest{Digest: digest.FromBytes(body), MediaType: mediaType}, body, err
}

// recognise returns the media type of a real manifest. Any 200 has a hash, a
// login page too.
func (s *session) recognise(body []byte, declared types.MediaType) (types.MediaType, error) {
	var shape struct {
		SchemaVersion int             `json:"schemaVersion"`
		MediaType     types.MediaType `json:"mediaType"`
		Config        *struct{}       `json:"config"`
		Manifests     *[]struct{}     `json:"manifests"`
	}
	err := json.Unmarshal(body, &shape)
	switch {
	case err != nil && (declared == "text/html" || isHTML(body)):
		return "", htmlPage(s.target)
	case err == nil && shape.SchemaVersion == 1:
		return "", fail(image.NotFound, "registry %s has %s only as a schema 1 manifest, which current runtimes cannot pull; push it again with a current tool", s.target.Host, s.target.name())
	case err != nil, shape.SchemaVersion != 2, shape.Config == nil && shape.Manifests == nil:
		return "", noManifest(s.target)
	case isManifestType(shape.MediaType):
		return shape.MediaType, nil
	case isManifestType(declared):
		return declared, nil
	case shape.Manifests != nil:
		return types.OCIImageIndex, nil
	}
	return types.OCIManifestSchema1, nil
}

func isHTML(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("<"))
}

func noManifest(t Target) error {
	return fail(image.Unavailable, "registry %s answered with something that is not a manifest; check the host and any proxy in front of it", t.Host)
}

func htmlPage(t Target) error {
	return fail(image.Unavailable, "registry %s answered with an HTML page, not a manifest; check the host, and any proxy or login portal in front of it", t.Host)
}

// fetch gets a manifest or a blob, and verifies one that is named by its digest.
func (s *session) fetch(ctx context.Context, resource, reference string) ([]byte, types.MediaType, error) {
	want := digest.Digest(reference)
	if isDigest(reference) && want.Validate() != nil {
		return nil, "", fail(image.Unavailable, "registry %s names a malformed digest; push the image again", s.target.Host)
	}
	resp, err := s.get(ctx, s.target.resource(resource, reference))
	if err != nil {
		return nil, "", err
	}
	defer discard(resp)
	var limit int64 = MaxManifestSize
	if s.isForRule {
		limit = MaxContentSize
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	switch {
	case err != nil:
		return nil, "", err
	case s.isForRule && len(body) > MaxContentSize:
		return nil, "", fail(image.RuleFailed, "the image cannot be checked, since a manifest or a config has more than %d MiB", MaxContentSize>>20)
	case len(body) > MaxManifestSize:
		return nil, "", fail(image.Unavailable, "registry %s answered with more than %d MiB, which no node accepts as a manifest; check the image", s.target.Host, MaxManifestSize>>20)
	case isDigest(reference) && want.Algorithm().FromBytes(body) != want:
		return nil, "", fail(image.Unavailable, "registry %s sent content that does not match %s; check any proxy in front of it", s.target.Host, want)
	}
	return body, contentType(resp), nil
}

// get makes an error of any status but 200.
func (s *session) get(ctx context.Context, u *url.URL) (*http.Response, error) {
	resp, err := s.request(ctx, http.MethodGet, u)
	if err == nil && resp.StatusCode != http.StatusOK {
		defer discard(resp)
		return nil, statusErrorOf(resp)
	}
	return resp, err
}

func (s *session) request(ctx context.Context, method string, u *url.URL) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", accept)
	return (&http.Client{Transport: s, CheckRedirect: limitRedirects}).Do(req)
}

func contentType(resp *http.Response) types.MediaType {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return unique.Make(types.MediaType(mediaType)).Value() // every cached answer has one of a few
}
