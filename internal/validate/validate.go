// Package validate answers /validate and /image_policy: it puts the
// images of an admission request or an ImageReview before the judge.
package validate

import (
	"context"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Review judges the images that an admission request sets.
func Review(ctx context.Context, c *core.Core, pol *policy.Policy, req *workload.Request, room *judge.Room) judge.Verdict {
	kind, ok := req.Workload()
	if !ok {
		return judge.Verdict{Outcome: verdict.Untouched()}
	}
	meta := req.Object.Meta()
	question := room.Hold(judge.Request{
		Subject:     c.Lookups.Request(pol.For(req.Namespace), kind, req),
		Images:      req.Changed(kind),
		OnlyChanged: true,
		BreakGlass:  kind.BreakGlass(req.Object),
	})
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
			if revival := question.Subject.Revival(ctx, kind, req); revival != nil {
				return reviewRevival(ctx, c, *question, revival, req.OnlyLosesRestart())
			}
		}
	}
	return c.Judge.Decide(ctx, question)
}

// reviewRevival judges the return to an earlier revision by that revision's pins. If nobody has meant
// to go back, the revision first takes the digests that are running, unless one of those is banned.
func reviewRevival(ctx context.Context, c *core.Core, question judge.Request, revival *source.Revival, isAccident bool) judge.Verdict {
	if staying := question; isAccident && revival.CanKeepBuilds() {
		staying.Subject.Predict(revival.From)
		staying.Subject.TrustPins() // it is those that would be copied
		judged := c.Judge.Decide(ctx, &staying)
		isDenied := slices.ContainsFunc(judged.Findings, func(f verdict.Finding) bool { return f.Reason == image.DeniedDigest })
		if judged.Allowed && !isDenied && staying.Subject.KeepBuilds(ctx, revival) == nil {
			return judged
		}
	}
	question.Subject.Predict(revival.To)
	judged := c.Judge.Decide(ctx, &question)
	judged.Notes = append(judged.Notes, revival.OlderBuilds()...)
	return judged
}

// ImageReview judges the images of an ImagePolicyWebhook request.
func ImageReview(ctx context.Context, c *core.Core, pol *policy.Policy, review *workload.ImageReview, deadline time.Time, room *judge.Room) judge.Verdict {
	question := room.Hold(judge.Request{
		Subject:    c.Lookups.ImageReview(pol.For(review.Spec.Namespace)),
		Form:       judge.FinalPod,
		Images:     review.Images(),
		BreakGlass: review.Spec.Annotations.BreakGlass,
	})
	question.Subject.Deadline = deadline
	return c.Judge.Decide(ctx, question)
}
