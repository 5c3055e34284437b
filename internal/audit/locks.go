package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source/running"
	"pinner.dev/pinner/internal/verdict"
)

// lockEntry is what a namespace's locks have for one tag.
type lockEntry struct {
	// lock is the lock's name, quoted.
	lock   string
	digest digest.Digest
}

// lockEntry reports false if no lock lists the image's tag, locks disagree about it, or an
// exception keeps pinner from pinning it.
func (e *workloadScan) lockEntry(h *containerImage) (lockEntry, bool) {
	read := e.read(h.ref.String(), true)
	d, from, _ := e.namespace.Locks.Find(read.Ref)
	if from == nil || read.Exception != nil {
		return lockEntry{}, false
	}
	return lockEntry{image.Quote(from.Name), d}, true
}

// inspectLock finds what is off-lock. A pinned image needs no registry for that.
func (e *workloadScan) inspectLock(ctx context.Context, h *containerImage) {
	entry, isLocked := e.lockEntry(h)
	switch {
	case !isLocked || !e.wants(verdict.OffLock):
	case h.ref.IsPinned():
		e.findOffLock(h, entry, h.ref.Digest(), h.pods)
	case slices.ContainsFunc(h.reported, func(r inventory.Report) bool { return r.Digest != entry.digest }):
		locked, known := e.ask(ctx, h, h.ref.Pin(entry.digest).WithoutTag())
		if !known {
			return
		}
		builds, problem := e.identify(ctx, h, locked)
		e.unchecked(h.container, h.written, problem)
		for n, build := range builds {
			if build.Relation == running.Earlier || build.Relation == running.EarlierPart {
				e.findOffLock(h, entry, build.Digest, h.reported[n].Pods)
			}
		}
	}
}

func (e *workloadScan) findOffLock(h *containerImage, entry lockEntry, inUse digest.Digest, pods int) {
	// An adopted pin holds the digest that the unpinned pods were already reported with.
	isReported := pods == 0 && slices.ContainsFunc(e.findings, func(f verdict.Finding) bool {
		return f.Kind == verdict.OffLock && f.Container == h.container && f.Digest == inUse
	})
	if isReported || inUse == entry.digest {
		return
	}
	next := "write that digest, or update the lock"
	if !h.ref.IsPinned() || h.resolved {
		next = e.restartAdvice(h.ref, "to take it")
	}
	e.addFinding(verdict.Finding{
		Kind: verdict.OffLock, Container: h.container, Image: h.written, Pods: pods, Digest: inUse, Locked: entry.digest,
		Message: fmt.Sprintf("the lock %s has %s, not %s; %s", entry.lock, entry.digest, inUse, next),
	})
}
