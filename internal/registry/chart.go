package registry

import (
	"context"
	"io"
	"slices"

	"pinner.dev/pinner/internal/image"
)

const (
	chartLayer   = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	maxChartSize = 32 << 20
)

// Chart returns the archive of the Helm chart that a target names.
func (c *Client) Chart(ctx context.Context, t Target, caller Caller) (archive []byte, problem *image.Problem) {
	problem = c.inSession(ctx, t, caller, func(ctx context.Context, s *session) error {
		body, _, err := s.fetch(ctx, "manifests", t.Reference)
		if err != nil {
			return err
		}
		manifest, _ := ParseDocument(body) // what is malformed has no such layer
		i := slices.IndexFunc(manifest.Layers, func(l Entry) bool { return l.MediaType == chartLayer && l.Digest.Validate() == nil })
		if i < 0 {
			return fail(image.NotFound, "%s in registry %s is no Helm chart", t.name(), t.Host)
		}
		want := manifest.Layers[i].Digest
		resp, err := s.get(ctx, t.resource("blobs", want.String()))
		if err != nil {
			return err
		}
		defer discard(resp)
		if archive, err = io.ReadAll(io.LimitReader(resp.Body, maxChartSize)); err == nil && want.Algorithm().FromBytes(archive) != want {
			return fail(image.Unavailable, "the chart %s is larger than %d MiB, or does not match its digest", t.name(), maxChartSize>>20)
		}
		return err
	})
	return archive, problem
}
