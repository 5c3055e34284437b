package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/replica"
	"pinner.dev/pinner/internal/verdict"
)

// Status is what the leader knows. Its maps must not be changed.
type Status struct {
	// Findings counts, by namespace, the workloads that have each kind.
	Findings map[string]map[verdict.Kind]int
	// Stopped counts, by namespace, the workloads at which follow has stopped.
	Stopped map[string]int
	// Registries has those that fail first, and at most maxRegistries.
	Registries []replica.Registry
	// IsMissing says of each webhook configuration whether it fails to send pods to pinner.
	IsMissing map[string]bool
	// LastUnjudged is when the newest pod that pinner has not judged was created, or zero.
	LastUnjudged time.Time
}

const maxRegistries = 50

// Status reports false unless this replica leads, and has read the cluster.
func (w *Watcher) Status() (Status, bool) {
	t := w.term.Load()
	if t == nil {
		return Status{}, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	status := t.status
	status.Findings, status.Stopped = map[string]map[verdict.Kind]int{}, map[string]int{}
	registries := map[string]replica.Registry{}
	for name, s := range t.spaces {
		for host, found := range s.registries {
			registries[host] = registries[host].Plus(found)
		}
		status.Findings[name], status.Stopped[name] = s.counts, s.stopped
	}
	status.Registries = slices.SortedFunc(maps.Values(registries), func(a, b replica.Registry) int { return cmp.Or(b.Failing-a.Failing, cmp.Compare(a.Host, b.Host)) })
	status.Registries = status.Registries[:min(len(registries), maxRegistries)]
	return status, true
}

// configuration is what the two kinds have in common.
type configuration struct {
	Webhooks []admissionregistrationv1.ValidatingWebhook `json:"webhooks"`
}

func (c *configuration) coversPods() bool {
	return slices.ContainsFunc(c.Webhooks, func(hook admissionregistrationv1.ValidatingWebhook) bool {
		return slices.ContainsFunc(hook.Rules, func(rule admissionregistrationv1.RuleWithOperations) bool {
			return slices.Contains(rule.Resources, "pods")
		})
	})
}

// checkWebhooks keeps its last answer about a configuration that cannot be read.
func (t *term) checkWebhooks(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, _ := t.Status()
	isMissing := map[string]bool{}
	for resource, name := range map[kube.Resource]string{kube.MutatingWebhooks: t.Mutating, kube.ValidatingWebhooks: t.Validating} {
		if name == "" {
			continue
		}
		key := resource.Plural + "/" + name
		found, err := kube.Get[configuration](ctx, t.cluster, resource, "", name)
		if isMissing[key] = status.IsMissing[key]; err == nil || apierrors.IsNotFound(err) {
			isMissing[key] = err != nil || !found.coversPods()
		}
		if isMissing[key] && !status.IsMissing[key] {
			t.Log.Error("pinner is not in force: a webhook configuration is gone, or has no rule for pods", "configuration", key)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status.IsMissing = isMissing
	return 15 * time.Second
}
