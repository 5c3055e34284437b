package mutate

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-json/jsontext"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// note is an entry of an annotation that holds workload.Notes.
type note struct{ key, image string }

// scratch holds room for writing a usual patch. Quoting a string asks for six times its length.
var scratch = sync.Pool{New: func() any { return new([8 << 10]byte) }}

// patch addresses the image strings and the annotations by path, so that fields
// which this build does not know survive.
func patch(into []byte, req *workload.Request, images []workload.Image, entries []verdict.Image, tags []note, failure image.Reason) []byte {
	room, _ := scratch.Get().(*[8 << 10]byte)
	defer scratch.Put(room)
	ops := room[:0]
	originals := make([]note, 0, len(images))
	for i, img := range images {
		if to := cmp.Or(entries[i].Pinned, entries[i].Rewritten, img.Written); to != img.Written {
			ops = appendOperation(ops, "replace", img.Pointer(), "", to, "")
			originals = append(originals, note{img.Key(), img.Written})
		}
	}
	if !req.IsDebug() { // there the API server discards annotations
		pod := req.Object
		held := pod.Annotations()
		w := annotator{ops: ops, hasMetadata: pod.Metadata != nil, hasAnnotations: pod.Meta().Annotations != nil}
		if len(originals) > 0 {
			w.set(workload.OriginalImagesAnnotation, encodeNotes(originals, held.OriginalImages, pod))
		}
		if len(originals) > 0 && tags != nil {
			w.set(workload.PinnedImagesAnnotation, encodeNotes(tags, held.PinnedImages, pod))
		}
		if held.LookupFailed == "" {
			w.set(workload.LookupFailedAnnotation, string(failure))
		}
		ops = w.ops
	}
	if len(ops) == 0 {
		return nil
	}
	ops[0] = '['
	return append(into, append(ops, ']')...)
}

// appendOperation adds a comma and one step of an RFC 6902 patch, whose value is
// text within the JSON before and after. A path needs no escaping.
func appendOperation(ops []byte, op, path, before, text, after string) []byte {
	for _, part := range [...]string{`,{"op":"`, op, `","path":"`, path, `","value":`, before} {
		ops = append(ops, part...)
	}
	return append(append(appendQuoted(ops, text), after...), '}')
}

func appendQuoted(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text) // fails only for text that is not UTF-8, which decoding refuses
	return to
}

// annotator adds annotations, and creates the maps that hold them.
type annotator struct {
	ops                         []byte
	hasMetadata, hasAnnotations bool
}

// set does nothing for an empty value.
func (a *annotator) set(key, value string) {
	switch {
	case value == "":
		return
	case !a.hasMetadata:
		a.ops = appendOperation(a.ops, "add", "/metadata", `{"annotations":{"`+key+`":`, value, "}}")
	case !a.hasAnnotations:
		a.ops = appendOperation(a.ops, "add", "/metadata/annotations", `{"`+key+`":`, value, "}")
	default:
		a.ops = appendOperation(a.ops, "add", "/metadata/annotations/"+strings.Replace(key, "/", "~1", 1), "", value, "")
	}
	a.hasMetadata, a.hasAnnotations = true, true
}

// encodeNotes adds notes to those that the pod holds for its other places. It
// returns "" if that changes nothing, or is too long to keep.
func encodeNotes(notes []note, held string, pod *workload.Object) string {
	if earlier := workload.ParseNotes(held); earlier != nil {
		for _, img := range pod.Spec.Images() {
			if image, ok := earlier[img.Key()]; ok {
				notes = append(notes, note{img.Key(), image})
			}
		}
	}
	slices.SortStableFunc(notes, func(a, b note) int { return strings.Compare(a.key, b.key) })
	room, _ := scratch.Get().(*[8 << 10]byte)
	defer scratch.Put(room)
	encoded := room[:0]
	for _, n := range slices.CompactFunc(notes, func(a, b note) bool { return a.key == b.key }) {
		encoded = appendQuoted(append(appendQuoted(append(encoded, ','), n.key), ':'), n.image)
	}
	encoded[0] = '{'
	text := string(append(encoded, '}'))
	if text == held || len(text) > workload.MaxNotesSize {
		return ""
	}
	return text
}
