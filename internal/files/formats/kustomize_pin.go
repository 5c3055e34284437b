package formats

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

// route is how a digest reaches an image that kustomize builds.
type route struct {
	// source is the slot whose digest the image would carry.
	source filledSlot
	// isOwn is set if source can take this image's digest. After a newName it is another
	// repository's, so the image needs a new entry in the kustomization that builds it.
	isOwn bool
	// noEntry says why no entry can be added.
	noEntry string
	// digestOf is the image whose digest this one has kept through a newName.
	digestOf string
}

// reroute gives new entries to the built images that cannot be pinned at their source. That
// includes a source whose digest would pass to a renamed image which gets none of its own.
func (e *Editor) reroute(all []*imageToPin) []*imageToPin {
	getsDigest := map[*route]bool{}
	for _, img := range all {
		getsDigest[img.route] = true
	}
	renamedTo := map[filledSlot]string{}
	for _, f := range e.files {
		for _, img := range f.Images() {
			if r := img.route; r != nil && !r.isOwn && !getsDigest[r] {
				renamedTo[r.source] = img.Written
			}
		}
	}
	var inPlace, inEntries []*imageToPin
	names := map[*File][]string{}
	for _, img := range all {
		switch {
		case img.route == nil, img.route.isOwn && renamedTo[img.route.source] == "":
			inPlace = append(inPlace, img)
		case img.ForeignDigest == "" && strings.HasSuffix(img.Written, "@"+img.Digest.String()):
		case img.route.noEntry != "":
			why := "cannot be pinned: its digest would pass to " + image.Quote(renamedTo[img.route.source]) + "; pin both together"
			e.Skipped = append(e.Skipped, img.File.SkipOf(img.Image, why))
		default:
			inEntries = append(inEntries, img)
			if tagged := withoutDigest(img.Written); !slices.Contains(names[img.File], tagged) {
				names[img.File] = append(names[img.File], tagged)
			}
		}
	}
	for _, img := range inEntries {
		end := img.File.kustomization.listEnd
		if img.file != img.File {
			img.file, img.Line = img.File, end.line
		}
		img.slot = end.slot(names[img.File], withoutDigest(img.Written), img.File.kustomization.entries)
	}
	return append(inPlace, inEntries...) // a new entry follows the digest of the last old one
}

// listEnd is where a kustomization takes new entries. It is zero if there is no such place.
type listEnd struct {
	at, line int
	// first stands before the first new entry, next before each other one, and last after all.
	first, next, last string
	// keyBreak parts the keys of an entry. It is empty in flow style.
	keyBreak string
}

// slot is the entry for one of all new images. Its name has the tag, so it ceases to apply
// when a base moves on to another.
func (l listEnd) slot(all []string, tagged string, entries []imageEntry) slot {
	_, tag, _ := splitReference(tagged)
	// kustomize edit sorts entries by name, and this one must stay last. A name is a regular expression.
	name := tagged
	if slices.ContainsFunc(entries, func(e imageEntry) bool { return e.name > name && e.newName != "" }) {
		name = "~?" + name
	}
	s := slot{end: l.at, before: fmt.Sprintf(`{"name": %q, "newTag": "%s@`, name, tag), after: `"}`}
	if l.keyBreak != "" {
		s = slot{end: l.at, before: fmt.Sprintf(`- name: %q%snewTag: "%s@`, name, l.keyBreak, tag), after: `"`}
	}
	if tagged == all[0] {
		s.before = l.first + s.before
	} else {
		s.before = l.next + s.before
	}
	if tagged == all[len(all)-1] {
		s.after += l.last
	}
	return s
}

var documentEnd = regexp.MustCompile(`(?:[\r\n]+(?:---|\.\.\.)[ \t]*)*[\r\n]*$`)

func (t *tree) listEnd(document *yaml.Node) listEnd {
	if len(document.Content) == 0 {
		return listEnd{}
	}
	text := t.file.text
	key, list := ownMember(document, "imageTags") // kustomize applies these last
	if list == nil {
		key, list = ownMember(document, "images")
	}
	block := func(at, column int) listEnd {
		indent := t.file.lineBreak(column)
		return listEnd{at: at, line: cmp.Or(key, document).Line, first: indent, next: indent, keyBreak: indent + "  "}
	}
	switch {
	case list == nil && t.isFlow(document):
		at := bytes.LastIndexByte(text[:t.after(document.Content[0])], '{') + 1
		return listEnd{at: at, line: document.Line, first: `"images": [`, next: ", ", last: "], "}
	case list == nil:
		end := block(documentEnd.FindIndex(text)[0], document.Content[0].Column)
		end.first += "images:" + end.next
		return end
	case list.Kind == yaml.ScalarNode && list.Value == "" && !t.isFlow(document):
		return block(t.file.endOfLine(t.after(key)), key.Column)
	case list.Kind != yaml.SequenceNode || list.Anchor != "":
		return listEnd{}
	case len(list.Content) == 0:
		return listEnd{at: t.past(t.after(key), '['), line: key.Line, next: ", "}
	}
	item := list.Content[len(list.Content)-1]
	if len(item.Content) == 0 {
		return listEnd{}
	}
	at := t.after(item.Content[len(item.Content)-1])
	if t.isFlow(item) {
		at = t.past(at, '}')
	}
	if t.isFlow(list) {
		return listEnd{at: at, line: key.Line, first: ", ", next: ", "}
	}
	return block(t.file.endOfLine(at), list.Column)
}

// entrySlot is an entry's digest, or else the end of its newTag, so that whatever changes the tag
// drops the digest. It is zero for a value that is shared through an anchor.
func (t *tree) entrySlot(entry *yaml.Node, e imageEntry) slot {
	_, value := ownMember(entry, "newTag")
	if e.digest != "" {
		_, value = ownMember(entry, "digest")
	}
	if value == nil || value.Kind != yaml.ScalarNode || value.Value == "" || value.Anchor != "" {
		return slot{}
	}
	s := t.suffixSlot(value)
	if e.digest != "" && s.end > 0 {
		return slot{end: s.end, old: e.digest}
	}
	return s
}

// ownMember follows neither merges nor aliases.
func ownMember(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 1; i < len(mapping.Content); i += 2 {
		if strings.EqualFold(mapping.Content[i-1].Value, name) {
			key, value = mapping.Content[i-1], mapping.Content[i]
		}
	}
	return key, value
}

// isFlow knows JSON's lists and mappings by their lack of a column.
func (t *tree) isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 || n.Column == 0 }

// after is the offset that follows a scalar and its closing quote.
func (t *tree) after(n *yaml.Node) int {
	text := t.file.text
	end, _ := t.end(n)
	if end < len(text) && (text[end] == '"' || text[end] == '\'') {
		end++
	}
	return min(end, len(text))
}

func (t *tree) past(from int, sign byte) int {
	return from + bytes.IndexByte(t.file.text[from:], sign) + 1
}

func (f *File) endOfLine(from int) int {
	if found := bytes.IndexAny(f.text[from:], "\r\n"); found >= 0 {
		return from + found
	}
	return len(f.text)
}

// lineBreak ends a line as the file's first one ends, and indents the next to a column.
func (f *File) lineBreak(column int) string {
	indent := strings.Repeat(" ", column-1)
	if bytes.HasPrefix(f.text[f.endOfLine(0):], []byte("\r\n")) {
		return "\r\n" + indent
	}
	return "\n" + indent
}
