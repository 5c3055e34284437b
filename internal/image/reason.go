package image

import (
	"fmt"
	"strconv"
)

// Reason says why an image was not accepted. It is the same at every route and command.
type Reason string

// The violations, then the lookup failures.
const (
	InvalidReference   Reason = "InvalidReference"
	RegistryNotAllowed Reason = "RegistryNotAllowed"
	ForbiddenTag       Reason = "ForbiddenTag"
	NotPinned          Reason = "NotPinned"
	MissingLabel       Reason = "MissingLabel"
	NotFound           Reason = "NotFound"
	Unauthorized       Reason = "Unauthorized"
	DeniedDigest       Reason = "DeniedDigest"
	NotLocked          Reason = "NotLocked"
	Unverified         Reason = "Unverified"
	TooNew             Reason = "TooNew"
	RuleFailed         Reason = "RuleFailed"
	// StaleDigest is found only in files.
	StaleDigest Reason = "StaleDigest"

	RateLimited Reason = "RateLimited"
	Unavailable Reason = "Unavailable"
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{
		InvalidReference, RegistryNotAllowed, ForbiddenTag, NotPinned, MissingLabel,
		NotFound, Unauthorized, DeniedDigest, NotLocked, Unverified, TooNew, RuleFailed, RateLimited, Unavailable,
	}
}

// IsLookupFailure reports whether nothing is known about the image, as opposed
// to something being wrong with it.
func (r Reason) IsLookupFailure() bool { return r == RateLimited || r == Unavailable }

// IsAboutDigest reports whether a rule on digests gave the reason.
func (r Reason) IsAboutDigest() bool {
	return r == DeniedDigest || r == NotLocked || r == Unverified || r == RuleFailed
}

// Problem is a Reason with its cause and next step. Detail is one line, and
// never holds a credential or a registry's response body.
type Problem struct {
	Reason Reason
	Detail string
}

// Problemf formats a Problem.
func Problemf(reason Reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return string(p.Reason) + ": " + p.Detail }

// Quote makes a user's text safe for a message, a header or a terminal: quoted,
// with control characters escaped, and cut short if it is absurdly long.
func Quote(s string) string {
	const longest = 512
	if len(s) > longest {
		return strconv.Quote(s[:longest]) + "..."
	}
	return strconv.Quote(s)
}
