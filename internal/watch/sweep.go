// Package watch gives pins to the revisions that are older than pinner, and evidence
// to the digests that are older than a verify rule.
//
// A Deployment's only pod is gone before its replacement is admitted, so what it
// runs must be noted beforehand. The sweep lists the cluster's pods, and puts each
// revision's unpinned images before the judge, as /mutate would. The judge's rules
// so hold for an adopted digest too. Two replicas may sweep at once: they make pins
// of the same name, and the first one wins.
package watch

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/source/running"
)

const (
	podsPerSecond      = 5000
	revisionsPerSecond = 50
	workers            = 4
	// party has one share of each registry, so the sweep takes no namespace's turns.
	party registry.Party = "the sweep"

	// A sweep that leaves something open is repeated after firstPause, which then doubles.
	firstPause = 15 * time.Second
	maxRounds  = 8
)

// Sweeper needs a Core that has pins.
type Sweeper struct {
	Core    *core.Core
	Cluster *kube.Client
	Policy  func() *policy.Policy
	// Exempt are the namespaces that the webhooks skip.
	Exempt []string
	Log    *slog.Logger
}

// unpinned is the pods of one revision that name a tag alone.
type unpinned struct {
	owner      revision.Owner
	secrets    []workload.LocalName
	breakGlass string
	images     running.Images
}

// Run sweeps whenever newPolicy delivers, since each policy may allow images that the last
// one did not. It returns when ctx ends.
func (s *Sweeper) Run(ctx context.Context, newPolicy <-chan struct{}) {
	if !s.Core.Pins.AwaitPins(ctx) {
		return
	}
	var retry <-chan time.Time
	round := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-newPolicy:
			round = 0
		case <-retry:
			round++
		}
		retry = nil
		if !s.sweep(ctx) && round < maxRounds-1 {
			retry = time.After(firstPause << round)
		}
	}
}

// sweep reports false if another try may do better.
func (s *Sweeper) sweep(ctx context.Context) bool {
	if !s.Policy().RevisionPins.Adopts() {
		return true
	}
	revisions, err := s.list(ctx)
	switch {
	case ctx.Err() != nil:
		return true
	case apierrors.IsForbidden(err):
		s.Core.Pins.NotePodsForbidden()
		return true
	case err != nil:
		s.Log.Warn("cannot list pods to adopt their digests", "error", err)
		return false
	}
	open := s.adoptAll(ctx, revisions)
	s.Log.Info("swept the cluster for unpinned pods", "revisions", len(revisions), "adopted", s.Core.Pins.Adopted(), "open", open)
	return open == 0
}

// list keeps one entry for each revision, so memory does not follow the number of pods.
func (s *Sweeper) list(ctx context.Context) ([]*unpinned, error) {
	var revisions []*unpinned
	byOwner := map[revision.Owner]*unpinned{}
	pace := rate.NewLimiter(podsPerSecond, podsPerSecond/10)
	_, err := kube.List(ctx, s.Cluster, kube.Pods, kube.Query{Fields: running.Unfinished}, func(pod *running.Pod) {
		owner, ok := revision.OwnerOf(pod.Metadata.Namespace, pod.Metadata)
		if pace.Wait(ctx) != nil || !ok || slices.Contains(s.Exempt, owner.Namespace) {
			return
		}
		if u := byOwner[owner]; u != nil {
			u.images.Add(pod)
			return
		}
		u := &unpinned{owner: owner, secrets: pod.Spec.ImagePullSecrets, breakGlass: workload.Pod.BreakGlass(&workload.Object{Metadata: &pod.Metadata})}
		if u.images.Add(pod); u.images != nil {
			byOwner[owner] = u
			revisions = append(revisions, u)
		}
	})
	return revisions, err
}

// adoptAll returns the number of revisions that are worth another try.
func (s *Sweeper) adoptAll(ctx context.Context, revisions []*unpinned) int64 {
	var open atomic.Int64
	var group errgroup.Group
	group.SetLimit(workers)
	pace := rate.NewLimiter(revisionsPerSecond, 1)
	began := time.Now()
	for _, u := range revisions {
		if pace.Wait(ctx) != nil {
			break
		}
		group.Go(func() error {
			if !s.adopt(ctx, u, began) {
				open.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait() // nothing fails
	return open.Load()
}

// adopt reports false if a lookup failed, or an image has not started anywhere.
func (s *Sweeper) adopt(ctx context.Context, u *unpinned, began time.Time) (isSettled bool) {
	isSettled = true
	spec := workload.PodSpec{ImagePullSecrets: u.secrets}
	for _, img := range u.images {
		if len(img.Reports) == 0 {
			isSettled = false
		} else {
			spec.Containers = append(spec.Containers, workload.Container{Image: img.Written})
		}
	}
	question := judge.Request{
		Subject: s.Core.Lookups.Swept(s.Policy().For(u.owner.Namespace), u.owner, spec, u.images),
		Form:    judge.SubmittedPod, Images: spec.Images(), Pinning: true, BreakGlass: u.breakGlass,
	}
	question.Subject.Party = party
	question.Subject.Freshness.MaxAge += time.Since(began) // each image and digest once in a sweep
	findings := s.Core.Judge.Decide(ctx, &question).Findings
	return isSettled && !slices.ContainsFunc(findings, func(f judge.Finding) bool { return f.Reason.IsLookupFailure() })
}
