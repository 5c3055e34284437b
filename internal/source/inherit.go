package source

import (
	"cmp"
	"context"
	"fmt"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// notice is an Event that a Commit raises on the pod's owner.
type notice struct {
	reason  event.Reason
	message string
}

// inherit gives the digest that a revision with no pin for a tag is bound to: that of its pin
// under other rewrites, or else that which its unpinned pods run, or its pinned pods name. It gives none if the revision is free
// to take the tag's, and an error if that could not be checked.
func (s *Subject) inherit(ctx context.Context, want Want, r *inventory.Revision) (resolve.Answer, []notice, error) {
	want.Ref, _ = want.Tagged()
	var notices []notice
	if p := pinBeforeRewrite(r.Pins, want); p != nil {
		switch answer := s.service.Resolver.Resolve(ctx, s.Query(want.Pin(p.Digest).WithoutTag())); {
		case answer.Problem == nil:
			return resolve.Answer{Digest: p.Digest, Source: verdict.FromPin, Lock: p.Lock, ResolvedAt: answer.ResolvedAt}, nil, nil
		case answer.Problem.Reason != image.NotFound:
			return resolve.Answer{}, nil, answer.Problem
		}
		notices = append(notices, notice{event.PinNotKept, fmt.Sprintf(
			"the revision runs %s, which %s does not have, so new pods get what the tag names there; copy the digest and delete the new pin, or restart the workload", p.Pinned(), want.Name())})
	}
	var d digest.Digest
	var doubt string
	if reports, isUsed := s.reportsOf(r.Pods, want.Ref); isUsed && s.Rules.Policy.RevisionPins.Adopts() {
		var problem *image.Problem
		if d, doubt, problem = s.agree(ctx, want.Ref, reports); problem != nil {
			return resolve.Answer{}, nil, problem
		}
	}
	if d == "" {
		d = s.namedByPods(ctx, r, want.Ref)
	}
	switch {
	case d != "":
		return resolve.Answer{Digest: d, Source: verdict.Adopted, ResolvedAt: s.service.Now()}, notices, nil
	case doubt != "":
		notices = append(notices, notice{event.NotAdopted, fmt.Sprintf(
			"%s: %s, so new pods get the tag's present digest; restart the workload to have all its pods run one build", want.Ref, doubt)})
	}
	return resolve.Answer{}, notices, nil
}

// namedByPods is the digest that the revision's pinned pods have for a tag, as after a restore or a failed
// write. There is none if they disagree, if the registry has lost it, or if somebody has deleted its pin.
func (s *Subject) namedByPods(ctx context.Context, r *inventory.Revision, tag image.Ref) (d digest.Digest) {
	for _, g := range r.Pods {
		for _, one := range g.Resolved() {
			if one.Tag != tag {
				continue
			} else if d != "" && d != one.Digest {
				return ""
			}
			d = one.Digest
		}
	}
	if inv := s.service.Inventory; d == "" || inv != nil && inv.WasDeleted(r.Revision, tag) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout) // an outage must not keep the revision from its digest
	defer cancel()
	if problem := s.service.Resolver.Resolve(ctx, s.Query(tag.Pin(d).WithoutTag())).Problem; problem != nil && problem.Reason == image.NotFound {
		return ""
	}
	return d
}

// pinBeforeRewrite finds a pin of the same image of the template in another repository.
// A rewrite to another tag asks for another build.
func pinBeforeRewrite(pins pin.Pins, want Want) *pin.Pin {
	original, _ := want.Original.Tagged()
	for _, p := range pins {
		if cmp.Or(p.Original, p.Image.String()) == original.String() && p.Image.Tag() == want.Tag() {
			return p
		}
	}
	return nil
}

// reportsOf gathers what nodes say of a tag, and reports whether any unpinned container has it.
func (s *Subject) reportsOf(pods []*inventory.PodGroup, tag image.Ref) (reports inventory.Reports, isUsed bool) {
	for _, g := range pods {
		for i, img := range g.Images {
			read := s.Rules.Read(img.Written, true, s.service.Now())
			// Under a rewrite to another tag, the pods run a build that is no longer wanted.
			if tagged, _ := read.Ref.Tagged(); img.IsAdoptable() && tagged == tag && read.Original.Tag() == tag.Tag() {
				isUsed = true
				reports.Merge(g.Statuses[i].Reports...)
			}
		}
	}
	return reports, isUsed
}

// agree returns the one build that the reports stand for, or why there is none.
func (s *Subject) agree(ctx context.Context, tag image.Ref, reports inventory.Reports) (d digest.Digest, doubt string, problem *image.Problem) {
	if len(reports) == 0 {
		return "", "no node reports a digest for its unpinned pods", nil
	}
	q := s.Query(tag)
	q.OrStale = false
	current := s.service.Resolver.Resolve(ctx, q)
	if current.Problem != nil && current.Problem.Reason != image.NotFound {
		return "", "", current.Problem
	}
	builds, problem := s.service.Inspector.Identify(ctx, q, current, reports)
	if problem != nil {
		return "", "", problem
	}
	for _, build := range builds {
		switch doubt := build.Doubt(); {
		case doubt != "":
			return "", doubt, nil
		case d != "" && d != build.Digest:
			return "", fmt.Sprintf("its pods run both %s and %s", d, build.Digest), nil
		}
		d = build.Digest
	}
	return d, "", nil
}
