package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/image"
)

// ImageList is the images of a cluster. Its JSON names are public.
type ImageList struct {
	Scope Scope `json:"-"`
	// Digests are those that were asked for; none means every image.
	Digests []digest.Digest `json:"-"`
	// Images are in the order of workload, container, image and digest.
	Images    []ImageUse `json:"images"`
	Unchecked []Gap      `json:"unchecked"`
}

// ImageUse is one digest in one container of a workload.
type ImageUse struct {
	ID
	// Container is a container's name or volume/NAME. It is empty for a pin that
	// its revision's template does not account for, such as an injected sidecar's.
	Container string `json:"container"`
	// Image is host/path:tag, or host/path if no tag is known. A malformed
	// reference is given as written.
	Image string `json:"image"`
	// Digest is empty if neither the pod nor its node names one.
	Digest digest.Digest `json:"digest"`
	// Pods is 0 if only a pin or a template holds the digest.
	Pods int `json:"pods"`
	// Revisions are those that hold the digest, as Kind/name.
	Revisions []string `json:"revisions,omitzero"`
	// Children are the digests that were asked for and that this index lists.
	Children []digest.Digest `json:"children,omitzero"`
}

// Images lists what pods run, and the digests that a new pod or a rollback would
// use. Given digests, it keeps the images that have one, or an index that lists one.
// It fails if it cannot list pods. What else it cannot read is a Gap in the list.
func (s *Scanner) Images(ctx context.Context, scope Scope, digests []digest.Digest) (*ImageList, error) {
	defer s.Observer.End()
	selector, err := labels.Parse(scope.Selector)
	if err != nil {
		return nil, fmt.Errorf("the selector %s: %w", image.Quote(scope.Selector), err)
	}
	c := newImageTable(&scope, selector, cmp.Or(s.Policy, DefaultPolicy()), s.Core.Judge.Now())
	from := s.lister(&scope)
	if err := c.read(ctx, from); err != nil {
		return nil, err
	}
	list := &ImageList{Scope: scope, Digests: digests, Unchecked: from.gaps}
	rows := c.sorted()
	if len(digests) > 0 {
		search := &digestSearch{scanner: s, policy: c.policy, offline: scope.Offline, wanted: digests}
		if rows, err = search.filter(ctx, rows); err != nil {
			return nil, err
		}
		list.Unchecked = append(list.Unchecked, search.gaps...)
	}
	for _, row := range rows {
		slices.Sort(row.Revisions)
		list.Images = append(list.Images, row.ImageUse)
	}
	return list, nil
}
