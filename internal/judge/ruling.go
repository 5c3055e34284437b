package judge

import (
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

// Stage is a stage of the table that can find a problem.
type Stage uint8

// The stages. Stage 1 only exempts and rewrites.
const (
	ReferenceRules Stage = iota + 2
	Lookup
	DigestRules
	DigestRequired
)

// Ruling is what the table made of one image.
type Ruling struct {
	Place workload.Image
	policy.Reading
	// Exempt is set for a placeholder, and for an image that its Exception lets pass.
	Exempt bool
	// Restored is set if an update is to keep the stored string.
	Restored bool
	// KeepsTag is set if the pod must have the tag beside the digest, whatever pinnedForm says.
	KeepsTag bool
	// Answer is nil if the image did not reach stage 3.
	Answer *resolve.Answer
	// Problem was found at Stage.
	Problem *image.Problem
	Stage   Stage
	// Signer names who signed the digest, if a verify rule has been met.
	Signer string
	// Unchecked says which rule on digests could not be applied offline.
	Unchecked string

	// needsProof is set if a rule covers the image whose NeedsProof is.
	needsProof bool
	isKept     bool
	// onlyDigestRules keeps an Exempt image open for stage 4.
	onlyDigestRules bool
}

// HasDigest reports whether stage 3 found a digest, whatever later stages said of it.
func (r *Ruling) HasDigest() bool { return r.Answer != nil && r.Answer.Digest != "" }

// Pinned is the reference, after rewrites, with its digest. It needs HasDigest.
func (r *Ruling) Pinned() image.Ref { return r.Ref.Pin(r.Answer.Digest) }

func (r *Ruling) isOpen() bool {
	return (!r.Exempt || r.onlyDigestRules) && !r.Restored && r.Problem == nil
}

// isDenied reports whether a problem with the image refuses a pod.
func (r *Ruling) isDenied(rules *policy.Rules, reason image.Reason) bool {
	return rules.Denies(reason) || r.needsProof && rules.Actions.Has(policy.Deny)
}

// fail does nothing if there is no problem.
func (r *Ruling) fail(stage Stage, problem *image.Problem) {
	if problem != nil {
		r.Problem, r.Stage = problem, stage
	}
}

// entry is the ruling as a record has it. A door that pins adds the string that it wrote.
func (r *Ruling) entry(pinning bool) verdict.Image {
	entry := verdict.Image{Container: r.Place.Key(), Image: r.Place.Written, Result: verdict.Passed, Signer: r.Signer}
	if r.Rewritten {
		entry.Rewritten = r.Ref.String()
	}
	if r.Exception != nil {
		entry.Exception = r.Exception.Name
	}
	switch {
	case r.Exempt:
		entry.Result = verdict.Exempt
	case r.Restored:
		entry.Result = verdict.Restored
	case !r.HasDigest():
	case pinning:
		entry.Result, entry.Source = verdict.Pinned, r.Answer.Source
	case r.Answer.Source == verdict.Given:
		entry.Pinned, entry.Source = r.Place.Written, r.Answer.Source
	default:
		entry.Pinned, entry.Source = r.Pinned().String(), r.Answer.Source
	}
	if r.Problem != nil {
		entry.Fail(r.Problem)
	}
	return entry
}
