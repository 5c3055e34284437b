package evidence

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source/revision"
)

// digests has no repositories, because signatures may live in another than their image.
type digests map[digest.Digest]bool

func (d digests) add(spec *workload.PodSpec) {
	for _, place := range spec.Images() {
		if ref, problem := image.Parse(place.Written); problem == nil && ref.IsPinned() {
			d[ref.Digest()] = true
		}
	}
}

// needed finds the digests that a pod runs, or that a scale-up or a rollback would run.
func needed(ctx context.Context, cluster *kube.Client) (digests, error) {
	found := digests{}
	for _, holder := range []struct {
		apiVersion string
		kind       workload.Kind
	}{
		{"v1", workload.Pod}, {"v1", workload.ReplicationController},
		{"apps/v1", workload.ReplicaSet}, {"apps/v1", workload.Deployment},
		{"apps/v1", workload.StatefulSet}, {"apps/v1", workload.DaemonSet},
		{"batch/v1", workload.Job}, {"batch/v1", workload.CronJob},
	} {
		resource := kube.Resource{APIVersion: holder.apiVersion, Plural: strings.ToLower(string(holder.kind)) + "s"}
		if err := list(ctx, cluster, resource, func(o *workload.Object) { found.add(holder.kind.PodSpec(o)) }); err != nil {
			return nil, err
		}
	}
	if err := list(ctx, cluster, kube.Resource{APIVersion: "apps/v1", Plural: "controllerrevisions"}, found.addHistory); err != nil {
		return nil, err
	}
	err := list(ctx, cluster, revision.Pins, func(pin *revision.Pin) { found[pin.Spec.Digest] = true })
	if err != nil && !apierrors.IsNotFound(err) { // without their CRD there are no pins
		return nil, err
	}
	return found, nil
}

// history is a ControllerRevision. Anyone who may write one can put any JSON in its data.
type history struct {
	Data json.RawMessage `json:"data"`
}

func (d digests) addHistory(h *history) {
	var owner workload.Object
	_ = json.Unmarshal(h.Data, &owner) // data of another shape holds no template
	d.add(workload.StatefulSet.PodSpec(&owner))
}

func list[T any](ctx context.Context, cluster *kube.Client, r kube.Resource, visit func(*T)) error {
	if _, err := kube.List(ctx, cluster, r, kube.Query{}, visit); err != nil {
		return fmt.Errorf("listing %s: %w", r.Plural, err)
	}
	return nil
}
