package registry

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	legacy "github.com/goccy/go-json"
	"github.com/goccy/go-json/v2"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"pinner.dev/pinner/internal/image"
)

// The limits on what is read of one image's platforms.
const (
	MaxPlatforms = 32
	// MaxBuildText bounds the labels, annotations and layers of all of them together.
	MaxBuildText = 512 << 10
)

// Entry is a manifest that an index lists, or a layer.
type Entry struct {
	MediaType    string            `json:"mediaType"`
	ArtifactType string            `json:"artifactType"`
	Digest       digest.Digest     `json:"digest"`
	Size         int64             `json:"size"`
	Annotations  map[string]string `json:"annotations"`
	Platform     *platform         `json:"platform"`
}

type platform struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
}

func (p platform) String() string { return strings.Trim(p.OS+"/"+p.Architecture, "/") }

// IsRunnable is false for what BuildKit attaches to an index, which no node picks.
func (e Entry) IsRunnable() bool {
	return e.Platform == nil || e.Platform.String() != "unknown/unknown"
}

// Document is an index or a manifest.
type Document struct {
	ArtifactType string  `json:"artifactType"`
	Manifests    []Entry `json:"manifests"`
	Config       struct {
		MediaType types.MediaType `json:"mediaType"`
		Digest    digest.Digest   `json:"digest"`
	} `json:"config"`
	Layers      []Entry           `json:"layers"`
	Subject     *Entry            `json:"subject"`
	Annotations map[string]string `json:"annotations"`
}

// IsAttestation reports whether a manifest has one of the two shapes in which BuildKit writes its statements.
func (d Document) IsAttestation() bool {
	return (d.Subject == nil || d.ArtifactType == "application/vnd.docker.attestation.manifest.v1+json") &&
		!slices.ContainsFunc(d.Layers, func(layer Entry) bool { return layer.MediaType != "application/vnd.in-toto+json" })
}

// ParseDocument matches names in any letter case, as runtimes do, and refuses one that is given twice.
// So it cannot see other content than they. It also refuses what is both an index and a manifest.
func ParseDocument(body []byte) (d Document, ok bool) {
	return d, decodeAsRuntimes(body, &d) && (d.Manifests == nil || d.Layers == nil && d.Config.Digest == "")
}

var keysAsRuntimes = json.JoinOptions(json.MatchCaseInsensitiveNames(true), legacy.MatchCaseSensitiveDelimiter(true))

func decodeAsRuntimes[T any](body []byte, into *T) bool {
	const maxItems = 1 << 16 // "{}," takes many times its size once decoded
	return bytes.Count(body, []byte(",")) <= maxItems && json.Unmarshal(body, into, keysAsRuntimes) == nil
}

// Builds reads the manifest and the config of each platform of the digest in t.Reference.
func (c *Client) Builds(ctx context.Context, t Target, caller Caller) (builds []*image.Build, problem *image.Problem) {
	problem = c.readContent(ctx, t, caller, func(ctx context.Context, of content) (err error) {
		r := &buildReader{content: of}
		builds, err = r.read(ctx, Entry{Digest: digest.Digest(t.Reference)}, nil)
		return err
	})
	return builds, problem
}

type buildReader struct {
	content
	manifests, text atomic.Int64
}

func (r *buildReader) refuse(why string, args ...any) error {
	return fail(image.RuleFailed, "the image cannot be checked, since it "+why, args...)
}

func (r *buildReader) read(ctx context.Context, e Entry, inherited map[string]string) ([]*image.Build, error) {
	if !isDigest(string(e.Digest)) {
		return nil, r.refuse("has a malformed index")
	} else if r.manifests.Add(1) > MaxPlatforms+1 {
		return nil, r.refuse("has more than %d platforms", MaxPlatforms)
	}
	mediaType, body, err := r.manifest(ctx, e.Digest)
	if err != nil {
		return nil, err
	}
	document, ok := ParseDocument(body)
	if !ok {
		return nil, r.refuse("has a malformed manifest")
	}
	b := &image.Build{Annotations: map[string]string{}}
	maps.Copy(b.Annotations, inherited)
	maps.Copy(b.Annotations, document.Annotations)
	if mediaType.IsIndex() {
		return r.readAll(ctx, document.Manifests, b.Annotations)
	}
	for _, layer := range document.Layers {
		b.Size += max(layer.Size, 0)
	}
	if document.Config.MediaType.IsConfig() && isDigest(string(document.Config.Digest)) {
		_, body, err = r.once(ctx, "config "+string(document.Config.Digest), func(s *session) (types.MediaType, []byte, error) {
			config, _, err := s.fetch(ctx, "blobs", string(document.Config.Digest))
			return "", config, err
		})
		if err != nil {
			return nil, err
		} else if !readConfig(body, b) {
			return nil, r.refuse("has a malformed config")
		}
	}
	if e.Platform != nil { // that is what a node picks by
		b.Platform = e.Platform.String()
	}
	if r.text.Add(int64(len(fmt.Sprint(*b)))) > MaxBuildText {
		return nil, r.refuse("has more than %d KiB of labels, annotations and layer digests", MaxBuildText>>10)
	}
	return []*image.Build{b}, nil
}

func (r *buildReader) readAll(ctx context.Context, entries []Entry, annotations map[string]string) ([]*image.Build, error) {
	if entries = slices.DeleteFunc(entries, func(e Entry) bool { return !e.IsRunnable() }); len(entries) == 0 {
		return nil, r.refuse("has no platform")
	}
	var group errgroup.Group
	group.SetLimit(4)
	builds := make([][]*image.Build, len(entries))
	for i, e := range entries[:min(len(entries), MaxPlatforms+1)] {
		group.Go(func() (err error) {
			builds[i], err = r.read(ctx, e, annotations)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(builds...), err
}

func readConfig(body []byte, b *image.Build) bool {
	var config struct {
		OS           string `json:"os"`
		Architecture string `json:"architecture"`
		Created      string `json:"created"`
		Config       struct {
			User   string
			Labels map[string]string
		} `json:"config"`
		RootFS struct {
			DiffIDs []string `json:"diff_ids"`
		} `json:"rootfs"`
	}
	ok := decodeAsRuntimes(body, &config)
	b.Platform, b.User, b.Labels, b.Layers = platform{config.OS, config.Architecture}.String(), config.Config.User, config.Config.Labels, config.RootFS.DiffIDs
	b.Created, _ = time.Parse(time.RFC3339, config.Created)
	return ok
}
