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

func finding(f *formats.File, img formats.Image, problem *image.Problem) verdict.Finding {
	return verdict.Finding{
		Position: f.PositionOf(img), Image: img.Written, Reason: problem.Reason,
		Message: img.Place + ", image " + image.Quote(img.Written) + ": " + problem.Error(),
	}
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
