package lock

import (
	"slices"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxGone bounds the digests that a Status lists.
const MaxGone = 100

// RolledOut is the type of a lock's one condition.
const RolledOut = "RolledOut"

// Status is what the leader has found of a lock.
type Status struct {
	// Running counts the workloads that name one of its tags and have its digests, and Differing the others that name one.
	Running   int `json:"running"`
	Differing int `json:"differing"`
	// Gone are the digests that their registry no longer has.
	Gone       []digest.Digest    `json:"gone"`
	Conditions []metav1.Condition `json:"conditions"`
}

// Size is about what the Status takes in memory.
func (s *Status) Size() (size int) {
	for _, d := range s.Gone {
		size += 16 + len(d)
	}
	for _, c := range s.Conditions {
		size += 128 + len(c.Type) + len(c.Reason) + len(c.Message)
	}
	return size
}

// NextStatus returns the lock's Status with new counts, and reports whether it differs from the stored one.
func (l *Lock) NextStatus(running, differing int, gone []digest.Digest) (Status, bool) {
	gone = slices.Compact(slices.Sorted(slices.Values(gone)))
	next := Status{Running: running, Differing: differing, Gone: gone[:min(len(gone), MaxGone)], Conditions: slices.Clone(l.Status.Conditions)}
	condition := metav1.Condition{Type: RolledOut, Status: metav1.ConditionFalse, ObservedGeneration: l.Generation}
	switch {
	case len(gone) > 0:
		condition.Reason, condition.Message = "DigestGone", "a registry no longer has a digest of the lock; push it again, or update the lock"
	case differing > 0:
		condition.Reason, condition.Message = "WorkloadsDiffer", "some workloads have other digests; pinner refresh rolls them, or says why not"
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "AllRunIt", "every workload that names one of its tags has its digest"
	}
	hasChanged := meta.SetStatusCondition(&next.Conditions, condition)
	return next, hasChanged || running != l.Status.Running || differing != l.Status.Differing || !slices.Equal(next.Gone, l.Status.Gone)
}
