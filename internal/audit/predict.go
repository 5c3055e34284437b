package audit

import (
	"context"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// predict finds what would be denied. As a Template, the images are judged as
// /mutate will leave them. The verdict's actions are not read: under Deny, every
// violation refuses a pod.
func (e *workloadScan) predict(ctx context.Context, p *nextPod) {
	subject := e.subjectIn(p.revision, &p.podInputs)
	subject.UsePins(func(_ *source.Subject, ref image.Ref) (resolve.Answer, bool) {
		d, ok := e.pins.digestOf(e.id.Namespace, p.revision, policy.Reading{Ref: ref})
		return resolve.Answer{Digest: d, Source: verdict.FromPin}, ok
	})
	e.findDenied(ctx, p, &judge.Request{Subject: subject, Form: judge.Template, Images: p.images, BreakGlass: p.breakGlass, MissingLabels: p.missingLabels})
	subject.Offline = true
	e.findDenied(ctx, p, &judge.Request{Subject: subject, Form: judge.FinalPod, Images: p.unreplaced, BreakGlass: p.breakGlass})
}

func (e *workloadScan) findDenied(ctx context.Context, p *nextPod, question *judge.Request) {
	judged := e.Judge.Decide(ctx, question)
	for _, f := range judged.Findings {
		if f.Index < 0 {
			e.addFinding(Finding{Kind: Denied, Pods: p.pods, Reason: f.Reason, Message: f.Message})
			continue
		}
		r := judged.Rulings[f.Index]
		// These are limits of this scan, not faults of the image.
		if f.Reason.IsLookupFailure() || f.Reason == image.RegistryNotAllowed && !e.policyGiven {
			e.unchecked(r.Place.Key(), r.Place.Written, r.Ref, r.Problem)
		} else {
			e.addFinding(Finding{Kind: Denied, Container: r.Place.Key(), Image: r.Place.Written, Pods: p.pods, Reason: f.Reason, Message: r.Problem.Error()})
		}
	}
}

// judgeRunning applies the rules on digests to the running pods. If a tag has been
// mended, the next pod passes while these pods still run the denied build.
func (e *workloadScan) judgeRunning(ctx context.Context) {
	predicted := slices.Clone(e.findings)
	for _, b := range e.podGroups {
		question := judge.Request{Subject: e.subjectIn(b.revision, b.podInputs), Form: judge.FinalPod, BreakGlass: b.breakGlass}
		var found []Finding // for each image, what to report if it fails
		var isFromNode []bool
		add := func(img workload.Image, ref image.Ref, pods int) {
			isFromNode = append(isFromNode, !strings.Contains(img.Written, "@"))
			question.Images = append(question.Images, workload.Image{Written: ref.String()})
			found = append(found, Finding{Kind: Denied, Container: img.Key(), Image: img.Written, Digest: ref.Digest(), Pods: pods})
		}
		for _, img := range b.images {
			ref, problem := image.Parse(img.Written)
			if problem == nil && ref.IsPinned() {
				add(img, ref, b.pods)
			}
			for _, r := range b.reported[img.Key()] {
				if problem == nil && !ref.IsPinned() {
					add(img, ref.Pin(r.Digest), r.Pods)
				}
			}
		}
		for i, r := range e.Judge.Decide(ctx, &question).Rulings {
			if r.Stage != judge.DigestRules {
				continue
			}
			f := found[i]
			// A node may report a child or another index, which nobody would have signed.
			if isFromNode[i] && r.Problem.Reason != image.DeniedDigest {
				continue
			}
			if r.Problem.Reason.IsLookupFailure() {
				e.unchecked(f.Container, f.Image, r.Ref, r.Problem)
				continue
			}
			f.Reason, f.Message = r.Problem.Reason, r.Problem.Error()
			if !slices.ContainsFunc(predicted, func(p Finding) bool { return p.Container == f.Container && p.Message == f.Message }) {
				e.addFinding(f)
			}
		}
	}
}
