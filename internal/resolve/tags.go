package resolve

import (
	"context"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
)

// Tag gives a tag to the digest in q.Ref.
func (r *Resolver) Tag(ctx context.Context, q Query, tag string) *image.Problem {
	return r.atRegistry(ctx, q, func(t registry.Target, caller registry.Caller) *image.Problem {
		return r.registries.Tag(ctx, t, caller, tag)
	})
}

// Untag deletes a tag from the repository of q.Ref.
func (r *Resolver) Untag(ctx context.Context, q Query, tag string) *image.Problem {
	return r.atRegistry(ctx, q, func(t registry.Target, caller registry.Caller) *image.Problem {
		t.Reference = tag
		return r.registries.Untag(ctx, t, caller)
	})
}

// Tags lists those in the repository of q.Ref.
func (r *Resolver) Tags(ctx context.Context, q Query) (tags []string, problem *image.Problem) {
	problem = r.atRegistry(ctx, q, func(t registry.Target, caller registry.Caller) (problem *image.Problem) {
		tags, problem = r.registries.Tags(ctx, t, caller)
		return problem
	})
	return tags, problem
}

// atRegistry tries each login at the registry itself, and at no mirror.
func (r *Resolver) atRegistry(ctx context.Context, q Query, do func(registry.Target, registry.Caller) *image.Problem) *image.Problem {
	p := r.newPlan(ctx, q, time.Time{})
	if p[len(p)-1].target.Upstream != "" {
		return image.Problemf(image.Unavailable, "the policy reaches %s only through mirrors; give one without mirrorsOnly", q.Ref.Host())
	}
	return r.visit(ctx, p[len(p)-1], registry.Caller{Tenant: q.Tenant}, q, func(_ context.Context, s stop, caller registry.Caller, _ Query) Answer {
		return Answer{Problem: do(s.target, caller)}
	}).Problem
}
