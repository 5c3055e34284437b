package judge

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
)

// Namespaces knows the labels of namespaces.
type Namespaces interface {
	// Labels answers from memory, and reports false if the answer takes waiting.
	Labels(namespace string) (policy.Labels, bool)
	// ReadLabels answers by the time that ctx ends.
	ReadLabels(ctx context.Context, namespace string) (policy.Labels, error)
}

// GivenLabels stands in for a cluster: every namespace has these labels, and its own name.
type GivenLabels policy.Labels

// Labels always answers.
func (g GivenLabels) Labels(namespace string) (policy.Labels, bool) {
	return labels.Merge(policy.Labels{corev1.LabelMetadataName: namespace}, policy.Labels(g)), true
}

// ReadLabels never fails.
func (g GivenLabels) ReadLabels(_ context.Context, namespace string) (policy.Labels, error) {
	set, _ := g.Labels(namespace)
	return set, nil
}

var errNoLabels = errors.New("give --namespace-labels, or access to the cluster")

// SettleRules gives a subject the rules that its namespace's labels select. If those cannot
// be read it says why, and the subject keeps the strictest rules that could apply.
func (j *Judge) SettleRules(ctx context.Context, subject *source.Subject) error {
	rules := subject.Rules
	switch {
	case !rules.NeedsLabels(), j.IsRemote:
		return nil
	case j.Namespaces == nil:
		return errNoLabels
	}
	if set, ok := j.Namespaces.Labels(rules.Namespace); ok {
		subject.Rules = rules.WithLabels(set)
		return nil
	}
	var err error
	failures := subject.InParallel(ctx, 1, func(ctx context.Context, _ int) {
		var set policy.Labels
		if set, err = j.Namespaces.ReadLabels(ctx, rules.Namespace); err == nil {
			subject.Rules = rules.WithLabels(set)
		}
	})
	if failures[0] != nil {
		return failures[0]
	}
	return err
}
