package backstop

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
)

// IsStale reports whether the cluster has a backstop that was made from another policy.
func IsStale(ctx context.Context, cluster *kube.Client, p *policy.Policy) (isStale, exists bool, err error) {
	resource := kube.Resource{APIVersion: admissionv1.SchemeGroupVersion.String(), Plural: "validatingadmissionpolicies"}
	_, err = kube.List(ctx, cluster, resource, kube.Query{Labels: "app.kubernetes.io/name=" + Name, MetadataOnly: true}, func(found *metav1.PartialObjectMetadata) {
		isStale, exists = isStale || found.Annotations[revisionAnnotation] != string(p.Revision), true
	})
	return isStale, exists, err
}

// Remedy makes the backstop again.
const Remedy = "pinner backstop --cluster-policy | kubectl apply --server-side --force-conflicts -f -"
