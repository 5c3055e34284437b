package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source/running"
)

// locks are the ImageLocks of a scope.
type locks struct {
	byNamespace map[string][]*lock.Lock
	listing     listing
}

func (l *locks) add(o *lock.Object) {
	l.byNamespace[o.Namespace] = append(l.byNamespace[o.Namespace], o.Lock())
}

func (l *locks) in(namespace string) lock.Locks {
	if l.listing == noCRD {
		return lock.Locks{Missing: "the ImageLock CRD is not installed"}
	}
	return lock.Locks{All: l.byNamespace[namespace]}
}

// lockEntry is what a namespace's locks have for one tag.
type lockEntry struct {
	// lock is the lock's name, quoted.
	lock   string
	digest digest.Digest
}

// lockEntry reports false if no lock lists the image's tag, locks disagree about it, or an
// exception keeps pinner from pinning it.
func (e *workloadScan) lockEntry(h *containerImage) (lockEntry, bool) {
	read := e.rules.Read(h.ref.String(), true, e.Judge.Now())
	d, from, _ := e.locks.in(e.id.Namespace).Find(read.Ref)
	if from == nil || read.Exception != nil {
		return lockEntry{}, false
	}
	return lockEntry{image.Quote(from.Name), d}, true
}

// inspectLock finds what is off-lock. A pinned image needs no registry for that.
func (e *workloadScan) inspectLock(ctx context.Context, h *containerImage) {
	entry, isLocked := e.lockEntry(h)
	switch {
	case !isLocked || !e.wants(OffLock):
	case h.ref.IsPinned():
		e.findOffLock(h, entry, Use{h.ref.Digest(), h.pods})
	case slices.ContainsFunc(h.reported, func(r running.Report) bool { return r.Digest != entry.digest }):
		e.inspectReportedAgainst(ctx, h, entry)
	}
}

func (e *workloadScan) inspectReportedAgainst(ctx context.Context, h *containerImage, entry lockEntry) {
	locked, known := e.ask(ctx, h, h.ref.Pin(entry.digest))
	if !known {
		return
	}
	subject := e.subject(h.logins)
	builds, problem := e.inspector.Identify(ctx, subject.Query(h.ref), locked, h.reported)
	if problem != nil {
		e.unchecked(h.container, h.written, h.ref, problem)
	}
	for n, build := range builds {
		if build.Relation == running.Earlier || build.Relation == running.EarlierPart {
			e.findOffLock(h, entry, Use{build.Digest, h.reported[n].Pods})
		}
	}
}

func (e *workloadScan) findOffLock(h *containerImage, entry lockEntry, use Use) {
	// An adopted pin holds the digest that the unpinned pods were already reported with.
	isReported := use.Pods == 0 && slices.ContainsFunc(e.findings, func(f Finding) bool {
		return f.Kind == OffLock && f.Container == h.container && f.Digest == use.Digest
	})
	if isReported || use.Digest == entry.digest {
		return
	}
	next := "restart the workload to take it"
	if h.ref.IsPinned() && !h.resolved {
		next = "write that digest, or update the lock"
	}
	e.addFinding(Finding{
		Kind: OffLock, Container: h.container, Image: h.written, Pods: use.Pods, Digest: use.Digest, Locked: entry.digest,
		Message: fmt.Sprintf("the lock %s has %s, not %s; %s", entry.lock, entry.digest, use.Digest, next),
	})
}
