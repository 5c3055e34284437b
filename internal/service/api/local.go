package api

import (
	"context"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Local answers the resolve API and pinner resolve. References are taken
// as they are written: rewrites and exceptions are for pods.
type Local struct {
	Judge *judge.Judge
	// Subject gives the policy and the logins; Options give the rest.
	Subject source.Subject
	// Room holds an Answer's Outcome until the next Answer.
	Room *judge.Room
}

// Answer is the results of one request, and what to record of it.
type Answer struct {
	Results   []Result
	Namespace string
	Outcome   verdict.Outcome
}

// Answer fails only for bad Options.
func (l Local) Answer(ctx context.Context, images []string, o Options) (Answer, error) {
	question := l.Room.Hold(judge.Request{Subject: l.Subject, Form: judge.Reference, AnyTag: o.AnyTag, Images: make([]workload.Image, len(images))})
	subject := &question.Subject
	subject.Freshness = resolve.Freshness{MaxAge: time.Duration(o.MaxAge)}
	var err error
	if subject.Platform, err = registry.ParsePlatform(o.Platform); err != nil {
		return Answer{}, err
	}
	if o.Namespace != "" {
		namespace, err := policy.ParseNamespace(o.Namespace)
		if err != nil {
			return Answer{}, err
		}
		subject.Rules = subject.Rules.For(namespace)
	}
	for i, written := range images {
		question.Images[i].Written = written
	}
	judged := l.Judge.Decide(ctx, question)
	// Whatever the namespace's actions, an image either resolves here or does not.
	outcome := verdict.Outcome{Images: judged.Images, Result: verdict.Pinned, Action: verdict.None, Allowed: true, NamespaceRule: judged.NamespaceRule}
	if gravest := verdict.Gravest(judged.Findings); gravest != nil && !gravest.Advisory {
		outcome.Result, outcome.Reason, outcome.Action, outcome.Allowed = judged.Result, judged.Reason, verdict.Deny, false
	}
	answer := Answer{Results: make([]Result, len(images)), Namespace: subject.Rules.Namespace, Outcome: outcome}
	for i := range judged.Rulings {
		result, entry := resultOf(&judged.Rulings[i]), &outcome.Images[i]
		result.Held = entry.Held
		answer.Results[i], entry.Pinned, entry.Source = result, result.Pinned, result.Source
		if entry.Result == verdict.Passed {
			entry.Result = verdict.Pinned
		}
	}
	return answer, nil
}

func resultOf(r *judge.Ruling) Result {
	if r.Refusal() != nil {
		return Failed(r.Place.Written, r.Findings...)
	}
	resolvedAt := r.Answer.ResolvedAt
	if resolvedAt.IsZero() { // a given digest has no time
		resolvedAt = time.Now()
	}
	return Result{
		Findings:   r.Findings,
		Unchecked:  r.Unchecked,
		Image:      r.Place.Written,
		Pinned:     r.Pinned().String(),
		Digest:     r.Answer.Digest,
		MediaType:  r.Answer.MediaType,
		Source:     r.Answer.Source,
		Signer:     r.Signer(),
		ResolvedAt: resolvedAt.UTC(),
	}
}
