package doctor

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/replica"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/trust/evidence"
)

func (d *Doctor) checkCRDs(ctx context.Context) {
	var faults []string
	lockStatus := kube.Resource{APIVersion: lock.Resource.APIVersion, Plural: lock.Resource.Plural + "/status"}
	for _, r := range []kube.Resource{pin.Resource, lock.Resource, lockStatus, evidence.Resource, sighting.Resource, ruleset.Resource} {
		if err := d.Cluster.Discover(ctx, r); apierrors.IsNotFound(err) {
			faults = append(faults, r.Plural+" is not served; run kubectl apply -f deploy/helm/pinner/crds")
		} else if d.failed("CRDs", err) {
			return
		}
	}
	d.faults("CRDs", faults, "all are installed")
}

// checkRights asks about those whose loss shows only when a pod comes. The replicas report their watches themselves.
func (d *Doctor) checkRights(ctx context.Context) {
	type right = authorizationv1.ResourceAttributes
	rights := []right{
		{Verb: "create", Group: "pinner.dev", Resource: pin.Resource.Plural}, {Verb: "get", Group: "pinner.dev", Resource: pin.Resource.Plural},
		{Verb: "watch", Group: "pinner.dev", Resource: lock.Resource.Plural}, {Verb: "watch", Group: "pinner.dev", Resource: ruleset.Resource.Plural},
		{Verb: "watch", Resource: "pods"}, {Verb: "get", Group: "apps", Resource: "replicasets"}, {Verb: "create", Resource: "events"},
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: d.Namespace, Name: replica.LeaderLease},
	}
	for plural, isNeeded := range map[string]func(*policy.Policy) bool{evidence.Resource.Plural: (*policy.Policy).HasVerifyRules, sighting.Resource.Plural: (*policy.Policy).HasCooldowns} {
		if d.Policy.Anywhere(isNeeded) {
			rights = append(rights, right{Verb: "create", Group: "pinner.dev", Resource: plural, Namespace: d.Namespace})
		}
	}
	if len(d.Policy.Follow) > 0 { // the chart does not know of a rule in a set
		rights = append(rights, right{Verb: "patch", Group: "apps", Resource: "deployments"})
	}
	var lacking []string
	for _, one := range rights {
		review, err := kube.Create(ctx, d.Cluster, kube.Resource{APIVersion: "authorization.k8s.io/v1", Plural: "subjectaccessreviews"}, "", &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + d.Namespace + ":" + d.Name, Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + d.Namespace}, ResourceAttributes: &one,
			},
		})
		if d.failed("rights", err) {
			return
		} else if !review.Status.Allowed {
			lacking = append(lacking, one.Verb+" "+one.Resource)
		}
	}
	if lacking != nil {
		d.say("rights", Fault, "pinner may not %s; %s", strings.Join(lacking, ", "), reinstall)
	} else {
		d.say("rights", OK, "pinner has those that it needs")
	}
}
