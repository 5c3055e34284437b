package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/util/sets"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

var keepTagForm = regexp.MustCompile(`^pinner-keep-[0-9a-f]{64}$`)

// keepTag cuts a longer hash to fit a tag.
func keepTag(d digest.Digest) string { return "pinner-keep-" + d.Encoded()[:64] }

// KeepOptions say what Keep does.
type KeepOptions struct {
	// Images is empty for all.
	Images        image.Patterns
	Prune, DryRun bool
}

// KeepReport is the result of Keep. Its JSON names are public.
type KeepReport struct {
	// Tags are in the order of their repositories and names.
	Tags      []KeptTag         `json:"tags"`
	Unchecked []verdict.Finding `json:"unchecked"`
}

// KeptTag is one tag, and what became of it.
type KeptTag struct {
	// Image is host/path:tag, or host/path if the repository's tags could not be listed.
	Image  string     `json:"image"`
	Result KeepResult `json:"result"`
	// Reason and Message are set for KeepFailed and KeepLeft.
	Reason  image.Reason `json:"reason,omitzero"`
	Message string       `json:"message,omitzero"`
}

// KeepResult is what became of a tag, or would in a dry run.
type KeepResult string

// The results.
const (
	KeepPresent KeepResult = "present"
	KeepTagged  KeepResult = "tagged"
	KeepPruned  KeepResult = "pruned"
	// KeepLeft is a tag that nothing needs, and that the registry has not deleted.
	KeepLeft KeepResult = "left"
	// KeepFailed is a digest that is needed, and has no tag.
	KeepFailed KeepResult = "failed"
)

// Keep gives a tag to each digest that a pod, a template, a pin or a lock names, and to its
// children, so that a registry's clean-up spares them. It uses only the caller's own logins.
func (s *Scanner) Keep(ctx context.Context, scope Scope, o KeepOptions) (*KeepReport, error) {
	defer s.Observer.End()
	needs := controllerLosses("the digests in their templates are not kept")
	needs[inventory.Rollouts], needs[inventory.Pins], needs[inventory.Locks] = "", "the digests that a rollback would use are not kept", "their digests are not kept"
	r, err := s.read(ctx, scope, needs)
	switch {
	case err != nil:
		return nil, err
	case o.Prune && (scope.Namespace != "" || scope.Selector != "" || scope.Exempt != nil):
		return nil, errors.New("--prune must see every user of a tag, so it takes no -n, -l or --exempt; name the repositories instead")
	case o.Prune && r.unread != nil:
		return nil, errors.New("--prune must see every user of a tag, and " + r.unread[0].Message)
	}
	repositories := slices.Collect(maps.Values(r.neededDigests(o.Images)))
	count := s.Observer.Step("repositories done", len(repositories))
	results := parallel.Map(maxParallel, repositories, func(one *repository) []KeptTag {
		defer count()
		return one.keep(ctx, o.DryRun)
	})
	if o.Prune && ctx.Err() == nil {
		needed := sets.New[string]() // in any repository, since two names may lead to the same one
		for _, one := range repositories {
			maps.Copy(needed, one.needed)
		}
		results = append(results, parallel.Map(maxParallel, repositories, func(one *repository) []KeptTag { return one.prune(ctx, needed, o.DryRun) })...)
	}
	report := &KeepReport{Tags: slices.Concat(results...), Unchecked: r.unread}
	slices.SortFunc(report.Tags, func(a, b KeptTag) int { return cmp.Compare(a.Image, b.Image) })
	return report, context.Cause(ctx)
}

// repository has the digests that are needed of one.
type repository struct {
	*workloadScan
	ref image.Ref
	// isNamed is false for a digest that only a node reports, which need not be in this repository.
	isNamed map[digest.Digest]bool
	// needed has the tags of those and of their children. prunable is nil unless every index has been read.
	needed   sets.Set[string]
	prunable []string
}

func (r *run) neededDigests(wanted image.Patterns) map[string]*repository {
	repositories := map[string]*repository{}
	for _, namespace := range r.namespaces {
		e := &workloadScan{run: r, namespace: namespace, rules: r.policy.For(namespace.Name)}
		add := func(ref image.Ref, d digest.Digest, isNamed bool) {
			if ref.Name() == "" || wanted != nil && !wanted.Match(ref) {
				return
			}
			if held := repositories[ref.Name()]; held == nil {
				repositories[ref.Name()] = &repository{workloadScan: e, ref: ref, isNamed: map[digest.Digest]bool{}, needed: sets.New[string]()}
			} else if held.checkRegistry(ref) != nil { // this namespace may allow it
				held.workloadScan = e
			}
			if held := repositories[ref.Name()]; isNamed || !held.isNamed[d] {
				held.isNamed[d] = isNamed
			}
		}
		for _, w := range namespace.Workloads {
			if r.Selector != "" && !slices.ContainsFunc(slices.Collect(w.AllTemplates()), func(t *inventory.Template) bool { return t.IsSelected }) {
				continue
			}
			for _, use := range w.Uses() {
				add(e.read(use.Pinned.String(), true).Ref, use.Pinned.Digest(), true)
			}
			for _, g := range w.Pods {
				for i, img := range g.Images {
					for _, report := range g.Statuses[i].Reports {
						if img.IsAdoptable() {
							add(policy.AsWritten(img.Written).Ref, report.Digest, false)
						}
					}
				}
			}
		}
		for _, l := range namespace.Locks.All {
			for _, entry := range l.Entries() {
				if r.Selector == "" {
					add(policy.AsWritten(entry.Image).Ref, entry.Digest, true)
				}
			}
		}
	}
	return repositories
}

func (r *repository) query(d digest.Digest) resolve.Query {
	subject := r.Core.Lookups.Node(r.rules)
	subject.Tenant, subject.Freshness = r.look.Tenant, resolve.Freshness{}
	return subject.Query(r.ref.Pin(d).WithoutTag())
}

// outcome gives a tag the result that it was meant to have, unless there is a problem.
func (r *repository) outcome(tag string, meant KeepResult, problem *image.Problem) KeptTag {
	kept := KeptTag{Image: strings.TrimSuffix(r.ref.Name()+":"+tag, ":"), Result: meant}
	if problem = r.explain(r.ref, problem); problem != nil {
		kept.Reason, kept.Message = problem.Reason, problem.Detail
		if kept.Result = KeepFailed; meant == KeepPruned {
			kept.Result = KeepLeft
		}
	}
	return kept
}

func (r *repository) keep(ctx context.Context, isDryRun bool) (tags []KeptTag) {
	resolver, digests := r.Core.Lookups.Resolver, slices.Sorted(maps.Keys(r.isNamed))
	problem := r.checkRegistry(r.ref)
	if problem == nil {
		r.prunable, problem = resolver.Tags(ctx, r.query(digests[0]))
	}
	if problem != nil {
		r.prunable = nil
		return []KeptTag{r.outcome("", KeepFailed, problem)}
	}
	present := sets.New(r.prunable...)
	for _, top := range digests {
		children, problem := resolver.Children(ctx, r.query(top))
		switch {
		case problem == nil:
		case problem.Reason != image.NotFound: // a child's tag would seem unneeded
			r.prunable = nil
			fallthrough
		case r.isNamed[top]:
			tags = append(tags, r.outcome(keepTag(top), KeepFailed, problem))
			continue
		default:
			continue
		}
		for _, d := range append(slices.Collect(children.All()), top) {
			switch tag := keepTag(d); {
			case r.needed.Has(tag):
			case present.Has(tag):
				tags = append(tags, r.outcome(tag, KeepPresent, nil))
			case isDryRun:
				tags = append(tags, r.outcome(tag, KeepTagged, nil))
			default:
				tags = append(tags, r.outcome(tag, KeepTagged, resolver.Tag(ctx, r.query(d), tag)))
			}
			r.needed.Insert(keepTag(d))
		}
	}
	return tags
}

func (r *repository) prune(ctx context.Context, needed sets.Set[string], isDryRun bool) (tags []KeptTag) {
	for _, tag := range r.prunable {
		switch {
		case !keepTagForm.MatchString(tag), needed.Has(tag):
		case isDryRun:
			tags = append(tags, r.outcome(tag, KeepPruned, nil))
		default:
			tags = append(tags, r.outcome(tag, KeepPruned, r.Core.Lookups.Resolver.Untag(ctx, r.query(r.ref.Digest()), tag)))
		}
	}
	return tags
}
