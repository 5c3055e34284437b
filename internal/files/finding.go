package files

import (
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

func (p *Problems) tidy() { p.Failures, p.Warnings = tidy(p.Failures), tidy(p.Warnings) }

// Failed counts the images that have failures.
func (p *Problems) Failed() int {
	return len(slices.CompactFunc(slices.Clone(p.Failures), func(a, b verdict.Finding) bool {
		return a.Position == b.Position && a.Image == b.Image && a.Rule != b.Rule
	}))
}

// tidy drops repeats, as of an anchor that is used twice, and sorts by place. Findings on one line keep their order.
func tidy(findings []verdict.Finding) []verdict.Finding {
	findings = formats.DistinctBy(findings, func(f verdict.Finding) [3]string { return [3]string{f.Where(), string(f.Action), f.Message} })
	slices.SortStableFunc(findings, func(a, b verdict.Finding) int { return formats.ComparePositions(a.Position, b.Position) })
	return findings
}

// accepts reports whether the judge has given an image a digest. If not, it lists the failure, or calls skip.
// done is what would have been done with the image.
func (p *Problems) accepts(f *formats.File, u *use, done string, skip func(why string)) bool {
	r := u.ruling
	switch refusal := r.Refusal(); {
	case refusal != nil && u.exemption != "":
		skip(fmt.Sprintf("cannot be %s, and its object is exempt (%s): %s", done, u.exemption, refusal.Message))
	case refusal != nil && u.IsIncidental && !refusal.Reason.IsLookupFailure():
		// The user has not chosen it, as with the busybox of a chart's test. It is for check to fail, and holds up no other image.
		skip(fmt.Sprintf("cannot be %s: %s", done, refusal.Message))
	default:
		if p.add(f, *u.Image, r.Findings...); refusal == nil && r.Exempt && r.Exception != nil {
			skip(exemptionOf(r))
		}
	}
	return r.Refusal() == nil && !r.Exempt
}

// exemptionOf names the exception under which the judge has let an image pass unjudged.
func exemptionOf(r *judge.Ruling) string {
	return fmt.Sprintf("is under the exception %s (%s)", image.Quote(r.Exception.Name), r.Exception.Effect)
}
