package judge

import (
	"context"
	"errors"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
)

// Namespaces knows the labels of namespaces.
type Namespaces interface {
	// Peek answers from memory, and reports false if the answer takes waiting.
	Peek(name string) (policy.Labels, bool)
	// Ask answers by the time that ctx ends.
	Ask(ctx context.Context, name string) (policy.Labels, error)
}

var errNoLabels = errors.New("give --namespace-labels, or access to the cluster")

// SettleRules gives a subject the rules that its namespace's labels select. If those cannot
// be read it says why, and the subject keeps the strictest rules that could apply.
func (j *Judge) SettleRules(ctx context.Context, subject *source.Subject) error {
	rules := subject.Rules
	switch {
	case !rules.NeedsLabels(), subject.Delegated:
		return nil
	case j.Namespaces == nil:
		return errNoLabels
	}
	if labels, ok := j.Namespaces.Peek(rules.Namespace); ok {
		subject.Rules = rules.WithLabels(labels)
		return nil
	}
	var err error
	failures := subject.InParallel(ctx, 1, func(ctx context.Context, _ int) {
		var labels policy.Labels
		if labels, err = j.Namespaces.Ask(ctx, rules.Namespace); err == nil {
			subject.Rules = rules.WithLabels(labels)
		}
	})
	if failures[0] != nil {
		return failures[0]
	}
	return err
}

// blameLabels says in each problem that other rules might apply.
func blameLabels(req *Request, rulings []Ruling, cause error) {
	for i := range rulings {
		if r := &rulings[i]; r.Problem != nil {
			r.Problem = image.Problemf(r.Problem.Reason, "%s (the labels of the namespace %s are not known, so the strictest rules that could select it apply: %v)",
				r.Problem.Detail, image.Quote(req.rules().Namespace), cause)
		}
	}
}
