package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pinner.dev/pinner/internal/image"
)

// Rules are the rules for one namespace.
type Rules struct {
	Policy          *Policy
	Namespace       string
	Allow           image.Patterns
	ForbiddenTags   Globs
	RequireDigest   bool
	Actions         Actions
	OnLookupFailure FailureMode
	// RequireLock is never set without a Namespace, since a lock belongs to one.
	RequireLock bool

	// whole is the policy that knows all teams.
	whole *Policy
	// entry is the override that they are made from. That of the top level is empty.
	entry *entry
	// possible are the rules of each entry that could select the namespace, while its labels are unknown.
	possible []*Rules
	// labels are those of the namespace, if hasLabels.
	labels    Labels
	hasLabels bool
}

// For returns the rules of another namespace.
func (r *Rules) For(namespace string) *Rules { return cmp.Or(r.whole, r.Policy).For(namespace) }

// CheckTag applies the forbidden tags.
func (r *Rules) CheckTag(ref image.Ref) *image.Problem {
	tag := ref.Tag()
	switch {
	case ref.IsPinned() || !r.forbids(tag):
		return nil
	case tag == image.DefaultTag:
		return image.Problemf(image.ForbiddenTag, "%s (no tag means latest); use a version tag or a digest", LatestMessage)
	default:
		return image.Problemf(image.ForbiddenTag, "the policy forbids the tag %q; use another tag or a digest", tag)
	}
}

func (r *Rules) forbids(tag string) bool {
	return r.ForbiddenTags.Match(tag) || slices.ContainsFunc(r.Policy.TeamSets(), func(s *RuleSet) bool { return s.file.ForbiddenTags.Match(tag) }) ||
		slices.ContainsFunc(r.possible, func(other *Rules) bool { return other.forbids(tag) })
}

// The sentences that users of kube-image-bouncer search and alert on.
const (
	LatestMessage   = "Images using latest tag are not allowed"
	RegistryMessage = "Images from a non whitelisted registry"
)

// CheckRegistry applies the allow-list.
func (r *Rules) CheckRegistry(ref image.Ref) *image.Problem {
	if !r.Allow.Match(ref) {
		return image.Problemf(image.RegistryNotAllowed,
			"%s are not allowed; use an allowed registry, or have %s added to %s", RegistryMessage, ref.Name(), r.AllowKey())
	}
	for _, other := range r.possible {
		if problem := other.CheckRegistry(ref); problem != nil {
			return problem
		}
	}
	return nil
}

// Trusts reports whether the operator has named host: in the allow-list or a waiver of it, under
// registries.hosts or in signaturesIn. Only such a host may be on the internal network.
func (r *Rules) Trusts(host string) bool {
	if r.Policy.trustAll || r.Policy.hosts[host] != nil || r.Policy.keepsSignaturesAt(host) || r.waivesHost(host) {
		return true
	}
	return namesHost(r.Allow, host) && !slices.ContainsFunc(r.possible, func(other *Rules) bool { return !namesHost(other.Allow, host) })
}

func namesHost(patterns image.Patterns, host string) bool {
	return slices.ContainsFunc(patterns, func(p image.Pattern) bool { return !p.IsAny() && p.MatchHost(host) })
}

// Reading is an image as the rules see it.
type Reading struct {
	// Malformed is set, and the references are not, if the image does not parse.
	Malformed *image.Problem
	// Ref differs from Original only if Rewritten.
	Original, Ref image.Ref
	Rewritten     bool
	// Exception covers Ref, or is nil. It is never a waiver.
	Exception *Exception
}

// Read parses an image and finds its exception. With rewrite it applies the
// rewrites, except to an image that is under an exception as it is written.
func (r *Rules) Read(written string, rewrite bool, now time.Time) Reading {
	exceptions := r.Policy.Exceptions
	ref, problem := image.Parse(written)
	if problem != nil {
		return Reading{Malformed: problem, Exception: exceptions.find(r.Namespace, image.Ref{}, now)}
	}
	read := Reading{Original: ref, Ref: ref, Exception: exceptions.find(r.Namespace, ref, now)}
	if rewrite && read.Exception == nil {
		if read.Ref, read.Rewritten = r.Policy.Rewrites.Apply(ref); read.Rewritten {
			read.Exception = exceptions.find(r.Namespace, read.Ref, now)
		}
	}
	return read
}

// AsWritten parses an image, and applies no exception and no rewrite.
func AsWritten(written string) Reading {
	ref, problem := image.Parse(written)
	return Reading{Malformed: problem, Original: ref, Ref: ref}
}

// Mentions reports whether the requester is told of a problem. Under Audit
// alone, violations go only to the records.
func (r *Rules) Mentions(reason image.Reason) bool {
	return reason.IsLookupFailure() || r.Actions.Has(Deny) || r.Actions.Has(Warn)
}

// BreaksGlass reports whether a value of BreakGlassAnnotation admits a pod here.
func (r *Rules) BreaksGlass(annotation string) bool {
	return strings.TrimSpace(annotation) != "" && r.Policy.BreakGlass.Namespaces.Match(r.Namespace)
}

// Denies reports whether a problem refuses a pod. Without the action Deny, none does.
func (r *Rules) Denies(reason image.Reason) bool {
	return r.Actions.Has(Deny) && (!reason.IsLookupFailure() || r.OnLookupFailure == FailDeny)
}
