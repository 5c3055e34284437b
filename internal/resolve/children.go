package resolve

import (
	"context"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry"
)

const maxIndexes = 4096

// indexRead has the tenant and the logins, so that nobody waits for another's reading or shares its failure.
type indexRead struct {
	ref    image.Ref
	tenant registry.Tenant
	logins string
}

type indexAnswer struct {
	children image.Children
	problem  *image.Problem
}

// KnownChildren answers from memory, and may have been read with other logins than the caller's.
func (r *Resolver) KnownChildren(pinned image.Ref) image.Children {
	known, _ := r.children.Stale(pinned.WithoutTag())
	return known.Value
}

// Children reads the index at q.Ref, which has a digest, unless its children are known. They never change.
// It tries mirrors and logins as Resolve does.
func (r *Resolver) Children(ctx context.Context, q Query) (image.Children, *image.Problem) {
	q.Ref, q.Platform = q.Ref.WithoutTag(), ""
	if known := r.KnownChildren(q.Ref); known != "" {
		return known, nil
	}
	began, p := time.Now(), r.newPlan(ctx, q, time.Time{})
	key := indexRead{ref: q.Ref, tenant: q.Tenant}
	for _, s := range p {
		for _, login := range s.Logins {
			key.logins += string(login.Fingerprint) + " "
		}
	}
	entry, err := r.indexReads.Load(ctx, key, func(ctx context.Context) (indexAnswer, time.Duration, error) {
		var listed []digest.Digest
		problem := r.follow(ctx, p, q, func(ctx context.Context, s stop, caller registry.Caller, _ Query) (answer Answer) {
			listed, answer.Problem = r.registries.Children(ctx, s.target, caller)
			return answer
		}).Problem
		children := image.ChildrenOf(listed)
		switch {
		case problem != nil && problem.Reason.IsLookupFailure():
			return indexAnswer{problem: problem}, 0, nil
		case problem != nil:
			return indexAnswer{problem: problem}, RefusalTTL, nil //nolint:nilerr // a refusal is an answer, and is cached
		case children.AreFew():
			r.children.Put(q.Ref, children, 0)
		}
		return indexAnswer{children: children}, 0, nil
	})
	if err != nil {
		return "", registry.NoAnswer("registry "+q.Ref.Host(), time.Since(began))
	}
	r.indexReads.RemoveIf(key, func(held cache.Entry[indexAnswer]) bool { return held.Value.problem == nil })
	return entry.Value.children, entry.Value.problem
}
