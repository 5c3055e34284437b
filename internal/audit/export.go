package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source/running"
	"pinner.dev/pinner/internal/verdict"
)

// Export is a lock of what some workloads run. It is fit for use only with no Obstacles.
type Export struct {
	Entries lock.Entries
	// Obstacles are the images whose tag has two digests, or one that is not confirmed.
	Obstacles []verdict.Finding
	// LeftOut are the images that have no entry, and the resources that could not be listed.
	LeftOut []verdict.Finding
}

// candidate is one container's digest for a tag, and may become the lock's entry.
type candidate struct {
	// place has a Message if there is no digest.
	place    verdict.Finding
	tag      image.Ref
	digest   digest.Digest
	priority priority
}

// priority ranks the candidates for a tag. Only the highest count.
type priority uint8

const (
	// unlockable is an image that no entry could apply to.
	unlockable priority = iota
	// unproven is a template's tag with no pod and no pin, or a digest that no pod has pulled.
	unproven
	// idle is the digest that a template with no pod would get.
	idle
	// notStarted is an unpinned pod that runs nothing yet.
	notStarted
	// inUse is a pod that has started.
	inUse
)

// Export makes a lock of what the pods run. A workload with no pods adds the digests that
// its template or its present revision's pins hold. Only unpinned pods need a registry.
func (s *Scanner) Export(ctx context.Context, scope Scope) (*Export, error) {
	defer s.Observer.End()
	const loss = "a workload with no pods may be missing from the lock"
	needs := controllerLosses(loss)
	needs[inventory.Pins], needs[inventory.ControllerRevisions] = loss, ""
	r, err := s.read(ctx, scope, needs)
	if err != nil {
		return nil, err
	}
	scans := r.workloads((*workloadScan).isActive)
	if err := r.each(ctx, scans, (*workloadScan).findCandidates); err != nil {
		return nil, err
	}
	var candidates []candidate
	for _, e := range scans {
		candidates = append(candidates, e.candidates...)
	}
	export := &Export{Entries: lock.Entries{}, LeftOut: r.unread}
	export.choose(candidates)
	return export, nil
}

func (e *workloadScan) findCandidates(ctx context.Context) {
	for _, g := range e.groups {
		for i, img := range containers(g) {
			switch c, ref := e.newCandidate(img, e.readRunning(g, img).Ref); {
			case c.place.Message != "":
				e.propose(c)
			case !ref.IsPinned():
				e.confirm(ctx, c, g, g.Statuses[i])
			case g.Statuses[i].Started == 0:
				e.propose(c.neverPulled(ref.Digest()))
			default:
				e.propose(c.of(inUse, ref.Digest()))
			}
		}
	}
	for _, r := range e.idleTemplates() {
		for _, img := range r.Template.Images {
			c, ref := e.newCandidate(img, image.Ref{})
			if p := r.Pins.Find(ref); p != nil && !ref.IsPinned() {
				ref = p.Pinned()
			}
			switch {
			case e.policy.IsPlaceholder(img.Written):
			case c.place.Message != "":
				e.propose(c)
			case !ref.IsPinned():
				e.propose(c.without(unproven, "no pod runs the tag and no pin holds it; export while a pod runs, or lock it with pinner lock"))
			case r.IsUnused || e.pods > 0: // a rollout that has not got as far as a pod
				e.propose(c.neverPulled(ref.Digest()))
			default:
				e.propose(c.of(idle, ref.Digest()))
			}
		}
	}
}

func (e *workloadScan) propose(c candidate) { e.candidates = append(e.candidates, c) }

// newCandidate also returns the image after rewrites. withTag, if set, is the image with
// the tag that it was pinned from.
func (e *workloadScan) newCandidate(img workload.Image, withTag image.Ref) (candidate, image.Ref) {
	written := img.Written
	if withTag.IsPinned() {
		written = withTag.String()
	}
	read := e.read(written, true)
	c := candidate{place: verdict.Finding{Workload: e.Workload.Workload, Container: img.Key(), Image: img.Written}}
	tag, hasTag := read.Ref.Tagged()
	switch {
	case read.Malformed != nil:
		c.place.Message = "the reference is malformed"
	case isSkipped(read) || e.policy.IsPlaceholder(img.Written):
		c.place.Message = "the policy skips the image"
	case !hasTag:
		c.place.Message = "the image has no tag, and a lock lists tags"
	default:
		c.tag = tag
	}
	return c, read.Ref
}

func (c candidate) of(w priority, d digest.Digest) candidate {
	c.priority, c.digest = w, d
	return c
}

func (c candidate) without(w priority, why string) candidate {
	c.priority, c.place.Message = w, why
	return c
}

func (c candidate) neverPulled(d digest.Digest) candidate {
	return c.of(unproven, d).without(unproven, fmt.Sprintf("no pod has pulled %s for %s; export once one runs it", d, c.tag))
}

// confirm checks the nodes' digests with the registry, by the same rules as adoption.
func (e *workloadScan) confirm(ctx context.Context, c candidate, g *inventory.PodGroup, status inventory.Status) {
	const advice = "; replace the pods with pinner running"
	switch {
	case status.Started > status.Reported():
		e.propose(c.without(inUse, "the pod is not pinned, and its node reports no digest of a repository"+advice))
		return
	case status.Started == 0:
		e.propose(c.without(notStarted, "the pod is not pinned, and has not started; wait for it"))
		return
	}
	var builds []running.Build
	whyNot := errors.New("--offline asks no registry")
	if !e.Offline {
		current := e.resolve(ctx, &g.Template, c.tag)
		problem := current.Problem
		if isAnswer(current) {
			builds, problem = e.identify(ctx, &containerImage{ref: c.tag, template: &g.Template, reported: status.Reports}, current)
		}
		if whyNot = nil; problem != nil {
			whyNot = problem
		}
	}
	for i, r := range status.Reports {
		switch {
		case whyNot != nil:
			e.propose(c.without(inUse, fmt.Sprintf("nodes report %s, which cannot be confirmed: %v", r.Digest, whyNot)))
		case builds[i].Doubt() != "":
			e.propose(c.without(inUse, builds[i].Doubt()+advice))
		default:
			e.propose(c.of(inUse, builds[i].Digest))
		}
	}
}

func (x *Export) choose(candidates []candidate) {
	byTag := map[image.Ref][]candidate{}
	var tags []image.Ref
	for _, c := range candidates {
		if c.priority == unlockable {
			x.LeftOut = append(x.LeftOut, c.place)
			continue
		}
		if byTag[c.tag] == nil {
			tags = append(tags, c.tag)
		}
		byTag[c.tag] = append(byTag[c.tag], c)
	}
	for _, tag := range tags {
		x.chooseForTag(tag, byTag[tag])
	}
	// Several groups of one workload's pods give the same gap.
	keyOf := func(g verdict.Finding) [4]string {
		return [4]string{g.Workload.String(), g.Container, g.Image, g.Message}
	}
	x.LeftOut, x.Obstacles = formats.DistinctBy(x.LeftOut, keyOf), formats.DistinctBy(x.Obstacles, keyOf)
}

func (x *Export) chooseForTag(tag image.Ref, candidates []candidate) {
	highest := slices.MaxFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.priority, b.priority) }).priority
	var digests []digest.Digest
	for _, c := range candidates {
		if c.priority == highest && highest != unproven && c.digest != "" && !slices.Contains(digests, c.digest) {
			digests = append(digests, c.digest)
		}
	}
	if len(digests) == 1 {
		x.Entries[tag] = digests[0]
	}
	for _, c := range candidates {
		switch {
		case c.priority < highest:
			if c.digest != "" && !slices.Contains(digests, c.digest) {
				c.place.Message = cmp.Or(c.place.Message, fmt.Sprintf("a workload with no pods holds %s for %s; the lock has what pods run", c.digest, tag))
				x.LeftOut = append(x.LeftOut, c.place)
			}
		case c.priority == unproven:
			x.LeftOut = append(x.LeftOut, c.place)
		case c.digest == "":
			x.Obstacles = append(x.Obstacles, c.place)
		case len(digests) > 1:
			c.place.Message = fmt.Sprintf("%s has %d digests, and is %s here; finish the rollout, restart the workload, or select with -l", tag, len(digests), c.digest)
			x.Obstacles = append(x.Obstacles, c.place)
		}
	}
}
