// Package backstop writes the rules that need no lookup as
// ValidatingAdmissionPolicies, which the API server enforces with pinner down.
package backstop

import (
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

const (
	// Name is that of the pair for the top-level rules, and a label of every pair.
	Name               = "pinner-backstop"
	revisionAnnotation = "pinner.dev/policy-revision"
)

// waivable are the reasons of the backstop that a waiver can lift.
var waivable = []image.Reason{image.RegistryNotAllowed, image.ForbiddenTag, image.NotPinned, image.MissingLabel}

// Pair enforces the rules of some namespaces. Actions belong to a binding, and a
// binding cannot select by glob, so each entry under namespaces needs its own.
type Pair struct {
	Policy  admissionv1.ValidatingAdmissionPolicy
	Binding admissionv1.ValidatingAdmissionPolicyBinding
}

// Backstop is a policy as far as the API server can enforce it.
type Backstop struct {
	Pairs []Pair
	// LeftOut are sentences that say how it differs from pinner.
	LeftOut []string
}

// New applies to every namespace but kube-system and the exempt ones.
func New(p *policy.Policy, exempt []string, now time.Time) Backstop {
	b := Backstop{LeftOut: []string{"whether a tag exists, and workload templates: only pinner judges those"}}
	if len(p.DeniedDigests) > 0 {
		b.LeftOut = append(b.LeftOut, "whether a tag names a denied digest: the backstop sees only a digest that the pod spells out")
	}
	if len(p.Verify) > 0 {
		b.LeftOut = append(b.LeftOut, "signatures: while pinner is down, only a webhook that fails closed keeps unsigned images out")
	}
	if len(p.ImageRules) > 0 {
		b.LeftOut = append(b.LeftOut, "imageRules: only pinner reads an image's config")
	}
	if p.Anywhere(func(one *policy.Policy) bool { return one.TeamRevisions != nil }) {
		b.LeftOut = append(b.LeftOut, "the rule sets of teams: only pinner applies those")
	}
	if p.MayRequireLock() {
		b.LeftOut = append(b.LeftOut, "requireLock: only pinner reads locks")
	}
	var exceptions []policy.Exception
	for _, e := range p.Exceptions {
		if e.Effect == policy.Waive && !slices.ContainsFunc(waivable, func(reason image.Reason) bool { return e.Waives("", reason) }) {
			continue
		}
		if e.Expired(now) {
			b.LeftOut = append(b.LeftOut, fmt.Sprintf("the exception %s, which has expired", image.Quote(e.Name)))
			continue
		}
		if exceptions = append(exceptions, e); e.Expires.String() != "" {
			b.LeftOut = append(b.LeftOut, fmt.Sprintf("the expiry of the exception %s: the backstop keeps it after %s, until it is made again", image.Quote(e.Name), e.Expires))
		}
	}
	exempt = slices.Compact(slices.Sorted(slices.Values(append([]string{metav1.NamespaceSystem}, exempt...))))
	for i, entry := range append(slices.Clip(p.Namespaces), policy.NamespaceRule{}) {
		name, where := Name, "at the top level"
		if i < len(p.Namespaces) {
			name, where = fmt.Sprint(Name, "-", i), fmt.Sprintf("in namespaces[%d]", i)
		}
		rules := p.Under(entry)
		if rules.RequireDigest && !hasDigestRule(rules) {
			b.LeftOut = append(b.LeftOut, "requireDigest "+where+": onLookupFailure is Allow there, and the API server cannot tell that a lookup failed")
		}
		meta := metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{"app.kubernetes.io/name": Name},
			Annotations: map[string]string{revisionAnnotation: string(p.Revision)},
		}
		b.Pairs = append(b.Pairs, Pair{newPolicy(meta, scopeOf(entry, p.Namespaces[:i]), rules, exceptions), newBinding(meta, rules.Actions, exempt)})
	}
	return b
}

func hasDigestRule(rules *policy.Rules) bool {
	return rules.RequireDigest && rules.OnLookupFailure == policy.FailDeny
}

func newPolicy(meta metav1.ObjectMeta, scope scope, rules *policy.Rules, exceptions []policy.Exception) admissionv1.ValidatingAdmissionPolicy {
	pods := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods", "pods/ephemeralcontainers"}},
	}
	signature := fmt.Sprintf(" (pinner's backstop, policy %s)", rules.Policy.Revision)
	passes := "size(variables.findings) == 0"
	if scope.byLabels != "" {
		passes = fmt.Sprintf("!(%s) || %s", scope.byLabels, passes)
	}
	return admissionv1.ValidatingAdmissionPolicy{
		TypeMeta:   typeMeta("ValidatingAdmissionPolicy"),
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy:    new(admissionv1.Fail),
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: pods}}},
			MatchConditions: []admissionv1.MatchCondition{
				{Name: "in-scope", Expression: scope.byName},
				{Name: "not-a-mirror-pod", Expression: "!(" + isMirrorPod + ")"},
				{Name: "not-break-glass", Expression: "!(" + breaksGlass(rules.Policy) + ")"},
			},
			Variables: variables(rules, exceptions),
			Validations: []admissionv1.Validation{{
				Expression:        passes,
				MessageExpression: fmt.Sprintf("variables.findings.join('. ') + %q", signature),
				// The API server falls back on this if the findings are too long.
				Message: "many images break the image policy; pinner check lists them" + signature,
				Reason:  new(metav1.StatusReasonForbidden),
			}},
		},
	}
}

func newBinding(meta metav1.ObjectMeta, actions policy.Actions, exempt []string) admissionv1.ValidatingAdmissionPolicyBinding {
	binding := admissionv1.ValidatingAdmissionPolicyBinding{TypeMeta: typeMeta("ValidatingAdmissionPolicyBinding"), ObjectMeta: meta}
	binding.Spec.PolicyName = meta.Name
	binding.Spec.MatchResources = &admissionv1.MatchResources{NamespaceSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: exempt}},
	}}
	for _, action := range actions {
		binding.Spec.ValidationActions = append(binding.Spec.ValidationActions, admissionv1.ValidationAction(action))
	}
	return binding
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: kind}
}
