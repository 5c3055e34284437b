package mutate

import (
	"cmp"
	"maps"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/workload"
)

// maxAnnotationSize keeps pinner's note well inside the 256 KiB that all of a
// pod's annotations may take. A longer one is left out.
const maxAnnotationSize = 32 << 10

// operation is one step of an RFC 6902 patch.
type operation struct {
	Op    string         `json:"op"`
	Path  string         `json:"path"`
	Value jsontext.Value `json:"value"`
}

// patch addresses the image strings and one annotation by path, so that fields
// which this build does not know survive.
func patch(req *workload.Request, images []workload.Image, fates []record.Image) []byte {
	ops := make([]operation, 0, len(images)+1)
	originals := make(map[string]string, len(images))
	for i, img := range images {
		if to := cmp.Or(fates[i].Pinned, fates[i].Rewritten, img.Written); to != img.Written {
			ops = append(ops, operation{"replace", img.Pointer(), encode(to)})
			originals[img.Key()] = img.Written
		}
	}
	if len(ops) == 0 {
		return nil
	}
	if !req.IsDebug() { // there the API server discards annotations
		ops = appendAnnotation(ops, req.Object, originals)
	}
	return encode(ops)
}

func appendAnnotation(ops []operation, pod *workload.Object, originals map[string]string) []operation {
	held := pod.Annotations().OriginalImages
	if held != "" {
		originals = merged(held, pod, originals)
	}
	note := string(encode(originals))
	if note == held || len(note) > maxAnnotationSize {
		return ops
	}
	type annotations struct {
		OriginalImages string `json:"pinner.dev/original-images"`
	}
	switch {
	case pod.Metadata == nil:
		return append(ops, operation{"add", "/metadata", encode(map[string]annotations{"annotations": {note}})})
	case pod.Metadata.Annotations == nil:
		return append(ops, operation{"add", "/metadata/annotations", encode(annotations{note})})
	}
	return append(ops, operation{"add", "/metadata/annotations/pinner.dev~1original-images", encode(note)})
}

// merged keeps what an earlier pass noted about places that the pod still has.
// The annotation is its author's text, so one that does not parse is replaced.
func merged(held string, pod *workload.Object, originals map[string]string) map[string]string {
	var earlier map[string]string
	if len(held) > maxAnnotationSize || json.Unmarshal([]byte(held), &earlier) != nil {
		return originals
	}
	all := map[string]string{}
	for _, img := range pod.Spec.Images() {
		if original, ok := earlier[img.Key()]; ok {
			all[img.Key()] = original
		}
	}
	maps.Copy(all, originals)
	return all
}

// encode cannot fail: its inputs are made of strings that were decoded as valid UTF-8.
func encode[T any](value T) []byte {
	data, _ := json.MarshalOf(value, json.Deterministic(true))
	return data
}
