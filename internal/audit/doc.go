// Package audit compares a live cluster with the policy, the revision pins, the
// locks and the registries.
//
// It lists controllers, pins and pods, and keeps one podGroup for the pods of a
// workload that are alike. So memory grows with workloads, not with pods.
//
// Each workload then gets two questions. Would its next pod be admitted? The judge
// answers that (predict.go). Are the digests that it runs still the right ones? The
// registries and the locks answer that (drift.go, locks.go).
//
// An Audit also marks each image as pinned, signed and locked, or not (marks.go).
package audit
