package audit

import (
	"context"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// digestSearch keeps the rows that have a wanted digest, or an index that lists one.
type digestSearch struct {
	wanted []digest.Digest
	// indexes has the children of each index that has been read. Its bytes match its digest, so they
	// answer for every repository. That a digest is a single manifest is only its registry's word.
	indexes cache.Cache[digest.Digest, []digest.Digest]
}

// read tries the sources of each row until one answers.
func (s *digestSearch) read(ctx context.Context, e *workloadScan) {
	for _, row := range e.rows {
		for _, source := range row.sources {
			if _, isRead := s.indexes.Stale(row.Digest); isRead || e.Offline || slices.Contains(s.wanted, row.Digest) {
				break
			}
			if row.problem = s.readIndex(ctx, e, source); row.problem == nil {
				break
			}
		}
	}
}

func (s *digestSearch) readIndex(ctx context.Context, e *workloadScan, source pullSource) *image.Problem {
	ref := source.ref.WithoutTag()
	if e.checkRegistry(ref) != nil {
		return image.Problemf(image.RegistryNotAllowed, "%s is not on the allow-list, so it was not asked; give --allow %[1]s", ref.Name())
	}
	subject := e.subject(source.template, nil)
	children, problem := e.Core.Lookups.Inspector.Children(ctx, subject.Query(ref))
	if problem != nil && problem.Reason == image.NotFound {
		return image.Problemf(image.NotFound, "registry %s no longer has the digest, so its children are unknown", ref.Host())
	} else if len(children) > 0 {
		s.indexes.Put(ref.Digest(), children, answerTTL)
	}
	return e.explain(ref, problem)
}

// keeps reports whether a row is wanted, and notes a gap if that is not known.
func (s *digestSearch) keeps(e *workloadScan, row *imageRow) bool {
	index, isIndex := s.indexes.Stale(row.Digest)
	switch {
	case slices.Contains(s.wanted, row.Digest):
		return true
	case row.unidentified:
		e.addGap(verdict.Finding{Container: row.Container, Image: row.Image, Reason: image.NotPinned,
			Message: "the pod is not pinned, and its node reports no digest of a repository; inspect the image on the node"})
	case isIndex:
		row.Children = slices.DeleteFunc(slices.Clone(s.wanted), func(d digest.Digest) bool { return !slices.Contains(index.Value, d) })
	case row.problem != nil:
		e.gaps = append(e.gaps, verdict.Finding{Workload: row.Workload, Container: row.Container, Image: row.Image + "@" + row.Digest.String(), Reason: row.problem.Reason, Message: row.problem.Error()})
	}
	return len(row.Children) > 0
}
