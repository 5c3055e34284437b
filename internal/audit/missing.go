package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// findMissing asks the registry for a digest, and for each child of an index. outcome ends the message of a finding.
func (e *workloadScan) findMissing(ctx context.Context, h *containerImage, outcome func() string) (resolve.Answer, bool) {
	if tag, hasTag := h.ref.Tagged(); hasTag && e.look.IsSparing && h.history == nil {
		if answer, _ := e.ask(ctx, h, tag); answer.Digest == h.ref.Digest() {
			return answer, true
		}
	}
	answer, known := e.ask(ctx, h, h.ref.WithoutTag())
	if !known || !e.wants(verdict.Missing) {
		return answer, known
	}
	cause := "the registry no longer has this digest"
	if answer.Problem == nil {
		cause = e.missingChildren(ctx, h, answer)
	}
	if cause != "" {
		e.addFinding(verdict.Finding{Kind: verdict.Missing, Container: h.container, Image: h.written, Pods: h.pods, Digest: h.ref.Digest(), Message: cause + ", so " + outcome()})
	}
	return answer, true
}

// missingChildren is empty if nothing is known to be missing.
func (e *workloadScan) missingChildren(ctx context.Context, h *containerImage, answer resolve.Answer) string {
	if !answer.MediaType.IsIndex() || e.look.IsSparing {
		return ""
	}
	subject := e.subject(h.template, nil)
	children, problem := e.Core.Lookups.Inspector.Children(ctx, subject.Query(h.ref.WithoutTag()))
	e.unchecked(h.container, h.written, problem)
	for _, child := range children {
		if answer, known := e.ask(ctx, h, h.ref.Pin(child).WithoutTag()); !known {
			break
		} else if answer.Problem != nil {
			return fmt.Sprintf("the registry no longer has %s, which this index lists", child)
		}
	}
	return ""
}

// findMissingInHistory checks the digests that a rollback would use, other than those that are checked already.
func (e *workloadScan) findMissingInHistory(ctx context.Context, checked []*containerImage) {
	for _, r := range e.Revisions {
		template := cmp.Or(r.Template, &inventory.Template{IsSelected: true})
		var held []*containerImage
		for _, img := range template.Images {
			held = append(held, e.heldImage(template, r, img))
		}
		for _, p := range r.Pins { // also those of injected sidecars
			held = append(held, e.heldImage(template, nil, workload.Image{Written: p.Pinned().String()}))
		}
		for _, h := range held {
			if h != nil && !r.IsOver && template.IsSelected && !slices.ContainsFunc(checked, func(o *containerImage) bool { return o.ref.WithoutTag() == h.ref.WithoutTag() }) {
				if checked = append(checked, h); !r.IsLive {
					h.history = e.look.History
				}
				e.findMissing(ctx, h, func() string { return fmt.Sprintf("%s could not start after a rollback; push it again", r) })
			}
		}
	}
}

// lockScans returns a scan for each lock. A selector picks none, as a lock has no pods.
func (r *run) lockScans() []*workloadScan {
	var scans []*workloadScan
	for _, namespace := range r.namespaces {
		for _, w := range namespace.LockWorkloads() {
			if r.LooksFor(verdict.Missing) && r.Selector == "" {
				scans = append(scans, r.newScan(namespace, w))
			}
		}
	}
	return scans
}

// lockedImages gives each entry the logins of a workload that uses its repository, or else those of the default account.
func (e *workloadScan) lockedImages() (all []*containerImage) {
	users, isNamed := map[string]*inventory.Template{}, map[image.Ref]bool{}
	for _, w := range e.namespace.Workloads {
		for t := range w.AllTemplates() {
			for _, img := range t.Images {
				tag, _ := e.read(img.Written, true).Ref.Tagged()
				users[tag.Name()], isNamed[tag] = t, true
			}
		}
	}
	for _, entry := range e.Lock.Entries() {
		if tag, _ := image.Parse(entry.Image); isNamed[tag] || !e.look.IsSparing {
			all = append(all, &containerImage{written: entry.Image, ref: tag.Pin(entry.Digest), template: cmp.Or(users[tag.Name()], &inventory.Template{Logins: inventory.Logins{Account: "default"}})})
		}
	}
	return all
}

func (e *workloadScan) findMissingInLock(ctx context.Context) {
	for _, h := range e.lockedImages() {
		e.findMissing(ctx, h, func() string {
			return "no new node can pull what the lock gives for this tag; push it again, or update the lock"
		})
	}
}
