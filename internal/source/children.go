package source

import (
	"context"
	"time"

	"pinner.dev/pinner/internal/image"
)

// KnownChildren are those of a digest, from the pins of the subject's revision or from memory.
func (s *Subject) KnownChildren(pinned image.Ref) image.Children {
	pins, _ := s.Pins()
	for _, p := range pins {
		if p.Digest == pinned.Digest() && p.Children != "" {
			return p.Children
		}
	}
	return s.service.Resolver.KnownChildren(pinned)
}

// ReadChildren asks the registry, unless they are in memory.
func (s *Subject) ReadChildren(ctx context.Context, pinned image.Ref) (image.Children, *image.Problem) {
	return s.service.Resolver.Children(ctx, s.Query(pinned))
}

// HasRevision reports whether the subject is a pod of a revision.
func (s *Subject) HasRevision() bool { return s.owner.Kind != "" || s.listed != nil }

// noteChildren has a new pin keep those of its digest, if the policy has bans.
func (d *draft) noteChildren(ctx context.Context) {
	if !d.subject.Rules.Policy.HasBans() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Until(d.deadline)/3) // creating the pin matters more
	defer cancel()
	if children, _ := d.subject.ReadChildren(ctx, d.want.Pin(d.object.Spec.Digest)); children.AreFew() {
		d.object.Metadata.Annotations.Children = children
	}
}
