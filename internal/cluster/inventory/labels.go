package inventory

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
)

type heldLabels labels.Set

func (l heldLabels) size() (size int) {
	for key, value := range l {
		size += 80 + len(key) + len(value)
	}
	return size
}

// askedLabels is what the API server said of one namespace.
type askedLabels struct {
	labels labels.Set
	err    error
}

// Labels answers from memory. It reports false while the watch is broken, since a label may have been removed.
func (inv *Inventory) Labels(namespace string) (set labels.Set, ok bool) {
	if state := inv.State(Namespaces); state.IsListed && state.Err == nil {
		inv.view(namespace, func(s *space) {
			var held heldLabels
			held, ok = s.find(Namespaces, namespace).(heldLabels)
			set = labels.Set(held)
		})
	}
	return set, ok
}

// ReadLabels asks the API server, since a namespace's first pod can come before the watch has heard of it.
func (inv *Inventory) ReadLabels(ctx context.Context, namespace string) (labels.Set, error) {
	if _, err := policy.ParseNamespace(namespace); err != nil {
		return nil, err
	}
	entry, err := inv.labels.Load(ctx, namespace, func(ctx context.Context) (askedLabels, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		found, err := kube.Get[metav1.PartialObjectMetadata](ctx, inv.Cluster, kube.Namespaces, "", namespace)
		if err != nil {
			return askedLabels{err: err}, inv.LabelsMaxAge, nil // a refusal is remembered too
		}
		return askedLabels{labels: found.Labels}, inv.LabelsMaxAge, nil
	})
	return entry.Value.labels, cmp.Or(err, entry.Value.err)
}
