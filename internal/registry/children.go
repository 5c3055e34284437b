package registry

import (
	"context"
	"slices"

	json "github.com/goccy/go-json/v2"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// maxIndexes bounds the indexes that are read for one target, nested ones included.
const maxIndexes = 16

// Children returns the digests that a target's index lists, at any depth. They
// come from content that matches its digest. A single manifest has none, and
// costs only a HEAD, so an empty answer is the registry's word alone.
func (c *Client) Children(ctx context.Context, t Target, caller Caller) (children []digest.Digest, problem *image.Problem) {
	problem = c.inSession(ctx, t, caller, func(ctx context.Context, s *session) error {
		top, err := s.identify(ctx, t.Reference)
		if err != nil || !top.MediaType.IsIndex() {
			return err
		}
		children, err = s.descendants(ctx, top.Digest)
		return err
	})
	return children, problem
}

func (s *session) descendants(ctx context.Context, top digest.Digest) ([]digest.Digest, error) {
	var found []digest.Digest
	indexes := []digest.Digest{top}
	for i := 0; i < len(indexes); i++ {
		_, body, err := s.fetchManifest(ctx, string(indexes[i]))
		if err != nil {
			return nil, err
		}
		var index struct {
			Manifests []struct {
				MediaType types.MediaType `json:"mediaType"`
				Digest    digest.Digest   `json:"digest"`
			} `json:"manifests"`
		}
		malformed := fail(image.Unavailable, "registry %s has a malformed index for %s; push it again", s.target.Host, s.target.name())
		if json.Unmarshal(body, &index, keysAsRuntimes) != nil {
			return nil, malformed
		}
		for _, child := range index.Manifests {
			if child.Digest.Validate() != nil {
				return nil, malformed
			}
			found = append(found, child.Digest)
			if child.MediaType.IsIndex() && !slices.Contains(indexes, child.Digest) {
				indexes = append(indexes, child.Digest)
			}
			if len(indexes) > maxIndexes {
				return nil, fail(image.Unavailable, "registry %s has more than %d nested indexes in %s; check the image", s.target.Host, maxIndexes, s.target.name())
			}
		}
	}
	return found, nil
}
