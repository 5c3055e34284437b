package registry

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

var platformSyntax = regexp.MustCompile(`^[a-z0-9]{1,32}/[a-z0-9_]{1,32}(/[a-z0-9.]{1,32})?(:[0-9.]{1,32})?$`)

// ParsePlatform returns the form that Target.Platform takes. Empty stays empty.
func ParsePlatform(typed string) (string, error) {
	platform := strings.ToLower(strings.TrimSpace(typed))
	if platform != "" && !platformSyntax.MatchString(platform) {
		return "", fmt.Errorf("platform %s is not os/architecture[/variant], such as linux/arm64", image.Quote(typed))
	}
	return platform, nil
}

// child picks a platform's manifest from an index. A lone manifest is its own
// child, if it was built for that platform.
func (s *session) child(ctx context.Context, top Manifest, want v1.Platform) (Manifest, error) {
	top, body, err := s.fetchManifest(ctx, string(top.Digest))
	if err != nil {
		return Manifest{}, err
	}
	children, err := s.children(ctx, top, body)
	if err != nil {
		return Manifest{}, err
	}
	var best *v1.Descriptor
	for i, c := range children {
		if c.Platform == nil || !withVariant(*c.Platform).Satisfies(want) {
			continue
		}
		if best == nil || withVariant(*c.Platform).Variant == withVariant(want).Variant {
			best = &children[i]
		}
	}
	if best == nil {
		return Manifest{}, fail(image.NotFound, "registry %s has no %s build of %s; build one, or ask for another platform", s.target.Host, want, s.target.name())
	}
	return Manifest{Digest: digest.Digest(best.Digest.String()), MediaType: best.MediaType}, nil
}

func (s *session) children(ctx context.Context, top Manifest, body []byte) ([]v1.Descriptor, error) {
	malformed := fail(image.Unavailable, "registry %s has a malformed manifest for %s; push it again", s.target.Host, s.target.name())
	if top.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(body))
		if err != nil {
			return nil, malformed
		}
		return index.Manifests, nil
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(body))
	if err != nil {
		return nil, malformed
	}
	if !manifest.Config.MediaType.IsConfig() { // an artifact has no platform
		return nil, nil
	}
	blob, _, err := s.fetch(ctx, "blobs", manifest.Config.Digest.String())
	if err != nil {
		return nil, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(blob))
	if err != nil {
		return nil, malformed
	}
	self := v1.Hash{Algorithm: string(top.Digest.Algorithm()), Hex: top.Digest.Encoded()}
	return []v1.Descriptor{{Digest: self, MediaType: top.MediaType, Platform: config.Platform()}}, nil
}

// withVariant spells out the variant that an architecture has by default.
func withVariant(p v1.Platform) v1.Platform {
	if p.Variant == "" {
		p.Variant = map[string]string{"amd64": "v1", "arm64": "v8", "arm": "v7"}[p.Architecture]
	}
	return p
}
