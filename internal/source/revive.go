package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// maxRevived bounds the revisions that are read to see whether an update returns to one.
const maxRevived = 32

// Revival is an update of a workload that makes an earlier revision current again, as kubectl rollout undo does.
type Revival struct {
	Workload verdict.Workload
	// To is the earlier revision. From is the one that is left, and is nil if it shares no tag with To.
	To, From *inventory.Revision
}

// Revival returns nil for any other update. Only revisions that have a pin of one of the template's tags are read.
func (s *Subject) Revival(ctx context.Context, kind workload.Kind, req *workload.Request) *Revival {
	if s.service.Pins == nil || !req.ChangesTemplate() || !s.Rules.Policy.RevisionPins.Enabled {
		return nil
	}
	candidates := s.revisionsWithItsTags(kind, req)
	stored := make([]*revisionObject, len(candidates))
	s.InParallel(ctx, len(candidates), func(ctx context.Context, i int) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		stored[i], _ = kube.Get[revisionObject](ctx, s.service.Cluster, candidates[i].Kind.Resource(), req.Namespace, candidates[i].Name)
	})
	v := &Revival{Workload: kind.Named(req.Namespace, req.Name)}
	for i, r := range candidates {
		if stored[i] == nil || stored[i].UID != r.UID {
			continue
		}
		switch found, template := stored[i].revisionOf(v.Workload, r); {
		case found == nil:
		case template == req.Template:
			v.To = found
		case template == req.OldTemplate:
			v.From = found
		}
	}
	if v.To == nil {
		return nil
	}
	for _, r := range []*inventory.Revision{v.To, v.From} {
		if r != nil {
			r.Pins, _ = s.service.Inventory.Pins(req.Namespace, r.Revision)
		}
	}
	v.To.Pods, _ = s.service.Inventory.PodsOf(v.To.Owner)
	return v
}

// revisionsWithItsTags has the newest first.
func (s *Subject) revisionsWithItsTags(kind workload.Kind, req *workload.Request) (revisions []pin.Revision) {
	tags := map[image.Ref]bool{}
	for _, img := range kind.PodSpec(req.Object).Images() {
		if tagged, ok := s.Rules.Read(img.Written, true, s.service.Now()).Ref.Tagged(); ok {
			tags[tagged] = true
		}
	}
	pins := s.service.Inventory.FindPins(req.Namespace, func(p *pin.Pin) bool {
		tagged, _ := p.Image.Tagged()
		return p.Revision.IsNamedAfter(req.Name) && tags[tagged] && p.Revision.Kind != workload.Job
	})
	slices.SortFunc(pins, func(a, b *pin.Pin) int { return b.ResolvedAt().Compare(a.ResolvedAt()) })
	for _, p := range pins {
		if len(revisions) < maxRevived && !slices.Contains(revisions, p.Revision) {
			revisions = append(revisions, p.Revision)
		}
	}
	return revisions
}

// revisionOf returns nil if the object is not the workload's.
func (o *revisionObject) revisionOf(w verdict.Workload, r pin.Revision) (*inventory.Revision, workload.Fingerprint) {
	template, ok := templateOf[workload.Fingerprint](o)
	controller := metav1.GetControllerOf(o)
	if controller == nil || controller.Kind != w.Kind || controller.Name != w.Name || !ok {
		return nil, template
	}
	owner := pin.Owner{Namespace: w.Namespace, Kind: r.Kind, Name: r.Name, UID: r.UID}
	if r.Kind == workload.ControllerRevision {
		owner = pin.Owner{Namespace: w.Namespace, Kind: workload.Kind(w.Kind), Name: w.Name, UID: controller.UID, History: r.Name}
	}
	return &inventory.Revision{Revision: r, Owner: owner, Serial: o.serial()}, template
}

// OlderBuilds has a sentence for each tag whose digest goes back to an older one.
func (v *Revival) OlderBuilds() (sentences []string) {
	v.eachChange(func(old, running *pin.Pin) {
		if old.IsOlder(running) {
			sentences = append(sentences, fmt.Sprintf("%s goes back to the older build %s, from %s; to go forward again, run: %s",
				old.Image, old.Digest, running.Digest, rollout.UndoCommand(v.Workload, v.From.Serial)))
		}
	})
	return sentences
}

func (v *Revival) eachChange(do func(old, running *pin.Pin)) {
	for _, old := range v.To.Pins {
		if v.From == nil || old.Image.IsPinned() {
			continue
		} else if running := v.From.Pins.Find(old.Image); running != nil && running.Digest != old.Digest {
			do(old, running)
		}
	}
}

// CanKeepBuilds is false while the earlier revision has pods, which new pins would split.
func (v *Revival) CanKeepBuilds() bool {
	return v.From != nil && !slices.ContainsFunc(v.To.Pods, func(g *inventory.PodGroup) bool { return !g.IsDeleting })
}

// KeepBuilds gives the earlier revision the digests of the one that is left.
func (s *Subject) KeepBuilds(ctx context.Context, v *Revival) error {
	var objects []*pin.Object
	v.eachChange(func(old, running *pin.Pin) {
		object := pin.New(v.Workload, old.Revision, old.Image, running.Digest, verdict.FromPin, s.service.Now())
		object.Metadata.Annotations = pin.Annotations{
			Original: running.Original, Lock: running.Lock, Children: running.Children, Replaces: old.Digest, ReplacedFor: pin.LostRestart,
		}
		objects = append(objects, object)
	})
	if s.DryRun {
		return nil
	}
	failures := make([]error, len(objects))
	s.InParallel(ctx, len(objects), func(ctx context.Context, i int) { failures[i] = s.service.Pins.Replace(ctx, objects[i]) })
	return errors.Join(failures...)
}
