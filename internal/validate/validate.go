// Package validate answers /validate and /image_policy: it puts the
// images of an admission request or an ImageReview before the judge.
package validate

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Review judges the images that an admission request sets.
func Review(ctx context.Context, c *core.Core, pol *policy.Policy, req *workload.Request) judge.Verdict {
	kind, ok := req.Workload()
	if !ok {
		return judge.Verdict{Outcome: verdict.Untouched()}
	}
	meta := req.Object.Meta()
	question := judge.Request{
		Subject:     c.Lookups.Request(pol.For(req.Namespace), kind, req),
		Images:      req.Changed(kind),
		OnlyChanged: true,
		BreakGlass:  kind.BreakGlass(req.Object),
	}
	if kind == workload.Pod {
		question.Form = judge.FinalPod
		question.IsMirrorPod = req.IsMirrorPod()
		if req.Operation == admissionv1.Create {
			question.MissingLabels = pol.MissingLabels(meta.HasLabel)
		}
	} else {
		question.Form = judge.Template
		question.Kept = req.Kept(kind)
		if _, question.IsOwnedTemplate = meta.Controller(); !question.IsOwnedTemplate {
			question.Subject.Revive(ctx, kind, req)
		}
	}
	return c.Judge.Decide(ctx, &question)
}

// ImageReview judges the images of an ImagePolicyWebhook request.
func ImageReview(ctx context.Context, c *core.Core, pol *policy.Policy, review *workload.ImageReview) judge.Verdict {
	return c.Judge.Decide(ctx, &judge.Request{
		Subject:    c.Lookups.Node(pol.For(review.Spec.Namespace)),
		Form:       judge.FinalPod,
		Images:     review.Images(),
		BreakGlass: review.Spec.Annotations.BreakGlass,
	})
}
