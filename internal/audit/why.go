package audit

import (
	"cmp"
	"context"
	"slices"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Explanation says where a workload's digests come from. Its JSON names are public.
type Explanation struct {
	verdict.Workload
	PolicyRevision policy.Revision `json:"policyRevision"`
	// Exemption says why no rule applies to its pods, or is empty.
	Exemption  string               `json:"exemption,omitzero"`
	Containers []ExplainedContainer `json:"containers"`
	// Findings are about the pod as a whole.
	Findings  []verdict.Finding `json:"findings,omitzero"`
	Unchecked []verdict.Finding `json:"unchecked"`
}

// ExplainedContainer is one image of the template, or one that a webhook adds.
type ExplainedContainer struct {
	Container string `json:"container"`
	Image     string `json:"image"`
	// Runs has an empty digest for the pods of which neither spec nor node names one.
	Runs    []verdict.Use `json:"runs"`
	NextPod Prediction    `json:"nextPod"`
	// NextRevision is the same as NextPod for a workload whose pods have no revision.
	NextRevision Prediction `json:"nextRevision"`
}

// Prediction is what admission would make of an image.
type Prediction struct {
	Digest digest.Digest  `json:"digest,omitzero"`
	Source verdict.Source `json:"source,omitzero"`
	// From names the revision whose pin it is, or the lock.
	From       string        `json:"from,omitzero"`
	Held       *verdict.Hold `json:"held,omitzero"`
	Exception  string        `json:"exception,omitzero"`
	IsAdmitted bool          `json:"admitted"`
	// Rules has an entry with no rule for a lookup that has failed.
	Rules []judge.Answer `json:"rules"`
}

// Why explains one workload of the scope's namespace.
func (s *Scanner) Why(ctx context.Context, scope Scope, name Name) (*Explanation, error) {
	defer s.Observer.End()
	r, err := s.readForNewRevisions(ctx, scope)
	if err != nil {
		return nil, err
	}
	scans, err := r.named([]Name{name})
	if err != nil {
		return nil, err
	}
	x := &Explanation{Workload: scans[0].Workload.Workload, PolicyRevision: r.policy.Revision}
	scans[0].do(ctx, func(e *workloadScan, ctx context.Context) { e.explainTo(ctx, x) })
	x.Unchecked = slices.Concat(r.unread, scans[0].gaps)
	return x, nil
}

func (e *workloadScan) explainTo(ctx context.Context, x *Explanation) {
	if e.labelsErr != nil {
		e.addGap(verdict.Finding{Resource: "namespaces", Message: "the namespace's labels could not be read, so the strictest rules that could select it were applied"})
	}
	pods := e.nextPods()
	current := slices.DeleteFunc(slices.Clone(pods), func(p *nextPod) bool { return !e.isCurrent(p) })
	earlier := slices.DeleteFunc(pods, e.isCurrent)
	for _, p := range slices.Concat(current, earlier) {
		switch {
		case slices.Contains(e.Exempt, e.namespace.Name):
			x.Exemption = "the webhooks skip its namespace"
		case e.rules.BreaksGlass(p.BreakGlass):
			x.Exemption = "break-glass: " + image.Quote(p.BreakGlass)
		}
		decide := func(revision *inventory.Revision) judge.Verdict {
			return e.Core.Judge.Decide(ctx, &judge.Request{Subject: e.subject(&p.Template, revision), Form: judge.NextPod, Images: p.Images, MissingLabels: p.missingLabels})
		}
		present, next := decide(p.revision), decide(nil)
		x.Findings = present.LabelFindings()
		for i, img := range p.Images {
			if !slices.ContainsFunc(x.Containers, func(c ExplainedContainer) bool { return c.Container == img.Key() }) {
				x.Containers = append(x.Containers, ExplainedContainer{
					img.Key(), img.Written, e.runs(img.Key()), e.prediction(&present.Rulings[i], p.revision, x), e.prediction(&next.Rulings[i], nil, x),
				})
			}
		}
	}
}

// runs counts the pods by the digest that they have in a container.
func (e *workloadScan) runs(container string) (uses []verdict.Use) {
	add := func(d digest.Digest, pods int) {
		if i := slices.IndexFunc(uses, func(u verdict.Use) bool { return u.Digest == d }); i >= 0 {
			uses[i].Pods += pods
		} else if pods > 0 {
			uses = append(uses, verdict.Use{Digest: d, Pods: pods})
		}
	}
	for _, g := range e.groups {
		for i, img := range containers(g) {
			if img.Key() != container {
				continue
			}
			named, pods := policy.AsWritten(img.Written).Ref.Digest(), g.Count
			for _, report := range g.Statuses[i].Reports {
				add(cmp.Or(named, report.Digest), report.Pods)
				pods -= report.Pods
			}
			add(named, pods)
		}
	}
	return uses
}

func (e *workloadScan) prediction(r *judge.Ruling, revision *inventory.Revision, x *Explanation) Prediction {
	p := Prediction{Rules: e.Core.Judge.Answers(e.rules, r)}
	p.IsAdmitted = x.Exemption != "" || !slices.ContainsFunc(r.Findings, func(f verdict.Finding) bool { return f.Action == verdict.Deny })
	if e.violations(r, r.Place); r.Exception != nil { // that notes the gaps
		p.Exception = r.Exception.Name
	}
	if r.Answer == nil || slices.Contains(e.Exempt, e.namespace.Name) {
		return p
	}
	if p.Held = r.Answer.Held; r.HasDigest() && (r.Exception == nil || r.Ref.IsPinned()) {
		p.Digest, p.Source, p.From = r.Answer.Digest, r.Answer.Source, r.Answer.Lock
	}
	switch p.Source {
	case verdict.FromCache:
		p.Source = verdict.FromRegistry // this command's own cache is of no interest
	case verdict.FromPin, verdict.Adopted, verdict.FromRefresh:
		p.From = revision.String()
	default:
	}
	return p
}
