package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/source/running"
)

const (
	// parallel is one registry's limit. More lookups would time out in its queue.
	parallel = registry.MaxLookupsPerHost
	// answerTTL is longer than any scan, so each tag is looked up only once.
	answerTTL = policy.Duration(24 * time.Hour)
)

// Scope says what to look at, and for what.
type Scope struct {
	// Namespace is empty for all.
	Namespace string `json:"namespace"`
	// Selector picks pods, and templates by the labels of the pods that they make.
	Selector string `json:"selector"`
	// Exempt are the namespaces that the webhooks skip. One is looked at only if
	// it is Namespace, and nothing in it is denied.
	Exempt []string `json:"exempt"`
	// Only is empty for every Kind.
	Only    []Kind `json:"only"`
	Offline bool   `json:"offline"`
}

func (s *Scope) wants(kinds ...Kind) bool {
	return len(s.Only) == 0 || slices.ContainsFunc(kinds, func(k Kind) bool { return slices.Contains(s.Only, k) })
}

// LooksFor reports whether a scan can have findings of this kind.
func (s *Scope) LooksFor(kind Kind) bool {
	needsRegistry := kind == Missing || kind == Moved
	return s.wants(kind) && (!s.Offline || !needsRegistry)
}

// Covers reports whether a namespace that has been listed is looked at.
func (s *Scope) Covers(namespace string) bool {
	return namespace == s.Namespace || !slices.Contains(s.Exempt, namespace)
}

// DefaultPolicy allows any registry but trusts none with an internal address:
// the references were written by the authors of pods, not by the caller.
func DefaultPolicy() *policy.Policy { return policy.New(policy.Defaults(), image.AnyRegistry()) }

// Scanner only reads.
type Scanner struct {
	Cluster *kube.Client
	Core    *core.Core
	// Policy is nil if the caller has given none, and DefaultPolicy applies.
	Policy   *policy.Policy
	Observer Observer
}

// Scan fails if it cannot list pods. What else it may not read, and any lookup
// that fails, is a Gap in the report.
func (s *Scanner) Scan(ctx context.Context, scope Scope) (*Report, error) {
	report, _, err := s.scan(ctx, scope, (*workloadScan).findAll)
	return report, err
}

func (s *Scanner) scan(ctx context.Context, scope Scope, work func(*workloadScan, context.Context) workloadResult) (*Report, []workloadResult, error) {
	defer s.Observer.End()
	r, inv, err := s.newRun(scope)
	if err != nil {
		return nil, nil, err
	}
	if err := inv.read(ctx, s.lister(&scope)); err != nil {
		return nil, nil, err
	}
	workloads := inv.sorted()
	results, err := scanEach(ctx, r, workloads, work)
	if err != nil {
		return nil, nil, err
	}
	report := &Report{Scope: scope, PolicyRevision: inv.policy.Revision, Unchecked: inv.gaps, UIDs: map[ID]types.UID{}}
	for i, g := range workloads {
		report.add(g, results[i])
	}
	return report, results, nil
}

// newRun also returns an empty inventory, whose pins and locks the run shares.
func (s *Scanner) newRun(scope Scope) (*run, *inventory, error) {
	selector, err := labels.Parse(scope.Selector)
	if err != nil {
		return nil, nil, fmt.Errorf("the selector %s: %w", image.Quote(scope.Selector), err)
	}
	pol := cmp.Or(s.Policy, DefaultPolicy())
	file := pol.File
	file.Cache.TTL = answerTTL
	inv := newInventory(&scope, selector, pol)
	return &run{
		Scope: &scope, policy: policy.New(file), policyGiven: s.Policy != nil, pins: inv.pins, locks: inv.locks, observer: s.Observer,
		Core: s.Core, inspector: running.NewInspector(s.Core.Lookups.Resolver, s.Cluster, s.Core.Judge.Now), slots: make(chan struct{}, parallel),
	}, inv, nil
}

// scanEach works on the workloads in parallel, and returns the results in their order.
func scanEach[T any](ctx context.Context, r *run, workloads []*scannedWorkload, work func(*workloadScan, context.Context) T) ([]T, error) {
	results := make([]T, len(workloads))
	count := r.observer.Step("workloads checked", len(workloads))
	var workers errgroup.Group
	workers.SetLimit(parallel)
	for i, g := range workloads {
		workers.Go(func() error {
			if ctx.Err() == nil {
				e := &workloadScan{run: r, scannedWorkload: g}
				e.rules, e.labelsErr = rulesIn(ctx, r.Core, r.policy, g.id.Namespace)
				results[i] = work(e, ctx)
			}
			count()
			return context.Cause(ctx)
		})
	}
	return results, workers.Wait()
}

// run is what the workloads of one scan share.
type run struct {
	*Scope
	policy      *policy.Policy
	policyGiven bool
	*core.Core
	inspector *running.Inspector
	slots     chan struct{}
	pins      pins
	locks     *locks
	observer  Observer
}

// workloadScan is the work on one workload.
type workloadScan struct {
	*run
	*scannedWorkload
	workloadResult
	rules *policy.Rules
	// labelsErr is set if the rules are the strictest, for want of the namespace's labels.
	labelsErr error
}

// rulesIn returns the strictest rules that could apply, if it fails.
func rulesIn(ctx context.Context, c *core.Core, pol *policy.Policy, namespace string) (*policy.Rules, error) {
	subject := c.Lookups.Anonymous(pol.For(namespace))
	err := c.Judge.SettleRules(ctx, &subject)
	return subject.Rules, err
}

func (e *workloadScan) findAll(ctx context.Context) workloadResult {
	if e.labelsErr != nil {
		e.addGap(Gap{Workload: e.id, Message: "the namespace's labels could not be read, so the strictest rules that could select it were applied: " + e.labelsErr.Error()})
	}
	nextPods := e.nextPods(e.rules, e.Judge.Now())
	if e.wants(Denied) && !slices.Contains(e.Exempt, e.id.Namespace) {
		for _, p := range nextPods {
			e.predict(ctx, p)
		}
		e.judgeRunning(ctx)
	}
	e.inspect(ctx, nextPods)
	e.findings = slices.DeleteFunc(e.findings, func(f Finding) bool { return !e.wants(f.Kind) })
	return e.workloadResult
}
