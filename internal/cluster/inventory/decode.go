package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
)

// metadata adds to workload.Metadata, whose Annotations it hides.
type metadata struct {
	workload.Metadata
	UID               types.UID `json:"uid"`
	Generation        int       `json:"generation"`
	ResourceVersion   string    `json:"resourceVersion"`
	CreationTimestamp string    `json:"creationTimestamp"`
	DeletionTimestamp string    `json:"deletionTimestamp"`
	Annotations       struct {
		workload.Annotations
		DeploymentRevision  string `json:"deployment.kubernetes.io/revision"`
		RolloutRevision     string `json:"rollout.argoproj.io/revision"`
		DaemonSetGeneration string `json:"deprecated.daemonset.template.generation"`
		Refreshed           string `json:"pinner.dev/refreshed"`
	} `json:"annotations"`
}

// podTemplate is a template, or the same part of a pod.
type podTemplate struct {
	Metadata metadata         `json:"metadata"`
	Spec     workload.PodSpec `json:"spec"`
}

// decode returns nil for an object that pinner has no use for.
func (inv *Inventory) decode(c Collection, id kube.Identity, object kube.Raw) item {
	switch c {
	case Pods:
		return decodeAs(object, inv.newPod)
	case Pins:
		return decodeAs(object, func(o *pin.Object) item {
			if p := o.Pin(); p != nil {
				return heldPin{p}
			}
			return nil
		})
	case Locks:
		return inv.decodeLock(id, object)
	case Namespaces:
		return decodeAs(object, func(o *podTemplate) item { return heldLabels(o.Metadata.Labels) })
	default:
		return decodeAs(object, func(o *controllerObject) item { return inv.newController(kinds[c], o).hold() })
	}
}

func decodeAs[T any](object kube.Raw, keep func(*T) item) item {
	decoded := new(T)
	if err := workload.Decode(object, decoded); err != nil {
		return undecoded{object.Identity().Name, fmt.Sprintf("%.200s", err.Error())}
	}
	return keep(decoded)
}

// Template is all that admission reads of a pod or a pod template. It never changes.
type Template struct {
	Images []workload.Image
	Logins Logins
	// BreakGlass is the value of the annotation.
	BreakGlass string
	// LabelKeys has a space before and after each key.
	LabelKeys string
	// IsSelected is set if Options.Selector picks the pod.
	IsSelected bool
}

// Logins say where the pull secrets of a pod are.
type Logins struct {
	Secrets []string
	Account string
}

// HasLabel reports whether the pod has a label, or will get it from its controller.
func (t *Template) HasLabel(key string) bool { return strings.Contains(t.LabelKeys, " "+key+" ") }

func (inv *Inventory) newTemplate(t *podTemplate, addedLabels ...string) Template {
	keys := append(slices.Collect(maps.Keys(t.Metadata.Labels)), addedLabels...)
	slices.Sort(keys)
	images := t.Spec.Images()
	for i := range images {
		images[i].Written = cut(images[i].Written)
	}
	return Template{
		Images: images, Logins: Logins{t.Spec.PullSecrets(), t.Spec.ServiceAccount()},
		BreakGlass: cut(t.Metadata.Annotations.BreakGlass), LabelKeys: " " + strings.Join(slices.Compact(keys), " ") + " ",
		IsSelected: inv.Selector == nil || inv.Selector.Matches(labels.Set(t.Metadata.Labels)),
	}
}

// cut keeps enough of a text to show that it is too long for a reference.
func cut(text string) string {
	if len(text) > image.MaxLength {
		return strings.Clone(text[:image.MaxLength+1])
	}
	return text
}

func (t *Template) size() int {
	size := 128 + len(t.Logins.Account) + len(t.BreakGlass) + len(t.LabelKeys) + 112*cap(t.Images)
	for _, img := range t.Images {
		size += len(img.Name) + len(img.Written)
	}
	for _, name := range t.Logins.Secrets {
		size += 32 + len(name)
	}
	return size
}
