package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source/running"
)

// Export is a lock of what some workloads run. It is fit for use only with no Obstacles.
type Export struct {
	Entries lock.Entries
	// Obstacles are the images whose tag has two digests, or one that is not confirmed.
	Obstacles []Gap
	// LeftOut are the images that have no entry, and the resources that could not be listed.
	LeftOut []Gap
}

// candidate is one container's digest for a tag, and may become the lock's entry.
type candidate struct {
	// place has a Message if there is no digest.
	place    Gap
	tag      image.Ref
	digest   digest.Digest
	priority priority
}

// priority ranks the candidates for a tag. Only the highest count.
type priority uint8

const (
	// unlockable is an image that no entry could apply to.
	unlockable priority = iota
	// idleUnknown is a template's tag, with no pod and no pin.
	idleUnknown
	// idle is the digest that a template with no pod would get.
	idle
	// notStarted is an unpinned pod that runs nothing yet.
	notStarted
	// inUse is a pod that is pinned or has started.
	inUse
)

// Export makes a lock of what the pods run. A workload with no pods adds the digests that
// its template or its present revision's pins hold. Only unpinned pods need a registry.
func (s *Scanner) Export(ctx context.Context, scope Scope) (*Export, error) {
	defer s.Observer.End()
	r, inv, err := s.newRun(scope)
	if err != nil {
		return nil, err
	}
	from := s.lister(r.Scope)
	const consequence = "a workload with no pods may be missing from the lock"
	if err := from.controllers(ctx, inv.addController, consequence); err != nil {
		return nil, err
	}
	if err := from.pins(ctx, inv.addPin, consequence); err != nil {
		return nil, err
	}
	if err := from.pods(ctx, inv.addPod); err != nil {
		return nil, err
	}
	candidates, err := scanEach(ctx, r, inv.sorted(), (*workloadScan).candidates)
	if err != nil {
		return nil, err
	}
	export := &Export{Entries: lock.Entries{}, LeftOut: from.gaps}
	export.choose(slices.Concat(candidates...))
	return export, nil
}

func (e *workloadScan) candidates(ctx context.Context) []candidate {
	var candidates []candidate
	for _, b := range e.podGroups {
		for _, img := range b.images {
			c, ref := e.newCandidate(img, b.read(e.rules, img, e.Judge.Now()).Ref)
			switch {
			case c.place.Message != "":
				candidates = append(candidates, c)
			case ref.IsPinned():
				candidates = append(candidates, c.of(inUse, ref.Digest()))
			default:
				candidates = append(candidates, e.confirm(ctx, c, b)...)
			}
		}
	}
	for _, t := range e.templates {
		if !t.redundant {
			candidates = append(candidates, e.templateEntries(t)...)
		}
	}
	return candidates
}

func (e *workloadScan) templateEntries(t *template) []candidate {
	var candidates []candidate
	for _, img := range t.images {
		c, ref := e.newCandidate(img, image.Ref{})
		d := cmp.Or(ref.Digest(), e.pins.digests[pinKey{e.id.Namespace, t.revision, c.tag.String()}])
		switch {
		case e.policy.IsPlaceholder(img.Written):
		case c.place.Message != "":
			candidates = append(candidates, c)
		case d == "":
			candidates = append(candidates, c.without(idleUnknown, "no pod runs the tag and no pin holds it; export while a pod runs, or lock it with pinner lock"))
		default:
			candidates = append(candidates, c.of(idle, d))
		}
	}
	return candidates
}

// newCandidate also returns the image after rewrites. withTag, if set, is the image with
// the tag that it was pinned from.
func (e *workloadScan) newCandidate(img workload.Image, withTag image.Ref) (candidate, image.Ref) {
	written := img.Written
	if withTag.IsPinned() {
		written = withTag.String()
	}
	read := e.rules.Read(written, true, e.Judge.Now())
	c := candidate{place: Gap{Workload: e.id, Container: img.Key(), Image: img.Written}}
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

// confirm checks the nodes' digests with the registry, by the same rules as adoption.
func (e *workloadScan) confirm(ctx context.Context, c candidate, b *podGroup) []candidate {
	const advice = "; replace the pods with pinner running"
	reports := b.reported[c.place.Container]
	switch {
	case b.unidentified[c.place.Container]:
		return []candidate{c.without(inUse, "the pod is not pinned, and its node reports no digest of a repository"+advice)}
	case len(reports) == 0:
		return []candidate{c.without(notStarted, "the pod is not pinned, and has not started; wait for it")}
	}
	builds, whyNot := e.identify(ctx, c.tag, b.podInputs, reports)
	candidates := make([]candidate, len(reports))
	for i, r := range reports {
		switch {
		case whyNot != "":
			candidates[i] = c.without(inUse, fmt.Sprintf("nodes report %s, which cannot be confirmed: %s", r.Digest, whyNot))
		case builds[i].Relation == running.Unknown:
			candidates[i] = c.without(inUse, fmt.Sprintf("nodes report %s, which the registry does not confirm as a whole build of %s%s", r.Digest, c.tag.Name(), advice))
		case builds[i].Relation == running.EarlierPart:
			candidates[i] = c.without(inUse, fmt.Sprintf("nodes report %s, which is one platform's part of an earlier build%s", r.Digest, advice))
		default:
			candidates[i] = c.of(inUse, builds[i].Digest)
		}
	}
	return candidates
}

// identify gives a Build for each report, or says why the registry has not answered.
func (e *workloadScan) identify(ctx context.Context, tag image.Ref, logins *podInputs, reports running.Reports) (builds []running.Build, whyNot string) {
	if e.Offline {
		return nil, "--offline asks no registry"
	}
	if problem := e.rules.CheckRegistry(tag); problem != nil {
		return nil, problem.Error()
	}
	subject := e.subject(logins)
	subject.UseRegistryOnly()
	current := e.Lookups.All(ctx, &subject, []image.Ref{tag})[0]
	problem := current.Problem
	if problem == nil || problem.Reason == image.NotFound {
		builds, problem = e.inspector.Identify(ctx, subject.Query(tag), current, reports)
	}
	if problem != nil {
		return nil, e.explain(tag, problem)
	}
	return builds, ""
}

func (x *Export) choose(candidates []candidate) {
	byTag := map[image.Ref][]candidate{}
	var tags []image.Ref
	for _, c := range candidates {
		if c.priority == unlockable {
			x.LeftOut = addGap(x.LeftOut, c.place)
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
}

func (x *Export) chooseForTag(tag image.Ref, candidates []candidate) {
	highest := slices.MaxFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.priority, b.priority) }).priority
	var digests []digest.Digest
	for _, c := range candidates {
		if c.priority == highest && c.digest != "" && !slices.Contains(digests, c.digest) {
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
				c.place.Message = fmt.Sprintf("a workload with no pods holds %s for %s; the lock has what pods run", c.digest, tag)
				x.LeftOut = addGap(x.LeftOut, c.place)
			}
		case c.priority == idleUnknown:
			x.LeftOut = addGap(x.LeftOut, c.place)
		case c.digest == "":
			x.Obstacles = addGap(x.Obstacles, c.place)
		case len(digests) > 1:
			c.place.Message = fmt.Sprintf("%s has %d digests, and is %s here; finish the rollout, restart the workload, or select with -l", tag, len(digests), c.digest)
			x.Obstacles = addGap(x.Obstacles, c.place)
		}
	}
}

// addGap drops a repeat, which another podGroup of the same workload gives.
func addGap(gaps []Gap, g Gap) []Gap {
	for _, held := range slices.Backward(gaps) {
		if held == g {
			return gaps
		}
		if held.Workload != g.Workload {
			break
		}
	}
	return append(gaps, g)
}
