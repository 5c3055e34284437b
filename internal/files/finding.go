package files

import (
	"cmp"
	"fmt"
	"slices"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/verdict"
)

// Finding is what is wrong with an image, or with a pod's labels.
type Finding struct {
	Position
	Image  string       `json:"image,omitzero"`
	Reason image.Reason `json:"reason"`
	// Message names the place, the image, the reason and the next step.
	Message string `json:"message"`
	// Action is what the webhook would do; only Check sets it.
	Action verdict.Action `json:"action,omitzero"`
}

func (f *File) finding(img Image, problem *image.Problem) Finding {
	return Finding{
		Position: f.position(img), Image: img.Written, Reason: problem.Reason,
		Message: img.Place + ", image " + image.Quote(img.Written) + ": " + problem.Error(),
	}
}

// skipsOf lists what was left alone in reading files, and then in judging them. It has each thing once.
func skipsOf(files []*File, more []Skip) []Skip {
	var skips []Skip
	for _, f := range files {
		skips = append(skips, f.Skipped...)
	}
	return distinct(append(skips, more...))
}

// distinct drops repeats, as of an anchor that is used twice, and keeps the order.
func distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		isRepeat := seen[item]
		seen[item] = true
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

func sortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
}
