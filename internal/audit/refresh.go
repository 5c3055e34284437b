package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Refresh is what a refresh does to one workload, or would. Its JSON names are public.
type Refresh struct {
	verdict.Workload
	Result  RefreshResult `json:"result"`
	Changes []Change      `json:"changes"`
	// Message says why it is not rolled, or why its rollout has failed and how to go back.
	Message string `json:"message,omitzero"`
	// Due is when the first digest that a cooldown holds gets old enough, or zero.
	Due time.Time `json:"due,omitzero"`

	// note, stamp and back are set for RefreshPlanned. back is the serial of the present revision.
	note  workload.Refresh
	stamp string
	back  int
}

// Change is a tag whose digest a new revision would change.
type Change struct {
	// Image is host/path:tag.
	Image string        `json:"image"`
	From  digest.Digest `json:"from"`
	To    digest.Digest `json:"to"`
}

// RefreshResult is what has become of a Refresh.
type RefreshResult string

// The results.
const (
	// RefreshCurrent has nothing to take.
	RefreshCurrent RefreshResult = "current"
	RefreshPlanned RefreshResult = "planned"
	// RefreshStarted has its new revision, and RefreshRolled runs it in all its pods.
	RefreshStarted RefreshResult = "started"
	RefreshRolled  RefreshResult = "rolled"
	RefreshFailed  RefreshResult = "failed"
	// RefreshRefused would have its new pods refused, or could not pull their image.
	RefreshRefused RefreshResult = "refused"
	// RefreshHeld waits for a cooldown.
	RefreshHeld RefreshResult = "held"
	// RefreshLeft is not to be rolled, for a reason of its own.
	RefreshLeft RefreshResult = "left"
	// RefreshUnchecked had a lookup fail.
	RefreshUnchecked RefreshResult = "unchecked"
)

// RefreshResults lists them all.
func RefreshResults() []RefreshResult {
	return []RefreshResult{RefreshPlanned, RefreshStarted, RefreshRolled, RefreshFailed, RefreshRefused, RefreshHeld, RefreshLeft, RefreshUnchecked, RefreshCurrent}
}

// Leave gives the refresh a result other than rolling, unless it has one.
func (r *Refresh) Leave(result RefreshResult, format string, args ...any) {
	if r.Result == RefreshPlanned {
		r.Result, r.Message = result, fmt.Sprintf(format, args...)
	}
}

// Images are the tags that change, with their new digests.
func (r *Refresh) Images() []image.Ref { return r.note.MovedImages() }

// Start makes the new revision of a refresh that is planned, and returns what it has written.
func (r *Refresh) Start(ctx context.Context, cluster *kube.Client, isFollow bool) (*workload.Refresh, error) {
	r.note.At, r.note.IsFollow = time.Now().UTC().Truncate(time.Second), isFollow
	return &r.note, rollout.Start(ctx, cluster, r.Workload, r.stamp, &r.note)
}

// RefreshPlan has the workloads whose tag or lock has moved, and those that were named.
type RefreshPlan struct {
	Workloads []*Refresh `json:"workloads"`
	// Unchecked has each resource that could not be read.
	Unchecked []verdict.Finding `json:"unchecked"`
}

// PlanRefresh looks at the named workloads, or else at all. One that is not named is left if it has been rolled
// back from its new digest, or if that is among the stops.
func (s *Scanner) PlanRefresh(ctx context.Context, scope Scope, names []Name, stops rollout.Stops) (*RefreshPlan, error) {
	defer s.Observer.End()
	r, err := s.readForNewRevisions(ctx, scope)
	if err != nil {
		return nil, err
	}
	scans := r.workloads((*workloadScan).isActive)
	if names != nil {
		if scans, err = r.named(names); err != nil {
			return nil, err
		}
	}
	err = r.each(ctx, scans, func(e *workloadScan, ctx context.Context) {
		e.refresh = e.planRefresh(ctx, func(image.Ref) bool { return true }, names != nil)
		for _, c := range e.refresh.Changes {
			if names == nil && stops.Has(c.To) {
				e.refresh.Leave(RefreshLeft, "follow has stopped %s, since a rollout of it has failed or was rolled back; name the workload to roll it anyway", c.To)
			}
		}
		if r.unread != nil && !(&Report{Unchecked: r.unread}).ReadCluster() || e.namespace.Unread != nil || e.labelsErr != nil {
			e.refresh.Leave(RefreshUnchecked, "a part of its namespace could not be read, so its next revision is not known")
		}
		if e.refresh.Result != RefreshPlanned {
			return
		} else if state, err := rollout.Read(ctx, s.Cluster, e.Workload.Workload); err != nil {
			e.refresh.Leave(RefreshUnchecked, "%v", err)
		} else if state.Hindrance != "" {
			e.refresh.Leave(RefreshLeft, "%s", state.Hindrance)
		}
	})
	plan := &RefreshPlan{Unchecked: r.unread}
	for _, e := range scans {
		if err == nil && (e.refresh.Result != RefreshCurrent || names != nil) {
			plan.Workloads = append(plan.Workloads, e.refresh)
		}
	}
	return plan, err
}

// PlanWorkload is the refresh of one workload that moves only the wanted tags. The caller reads its rollout.State.
func (s *Scanner) PlanWorkload(ctx context.Context, namespace *inventory.Namespace, w *inventory.Workload, look Look, isWanted func(tag image.Ref) bool) (plan *Refresh) {
	s.newLook(namespace, w, look).do(ctx, func(e *workloadScan, ctx context.Context) { plan = e.planRefresh(ctx, isWanted, false) })
	return plan
}
