package registry

import (
	"context"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
)

func FuzzListing(f *testing.F) {
	subject := digest.FromString("an image")
	entry := `{"digest":"` + string(subject) + `","size":1,"mediaType":"` + signatureLayer + `","annotations":{"a":"b"}}`
	f.Add(`{"layers":[`+entry+`,7,null],"manifests":[`+entry+`]}`, `<?last=1>; rel="next"`)
	f.Add(`{"layers":{},"manifests":null}`, `<//user@other.example/v2/app/referrers/x>; rel=next`)
	f.Add(`{"manifests":[{"artifactType":"a\nb","digest":"`+string(subject)+`"}]}`, `<../../x?ns=other>;REL="last next"`)
	f.Fuzz(func(t *testing.T, body, link string) {
		target := Target{Endpoint: Endpoint{Host: "mirror.example"}, Path: "app", Reference: string(subject), Upstream: "registry.example"}
		found := &finder{target: target}
		list := found.parse("the list", []byte(body), MaxManifestSize)
		for _, d := range append(list.Layers.valid, list.Manifests.valid...) {
			if d.Digest.Validate() != nil || d.Size < 0 {
				t.Errorf("%+v counts as valid", d)
			}
		}
		for _, j := range append(found.layerJobs(list.Layers.valid, SignatureTag, ""), found.referrerJobs(list.Manifests.valid)...) {
			if j.size > MaxBlobSize {
				t.Errorf("%d bytes would be fetched", j.size)
			}
		}
		if notes := strings.Join(found.leftovers.Skipped, ""); strings.ContainsAny(notes, "\r\n\x1b") {
			t.Errorf("the notes are not plain: %q", notes)
		}
		first := target.resource("referrers", target.Reference)
		next, _ := nextPage(target.resource("referrers", target.Reference), first, []string{link})
		if next != nil && (next.Host != first.Host || next.Path != first.Path || next.User != nil || next.Query().Get("ns") != target.Upstream) {
			t.Errorf("%q leads to %s", link, next)
		}
	})
}

func TestTheLargestBlobsAreVisitedOneAtATime(t *testing.T) {
	b := newBudget()
	end, _ := b.visit(t.Context(), MaxBlobSize)
	if b.visits.TryAcquire(1) {
		t.Error("there is room beside the largest blob")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, ok := b.visit(ended, LargeBlobSize); !ok {
		t.Error("a small blob had to wait")
	}
	end()
	if !b.visits.TryAcquire(MaxVisitedBytes) {
		t.Error("the room was not given back")
	}
}
