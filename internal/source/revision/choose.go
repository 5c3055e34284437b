package revision

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/running"
	"pinner.dev/pinner/internal/verdict"
)

// The reasons of Events about a revision that may now run two digests.
const (
	NotAdopted EventReason = "NotAdopted"
	PinNotKept EventReason = "PinNotKept"
)

// A revision counts as new for this long. It then has next to nothing to adopt, so
// it gets its pin even if its pods cannot be listed.
const newFor = time.Minute

// choose gives the digest for a new pin: that of the revision's pin under other
// rewrites, else that which its pods run, else the tag's. An error means that the
// first two could not be checked, so that a pin would be a guess.
func (a *attempt) choose(ctx context.Context, r Revision) (resolve.Answer, error) {
	ctx, cancel := context.WithDeadline(ctx, a.deadline.Add(-a.call))
	defer cancel()
	for _, source := range []func(context.Context, Revision) (resolve.Answer, error){a.keepMoved, a.adopt} {
		if answer, err := source(ctx, r); err != nil || answer.Digest != "" {
			return answer, err
		}
	}
	if a.Swept != nil {
		return resolve.Answer{}, nil
	}
	return a.resolveAfresh(ctx), nil
}

// keepMoved keeps a revision's digest when a rewrite sends its tag to a copy of the repository.
func (a *attempt) keepMoved(ctx context.Context, r Revision) (resolve.Answer, error) {
	pin, ok := a.index.findMoved(revisionKey{a.Owner.Namespace, r.UID}, a.Original.String())
	if !ok && !a.IsLoaded() && a.Original != a.Ref { // a pin from before the rewrite may be still to come
		return resolve.Answer{}, errTimedOut
	}
	if !ok || !strings.HasSuffix(pin.image, ":"+a.Ref.Tag()) { // a rewrite to another tag asks for another build
		return resolve.Answer{}, nil
	}
	q := a.Query
	q.Ref = a.Ref.Pin(pin.digest).WithoutTag()
	answer := a.resolver.Resolve(ctx, q)
	switch {
	case answer.Problem == nil:
		return resolve.Answer{Digest: pin.digest, Source: verdict.FromPin, Lock: pin.lock, ResolvedAt: answer.ResolvedAt}, nil
	case answer.Problem.Reason != image.NotFound:
		return resolve.Answer{}, errUnconfirmed
	}
	a.events.warn(a.Owner, PinNotKept, fmt.Sprintf("the revision runs %s@%s, which %s does not have, so new pods get what the tag names there; copy the digest and delete the new pin, or restart the workload",
		pin.image, pin.digest, a.Ref.Name()))
	return resolve.Answer{}, nil
}

// adopt gives the digest that the revision's unpinned pods run, if they agree and the registry confirms it.
func (a *attempt) adopt(ctx context.Context, r Revision) (resolve.Answer, error) {
	if !a.Rules.Policy.RevisionPins.Adopts() {
		return resolve.Answer{}, nil
	}
	images := a.Swept
	if images == nil {
		var err error
		if images, err = a.listRunning(ctx, r); err != nil && a.now().Sub(r.created) > newFor {
			return resolve.Answer{}, err
		}
	}
	reports, isUsed := a.reportsOf(images)
	if !isUsed {
		return resolve.Answer{}, nil
	}
	d, doubt, err := a.agree(ctx, reports)
	switch {
	case err != nil:
		return resolve.Answer{}, err
	case doubt != "":
		a.events.warn(a.Owner, NotAdopted, fmt.Sprintf("%s: %s, so new pods get the tag's present digest; restart the workload to have all its pods run one build", a.Ref, doubt))
		return resolve.Answer{}, nil
	}
	return resolve.Answer{Digest: d, Source: verdict.Adopted, ResolvedAt: a.now()}, nil
}

// reportsOf gathers what nodes say of the tag, and reports whether any unpinned pod has it.
func (a *attempt) reportsOf(images running.Images) (reports running.Reports, isUsed bool) {
	for _, img := range images {
		read := a.Rules.Read(img.Written, true, a.now())
		// Under a rewrite to another tag, the pods run a build that is no longer wanted.
		if tagged, _ := read.Ref.Tagged(); read.Malformed == nil && tagged == a.Ref && read.Original.Tag() == a.Ref.Tag() {
			isUsed = true
			reports.Merge(img.Reports)
		}
	}
	return reports, isUsed
}

// agree returns the one build that the reports stand for, or why there is none.
func (a *attempt) agree(ctx context.Context, reports running.Reports) (d digest.Digest, doubt string, err error) {
	if len(reports) == 0 {
		return "", "no node reports a digest for its unpinned pods", nil
	}
	q := a.Query
	q.OrStale = false
	current := a.resolver.Resolve(ctx, q)
	if current.Problem != nil && current.Problem.Reason != image.NotFound {
		return "", "", errUnconfirmed
	}
	builds, problem := a.inspector.Identify(ctx, q, current, reports)
	if problem != nil {
		return "", "", errUnconfirmed
	}
	for _, build := range builds {
		switch {
		case build.Relation == running.Unknown:
			return "", fmt.Sprintf("nodes report %s, which the registry does not confirm as a whole build in this repository", build.Digest), nil
		case build.Relation == running.EarlierPart:
			return "", fmt.Sprintf("nodes report %s, which is one platform's part of an earlier build", build.Digest), nil
		case d != "" && d != build.Digest:
			return "", fmt.Sprintf("its pods run both %s and %s", d, build.Digest), nil
		}
		d = build.Digest
	}
	return d, "", nil
}

// listRunning reads the revision's pods. Without the right to, it finds none.
func (a *attempt) listRunning(ctx context.Context, r Revision) (running.Images, error) {
	query := kube.Query{Namespace: a.Owner.Namespace, Labels: r.selector, Fields: running.Unfinished}
	if a.Owner.Kind == workload.Job { // a retry follows a pod that has failed
		query.Fields = ""
	}
	entry, err := a.podLists.Load(ctx, a.Owner, func(ctx context.Context) (running.Images, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*a.call)
		defer cancel()
		var images running.Images
		_, err := kube.List(ctx, a.cluster, kube.Pods, query, func(pod *running.Pod) {
			if owner, _ := OwnerOf(a.Owner.Namespace, pod.Metadata); owner == a.Owner {
				images.Add(pod)
			}
		})
		return images, 0, err
	})
	if apierrors.IsForbidden(err) {
		a.NotePodsForbidden()
		return nil, nil
	}
	return entry.Value, err
}

// NotePodsForbidden logs, once, that adoption lacks its right.
func (s *Store) NotePodsForbidden() {
	s.podsForbidden.Do(func() {
		s.log.Warn("pinner may not list pods, so revisions that are older than pinner get their tag's present digest; give its role list on pods, or set revisionPins.adopt to false")
	})
}
