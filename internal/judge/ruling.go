package judge

import (
	"fmt"
	"slices"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Ruling is what the judge made of one image.
type Ruling struct {
	Place workload.Image
	policy.Reading
	// Exempt is set for a placeholder, and for an image that its Exception lets pass.
	Exempt bool
	// Restored is set if an update is to keep the stored string.
	Restored bool
	// Answer is nil if no digest was sought.
	Answer *source.Choice
	// Findings are in the order of the rules. They say nothing of the place.
	Findings []verdict.Finding
	Waivers  []verdict.Waiver
	// Unchecked says which rule on digests could not be applied.
	Unchecked string
	// Doubt is set too if that is for a failed lookup.
	Doubt *image.Problem

	signers []policy.SignerName
	// needsProof is set if a covering rule refuses images that it cannot check.
	needsProof bool
	// isRefused is set once nothing more is to be looked up.
	isRefused bool
	isKept    bool
	// isSkipped is set if a Skip exception makes it Exempt.
	isSkipped bool
	// onlyDigestRules keeps an Exempt image open for the rules on digests.
	onlyDigestRules bool
}

// HasDigest reports whether a digest was found, whatever the rules said of it.
func (r *Ruling) HasDigest() bool { return r.Answer != nil && r.Answer.Digest != "" }

// Pinned is the reference, after rewrites, with its digest. It needs HasDigest.
func (r *Ruling) Pinned() image.Ref { return r.Ref.Pin(r.Answer.Digest) }

// Refusal is the first finding that is not advisory, or nil. It fails a command, whatever the namespace's actions.
func (r *Ruling) Refusal() *verdict.Finding {
	if i := slices.IndexFunc(r.Findings, func(f verdict.Finding) bool { return !f.Advisory }); i >= 0 {
		return &r.Findings[i]
	}
	return nil
}

// Signer names, with commas between, those whose signatures have met a rule.
func (r *Ruling) Signer() string {
	if len(r.signers) > 0 && !slices.ContainsFunc(r.signers, func(name policy.SignerName) bool { return name != r.signers[0] }) {
		return string(r.signers[0])
	}
	names := slices.Clone(r.signers)
	slices.Sort(names)
	return output.Join(slices.Compact(names), ", ")
}

func (r *Ruling) isOpen() bool {
	return (!r.Exempt || r.onlyDigestRules) && !r.Restored && !r.isRefused
}

// find adds a problem, if there is one, with what admission does about it. rule is zero for a problem of no rule.
func (c *call) find(r *Ruling, rule applied, problem *image.Problem) {
	if problem == nil {
		return
	}
	rules, f := c.rules(), verdict.Found(problem)
	if rule.Rule != nil {
		f.Rule, f.Advisory = rule.name(), rule.isAdvisory()
	}
	if rule.scope != nil {
		f.Set = rule.scope.Set()
	}
	if c.labelsErr != nil && f.Reason != image.MissingLabel {
		f.Message += fmt.Sprintf(" (the labels of the namespace %s are not known, so the strictest rules that could select it apply: %v)", image.Quote(rules.Namespace), c.labelsErr)
	}
	refusesPods := !f.Advisory && (rules.Denies(f.Reason) || r.needsProof && rules.Actions.Has(policy.Deny))
	switch {
	case refusesPods && r.isKept:
		f.Action = verdict.Warn
		f.Message += " (the template had this image already, so the change is admitted, but its new pods will be refused)"
	case refusesPods && !c.mayHealByItself(r, f.Reason):
		f.Action = verdict.Deny
	case rules.Mentions(f.Reason) && (!f.Advisory || rule.scope.Actions.Has(policy.Warn)):
		f.Action = verdict.Warn
	default:
		f.Action = verdict.Audit
	}
	r.Findings = append(slices.Clip(r.Findings), f)
}

// mayHealByItself reports whether a template's problem can be gone by the time
// that it makes a pod: its image, its Secret, its lock, its signature or another build may be on the way.
func (c *call) mayHealByItself(r *Ruling, reason image.Reason) bool {
	switch reason {
	case image.NotFound, image.Unauthorized, image.NotLocked, image.Unverified, image.TooNew, image.RateLimited, image.Unavailable:
		return c.Form.isTemplate
	default:
		return c.Form.isTemplate && reason.IsAboutDigest() && !r.Ref.IsPinned()
	}
}

// entry is the ruling as a record has it. An entry point that pins adds the string that it wrote.
func (r *Ruling) entry(pinning bool) verdict.Image {
	entry := verdict.Image{Container: r.Place.Key(), Image: r.Place.Written, Result: verdict.Passed, Signer: r.Signer(), Waivers: r.Waivers}
	if r.Rewritten {
		entry.Rewritten = r.Ref.String()
	}
	if r.Answer != nil {
		entry.Held = r.Answer.Held
	}
	if r.Exception != nil {
		entry.Exception = r.Exception.Name
	}
	switch {
	case r.Exempt:
		entry.Result = verdict.Exempt
	case r.Restored:
		entry.Result = verdict.Restored
	case !r.HasDigest() || r.isRefused:
	case pinning:
		entry.Result, entry.Source = verdict.Pinned, r.Answer.Source
	case r.Answer.Source == verdict.Given:
		entry.Pinned, entry.Source = r.Place.Written, r.Answer.Source
	default:
		entry.Pinned, entry.Source = r.Pinned().String(), r.Answer.Source
	}
	entry.Fail(r.Findings)
	return entry
}
