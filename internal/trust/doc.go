// Package trust decides whether a digest meets the policy's verify rules.
//
// It looks in three places, in order: its memory of digests that have met a rule;
// the signed bytes that pinner keeps in the cluster (see evidence); and the registry.
// The bytes from either place are verified under the policy in force, so nothing
// that is stored is trusted, and a key that is removed stops counting at once.
//
// Both of cosign's formats are read into one shape, a claim. sigstore-go checks who
// made a claim. This package checks what it says: the digest, the predicate type and
// the condition. A signature is a claim of the type policy.Signature.
package trust
