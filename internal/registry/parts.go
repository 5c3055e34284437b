package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// Index returns the index with the digest in t.Reference. A single manifest gives nothing, and costs only a HEAD.
func (c *Client) Index(ctx context.Context, t Target, caller Caller) (body []byte, problem *image.Problem) {
	problem = c.readContent(ctx, t, caller, func(ctx context.Context, of content) error {
		mediaType, _, err := of.once(ctx, "type", func(s *session) (types.MediaType, []byte, error) {
			top, err := s.identify(ctx, t.Reference)
			return top.MediaType, nil, err
		})
		if err == nil && mediaType.IsIndex() {
			_, body, err = of.manifest(ctx, digest.Digest(t.Reference))
		}
		return err
	})
	return body, problem
}

// Statements visits the attestation manifest with the digest in t.Reference, and then its wanted statements, each as a Part.
// With no subject of its own, it is bound to a platform only by its statements, so the smallest is always visited.
func (c *Client) Statements(ctx context.Context, t Target, caller Caller, s Search) *image.Problem {
	s.Progress = cmp.Or(s.Progress, new(Progress))
	return c.ask(ctx, t, caller, func(ctx context.Context) error {
		f := &finder{client: c, target: t, caller: caller, search: s, sawEnough: func() {}}
		body, ok, err := f.download(ctx, "manifests", digest.Digest(t.Reference), MaxReferrerManifestSize, 0)
		manifest, isValid := ParseDocument(body)
		if !ok || !isValid {
			return err
		}
		s.Visit(Attachment{Format: Part, Content: body})
		slices.SortFunc(manifest.Layers, func(a, b Entry) int { return cmp.Compare(a.Size, b.Size) })
		const maxStatements = 8
		for i, layer := range manifest.Layers[:min(len(manifest.Layers), maxStatements)] {
			isWanted := s.Wants(layer.Annotations["in-toto.io/predicate-type"]) || i == 0 && manifest.Subject == nil
			if isWanted && layer.Digest.Validate() == nil && layer.Size >= 0 && layer.Size <= MaxBlobSize {
				if err := f.visit(ctx, blob{format: Part, digest: layer.Digest, size: layer.Size}, []map[string]string{nil}, ""); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
