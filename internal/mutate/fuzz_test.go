package mutate_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/mutate"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
)

// everyTag stands for registries that have every tag but "missing".
type everyTag struct{}

func (everyTag) Commit(context.Context, *source.Subject, []*source.Choice, bool) {}

func (everyTag) Choose(_ context.Context, _ *source.Subject, refs []source.Want) []source.Choice {
	answers := make([]source.Choice, len(refs))
	for i, ref := range refs {
		answers[i].Digest = cmp.Or(ref.Digest(), given)
		if ref.Tag() == "missing" {
			answers[i].Answer = resolve.Answer{Problem: image.Problemf(image.NotFound, "no such tag")}
		}
	}
	return answers
}

// FuzzPatch creates a pod, or with a stored one updates it. The patch must
// apply, change only images and the note, and leave nothing for a second pass.
func FuzzPatch(f *testing.F) {
	f.Add(`{"spec":{"containers":[{"name":"a","image":"nginx:1"},null,{"image":"nginx"},{"image":"a:missing"}]}}`, ``, false)
	f.Add(`{"metadata":null,"spec":{"initContainers":[{"image":"redis"}],"volumes":[{"image":null},{"name":"v","image":{"reference":"old.example/a:1"}}]}}`, ``, false)
	f.Add(`{"metadata":{"annotations":{"a":"<\u2028","pinner.dev/original-images":"{\"b\":\"c\"}"}},"n":1e400,"spec":{"containers":[{"name":"\"~/","Image":"x","image":"a@`+given+`"}]}}`, ``, false)
	f.Add(`{"metadata":{"annotations":null},"spec":{"containers":[{"name":"a","image":"nginx:1"}]}}`,
		`{"spec":{"containers":[{"name":"a","image":"nginx:1@`+given+`"}]}}`, false)
	f.Add(`{"spec":{"ephemeralContainers":[{"name":"b","image":"b:1"},{"name":"a","image":"a:1"}]}}`,
		`{"spec":{"ephemeralContainers":[{"name":"a","image":"a:1"}]}}`, true)

	file, err := policy.Parse([]byte(`
registries: {allow: [docker.io, new.example]}
rewrites: [{from: "redis:latest", to: "redis:7"}, {from: old.example, to: new.example/old}]
exceptions: [{name: db, images: [new.example/old/db], effect: CheckOnly}]
`))
	if err != nil {
		f.Fatal(err)
	}
	pol := policy.New(file)
	c := core.New(core.Options{Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	c.Judge.Sources = everyTag{}
	f.Fuzz(func(t *testing.T, pod, stored string, debug bool) {
		header := `"operation":"CREATE"`
		if stored != "" {
			header = `"operation":"UPDATE","oldObject":` + stored
			if debug {
				header += `,"subResource":"ephemeralcontainers"`
			}
		}
		patchFor := func(object []byte) ([]byte, error) {
			review, err := workload.DecodeReview(fmt.Appendf(nil, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",`+
				`"request":{"uid":"1","kind":{"kind":"Pod"},%s,"object":%s}}`, header, object))
			if err != nil {
				return nil, err
			}
			return mutate.Review(t.Context(), c, pol, review.Request, new(mutate.Room)).Patch, nil
		}
		if !json.Valid([]byte(pod)) || stored != "" && !json.Valid([]byte(stored)) {
			return
		}
		patch, err := patchFor([]byte(pod))
		if err != nil || patch == nil {
			return
		}
		patched := apply(t, patch, []byte(pod))
		equal(t, "the rest of the pod", withoutImages(tree(t, patched)), withoutImages(tree(t, []byte(pod))))
		if again, err := patchFor(patched); err != nil || again != nil {
			t.Errorf("second pass over %s: patch %s, error %v", patched, again, err)
		}
	})
}

// withoutImages blanks what a patch may change.
func withoutImages(pod map[string]any) map[string]any {
	child := func(parent any, key string) map[string]any {
		holder, _ := parent.(map[string]any)
		value, _ := holder[key].(map[string]any)
		return value
	}
	blank := func(parent any, key string) {
		holder, _ := parent.(map[string]any)
		if _, ok := holder[key].(string); ok {
			holder[key] = ""
		}
	}
	for _, field := range []string{"initContainers", "containers", "ephemeralContainers", "volumes"} {
		items, _ := child(pod, "spec")[field].([]any)
		for _, item := range items {
			if field == "volumes" {
				blank(child(item, "image"), "reference")
			} else {
				blank(item, "image")
			}
		}
	}
	metadata := child(pod, "metadata")
	annotations := child(metadata, "annotations")
	if delete(annotations, workload.OriginalImagesAnnotation); len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	if len(metadata) == 0 {
		delete(pod, "metadata")
	}
	return pod
}
