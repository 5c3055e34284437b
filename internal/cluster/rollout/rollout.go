// Package rollout starts the rollout of a refresh, tells how it is going, and keeps the digests that must not be rolled again.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Patience is how long a kind with no deadline of its own may make no progress. It is a Deployment's default.
const Patience = 10 * time.Minute

// CanRoll reports whether a change of the workload's template replaces its pods.
func CanRoll(w verdict.Workload) bool {
	kind := workload.Kind(w.Kind)
	return slices.Contains([]workload.Kind{workload.Deployment, workload.StatefulSet, workload.DaemonSet, workload.Rollout}, kind) &&
		workload.GroupOf(w.APIVersion) == workload.GroupOf(kind.Resource().APIVersion)
}

// UndoCommand makes a revision the present one again.
func UndoCommand(w verdict.Workload, serial int) string {
	command := fmt.Sprintf("kubectl rollout undo %s/%s", strings.ToLower(w.Kind), w.Name)
	if w.Kind == string(workload.Rollout) {
		command = "kubectl argo rollouts undo " + w.Name
	}
	return fmt.Sprintf("%s -n %s --to-revision=%d", command, w.Namespace, serial)
}

// State is a workload as the API server has it now.
type State struct {
	// Hindrance says why no refresh can roll all its pods, or is empty.
	Hindrance string
	// Refresh is the last that its template got, or nil.
	Refresh *workload.Refresh
	// Failure is its controller's word that the rollout has failed, or empty.
	Failure string
	// IsDone is set once the rollout has ended well, and IsHealthy while all pods are up to date and available.
	IsDone, IsHealthy bool
	// IsPaused is set while the rollout waits for a person, or for a canary's pause.
	IsPaused                   bool
	Wanted, Updated, Available int

	// isSeen is false until its controller has seen the last change.
	isSeen, hasDeadline bool
	minReady            time.Duration
	stamp, version      string
}

// object is the union of the four kinds.
type object struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas        *int                       `json:"replicas"`
		Paused          bool                       `json:"paused"`
		MinReadySeconds int                        `json:"minReadySeconds"`
		Template        workload.RefreshedTemplate `json:"template"`
		WorkloadRef     *struct{}                  `json:"workloadRef"`
		UpdateStrategy  struct {
			Type          string `json:"type"`
			RollingUpdate struct {
				Partition int `json:"partition"`
			} `json:"rollingUpdate"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		// ObservedGeneration is a string in a Rollout.
		ObservedGeneration     jsontext.Value               `json:"observedGeneration"`
		Replicas               int                          `json:"replicas"`
		UpdatedReplicas        int                          `json:"updatedReplicas"`
		AvailableReplicas      int                          `json:"availableReplicas"`
		DesiredNumberScheduled int                          `json:"desiredNumberScheduled"`
		UpdatedNumberScheduled int                          `json:"updatedNumberScheduled"`
		NumberAvailable        int                          `json:"numberAvailable"`
		CurrentRevision        string                       `json:"currentRevision"`
		UpdateRevision         string                       `json:"updateRevision"`
		Conditions             []appsv1.DeploymentCondition `json:"conditions"`
		Phase                  string                       `json:"phase"`
		Message                string                       `json:"message"`
	} `json:"status"`
}

// Read asks the API server about a workload that CanRoll.
func Read(ctx context.Context, cluster *kube.Client, w verdict.Workload) (*State, error) {
	kind, o := workload.Kind(w.Kind), new(object)
	raw, err := kube.Get[jsontext.Value](ctx, cluster, kind.Resource(), w.Namespace, w.Name)
	if err != nil {
		return nil, err
	} else if err := workload.Decode(*raw, o); err != nil {
		return nil, err
	}
	seen, _ := strconv.ParseInt(strings.Trim(string(o.Status.ObservedGeneration), `"`), 10, 64)
	s := &State{
		Hindrance: o.hindrance(), Refresh: o.Spec.Template.Refresh(o.UID), IsPaused: o.Spec.Paused,
		Wanted: *cmp.Or(o.Spec.Replicas, new(1)), Updated: o.Status.UpdatedReplicas, Available: o.Status.AvailableReplicas,
		isSeen: seen >= o.Generation, minReady: time.Duration(o.Spec.MinReadySeconds) * time.Second,
		stamp: inventory.StampOf(kind, kube.Raw(*raw)), version: o.ResourceVersion,
	}
	if kind == workload.DaemonSet {
		s.Wanted, s.Updated, s.Available = o.Status.DesiredNumberScheduled, o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable
	}
	if s.hasDeadline = kind == workload.Deployment || kind == workload.Rollout; s.isSeen {
		s.judge(kind, o)
	}
	return s, nil
}

func (o *object) hindrance() string {
	switch owner := metav1.GetControllerOf(o); {
	case o.DeletionTimestamp != nil:
		return "it is being deleted"
	case owner != nil:
		return fmt.Sprintf("%s %s owns it, and would undo the change", image.Quote(owner.Kind), image.Quote(owner.Name))
	case o.Spec.Paused:
		return "it is paused"
	case o.Spec.UpdateStrategy.Type == string(appsv1.OnDeleteStatefulSetStrategyType):
		return "its update strategy is OnDelete, so no pod would be replaced"
	case o.Spec.UpdateStrategy.RollingUpdate.Partition > 0:
		return "it has a partition, so some pods would stay"
	case o.Spec.WorkloadRef != nil:
		return "it takes its template from a workloadRef"
	}
	return ""
}

func (s *State) judge(kind workload.Kind, o *object) {
	hasOnlyNewPods := o.Status.Replicas <= s.Updated
	s.IsHealthy = hasOnlyNewPods && min(s.Updated, s.Available) >= s.Wanted
	switch kind {
	case workload.Deployment:
		for _, c := range o.Status.Conditions {
			if s.IsDone = s.IsDone || c.Reason == "NewReplicaSetAvailable" && hasOnlyNewPods && s.Updated > 0; c.Reason == "ProgressDeadlineExceeded" {
				s.Failure = "it has passed its progress deadline"
			}
		}
	case workload.StatefulSet:
		s.IsDone = o.Status.CurrentRevision == o.Status.UpdateRevision
	case workload.Rollout:
		if s.IsHealthy, s.IsPaused = o.Status.Phase == "Healthy", s.IsPaused || o.Status.Phase == "Paused"; o.Status.Phase == "Degraded" {
			s.Failure = "it is degraded: " + image.Quote(o.Status.Message)
		}
	default:
	}
	s.IsDone = s.IsDone || s.IsHealthy
}

// String says how far the rollout is.
func (s *State) String() string {
	switch {
	case !s.isSeen:
		return "waiting for its controller"
	case s.IsPaused:
		return fmt.Sprintf("paused, with %d of %d pods updated", s.Updated, s.Wanted)
	}
	return fmt.Sprintf("%d of %d pods updated, %d available", s.Updated, s.Wanted, s.Available)
}

// ErrChanged means that the template is no longer the one that was judged.
var ErrChanged = errors.New("it has changed since it was judged, or its controller has yet to see its last change")

// Start gives a workload's template the refresh, unless it has changed since it had that inventory.Workload.Stamp.
// The API server names the field manager after the user agent, so it is pinner, whose fields GitOps tools leave alone.
func Start(ctx context.Context, cluster *kube.Client, w verdict.Workload, stamp string, refresh *workload.Refresh) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Spec struct {
			Template workload.RefreshedTemplate `json:"template"`
		} `json:"spec"`
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		s, err := Read(ctx, cluster, w)
		if err != nil {
			return err
		} else if !s.isSeen || s.stamp != stamp || s.Hindrance != "" {
			return ErrChanged
		}
		patch.Metadata.ResourceVersion, patch.Spec.Template = s.version, refresh.Template()
		return kube.Patch(ctx, cluster, workload.Kind(w.Kind).Resource(), w.Namespace, w.Name, types.MergePatchType, patch)
	})
}

// Progress remembers when a rollout last got further. A pod that keeps crashing gets it no further.
type Progress struct {
	best  int
	since time.Time
}

// Idle takes in a State, and returns the time since the rollout last got further.
func (p *Progress) Idle(s *State, now time.Time) time.Duration {
	if p.since.IsZero() || s.isSeen && s.Updated+s.Available > p.best {
		p.since = now
	}
	if s.isSeen { // before that, the counts are those of the last rollout
		p.best = max(p.best, s.Updated+s.Available)
	}
	return now.Sub(p.since)
}

// FailureAfter is Failure, or for a kind with no deadline of its own says that it has been idle for too long.
func (s *State) FailureAfter(idle, patience time.Duration) string {
	if !s.IsDone && !s.hasDeadline && idle > patience+s.minReady {
		return "it has made no progress for " + patience.String()
	}
	return s.Failure
}
