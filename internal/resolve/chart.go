package resolve

import (
	"context"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
)

// Chart returns the archive of the Helm chart in q.Ref, from a mirror or its registry.
func (r *Resolver) Chart(ctx context.Context, q Query) (archive []byte, problem *image.Problem) {
	problem = r.follow(ctx, r.newPlan(ctx, q, time.Time{}), q, func(ctx context.Context, s stop, caller registry.Caller, _ Query) (answer Answer) {
		archive, answer.Problem = r.registries.Chart(ctx, s.target, caller)
		return answer
	}).Problem
	return archive, problem
}
