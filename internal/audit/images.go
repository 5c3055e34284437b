package audit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/verdict"
)

// ImageList is the images of a cluster. Its JSON names are public.
type ImageList struct {
	Scope Scope `json:"-"`
	// Digests are those that were asked for; none means every image.
	Digests []digest.Digest `json:"-"`
	// HasFound is set if packages or vulnerabilities were asked for.
	HasFound bool `json:"-"`
	// Images are in the order of workload, container, image and digest.
	Images    []ImageUse        `json:"images"`
	Unchecked []verdict.Finding `json:"unchecked"`
}

// ImageUse is one digest in one container of a workload.
type ImageUse struct {
	verdict.Workload
	// Container is a container's name or volume/NAME. It is empty for a pin that
	// its revision's template does not account for, such as an injected sidecar's.
	Container string `json:"container"`
	// Image is host/path:tag, or host/path if no tag is known. A malformed
	// reference is given as written.
	Image string `json:"image"`
	// Digest is empty if neither the pod nor its node names one.
	Digest digest.Digest `json:"digest"`
	// Pods is 0 if only a pin or a template holds the digest, or a template's tag names it.
	Pods int `json:"pods"`
	// Revisions are those that hold the digest, as Kind/name.
	Revisions []string `json:"revisions,omitzero"`
	// Children are the digests that were asked for and that this index lists.
	Children []digest.Digest `json:"children,omitzero"`
	// Found are the packages or vulnerabilities that were asked for and that it has.
	Found []string `json:"found,omitzero"`
}

// Images lists what pods run, and the digests that a new pod or a rollback would
// use. Given digests, it keeps the images that have one, or an index that lists one.
// Given a query, it keeps those that have what that asks for. It fails if it cannot list pods. What else it cannot read is Unchecked in the list.
func (s *Scanner) Images(ctx context.Context, scope Scope, digests []digest.Digest, query ContentQuery) (*ImageList, error) {
	defer s.Observer.End()
	needs := controllerLosses("their templates are not listed, and pods and pins may appear under another owner")
	needs[inventory.Pins], needs[inventory.Locks] = "the digests that a rollback would use are not listed", ""
	r, err := s.read(ctx, scope, needs)
	if err != nil {
		return nil, err
	}
	scans := r.workloads(func(*workloadScan) bool { return true })
	search := &digestSearch{wanted: digests, indexes: cache.New[digest.Digest, []digest.Digest](math.MaxInt32, s.Core.Judge.Now)}
	inside := &contentSearch{query, cache.New[string, contents](math.MaxInt32, s.Core.Judge.Now), make(chan struct{}, maxContentReads)}
	err = r.each(ctx, scans, func(e *workloadScan, ctx context.Context) {
		if e.listImages(); len(digests) > 0 {
			e.addIdleTags(ctx)
			search.read(ctx, e)
		} else if query.IsSet() {
			e.addIdleTags(ctx)
			inside.read(ctx, e)
		}
	})
	list := &ImageList{Scope: scope, Digests: digests, HasFound: query.IsSet(), Unchecked: r.unread}
	for _, e := range scans {
		slices.SortFunc(e.rows, func(a, b *imageRow) int {
			return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Image, b.Image), cmp.Compare(a.Digest, b.Digest))
		})
		for _, row := range e.rows {
			if slices.Sort(row.Revisions); (len(digests) == 0 || search.keeps(e, row)) && (!query.IsSet() || inside.keeps(e, row)) {
				list.Images = append(list.Images, row.ImageUse)
			}
		}
		list.Unchecked = append(list.Unchecked, e.gaps...)
	}
	return list, err
}
