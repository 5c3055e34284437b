package record

import (
	"bytes"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// MaxDecision bounds the line of a decision, with its newline.
	MaxDecision = 64 << 10

	// JSON can make text six times as long. Even then, these limits leave room
	// for the first offender.
	maxName      = 512
	maxText      = image.MaxLength
	maxShortList = 4 << 10
	maxWaivers   = 1 << 10
	// roomForCounts holds the numbers in Cut that are known last.
	roomForCounts = 64

	ellipsis = "..."
)

// Cut says what a decision lacks because its line would have passed MaxDecision.
type Cut struct {
	// Images counts those left out, and Offenders the violations and failed lookups among them.
	Images        int `json:"images,omitzero"`
	Offenders     int `json:"offenders,omitzero"`
	MissingLabels int `json:"missingLabels,omitzero"`
	Warnings      int `json:"warnings,omitzero"`
	// Findings and Waivers count those left out of the images' lists.
	Findings int `json:"findings,omitzero"`
	Waivers  int `json:"waivers,omitzero"`
	// Fields names those whose text was shortened.
	Fields []string `json:"fields,omitzero"`
}

// cutDown returns a copy of d that fits in MaxDecision. It leaves d's lists as they are.
func cutDown(d Decision) *Decision {
	cut := new(Cut)
	d.Cut = cut
	shorten(cut, "uid", &d.UID, maxName)
	shorten(cut, "user", &d.User, maxName)
	shorten(cut, "namespace", &d.Namespace, maxName)
	shorten(cut, "object.kind", &d.Object.Kind, maxName)
	shorten(cut, "object.name", &d.Object.Name, maxName)
	shorten(cut, "object.subResource", &d.Object.SubResource, maxName)
	shorten(cut, "operation", &d.Operation, maxName)
	shorten(cut, "breakGlass", &d.BreakGlass, maxName)
	d.MissingLabels, cut.MissingLabels = firstFew(d.MissingLabels, maxShortList)
	d.Waivers, cut.Waivers = firstFew(d.Waivers, maxWaivers)
	d.Warnings, cut.Warnings = firstFew(d.Warnings, maxShortList)

	images := slices.Clone(d.Images)
	for i := range images {
		entry := &images[i]
		shorten(cut, "images.container", &entry.Container, maxName)
		shorten(cut, "images.image", &entry.Image, maxText)
		shorten(cut, "images.rewritten", &entry.Rewritten, maxText)
		shorten(cut, "images.pinned", &entry.Pinned, maxText)
		shorten(cut, "images.signer", &entry.Signer, maxName)
		shorten(cut, "images.message", &entry.Message, maxText)
		shorten(cut, "images.exception", &entry.Exception, maxName)
		var findings, waivers int
		entry.Findings, findings = firstFew(entry.Findings, maxShortList)
		entry.Waivers, waivers = firstFew(entry.Waivers, maxWaivers)
		cut.Findings, cut.Waivers = cut.Findings+findings, cut.Waivers+waivers
	}
	d.Images = nil
	room := MaxDecision - len(encode(new(bytes.Buffer), &d)) - roomForCounts
	for i, keep := range choose(images, room) {
		if keep {
			d.Images = append(d.Images, images[i])
			continue
		}
		cut.Images++
		if rankOf(images[i].Result) <= failedLookups {
			cut.Offenders++
		}
	}
	return &d
}

func shorten[T ~string](cut *Cut, field string, text *T, limit int) {
	if len(*text) <= limit {
		return
	}
	*text = T(strings.ToValidUTF8(string((*text)[:limit]), "") + ellipsis)
	if !slices.Contains(cut.Fields, field) {
		cut.Fields = append(cut.Fields, field)
	}
}

// firstFew keeps the start of a list, as far as its JSON has room.
func firstFew[T string | verdict.LabelKey | verdict.Finding | verdict.Waiver](list []T, room int) (kept []T, leftOut int) {
	var scratch bytes.Buffer
	for i := range list {
		if room -= len(encode(&scratch, &list[i])) + len(","); room < 0 {
			return list[:i], len(list) - i
		}
	}
	return list, 0
}

// rank is the order in which images get room.
type rank int

const (
	violations rank = iota
	failedLookups
	exemptions
	passes
)

func rankOf(result verdict.Result) rank {
	switch result {
	case verdict.Violation:
		return violations
	case verdict.LookupFailed:
		return failedLookups
	case verdict.Exempt:
		return exemptions
	default:
		return passes
	}
}

// choose marks the images to keep. It stops at the first that does not fit, so
// that no passing image stays where an offender went.
func choose(images []verdict.Image, room int) []bool {
	var scratch bytes.Buffer
	keep := make([]bool, len(images))
	for wanted := violations; wanted <= passes; wanted++ {
		for i := range images {
			if rankOf(images[i].Result) != wanted {
				continue
			}
			if room -= len(encode(&scratch, &images[i])) + len(","); room < 0 {
				return keep
			}
			keep[i] = true
		}
	}
	return keep
}
