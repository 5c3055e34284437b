package audit

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/source/running"
)

// controllerKinds has Deployments before the ReplicaSets that refer to them.
var controllerKinds = []struct {
	apiVersion string
	kind       workload.Kind
}{
	{"apps/v1", workload.Deployment}, {"apps/v1", workload.ReplicaSet}, {"apps/v1", workload.StatefulSet}, {"apps/v1", workload.DaemonSet},
	{"batch/v1", workload.CronJob}, {"batch/v1", workload.Job}, {"v1", workload.ReplicationController},
}

// lister visits the objects of a scope. Pods must be listed. Any other list that
// the caller may not read becomes a Gap, which ends with the given consequence.
type lister struct {
	cluster  *kube.Client
	scope    *Scope
	observer Observer
	gaps     []Gap
}

func (s *Scanner) lister(scope *Scope) *lister {
	return &lister{cluster: s.Cluster, scope: scope, observer: s.Observer}
}

// visitAll visits a resource's objects, and counts them for the observer.
func visitAll[T any](ctx context.Context, l *lister, r kube.Resource, query kube.Query, visit func(*T)) error {
	count := l.observer.Step(r.Plural+" listed", 0)
	_, err := kube.List(ctx, l.cluster, r, query, func(object *T) {
		visit(object)
		count()
	})
	return err
}

func (l *lister) controllers(ctx context.Context, visit func(apiVersion string, kind workload.Kind, o *controllerObject), consequence string) error {
	for _, c := range controllerKinds {
		resource := kube.Resource{APIVersion: c.apiVersion, Plural: strings.ToLower(string(c.kind)) + "s"}
		err := visitAll(ctx, l, resource, l.query(), func(o *controllerObject) { visit(c.apiVersion, c.kind, o) })
		if err := l.tolerate(resource, err, consequence); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) histories(ctx context.Context, visit func(*historyObject), consequence string) error {
	resource := kube.Resource{APIVersion: "apps/v1", Plural: "controllerrevisions"}
	err := visitAll(ctx, l, resource, l.query(), visit)
	return l.tolerate(resource, err, consequence)
}

func (l *lister) pins(ctx context.Context, visit func(*revision.Pin), consequence string) error {
	err := visitAll(ctx, l, revision.Pins, l.query(), visit)
	if l.lacksCRD(ctx, revision.Pins, err) {
		return nil
	}
	return l.tolerate(revision.Pins, err, consequence)
}

// listing is how the list of a custom resource has ended.
type listing uint8

const (
	unread listing = iota
	listed
	noCRD
)

// locks notes a Gap only if areNeeded. A caller who uses no locks needs no right to list them.
func (l *lister) locks(ctx context.Context, visit func(*lock.Object), areNeeded bool) (listing, error) {
	err := visitAll(ctx, l, lock.Resource, l.query(), visit)
	switch {
	case err == nil:
		return listed, nil
	case l.lacksCRD(ctx, lock.Resource, err):
		return noCRD, nil
	case apierrors.IsForbidden(err) && !areNeeded:
		return unread, nil
	}
	return unread, l.tolerate(lock.Resource, err, "requireLock was not applied, and nothing is off-lock")
}

// lacksCRD also asks discovery after Forbidden, which RBAC answers even if the CRD is missing.
func (l *lister) lacksCRD(ctx context.Context, r kube.Resource, listErr error) bool {
	return apierrors.IsNotFound(listErr) || apierrors.IsForbidden(listErr) && apierrors.IsNotFound(l.cluster.Discover(ctx, r))
}

func (l *lister) pods(ctx context.Context, visit func(*pod)) error {
	query := kube.Query{Namespace: l.scope.Namespace, Labels: l.scope.Selector, Fields: running.Unfinished}
	if err := visitAll(ctx, l, kube.Pods, query, visit); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	return nil
}

func (l *lister) query() kube.Query { return kube.Query{Namespace: l.scope.Namespace} }

func (l *lister) tolerate(r kube.Resource, err error, consequence string) error {
	switch {
	case apierrors.IsForbidden(err):
		l.gaps = append(l.gaps, Gap{Resource: r.Plural, Message: fmt.Sprintf("you may not list %s, so %s", r.Plural, consequence)})
	case err != nil:
		return fmt.Errorf("listing %s: %w", r.Plural, err)
	}
	return nil
}
