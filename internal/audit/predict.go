package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/verdict"
)

// predict finds what is denied: in the next pods, in the running ones, and in the next revision.
func (e *workloadScan) predict(ctx context.Context, nextPods []*nextPod) {
	e.afresh = sync.OnceValue(func() (found []verdict.Finding) {
		for _, p := range nextPods {
			if e.isCurrent(p) {
				found = append(found, e.judgeNext(ctx, p, nil)...)
			}
		}
		return found
	})
	if !e.wants(verdict.Denied) {
		return
	}
	for _, p := range nextPods {
		for _, f := range e.judgeNext(ctx, p, p.revision) {
			e.addFinding(f)
		}
	}
	predicted := workloadResult{findings: slices.Clone(e.findings)}
	for _, g := range e.groups {
		for _, f := range slices.DeleteFunc(e.judgeRunning(ctx, g, false), predicted.hasFinding) {
			e.addFinding(f)
		}
	}
	for _, g := range e.groups {
		for _, f := range slices.DeleteFunc(e.judgeRunning(ctx, g, true), e.hasFinding) {
			predicted.findings = append(predicted.findings, f)
			f.NextRevision, f.Message = true, f.Message+" (for a new revision with this digest; the present one has started, and still scales)"
			e.addFinding(f)
		}
	}
	if e.Next == nil {
		return
	}
	for _, f := range e.afresh() {
		if !predicted.hasFinding(f) {
			f.NextRevision, f.Pods, f.Message = true, 0, f.Message+" (for a new revision; the present one keeps its digest)"
			e.addFinding(f)
		}
	}
}

// isCurrent reports whether a new revision would have the pod's template.
func (e *workloadScan) isCurrent(p *nextPod) bool {
	return e.Next == nil || p.from == e.Next || p.from == e.Present
}

// restartAdvice ends a message whose remedy is a new revision with the present digest of ref's tag.
func (e *workloadScan) restartAdvice(ref image.Ref, purpose string) string {
	for _, f := range e.afresh() {
		if !f.Advisory {
			return fmt.Sprintf("do not restart the workload yet: its new pods would be denied (%s)", f.Reason)
		}
	}
	command := "restart the workload"
	if rollout.CanRoll(e.Workload.Workload) {
		command = fmt.Sprintf("run pinner refresh -n %s %s/%s", e.namespace.Name, strings.ToLower(e.Kind), e.Name)
	}
	if tag, _ := ref.Tagged(); e.holds[tag] != nil {
		command = e.holds[tag].String() + "; then " + command
	}
	return strings.TrimSpace(command + " " + purpose)
}

// judgeNext returns the findings of a pod in a revision; nil stands for a new one.
func (e *workloadScan) judgeNext(ctx context.Context, p *nextPod, revision *inventory.Revision) []verdict.Finding {
	subject := e.subject(&p.Template, revision)
	next := e.Core.Judge.Decide(ctx, &judge.Request{Subject: subject, Form: judge.NextPod, Images: p.Images, BreakGlass: p.BreakGlass, MissingLabels: p.missingLabels})
	subject.Offline = true
	unreplaced := e.Core.Judge.Decide(ctx, &judge.Request{Subject: subject, Form: judge.FinalPod, Images: p.unreplaced, BreakGlass: p.BreakGlass})
	found := next.LabelFindings()
	for _, r := range slices.Concat(next.Rulings, unreplaced.Rulings) {
		found = append(found, e.violations(&r, r.Place)...)
		if tag, _ := r.Ref.Tagged(); r.Answer != nil && r.Answer.Source == verdict.FromCooldown {
			e.holds[tag] = r.Answer.Held
		}
	}
	for i := range found {
		found[i].Kind, found[i].Pods = verdict.Denied, p.pods
	}
	return found
}

// violations returns a ruling's findings about an image. Those that are limits of this scan, not faults of the image, become gaps.
func (e *workloadScan) violations(r *judge.Ruling, img workload.Image) []verdict.Finding {
	var found []verdict.Finding
	if r.Doubt != nil && r.Doubt.Reason != image.NotFound { // that is the finding missing
		e.unchecked(img.Key(), img.Written, e.explain(r.Ref, r.Doubt))
	}
	for _, f := range r.Findings {
		if f.Reason.IsLookupFailure() || f.Reason == image.RegistryNotAllowed && e.Policy == nil {
			e.unchecked(img.Key(), img.Written, e.explain(r.Ref, &image.Problem{Reason: f.Reason, Detail: f.Detail()}))
		} else {
			f.Kind, f.Container, f.Image = verdict.Denied, img.Key(), img.Written
			found = append(found, f)
		}
	}
	return found
}

// judgeRunning applies the rules on digests to running pods. If a tag has been
// mended, the next pod passes while these pods still run the denied build.
// With asNew it looks only at images under a rule on starts, and applies that too.
func (e *workloadScan) judgeRunning(ctx context.Context, g *inventory.PodGroup, asNew bool) []verdict.Finding {
	var found []verdict.Finding
	judgeOne := func(img workload.Image, pinned image.Ref, pods int, onlyBans bool) {
		question := judge.Request{Subject: e.subject(&g.Template, g.Revision), Form: judge.FinalPod, Images: []workload.Image{{Written: pinned.String()}}}
		if question.AsNew = asNew; asNew && (onlyBans || !e.rules.HasStartRule(pinned)) {
			return
		} else if onlyBans {
			question.OnlyReason = image.DeniedDigest
		}
		for _, f := range e.violations(&e.Core.Judge.Decide(ctx, &question).Rulings[0], img) {
			if f.Digest, f.Pods = pinned.Digest(), pods; f.Reason.IsAboutDigest() {
				found = append(found, f)
			}
		}
	}
	for i, img := range containers(g) {
		switch ref, problem := image.Parse(img.Written); {
		case ref.IsPinned(): // break-glass has let the pod in, but nobody should forget what it runs
			judgeOne(img, ref, g.Count, e.rules.BreaksGlass(g.BreakGlass))
		case problem == nil: // a node may report a child or another index, which nobody would have signed
			for _, r := range g.Statuses[i].Reports {
				judgeOne(img, ref.Pin(r.Digest), r.Pods, true)
			}
		}
	}
	return found
}
