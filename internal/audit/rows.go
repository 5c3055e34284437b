package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
)

// imageRow is an ImageUse and what a search for digests needs of it.
type imageRow struct {
	ImageUse
	tag string
	// sources are the ways to fetch the digest.
	sources []pullSource
	// unidentified is set if a pod has started the image and no digest is known.
	unidentified bool
	// problem says why the digest's children are not known.
	problem *image.Problem
}

// pullSource is a pinned reference, and the template with whose logins a pod would pull it.
type pullSource struct {
	ref      image.Ref
	template *inventory.Template
}

// listImages adds pods first, so that a template or a pin joins the row of its pods. It
// keeps old revisions, and every pod that may still run code.
func (e *workloadScan) listImages() {
	for _, g := range e.Pods {
		for i, img := range g.Images {
			if !g.HasFailed {
				e.listRunning(g, img, g.Statuses[i])
			}
		}
	}
	for _, r := range e.Templates() {
		template := cmp.Or(r.Template, &inventory.Template{IsSelected: e.Selector == ""})
		if !template.IsSelected {
			continue
		}
		inTemplate := map[*pin.Pin]bool{}
		for _, img := range template.Images {
			ref := e.read(img.Written, true).Ref
			if p := r.Pins.Find(ref); p != nil && !ref.IsPinned() {
				ref, inTemplate[p] = p.Pinned(), true
			}
			if ref.IsPinned() && (!r.IsOver || len(inTemplate) > 0) {
				e.listStored(r, img.Key(), pullSource{ref, template})
			}
		}
		for _, p := range r.Pins {
			if !inTemplate[p] {
				e.listStored(r, "", pullSource{p.Pinned(), template})
			}
		}
	}
}

func (e *workloadScan) listRunning(g *inventory.PodGroup, img workload.Image, status inventory.Status) {
	read := e.readRunning(g, img)
	add := func(pulled image.Ref, pods int) *imageRow {
		use := ImageUse{Container: img.Key(), Image: cmp.Or(withoutDigest(read.Ref), img.Written), Digest: pulled.Digest()}
		row := e.row(use, read.Ref.Tag())
		row.Pods += pods
		row.note(g.Revision, pullSource{pulled, &g.Template})
		return row
	}
	if read.Ref.IsPinned() {
		add(read.Ref, g.Count)
		return
	}
	for _, r := range status.Reports {
		add(r.Ref, r.Pods)
	}
	if rest := g.Count - status.Reported(); rest > 0 {
		row := add(read.Ref, rest)
		row.unidentified = row.unidentified || status.Started > status.Reported()
	}
}

// listStored adds a digest that a template or a pin holds. It joins a row with the
// same digest even under another repository's name, which a rewrite may have given it.
func (e *workloadScan) listStored(r *inventory.Revision, container string, source pullSource) {
	ref := source.ref
	for _, row := range e.rows {
		sameContainer := row.Container == container
		if container == "" { // only the repository tells whose pin it is
			sameContainer = strings.TrimSuffix(row.Image, ":"+row.tag) == ref.Name()
		}
		if sameTag := row.tag == "" || ref.Tag() == "" || row.tag == ref.Tag(); row.Digest == ref.Digest() && sameContainer && sameTag {
			row.note(r, source)
			return
		}
	}
	e.row(ImageUse{Container: container, Image: withoutDigest(ref), Digest: ref.Digest()}, ref.Tag()).note(r, source)
}

// addIdleTags adds the digests that a template with no pod and no pin would get, as a CronJob's next run does.
func (e *workloadScan) addIdleTags(ctx context.Context) {
	for _, r := range e.idleTemplates() {
		for _, img := range r.Template.Images {
			ref := e.read(img.Written, true).Ref
			if ref.Name() == "" || ref.IsPinned() || r.Pins.Find(ref) != nil || e.policy.IsPlaceholder(img.Written) {
				continue
			}
			subject := e.subject(r.Template, r)
			answer := resolve.Answer{Problem: e.checkRegistry(ref)}
			if answer.Problem == nil {
				answer = e.Core.Lookups.Choose(ctx, &subject, []source.Want{{Ref: ref, Original: ref}})[0].Answer
			}
			if answer.Digest != "" {
				e.listStored(r, img.Key(), pullSource{ref.Pin(answer.Digest), r.Template})
			} else if !isAnswer(answer) {
				e.unchecked(img.Key(), img.Written, e.explain(ref, answer.Problem))
			}
		}
	}
}

// row returns the row of an ImageUse, and adds it if it is new.
func (e *workloadScan) row(use ImageUse, tag string) *imageRow {
	for _, row := range e.rows {
		if row.Container == use.Container && row.Image == use.Image && row.Digest == use.Digest {
			return row
		}
	}
	use.Workload = e.Workload.Workload
	e.rows = append(e.rows, &imageRow{ImageUse: use, tag: tag})
	return e.rows[len(e.rows)-1]
}

func (r *imageRow) note(revision *inventory.Revision, source pullSource) {
	if revision != nil && revision.Kind != "" && !slices.Contains(r.Revisions, revision.String()) {
		r.Revisions = append(r.Revisions, revision.String())
	}
	if source.ref.IsPinned() && !slices.Contains(r.sources, source) {
		r.sources = append(r.sources, source)
	}
}

func withoutDigest(ref image.Ref) string {
	if tagged, ok := ref.Tagged(); ok && ref.Name() != "" {
		return tagged.String()
	}
	return ref.Name()
}
