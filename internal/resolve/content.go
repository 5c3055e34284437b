package resolve

import (
	"context"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
)

// read asks each mirror and then the registry, with each login, until one has answered. It caches nothing.
func read[T any](ctx context.Context, r *Resolver, q Query, ask func(context.Context, registry.Target, registry.Caller) (T, *image.Problem)) (found T, _ *image.Problem) {
	answer := r.follow(ctx, r.newPlan(ctx, q, time.Time{}), q, func(ctx context.Context, s stop, caller registry.Caller, _ Query) (answer Answer) {
		found, answer.Problem = ask(ctx, s.target, caller)
		return answer
	})
	return found, answer.Problem
}

// Chart returns the archive of the Helm chart in q.Ref.
func (r *Resolver) Chart(ctx context.Context, q Query) ([]byte, *image.Problem) {
	return read(ctx, r, q, r.registries.Chart)
}

// Builds returns what the digest in q.Ref has for each platform.
func (r *Resolver) Builds(ctx context.Context, q Query) ([]*image.Build, *image.Problem) {
	return read(ctx, r, q, r.registries.Builds)
}

// Index returns the index with the digest in q.Ref, or nothing for a single manifest.
func (r *Resolver) Index(ctx context.Context, q Query) ([]byte, *image.Problem) {
	return read(ctx, r, q, r.registries.Index)
}

// Statements visits the attestation manifest with the digest in q.Ref, and its statements.
func (r *Resolver) Statements(ctx context.Context, q Query, s registry.Search) *image.Problem {
	_, problem := read(ctx, r, q, func(ctx context.Context, t registry.Target, caller registry.Caller) (struct{}, *image.Problem) {
		return struct{}{}, r.registries.Statements(ctx, t, caller, s)
	})
	return problem
}
