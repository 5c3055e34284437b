package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

const (
	notARule     = "it is no rule, and the image could not run"
	aboutALookup = "it is no rule; onLookupFailure says what a failed lookup gets"
)

// unwaivable says why a reason cannot be waived. Every other reason can.
var unwaivable = map[image.Reason]string{
	image.DeniedDigest:     "only break-glass lifts a ban",
	image.InvalidReference: notARule,
	image.NotFound:         notARule,
	image.Unauthorized:     "it is no rule; give pinner a login for the registry",
	image.RateLimited:      aboutALookup,
	image.Unavailable:      aboutALookup,
}

func reasonNamed(name string) (image.Reason, bool) {
	var reason image.Reason
	err := OneOf(&reason, []byte(name), image.Reasons()...)
	return reason, err == nil
}

// Waivable is the name of a rule, or a reason.
type Waivable string

// UnmarshalText accepts any letter case.
func (w *Waivable) UnmarshalText(text []byte) error {
	*w = Waivable(text)
	reason, isReason := reasonNamed(string(text))
	switch {
	case unwaivable[reason] != "":
		return fmt.Errorf("%s cannot be waived: %s", reason, unwaivable[reason])
	case isReason:
		*w = Waivable(reason)
	case strings.HasSuffix(string(text), "]"):
		return fmt.Errorf("%s is a position, which shifts when a rule is added; give the rule a name, and waive that", image.Quote(string(text)))
	case !nameSyntax.MatchString(strings.ToLower(string(text))):
		return fmt.Errorf("%s is neither a rule's name nor a reason", image.Quote(string(text)))
	}
	return nil
}

// Waives reports whether the exception lists a rule's name, or a reason.
func (e *Exception) Waives(rule verdict.RuleName, reason image.Reason) bool {
	return slices.ContainsFunc(e.Waive, func(w Waivable) bool { return w == Waivable(reason) || strings.EqualFold(string(w), string(rule)) })
}

func (e *Exception) checkWaiver() error {
	switch {
	case len(e.Waive) == 0:
		return errors.New("waive must list at least one rule's name or reason")
	case e.Namespaces == nil && e.Images == nil && e.Digests == nil:
		return errors.New("give at least one of namespaces, images and digests")
	case e.Waives("", image.MissingLabel) && (e.Images != nil || e.Digests != nil):
		return fmt.Errorf("%s is about a pod, not an image; waive it in an exception that has only namespaces", image.MissingLabel)
	}
	for _, reason := range []image.Reason{image.ForbiddenTag, image.NotPinned} {
		if e.Digests != nil && e.Waives("", reason) {
			return fmt.Errorf("%s is about an image with no digest; waive it in an exception without digests", reason)
		}
	}
	return nil
}

// Waiver returns the exception in force that lifts a rule, by its name or by its reason, or nil. ref is
// the zero Ref for a missing label. An exception with digests matches only a ref that has one of them.
func (r *Rules) Waiver(rule verdict.RuleName, reason image.Reason, ref image.Ref, now time.Time) *Exception {
	for _, e := range r.Policy.waivers {
		if e.Waives(rule, reason) && e.Covers(r.Namespace, ref, now) {
			return e
		}
	}
	return nil
}

// waivesHost reports whether a waiver of the allow-list, in force here, names host.
func (r *Rules) waivesHost(host string) bool {
	return slices.ContainsFunc(r.Policy.waivers, func(e *Exception) bool {
		return e.Waives("", image.RegistryNotAllowed) && namesHost(e.Images, host) && e.holdsIn(r.Namespace, time.Now())
	})
}
