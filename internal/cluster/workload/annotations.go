package workload

import (
	json "github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
)

// The annotations that /mutate writes. The first two hold Notes.
const (
	// OriginalImagesAnnotation has the images as they were submitted.
	OriginalImagesAnnotation = "pinner.dev/original-images"
	// PinnedImagesAnnotation has host/path:tag@digest for images that were pinned without their tag.
	PinnedImagesAnnotation = "pinner.dev/pinned-images"

	// LookupFailedAnnotation holds a reason. It tells a pod that pinner could not pin from one that it never saw.
	LookupFailedAnnotation = "pinner.dev/lookup-failed"
	// MaxNotesSize keeps each well inside the 256 KiB that all of a pod's annotations may take.
	MaxNotesSize = 32 << 10
)

// Annotations are the ones that pinner reads. A pod's author controls them all.
type Annotations struct {
	OriginalImages string  `json:"pinner.dev/original-images"`
	PinnedImages   string  `json:"pinner.dev/pinned-images"`
	LookupFailed   string  `json:"pinner.dev/lookup-failed"`
	BreakGlass     string  `json:"pinner.image-policy.k8s.io/break-glass"`
	Mirror         *string `json:"kubernetes.io/config.mirror"`
}

// Notes map the Key of an Image to a reference.
type Notes map[string]string

// ParseNotes gives nil for an annotation that pinner cannot have written.
func ParseNotes(annotation string) Notes {
	var notes Notes
	if annotation == "" || len(annotation) > MaxNotesSize || json.Unmarshal([]byte(annotation), &notes) != nil {
		return nil
	}
	return notes
}

// WithNotedTag gives host/path@digest its tag back. A note counts only if it has the
// same repository and digest, so one that is out of date changes nothing.
func WithNotedTag(ref image.Ref, note string) image.Ref {
	if noted, problem := image.Parse(note); problem == nil && noted.IsPinned() && noted.WithoutTag() == ref {
		return noted
	}
	return ref
}
