package formats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/files/render"
)

// slot is where an image's digest goes: the text old, which ends at the offset end, becomes
// before, the digest and after. The zero slot is for an image whose text was not found.
type slot struct {
	end           int
	old           string
	before, after string
	form          digestForm
	// under has the keys, each after a dot, of new mappings around a new key. lineBreak starts each of their lines.
	under, lineBreak string
}

// digestForm is how a slot spells its digest.
type digestForm int

const (
	wholeDigest digestForm = iota
	// bareDigest lacks "sha256:".
	bareDigest
	// noDigest is for a change that only goes along with one.
	noDigest
)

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

func (e edit) text() string {
	return e.before + [...]string{wholeDigest: e.digest.String(), bareDigest: e.digest.Encoded(), noDigest: ""}[e.form] + e.after
}

// opening is the lines of the new mappings that the edit before it, at the same offset, has not begun.
func (e edit) opening(previous edit) string {
	if e.under == "" {
		return ""
	}
	var lines strings.Builder
	keys := strings.Split(e.under, ".")[1:]
	for i, key := range keys {
		if begun := "." + strings.Join(keys[:i+1], ".") + "."; previous.end != e.end || !strings.HasPrefix(previous.under+".", begun) {
			lines.WriteString(strings.Repeat("  ", i) + key + ":" + e.lineBreak)
		}
	}
	return lines.String() + strings.Repeat("  ", len(keys))
}

// edited keeps the order of edits that end at one offset.
func (f *File) edited(edits []edit) []byte {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.under+".", b.under+".")) })
	text, from := make([]byte, 0, len(f.text)+len(edits)*80), 0
	var previous edit
	for _, e := range edits {
		text = append(text, f.text[from:max(from, e.end-len(e.old))]...)
		text = append(text, e.opening(previous)+e.text()...)
		from, previous = e.end, e
	}
	return append(text, f.text[from:]...)
}

// withText is the file as it would be, not yet read.
func (f *File) withText(text []byte) *File {
	return &File{Path: f.Path, name: f.name, isNamed: f.isNamed, text: text, encoding: f.encoding}
}

// forRenderer gives the texts of some files the names that Helm and kustomize know them by.
func forRenderer(texts map[*File][]byte) render.Edits {
	edits := render.Edits{}
	for f, text := range texts {
		edits[RealPath(f.Path)] = text
	}
	return edits
}
