// Package replica has each running pinner say what it enforces, in a Lease of its own. That is how
// pinner ban and pinner doctor reach every replica with no right to its pod or its ports.
package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/policy"
)

const (
	// RenewEvery is the most time between two writes. A Lease that is behind the newest by goneAfter is that of a replica which was killed.
	RenewEvery = 10 * time.Second
	goneAfter  = 25 * time.Second
	// clockSkew is how far a reader's clock may be ahead of the replicas'.
	clockSkew = 2 * time.Minute

	// LeaderLease names the one that the leader holds.
	LeaderLease = "pinner"

	label, annotation = "pinner.dev/replica", "pinner.dev/report"
)

// Report is what one replica says of itself.
type Report struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Policy has the platform's rule sets, and Bans is the version of that one which is in force.
	Policy policy.Revision `json:"policy"`
	Bans   ruleset.Version `json:"bans,omitzero"`
	// WaitingFor is empty if it is ready.
	WaitingFor         string    `json:"waitingFor,omitzero"`
	CertificateExpires time.Time `json:"certificateExpires,omitzero"`
	// Problems are sentences on files that it has refused, and resources that it cannot watch.
	Problems []string `json:"problems,omitzero"`
	// Registries is set by the leader alone.
	Leads      bool       `json:"leads,omitzero"`
	Registries []Registry `json:"registries,omitzero"`
}

// Registry is what the leader's last looks have found of one host.
type Registry struct {
	Host string `json:"host"`
	// Workloads counts those that were asked about, each with its own logins, and Failing those that got no answer.
	Workloads int `json:"workloads"`
	Failing   int `json:"failing,omitzero"`
	// Example is one of those, with the cause.
	Example string `json:"example,omitzero"`
}

// Plus adds up the findings of one host.
func (r Registry) Plus(other Registry) Registry {
	return Registry{other.Host, r.Workloads + other.Workloads, r.Failing + other.Failing, max(r.Example, other.Example)}
}

func leaseName(replica string) string { return "pinner-" + digest.FromString(replica).Encoded()[:16] }

// Write stores a report.
func Write(ctx context.Context, cluster *kube.Client, namespace string, r *Report) error {
	text, _ := json.Marshal(r, jsontext.AllowInvalidUTF8(true)) // every field marshals
	lease := &coordinationv1.Lease{
		TypeMeta:   metav1.TypeMeta{APIVersion: kube.Leases.APIVersion, Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{Name: leaseName(r.Name), Labels: map[string]string{label: "true"}, Annotations: map[string]string{annotation: string(text)}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &r.Name, RenewTime: new(metav1.NowMicro())},
	}
	_, err := kube.Apply(ctx, cluster, kube.Leases, namespace, lease.Name, lease)
	return err
}

// Remove deletes a replica's report.
func Remove(ctx context.Context, cluster *kube.Client, namespace, name string) error {
	return cluster.Delete(ctx, kube.Leases, namespace, leaseName(name))
}

// List returns the reports of the replicas that run, and of those that have gone without a word.
func List(ctx context.Context, cluster *kube.Client, namespace string) (running, gone []*Report, err error) {
	renewed, newest := map[*Report]time.Time{}, time.Now().Add(-clockSkew)
	_, err = kube.List(ctx, cluster, kube.Leases, kube.Query{Namespace: namespace, Labels: label}, func(lease *coordinationv1.Lease) {
		if r := new(Report); lease.Spec.RenewTime != nil && json.Unmarshal([]byte(lease.Annotations[annotation]), r) == nil {
			if renewed[r] = lease.Spec.RenewTime.Time; renewed[r].After(newest) {
				newest = renewed[r]
			}
		}
	})
	for _, r := range slices.SortedFunc(maps.Keys(renewed), func(a, b *Report) int { return cmp.Compare(a.Name, b.Name) }) {
		if newest.Sub(renewed[r]) < goneAfter {
			running = append(running, r)
		} else {
			gone = append(gone, r)
		}
	}
	return running, gone, err
}

// CheckSilent fails if more of the chart's pods are ready than replicas say so. Those serve, and nobody knows what they enforce.
func CheckSilent(ctx context.Context, cluster *kube.Client, namespace string, running []*Report) error {
	silent := 0
	_, err := kube.List(ctx, cluster, kube.Pods, kube.Query{Namespace: namespace, Labels: "app.kubernetes.io/name=pinner"}, func(pod *corev1.Pod) {
		isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, isReady) {
			silent++
		}
	})
	for _, r := range running {
		if r.WaitingFor == "" {
			silent--
		}
	}
	if err == nil && silent > 0 {
		return fmt.Errorf("%d of pinner's ready pods %w", silent, ErrSilent)
	}
	return err
}

// ErrSilent is the end of the sentence that CheckSilent returns.
var ErrSilent = errors.New("do not say what they enforce, so they are of an older version or cannot reach the API server")
