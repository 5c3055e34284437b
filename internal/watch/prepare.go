package watch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/verdict"
)

// adopt gives a revision the pins of what its pods run or name. A Deployment's only pod is gone before its
// replacement is admitted, so this cannot wait for that. Each image is judged alone, since it runs whatever the others are.
func (l *look) adopt(ctx context.Context) {
	for _, r := range l.Revisions {
		seen := map[string]bool{}
		for _, g := range r.Pods {
			for _, img := range l.adoptable(g) {
				read := l.policyRules.Read(img.Written, true, l.Core.Judge.Now())
				if seen[img.Written] || r.Pins.Find(read.Ref) != nil && !read.Ref.IsPinned() || l.failed("adopt all digests at once", l.adoptions.Wait(ctx), urgentRetry) {
					continue
				}
				seen[img.Written] = true
				subject := l.subject(&inventory.Template{Logins: inventory.Logins{Secrets: g.Logins.Secrets}, Images: g.Images})
				subject.Adopt(g.Owner)
				subject.Freshness.MaxAge = max(subject.Freshness.MaxAge, l.period)
				l.decide(ctx, &judge.Request{Subject: subject, Form: judge.SubmittedPod, Images: []workload.Image{img}, Pinning: true, BreakGlass: g.BreakGlass})
			}
		}
	}
}

// adoptable returns, as they were submitted, the images whose digests the pods show.
func (l *look) adoptable(g *inventory.PodGroup) (images []workload.Image) {
	if g.HasFailed || !g.Owner.IsPinnedUnder(l.pol.RevisionPins) || g.Revision.IsOver {
		return nil
	}
	for i, img := range g.Images {
		if img.IsAdoptable() && len(g.Statuses[i].Reports) > 0 && l.pol.RevisionPins.Adopts() {
			images = append(images, img)
		}
		// A pin also notes that a revision has started with a digest that its template spells out.
		if ref, _ := image.Parse(img.Written); ref.IsPinned() && img.Field != workload.EphemeralContainers && l.policyRules.HasStartRule(ref) && !g.Revision.Pins.Have(ref) &&
			!slices.ContainsFunc(g.Resolved(), func(one inventory.Resolved) bool { return one.Index == i }) {
			images = append(images, img)
		}
	}
	for _, one := range g.Resolved() {
		if img := g.Images[one.Index]; !l.inventory.WasDeleted(g.Revision.Revision, one.Tag) && g.Revision.Pins.Find(one.Tag) == nil {
			img.Written = one.Submitted
			images = append(images, img)
		}
	}
	return images
}

// gatherEvidence verifies the digests that pods run or could roll back to, so that their
// evidence is there before an outage, and not only after each revision's next pod.
func (l *look) gatherEvidence(ctx context.Context) {
	if l.Core.Evidence == nil || !l.policyRules.Policy.HasVerifyRules() {
		return
	}
	seen := map[string]bool{}
	for _, use := range l.Uses() {
		subject, ref := l.subject(cmp.Or(use.Template, &inventory.Template{})), use.Pinned.WithoutTag()
		if key := subject.LoginNames() + " " + ref.String(); l.policyRules.MustVerify(ref) && !seen[key] {
			seen[key] = true
			subject.Freshness.MaxAge = max(subject.Freshness.MaxAge, l.period)
			l.decide(ctx, &judge.Request{Subject: subject, Form: judge.FinalPod, Images: []workload.Image{{Written: ref.String()}}, OnlyReason: image.Unverified})
		}
	}
}

// decide asks the judge for the sake of what that stores.
func (l *look) decide(ctx context.Context, question *judge.Request) {
	ruling := &l.Core.Judge.Decide(ctx, question).Rulings[0]
	isUnstored := ruling.Answer != nil && ruling.Answer.Problem != nil && ruling.Answer.Problem.Reason.IsLookupFailure()
	if isUnstored || slices.ContainsFunc(ruling.Findings, func(f verdict.Finding) bool { return f.Reason.IsLookupFailure() }) {
		l.tryAgain(usualRetry)
	}
}

// annotatePins notes on each pin the first lock that covers it, and its children if the policy has bans.
func (l *look) annotatePins(ctx context.Context) {
	for _, r := range l.Revisions {
		for _, p := range r.Pins {
			var notes pin.Annotations
			if i := slices.IndexFunc(l.namespace.Locks.All, func(one *lock.Lock) bool { return p.Lock == "" && one.Covers(p.Pinned()) }); i >= 0 {
				notes.Lock = l.namespace.Locks.All[i].Name
			}
			if p.Children == "" && l.policyRules.Policy.HasBans() && l.isOnline && l.asksRegistries() && !r.IsOver && l.policyRules.CheckRegistry(p.Image) == nil {
				subject := l.subject(templateOf(r))
				if children, _ := subject.ReadChildren(ctx, p.Pinned()); children.AreFew() {
					notes.Children = children
				}
			}
			if notes != (pin.Annotations{}) {
				l.annotate(ctx, p, notes)
			}
		}
	}
}

func (l *look) annotate(ctx context.Context, p *pin.Pin, notes pin.Annotations) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// The spec cannot change, so the API server refuses this if another pin has taken the name.
	var patch struct {
		Metadata struct {
			Annotations pin.Annotations `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			Digest digest.Digest `json:"digest"`
		} `json:"spec"`
	}
	patch.Metadata.Annotations, patch.Spec.Digest = notes, p.Digest
	if err := kube.Patch(ctx, l.cluster, pin.Resource, l.namespace.Name, p.Name(), types.MergePatchType, patch); !apierrors.IsNotFound(err) {
		l.failed("annotate a pin", err, time.Minute)
	}
}

// templateOf has the logins of a revision. Its pods have those that other webhooks add.
func templateOf(r *inventory.Revision) *inventory.Template {
	if len(r.Pods) > 0 {
		return &r.Pods[0].Template
	}
	return cmp.Or(r.Template, &inventory.Template{})
}
