package files

import (
	"cmp"
	"fmt"
	"slices"

	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/verdict"
)

// locate gives a finding about an image its place.
func locate(f *formats.File, img formats.Image, found verdict.Finding) verdict.Finding {
	found.Position, found.Image, found.Message = f.PositionOf(img), img.Written, img.Place+", image "+image.Quote(img.Written)+": "+found.Message
	return found
}

// Problems are the findings of a command that writes digests down.
type Problems struct {
	// Failures keep an image from getting its digest. Warnings are advisory.
	Failures []verdict.Finding `json:"failures"`
	Warnings []verdict.Finding `json:"warnings,omitzero"`
}

func (p *Problems) add(f *formats.File, img formats.Image, findings ...verdict.Finding) {
	for _, found := range findings {
		if found.Action = ""; found.Advisory {
			p.Warnings = append(p.Warnings, locate(f, img, found))
		} else {
			p.Failures = append(p.Failures, locate(f, img, found))
		}
	}
}

func (p *Problems) tidy() {
	p.Failures, p.Warnings = distinct(p.Failures), distinct(p.Warnings)
	sortFindings(p.Failures)
	sortFindings(p.Warnings)
}

// Failed counts the images that have failures.
func (p *Problems) Failed() int {
	return len(slices.CompactFunc(slices.Clone(p.Failures), func(a, b verdict.Finding) bool {
		return a.Position == b.Position && a.Image == b.Image && a.Rule != b.Rule
	}))
}

// distinct drops repeats, as of an anchor that is used twice, and keeps the order.
func distinct(findings []verdict.Finding) []verdict.Finding {
	seen := make(map[[3]string]bool, len(findings))
	return slices.DeleteFunc(findings, func(f verdict.Finding) bool {
		key := [3]string{f.Where(), string(f.Action), f.Message}
		isRepeat := seen[key]
		seen[key] = true
		return isRepeat
	})
}

// exemptionOf says why the judge has let an image pass unjudged. It is empty for a placeholder.
func exemptionOf(r *judge.Ruling) string {
	if r.Exception == nil {
		return ""
	}
	return fmt.Sprintf("is under the exception %s (%s)", image.Quote(r.Exception.Name), r.Exception.Effect)
}

func sortFindings(findings []verdict.Finding) {
	slices.SortStableFunc(findings, func(a, b verdict.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}
