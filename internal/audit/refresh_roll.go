package audit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/verdict"
)

const (
	pollEvery = 500 * time.Millisecond
	// briefPatience is how long a rollout that is not waited for holds up the next while it gets no further.
	briefPatience = 20 * time.Second
)

// Rolling says how a plan is carried out.
type Rolling struct {
	Parallel int
	// Wait sees each rollout to its end, and starts none after one has failed.
	Wait bool
	// Patience is as in rollout.State.FailureAfter.
	Patience time.Duration
	// Tell gets a workload each time that its result changes, or its rollout gets further. One goroutine at a time calls it.
	Tell func(r *Refresh, progress string)
}

// Roll carries out the refreshes that are planned, a few at a time.
func (o Rolling) Roll(ctx context.Context, cluster *kube.Client, plan *RefreshPlan) {
	var telling sync.Mutex
	tell := o.Tell
	o.Tell = func(r *Refresh, progress string) {
		telling.Lock()
		defer telling.Unlock()
		tell(r, progress)
	}
	// Without Wait, a rollout is watched only for as long as another is waiting for its place.
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	var hasFailed atomic.Bool
	var group errgroup.Group
	group.SetLimit(o.Parallel)
	for _, r := range plan.Workloads {
		if r.Result != RefreshPlanned {
			continue
		}
		group.Go(func() error {
			if hasFailed.Load() && o.Wait || ctx.Err() != nil {
				r.Leave(RefreshLeft, "the run has stopped before it")
			} else if o.start(ctx, cluster, r); r.Result == RefreshStarted {
				o.await(watching, cluster, r)
			}
			hasFailed.CompareAndSwap(false, r.Result == RefreshFailed)
			return nil
		})
	}
	if !o.Wait {
		stopWatching()
	}
	_ = group.Wait() // each refresh keeps its own result
}

func (o Rolling) start(ctx context.Context, cluster *kube.Client, r *Refresh) {
	switch _, err := r.Start(ctx, cluster, false); {
	case errors.Is(err, rollout.ErrChanged):
		r.Leave(RefreshLeft, "%v; run the refresh again", err)
	case err != nil:
		r.Leave(RefreshFailed, "its template could not be changed: %v", err)
	default:
		r.Result = RefreshStarted
	}
	o.Tell(r, "")
}

func (o Rolling) await(ctx context.Context, cluster *kube.Client, r *Refresh) {
	var progress rollout.Progress
	var told string
	answered := time.Now()
	_ = wait.PollUntilContextCancel(ctx, pollEvery, false, func(ctx context.Context) (bool, error) {
		state, err := rollout.Read(ctx, cluster, r.Workload)
		if err != nil {
			if ctx.Err() == nil && (apierrors.IsNotFound(err) || time.Since(answered) > briefPatience) {
				r.Result, r.Message = RefreshFailed, "its rollout cannot be seen: "+err.Error()
			}
			return r.Result != RefreshStarted, nil
		}
		answered = time.Now()
		idle := progress.Idle(state, answered)
		switch failure := state.FailureAfter(idle, o.Patience); {
		case !r.note.Is(state.Refresh):
			r.Result, r.Message = RefreshFailed, "somebody has rolled it back, or replaced its template"
		case failure != "":
			r.Result, r.Message = RefreshFailed, fmt.Sprintf("%s; to go back, run: %s", failure, rollout.UndoCommand(r.Workload, r.back))
		case state.IsDone:
			r.Result = RefreshRolled
		case state.String() != told:
			told = state.String()
			o.Tell(r, told)
		}
		return r.Result != RefreshStarted || !o.Wait && idle > briefPatience, nil
	})
	if r.Result != RefreshStarted {
		o.Tell(r, "")
	}
}

// ConfirmRolled fails each refresh whose pods have not got its digests, as when admission has another policy.
func (s *Scanner) ConfirmRolled(ctx context.Context, scope Scope, plan *RefreshPlan, tell func(*Refresh, string)) error {
	rolled := map[verdict.Workload]*Refresh{}
	for _, r := range plan.Workloads {
		if r.Result == RefreshRolled {
			rolled[r.Workload] = r
		}
	}
	if len(rolled) == 0 {
		return nil
	}
	after, err := s.readForNewRevisions(ctx, scope)
	if err != nil {
		return err
	}
	for _, e := range after.workloads(func(e *workloadScan) bool { return rolled[e.Workload.Workload] != nil && e.Present != nil }) {
		r := rolled[e.Workload.Workload]
		for _, wanted := range r.Images() {
			if got := e.Present.Pins.Find(wanted); got != nil && got.Digest != wanted.Digest() && r.Result == RefreshRolled {
				r.Result, r.Message = RefreshFailed, fmt.Sprintf("pinner gave its pods %s instead, as the cluster's policy is not the one used here", got.Digest)
				tell(r, "")
			}
		}
	}
	return nil
}
