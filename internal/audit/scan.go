package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// maxParallel is one registry's limit. More lookups would time out in its queue.
	maxParallel = registry.MaxLookupsPerHost
	// answerTTL is longer than any scan, so each tag is looked up only once.
	answerTTL = 24 * time.Hour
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
	Only    []verdict.Kind `json:"only"`
	Offline bool           `json:"offline"`
}

func (s *Scope) wants(kinds ...verdict.Kind) bool {
	return len(s.Only) == 0 || slices.ContainsFunc(kinds, func(k verdict.Kind) bool { return slices.Contains(s.Only, k) })
}

// LooksFor reports whether a scan can have findings of this kind.
func (s *Scope) LooksFor(kind verdict.Kind) bool {
	needsRegistry := kind == verdict.Missing || kind == verdict.Moved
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

func (s *Scanner) policy() *policy.Policy { return cmp.Or(s.Policy, DefaultPolicy()) }

// Scan fails if it cannot list pods. What else it may not read, and any lookup
// that fails, is Unchecked in the report.
func (s *Scanner) Scan(ctx context.Context, scope Scope) (*Report, error) {
	report, _, err := s.scan(ctx, scope, (*workloadScan).findAll)
	return report, err
}

func (s *Scanner) scan(ctx context.Context, scope Scope, work func(*workloadScan, context.Context)) (*Report, []*workloadScan, error) {
	defer s.Observer.End()
	pol, needs := s.policy(), controllerLosses("their templates were not judged")
	// These add little to the ReplicaSets and the pins, and a caller who uses no locks needs no right to them.
	needs[inventory.Rollouts], needs[inventory.ControllerRevisions], needs[inventory.Locks] = "", "", ""
	if pol.MayRequireLock() || slices.Contains(scope.Only, verdict.OffLock) {
		needs[inventory.Locks] = "requireLock was not applied, and nothing is off-lock"
	}
	if pol.RevisionPins.Enabled {
		if needs[inventory.Pins] = ""; !scope.Offline || pol.Anywhere((*policy.Policy).HasBans) || needs[inventory.Locks] != "" {
			needs[inventory.Pins] = "revisions were judged as if they had no pins"
		}
	}
	r, err := s.read(ctx, scope, needs)
	if err != nil {
		return nil, nil, err
	}
	report := &Report{Scope: scope, PolicyRevision: pol.Revision, Unchecked: r.unread, UIDs: map[verdict.Workload]types.UID{}}
	for _, kind := range scope.Only {
		if !scope.LooksFor(kind) {
			report.Unchecked = append(report.Unchecked, verdict.Finding{Resource: "registries", Message: fmt.Sprintf("--offline asks no registry, so nothing can be found %s", kind)})
		}
	}
	scans, locks := r.workloads((*workloadScan).isActive), r.lockScans()
	if err := cmp.Or(r.each(ctx, scans, work), r.each(ctx, locks, (*workloadScan).findMissingInLock)); err != nil {
		return nil, nil, err
	}
	report.Summary.Workloads = len(scans)
	for _, e := range slices.Concat(scans, locks) {
		report.add(e)
	}
	slices.SortStableFunc(report.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind))
	})
	return report, scans, nil
}

// Look says how to scan one workload of an inventory that is being followed.
type Look struct {
	Offline bool
	// MaxAge is how old a registry's answer may be.
	MaxAge time.Duration
	// IsSparing takes a tag's answer as proof that its digest is there, asks for no children, and of a
	// lock checks only the tags that workloads name. An image then costs one request, or two if it has moved.
	IsSparing bool
	// History, if set, is asked about old revisions. They can outnumber the cache, whose answers admission needs in an outage.
	History *resolve.Resolver
	Tenant  registry.Tenant
}

func (s *Scanner) newLook(namespace *inventory.Namespace, w *inventory.Workload, look Look) *workloadScan {
	r := &run{Scope: &Scope{Offline: look.Offline}, Scanner: s, look: look, policy: s.Policy, hasLocks: !namespace.Locks.IsPartial}
	return r.newScan(namespace, w)
}

// ScanWorkload returns the findings of one workload, and the reasons for which a registry has not said yes or no.
func (s *Scanner) ScanWorkload(ctx context.Context, namespace *inventory.Namespace, w *inventory.Workload, look Look) (_ []verdict.Finding, unanswered []verdict.Finding) {
	e := s.newLook(namespace, w, look)
	if w.Lock != nil {
		e.do(ctx, (*workloadScan).findMissingInLock)
	} else if e.isActive() {
		e.do(ctx, (*workloadScan).findAll)
	}
	for _, gap := range e.gaps {
		if gap.Reason.IsLookupFailure() || gap.Reason == image.Unauthorized {
			unanswered = append(unanswered, gap)
		}
	}
	return e.findings, unanswered
}

func (e *workloadScan) findAll(ctx context.Context) {
	if e.labelsErr != nil {
		e.addGap(verdict.Finding{Message: "the namespace's labels could not be read, so the strictest rules that could select it were applied: " + e.labelsErr.Error()})
	}
	nextPods := e.nextPods()
	e.afresh = func() []verdict.Finding { return nil }
	if !slices.Contains(e.Exempt, e.namespace.Name) {
		e.predict(ctx, nextPods)
	}
	e.inspect(ctx, nextPods)
	e.findings = slices.DeleteFunc(e.findings, func(f verdict.Finding) bool { return !e.wants(f.Kind) })
}
