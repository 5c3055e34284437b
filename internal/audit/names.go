package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
)

// Name is a workload as kubectl takes it, such as deploy/shop.
type Name struct{ Kind, Name string }

var shortKinds = map[string]workload.Kind{
	"deploy": workload.Deployment, "sts": workload.StatefulSet, "ds": workload.DaemonSet, "ro": workload.Rollout,
	"cj": workload.CronJob, "rs": workload.ReplicaSet, "rc": workload.ReplicationController, "po": workload.Pod,
}

// ParseName takes a kind in any letter case, in the plural, by its short name, or with its group.
func ParseName(typed string) (Name, error) {
	kind, name, _ := strings.Cut(strings.ToLower(strings.TrimSpace(typed)), "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return Name{}, fmt.Errorf("%s is not KIND/NAME, such as deployment/shop", image.Quote(typed))
	}
	kind, _, _ = strings.Cut(kind, ".")
	return Name{cmp.Or(strings.ToLower(string(shortKinds[kind])), kind), name}, nil
}

func (n Name) names(kind, name string) bool {
	return n.Name == name && (strings.EqualFold(n.Kind, kind) || strings.EqualFold(n.Kind, kind+"s"))
}

// named returns the scans of some workloads, or an error for one that the scope does not have.
func (r *run) named(names []Name) (scans []*workloadScan, _ error) {
	all := r.workloads(func(*workloadScan) bool { return true })
	for _, n := range names {
		i := slices.IndexFunc(all, func(e *workloadScan) bool { return n.names(e.Kind, e.Name) })
		if i < 0 {
			return nil, fmt.Errorf("the namespace %s has no workload %s; name the one that owns the pods, such as their Deployment", r.Namespace, image.Quote(n.Kind+"/"+n.Name))
		} else if !slices.Contains(scans, all[i]) {
			scans = append(scans, all[i])
		}
	}
	return scans, nil
}

// readForNewRevisions reads all that decides what a workload's next pod and next revision get.
func (s *Scanner) readForNewRevisions(ctx context.Context, scope Scope) (*run, error) {
	needs := controllerLosses("their workloads were not looked at")
	needs[inventory.Rollouts], needs[inventory.Pins], needs[inventory.Locks] = "", "what a revision runs is known only from its pods", "the locks were not applied"
	return s.read(ctx, scope, needs)
}
