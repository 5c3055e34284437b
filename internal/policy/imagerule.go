package policy

import (
	"context"
	"errors"
	"slices"
	"time"

	"cel.dev/cel-go/cel"

	"pinner.dev/pinner/internal/image"
)

// ImageRulesKey holds the ImageRules.
const ImageRulesKey Key = "imageRules"

// ImageRule is a condition on what an image's manifests and configs say. It must hold for every platform.
type ImageRule struct {
	Scope
	Condition *ImageCondition `json:"condition"`
	// Message tells an image's author what to change.
	Message string `json:"message,omitzero"`
}

func (r *ImageRule) check() error {
	if r.Condition == nil {
		return errors.New("condition is missing")
	}
	return nil
}

// HasImageRule reports whether one covers ref in this namespace.
func (r *Rules) HasImageRule(ref image.Ref) bool {
	return slices.ContainsFunc(r.Policy.Scoped(ImageRulesKey), func(rule *ScopedRule) bool { return r.Covers(rule, ref) })
}

// ImageCondition is a CEL expression on one platform of an image.
type ImageCondition struct{ expression }

var imageEnvironment = environmentOf(
	cel.Variable("image.user", cel.StringType), cel.Variable("image.platform", cel.StringType),
	cel.Variable("image.created", cel.TimestampType), cel.Variable("image.size", cel.IntType),
	cel.Variable("image.labels", cel.MapType(cel.StringType, cel.StringType)), cel.Variable("image.annotations", cel.MapType(cel.StringType, cel.StringType)),
	cel.Variable("image.platforms", cel.ListType(cel.StringType)), cel.Variable("image.layers", cel.ListType(cel.StringType)),
)

// UnmarshalText compiles the expression.
func (c *ImageCondition) UnmarshalText(text []byte) error {
	return c.compile(text, imageEnvironment, "now, and image.user, .labels, .annotations, .created, .size, .layers, .platform and .platforms")
}

// UsesNow reports whether its answer for one image can change.
func (c *ImageCondition) UsesNow() bool { return slices.Contains(c.variables, nowVariable) }

// Holds evaluates the condition on one of an image's builds.
func (c *ImageCondition) Holds(ctx context.Context, b *image.Build, platforms []string, now time.Time) (bool, error) {
	return c.holds(ctx, map[string]any{
		"image.user": b.User, "image.platform": b.Platform, "image.created": b.Created, "image.size": b.Size, "image.labels": b.Labels,
		"image.annotations": b.Annotations, "image.platforms": platforms, "image.layers": b.Layers, nowVariable: now,
	})
}
