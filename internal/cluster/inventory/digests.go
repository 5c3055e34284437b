package inventory

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// Holders lists the collections that can hold a digest which a pod may need.
func Holders() []Collection { return append(Controllers(), Pods, Pins) }

// Use is a digest that a pod runs, or that a scale-up or a rollback would run.
type Use struct {
	Pinned image.Ref
	// Template has the logins that pull it. It is nil if it is not known.
	Template *Template
}

// AllTemplates yields those of the workload's pods and revisions.
func (w *Workload) AllTemplates() iter.Seq[*Template] {
	return func(yield func(*Template) bool) {
		for _, r := range w.Templates() {
			if r.Template != nil && !yield(r.Template) {
				return
			}
		}
		for _, g := range w.Pods {
			if !yield(&g.Template) {
				return
			}
		}
	}
}

// Uses lists those of the workload. Some may be repeated.
func (w *Workload) Uses() []Use {
	var uses []Use
	for t := range w.AllTemplates() {
		for _, img := range t.Images {
			if ref, _ := image.Parse(img.Written); ref.IsPinned() {
				uses = append(uses, Use{ref, t})
			}
		}
	}
	for _, r := range w.Revisions {
		for _, p := range r.Pins {
			uses = append(uses, Use{p.Pinned(), r.Template})
		}
	}
	return uses
}

// Digests returns those of every Use. It fails if the Holders are not all being followed. A
// namespace that is held only in part does not fail it, so that it cannot harm the others.
func (inv *Inventory) Digests(ctx context.Context) (map[digest.Digest]bool, error) {
	for _, c := range Holders() {
		// A Rollout's digests are in its ReplicaSets too.
		if inv.State(c).Err == nil && !inv.Await(ctx, c) || inv.State(c).Err != nil && c != Rollouts {
			return nil, fmt.Errorf("listing %s: %w", c, cmp.Or(inv.State(c).Err, ctx.Err()))
		}
	}
	found := map[digest.Digest]bool{}
	for _, namespace := range inv.Names() {
		for _, w := range inv.Snapshot(namespace).Workloads {
			for _, use := range w.Uses() {
				found[use.Pinned.Digest()] = true
			}
		}
	}
	return found, nil
}
