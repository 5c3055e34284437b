package audit

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// losses say what a command lacks if the caller may not list a collection. One that has no
// entry is not read, and one whose entry is empty is no loss worth naming.
type losses map[inventory.Collection]string

func controllerLosses(loss string) losses {
	all := losses{inventory.Pods: ""}
	for _, c := range inventory.Controllers() {
		all[c] = loss
	}
	return all
}

// read takes a snapshot of each namespace in the scope. It fails if it cannot list pods.
func (s *Scanner) read(ctx context.Context, scope Scope, needs losses) (*run, error) {
	selector, err := labels.Parse(scope.Selector)
	if err != nil {
		return nil, fmt.Errorf("the selector %s: %w", image.Quote(scope.Selector), err)
	}
	inv := inventory.New(inventory.Options{Cluster: s.Cluster, Namespace: scope.Namespace, Selector: selector, Log: slog.New(slog.DiscardHandler), Now: s.Core.Judge.Now})
	// All namespaces are one tenant, so that they share each lookup.
	r := &run{Scope: &scope, Scanner: s, look: Look{MaxAge: answerTTL, Tenant: "the scan"}, policy: s.policy(), slots: make(chan struct{}, maxParallel)}
	for _, c := range slices.Sorted(maps.Keys(needs)) {
		switch err := inv.Read(ctx, c, s.Observer.Step(c.String()+" listed", 0)); {
		case err != nil && (c == inventory.Pods || !apierrors.IsForbidden(err)):
			return nil, fmt.Errorf("listing %s: %w", c, err)
		case err != nil && needs[c] != "":
			r.unread = append(r.unread, verdict.Finding{Resource: c.String(), Message: fmt.Sprintf("you may not list %s, so %s", c, needs[c])})
		}
	}
	r.hasLocks = inv.State(inventory.Locks).IsListed
	for _, name := range slices.DeleteFunc(inv.Names(), func(name string) bool { return !scope.Covers(name) }) {
		r.namespaces = append(r.namespaces, inv.Take(name))
		r.unread = append(r.unread, r.namespaces[len(r.namespaces)-1].Unread...)
	}
	if scope.Namespace != "" && r.namespaces == nil {
		if _, err := inv.ReadLabels(ctx, scope.Namespace); apierrors.IsNotFound(err) {
			r.unread = append(r.unread, verdict.Finding{Resource: "namespaces", Message: "there is no namespace " + scope.Namespace})
		}
	}
	return r, nil
}

// run is what the workloads of one command share.
type run struct {
	*Scope
	*Scanner
	look       Look
	policy     *policy.Policy
	slots      chan struct{}
	namespaces []*inventory.Namespace
	// hasLocks is set if the locks have been listed.
	hasLocks bool
	// unread are the parts of the cluster that could not be read.
	unread []verdict.Finding
}

// workloadScan is the work on one workload.
type workloadScan struct {
	*run
	*inventory.Workload
	namespace *inventory.Namespace
	rules     *policy.Rules
	// labelsErr is set if the rules are the strictest, for want of the namespace's labels.
	labelsErr error
	// groups are the pods that count: not those that are ending, nor mirror pods.
	groups []*inventory.PodGroup
	pods   int
	// afresh returns the findings of a new revision. The judge is asked at most once.
	afresh func() []verdict.Finding
	// holds are those that the judge has told of so far, by tag.
	holds map[image.Ref]*verdict.Hold
	workloadResult
}

// workloads returns a scan for each workload that is wanted.
func (r *run) workloads(isWanted func(*workloadScan) bool) []*workloadScan {
	var scans []*workloadScan
	for _, namespace := range r.namespaces {
		for _, w := range namespace.Workloads {
			if e := r.newScan(namespace, w); isWanted(e) {
				scans = append(scans, e)
			}
		}
	}
	return scans
}

func (r *run) newScan(namespace *inventory.Namespace, w *inventory.Workload) *workloadScan {
	e := &workloadScan{run: r, Workload: w, namespace: namespace, holds: map[image.Ref]*verdict.Hold{}}
	for _, g := range w.Pods {
		if !g.IsDeleting && !g.HasFailed && !g.IsMirror {
			e.groups, e.pods = append(e.groups, g), e.pods+g.Count
		}
	}
	return e
}

// do settles the namespace's rules, and then does the work.
func (e *workloadScan) do(ctx context.Context, work func(*workloadScan, context.Context)) {
	subject := e.Core.Lookups.Anonymous(e.policy.For(e.namespace.Name))
	e.labelsErr = e.Core.Judge.SettleRules(ctx, &subject)
	if e.rules = subject.Rules; e.rules.Policy.TeamRevisions != nil {
		own := *e.run
		own.policy, e.run = e.rules.Policy, &own
	}
	work(e, ctx)
}

// isActive reports whether the workload has pods, or can make some.
func (e *workloadScan) isActive() bool {
	return e.pods > 0 || slices.ContainsFunc(e.Templates(), isLive)
}

func isLive(r *inventory.Revision) bool { return r.IsLive && r.Template.IsSelected }

// each works on the workloads in parallel. It fails only if ctx ends.
func (r *run) each(ctx context.Context, scans []*workloadScan, work func(*workloadScan, context.Context)) error {
	count := r.Observer.Step("workloads checked", len(scans))
	return cmp.Or(parallel.Map(maxParallel, scans, func(e *workloadScan) error {
		if ctx.Err() == nil {
			e.do(ctx, work)
		}
		count()
		return context.Cause(ctx)
	})...)
}

// subject uses the pod's logins first, and then the caller's. It gets what a pod of the revision would; that may be nil.
func (e *workloadScan) subject(t *inventory.Template, revision *inventory.Revision) source.Subject {
	subject := e.Core.Lookups.Workload(e.rules, t.Logins, t.Images)
	subject.Slots, subject.Offline, subject.Tenant = e.slots, e.Offline, e.look.Tenant
	subject.Freshness = resolve.Freshness{MaxAge: e.look.MaxAge, OrRefused: true}
	if e.hasLocks {
		subject.Locks = e.namespace.Locks
	}
	subject.NamespacePins, subject.WorkloadName = e.namespace, e.Name
	if revision != nil {
		subject.Predict(revision)
	}
	return subject
}

func (e *workloadScan) read(written string, rewrite bool) policy.Reading {
	return e.rules.Read(written, rewrite, e.Core.Judge.Now())
}

// readRunning parses an image that pods run, with the tag that it was pinned from.
func (e *workloadScan) readRunning(g *inventory.PodGroup, img workload.Image) policy.Reading {
	read := e.read(img.Written, false)
	read.Ref = workload.WithNotedTag(read.Ref, g.Tags[img.Key()])
	return read
}

// resolve asks the registry about a tag or a digest, unless it is off the allow-list.
func (e *workloadScan) resolve(ctx context.Context, t *inventory.Template, ref image.Ref) resolve.Answer {
	return e.resolveWith(ctx, e.Core.Lookups.Resolver, t, ref)
}

func (e *workloadScan) resolveWith(ctx context.Context, resolver *resolve.Resolver, t *inventory.Template, ref image.Ref) (answer resolve.Answer) {
	if answer.Problem = e.checkRegistry(ref); answer.Problem != nil {
		return answer
	}
	subject := e.subject(t, nil)
	failure := subject.InParallel(ctx, 1, func(ctx context.Context, _ int) { answer = resolver.Resolve(ctx, subject.Query(ref)) })[0]
	answer.Problem = e.explain(ref, cmp.Or(failure, answer.Problem))
	return answer
}

func (e *workloadScan) checkRegistry(ref image.Ref) *image.Problem {
	if e.rules.Waiver("", image.RegistryNotAllowed, ref, e.Core.Judge.Now()) != nil {
		return nil
	}
	return e.rules.CheckRegistry(ref)
}

// explain says how to let the command ask a registry that the guard on addresses has refused.
func (e *workloadScan) explain(ref image.Ref, problem *image.Problem) *image.Problem {
	if problem == nil || problem.Reason != image.RegistryNotAllowed || e.checkRegistry(ref) != nil {
		return problem
	}
	allow := ref.Host()
	if e.Policy == nil {
		allow = "'*," + allow + "'"
	}
	return image.Problemf(problem.Reason, "registry %s has an internal address; if it is yours, give --allow %s", ref.Host(), allow)
}

// isAnswer reports whether the registry has said yes or no.
func isAnswer(a resolve.Answer) bool { return a.Problem == nil || a.Problem.Reason == image.NotFound }
