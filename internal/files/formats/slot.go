package formats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

// slot is where an image's digest goes: the text old, which ends at the offset end, becomes
// before, the digest and after. The zero slot is for an image whose text was not found.
type slot struct {
	end           int
	old           string
	before, after string
}

// suffixSlot is for a text that ends at end and takes "@" and a digest, as an image or a tag does.
func suffixSlot(text string, end int) slot {
	if end == 0 {
		return slot{}
	}
	name, _, _ := strings.Cut(text, "@")
	return slot{end: end, old: text[len(name):], before: "@"}
}

func (s slot) fits(text []byte) bool {
	return s.end > 0 && bytes.HasSuffix(text[:s.end], []byte(s.old))
}

// edit is a slot with its digest.
type edit struct {
	slot
	digest digest.Digest
}

// edited keeps the order of edits that end at one offset.
func (f *File) edited(edits []edit) []byte {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.end, b.end) })
	text, from := make([]byte, 0, len(f.text)+len(edits)*80), 0
	for _, e := range edits {
		text = append(text, f.text[from:max(from, e.end-len(e.old))]...)
		text = append(text, e.before+e.digest.String()+e.after...)
		from = e.end
	}
	return append(text, f.text[from:]...)
}
