// Package audit compares a live cluster with the policy, the revision pins, the locks and the registries.
//
// It reads the inventory once. Each workload then gets two questions. Would its next pod, and its
// next revision, be admitted? The judge answers that, from the same sources as in admission
// (predict.go). Are the digests that it runs still the right ones? The registries and the locks
// answer that (drift.go, missing.go, locks.go).
//
// An Audit also marks each image as pinned, signed and locked, or not (marks.go).
package audit
