package trust

import (
	"fmt"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/registry"
)

const (
	// maxListed bounds the distinct things that a message lists for one need.
	maxListed    = 5
	longestQuote = 200
)

// explain says which needs of a rule are unmet, and why each attachment at a location did not count.
func (e *attachmentCheck) explain(rule *policy.Requirement, location image.Ref, left registry.Leftovers) *image.Problem {
	var parts []string
	step := "attested"
	for i := range rule.Needs {
		if need := &rule.Needs[i]; e.met[need] == nil {
			parts = append(parts, fmt.Sprintf("%s wants %s by %s, and found %s",
				rule.Name, describeType(need.Type), output.Join(need.SignedBy, " or "), e.found(need, left)))
			if need.Type == policy.Signature {
				step = "signed"
			}
		}
	}
	if len(left.Skipped) > 0 {
		parts = append(parts, "left unread, and may hide more until removed: "+list(left.Skipped))
	}
	return image.Problemf(image.Unverified, "%s; have the digest %s at %s, or roll out a build that is", strings.Join(parts, "; "), step, location)
}

// found lists the attachments of a need's type. Only if there are none does it list the others.
func (e *attachmentCheck) found(need *policy.Need, left registry.Leftovers) string {
	var relevant, others []string
	for _, f := range e.findings {
		what := describeType(f.predicateType)
		switch {
		case f.predicateType == "" && f.flaw != "":
			others = append(others, f.flaw)
		case !need.Takes(f.predicateType):
			others = append(others, what)
		case f.unmet[need] != "":
			relevant = append(relevant, "one "+f.unmet[need])
		case slices.ContainsFunc(e.newest[need], func(s *statement) bool { return s.finding == f }):
			relevant = append(relevant, "one that would pass by itself")
		case f.authors != nil:
			relevant = append(relevant, "one by "+string(f.authors[0].signer))
		default:
			relevant = append(relevant, "one "+f.flaw)
		}
	}
	for _, hint := range left.Unwanted {
		others = append(others, describeType(policy.PredicateType(hint)))
	}
	switch {
	case relevant != nil:
		return list(relevant)
	case others != nil:
		return "none, only " + list(others)
	}
	return "none"
}

func describeType(t policy.PredicateType) string {
	if t == policy.Signature {
		return "a signature"
	}
	return "an attestation of type " + quote(string(t))
}

func describeIdentity(id policy.Identity) string {
	text := "subject " + quote(id.Subject) + ", issuer " + quote(id.Issuer)
	if id.Repository != "" {
		text += ", run for " + quote(id.Repository+"@"+id.Ref)
	}
	return text
}

// quote is image.Quote for text of which a message may hold several.
func quote(text string) string {
	if len(text) > longestQuote {
		return image.Quote(text[:longestQuote]) + "..."
	}
	return image.Quote(text)
}

// list gives the same text whatever order the items arrived in.
func list(items []string) string {
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	if len(items) > maxListed {
		items = append(items[:maxListed], fmt.Sprintf("%d more", len(items)-maxListed))
	}
	return strings.Join(items, ", and ")
}
