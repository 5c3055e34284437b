package policyreport

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/verdict"
)

const (
	parallelWrites = 8
	writeTimeout   = time.Minute
)

// Publisher writes reports to one API.
type Publisher struct {
	Cluster  *kube.Client
	API      API
	Observer audit.Observer
}

// Outcome counts reports by what became of them.
type Outcome struct {
	Created, Updated, Removed, Unchanged int
	// Failures has an error for each report that could not be written or removed.
	Failures []error
}

// change is one write. It removes the report if that has no results.
type change struct {
	api API
	*object
}

// Publish makes the reports in the scan's namespaces agree with it. The scan must have had
// no selector. A report that cannot be written, as under a tenant's quota, stops no other.
func (p *Publisher) Publish(ctx context.Context, found *audit.Report, now time.Time) (Outcome, error) {
	defer p.Observer.End()
	stored, err := p.list(ctx, p.API, &found.Scope)
	if err != nil {
		return Outcome{}, err
	}
	changes, unchanged := p.plan(found, stored, now)
	outcome := Outcome{Unchanged: unchanged}
	p.applyAll(ctx, changes, &outcome)

	// Policy Reporter reads both APIs, and would show the reports in the other one twice.
	for _, other := range APIs() {
		if other == p.API || len(outcome.Failures) > 0 || !found.ReadCluster() {
			continue
		}
		stale, err := p.list(ctx, other, &found.Scope)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return outcome, err
		}
		var removals []change
		for _, o := range stale {
			removals = append(removals, change{other, &object{Metadata: o.Metadata}})
		}
		p.applyAll(ctx, removals, &outcome)
	}
	return outcome, context.Cause(ctx)
}

// list returns pinner's reports: those with its label, and the name that it would give them.
func (p *Publisher) list(ctx context.Context, api API, scope *audit.Scope) (map[verdict.Workload]*object, error) {
	stored := map[verdict.Workload]*object{}
	_, err := kube.List(ctx, p.Cluster, api.Resource, kube.Query{Namespace: scope.Namespace, Labels: managedBy + "=" + source}, func(o *object) {
		id := idOf(o.Scope)
		id.Namespace = o.Metadata.Namespace
		if scope.Covers(id.Namespace) && o.Metadata.Name == nameOf(id) {
			stored[id] = o
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", api, err)
	}
	return stored, nil
}

func (p *Publisher) plan(found *audit.Report, stored map[verdict.Workload]*object, now time.Time) (changes []change, unchanged int) {
	fresh := resultsOf(found, now)
	all := maps.Clone(stored)
	for id := range fresh {
		all[id] = cmp.Or(all[id], new(object))
	}
	readCluster, partlyRead := found.ReadCluster(), found.PartlyRead()
	for id, old := range all {
		readCluster := readCluster && !partlyRead[id.Namespace]
		workload := corev1.ObjectReference{Namespace: id.Namespace, APIVersion: id.APIVersion, Kind: id.Kind, Name: id.Name}
		uid, exists := found.UIDs[id]
		workload.UID = cmp.Or(uid, old.Scope.UID)
		next := &object{Metadata: *old.Metadata.DeepCopy()}
		if exists || !readCluster {
			next.fill(p.API, workload, merge(found, readCluster, fresh[id], old.Results))
		}
		if len(next.Results) > 0 && next.Scope == old.Scope && next.Summary == old.Summary && slices.Equal(next.Results, old.Results) {
			unchanged++
		} else {
			changes = append(changes, change{p.API, next})
		}
	}
	return changes, unchanged
}

func (p *Publisher) applyAll(ctx context.Context, changes []change, outcome *Outcome) {
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.Metadata.Namespace, b.Metadata.Namespace), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	count := p.Observer.Step("reports written", len(changes))
	errs := parallel.Map(parallelWrites, changes, func(c change) error {
		defer count()
		return p.apply(ctx, c)
	})
	for i, c := range changes {
		outcome.add(c, errs[i])
	}
}

func (p *Publisher) apply(ctx context.Context, c change) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	meta := &c.Metadata
	var err error
	switch {
	case len(c.Results) == 0:
		err = p.Cluster.DeleteVersion(ctx, c.api.Resource, meta.Namespace, meta.Name, meta.ResourceVersion)
	case meta.ResourceVersion == "":
		_, err = kube.Create(ctx, p.Cluster, c.api.Resource, meta.Namespace, c.object)
	default:
		_, err = kube.Update(ctx, p.Cluster, c.api.Resource, meta.Namespace, meta.Name, c.object)
	}
	return err
}

func (o *Outcome) add(c change, err error) {
	place := c.Metadata.Namespace + "/" + c.Metadata.Name
	switch {
	case apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		// The report or its namespace has gone since the scan.
	case apierrors.IsAlreadyExists(err):
		o.Failures = append(o.Failures, fmt.Errorf("%s: another report has this name; delete it, unless a second scan has just written it", place))
	case err != nil:
		o.Failures = append(o.Failures, fmt.Errorf("%s: %w", place, err))
	case len(c.Results) == 0:
		o.Removed++
	case c.Metadata.ResourceVersion == "":
		o.Created++
	default:
		o.Updated++
	}
}
