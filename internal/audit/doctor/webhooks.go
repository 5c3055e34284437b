package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
)

const reinstall = "run helm upgrade again"

// checkWebhooks returns the one that validates pods, or nil.
func (d *Doctor) checkWebhooks(ctx context.Context) (validating *admissionv1.ValidatingWebhook) {
	var faults []string
	for _, one := range []struct {
		resource kube.Resource
		name     string
	}{{kube.MutatingWebhooks, "zzz-" + d.Name}, {kube.ValidatingWebhooks, d.Name}} {
		found, err := kube.Get[admissionv1.ValidatingWebhookConfiguration](ctx, d.Cluster, one.resource, "", one.name) // the two kinds are alike so far
		if apierrors.IsNotFound(err) {
			faults = append(faults, fmt.Sprintf("%s/%s is gone; %s", one.resource.Plural, one.name, reinstall))
			continue
		} else if d.failed("webhooks", err) {
			return nil
		}
		i := slices.IndexFunc(found.Webhooks, func(hook admissionv1.ValidatingWebhook) bool {
			return slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool { return slices.Contains(rule.Resources, "pods") })
		})
		switch {
		case i < 0:
			faults = append(faults, fmt.Sprintf("%s/%s has no rule for pods; %s", one.resource.Plural, one.name, reinstall))
		case len(found.Webhooks[i].ClientConfig.CABundle) == 0:
			faults = append(faults, fmt.Sprintf("%s/%s has no caBundle, so the API server trusts no pinner; see the replicas' log", one.resource.Plural, one.name))
		case one.resource == kube.ValidatingWebhooks:
			validating = &found.Webhooks[i]
		}
	}
	d.faults("webhooks", faults, "both are registered")
	return validating
}

// checkReached creates a pod as a dry run. It is made to pass Pod Security, a quota and the backstop, which come between the two webhooks.
func (d *Doctor) checkReached(ctx context.Context) {
	repository, _, _ := strings.Cut(strings.ReplaceAll(append(d.Policy.For(d.ProbeIn).Allow, image.AnyRegistry())[0].String(), "*", "1"), ",")
	least := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.ProbeIn, Name: workload.ProbeName, Labels: map[string]string{}}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "probe", Image: repository + "/probe@" + digest.FromString("").String(), Resources: corev1.ResourceRequirements{Limits: least},
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
	}}
	for _, key := range d.Policy.RequiredLabels {
		pod.Labels[string(key)] = "probe"
	}
	warnings, err := d.Cluster.TryPod(ctx, pod)
	var unreached []string
	for _, route := range []record.Route{record.Mutate, record.Validate} {
		if !slices.Contains(warnings, workload.ProbeReply(string(route))) {
			unreached = append(unreached, string(route))
		}
	}
	const remedy = "check the certificate, the Service, and any firewall between the control plane and pinner's pods"
	switch {
	case unreached == nil:
		d.say("reached", OK, "a dry-run pod in %s has reached both", d.ProbeIn)
	case slices.Contains(d.Exempt, d.ProbeIn):
		d.say("reached", Unknown, "the webhooks skip %s; give -n with another namespace", d.ProbeIn)
	case err == nil || strings.Contains(err.Error(), workload.ProbeReply(string(record.Validate))):
		d.say("reached", Fault, "a dry-run pod in %s has not reached %s, so pods there pass unjudged; %s", d.ProbeIn, strings.Join(unreached, " or "), remedy)
	case strings.Contains(err.Error(), "failed calling webhook") && strings.Contains(err.Error(), "pinner.dev"):
		d.say("reached", Fault, "no pod can be created in %s: %v; %s", d.ProbeIn, err, remedy)
	default:
		d.say("reached", Unknown, "a dry-run pod was stopped on its way: %v; give -n with a namespace where you may create pods", err)
	}
}

// checkScope says what is left out, and what a violation gets. pods may be nil.
func (d *Doctor) checkScope(pods *admissionv1.ValidatingWebhook) {
	skipped := slices.Clone(d.Exempt)
	if pods != nil && pods.NamespaceSelector != nil {
		selector := pods.NamespaceSelector.DeepCopy()
		selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
			isByName := e.Key == corev1.LabelMetadataName && e.Operator == metav1.LabelSelectorOpNotIn
			if isByName {
				skipped = append(skipped, e.Values...)
			}
			return isByName
		})
		if len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 {
			skipped = append(skipped, "those that do not fit "+metav1.FormatLabelSelector(selector))
		}
	}
	for _, e := range d.Policy.Exceptions {
		if e.Effect == policy.Skip && e.Images == nil && !e.Expired(time.Now()) {
			skipped = append(skipped, fmt.Sprintf("%v by the exception %s", e.Namespaces, e.Name))
		}
	}
	d.say("left out", Note, "%s", strings.Join(slices.Compact(slices.Sorted(slices.Values(skipped))), ", "))

	denies := func(entry policy.NamespaceRule) bool { return d.Policy.Under(entry).Actions.Has(policy.Deny) }
	switch {
	case !denies(policy.NamespaceRule{}) && !slices.ContainsFunc(d.Policy.Namespaces, denies):
		d.say("enforcing", Note, "nothing is refused, not even a banned build: violations get %v; set enforce=true once pinner scan is clean", d.Policy.Actions)
	case !denies(policy.NamespaceRule{}) || slices.ContainsFunc(d.Policy.Namespaces, func(entry policy.NamespaceRule) bool { return !denies(entry) }):
		d.say("enforcing", Note, "violations are refused only in some namespaces; see the policy's namespaces")
	case pods != nil && pods.FailurePolicy != nil && *pods.FailurePolicy == admissionv1.Ignore:
		d.say("enforcing", Note, "violations are refused, but pods pass unjudged while no replica answers; set enforce=true")
	default:
		d.say("enforcing", OK, "violations are refused")
	}
}
