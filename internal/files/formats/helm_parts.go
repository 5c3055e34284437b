package formats

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

// role is what one value gives to an image.
type role int

const (
	registryRole role = iota
	repositoryRole
	tagRole
	digestRole
	// shaRole is a digest that most charts want without "sha256:". It is read, but never added.
	shaRole
	roles
)

var roleOfKey = map[string]role{
	"registry": registryRole, "imageregistry": registryRole,
	"repository": repositoryRole, "repo": repositoryRole, "imagerepository": repositoryRole,
	"tag": tagRole, "imagetag": tagRole,
	"digest": digestRole, "imagedigest": digestRole,
	"sha": shaRole, "sha256": shaRole,
}

// part is one value of an image. The zero part is absent; a null one has a file and no text.
type part struct {
	file      *File
	key, text string
	line      int
	// end is the offset after the text, or 0 if a digest cannot go there.
	end int
	// replace puts a digest in the value's place.
	replace slot
	// number is how Helm prints a number, if that is not how it is written.
	number string
}

// imageParts is an image as charts spell it: one string, or the keys of a mapping.
type imageParts struct {
	of [roles]part
	// isUnderImageKey is set if a key says that this is an image.
	isUnderImageKey bool
	// isDigestBare is set if the chart writes "sha256:" before the digest itself.
	isDigestBare bool
	// ignoresGlobalRegistry is set if the chart puts nothing before the repository.
	ignoresGlobalRegistry bool
	// newKey is where the mapping can take another key, in the topmost file.
	newKey slot
}

// partsOf reads the keys of a mapping.
func (t *tree) partsOf(n *yaml.Node, isUnderImageKey bool) imageParts {
	parts := imageParts{isUnderImageKey: isUnderImageKey}
	var name, whole part
	for _, m := range t.members(n, 0) {
		key := strings.ToLower(m.key)
		r, isPart := roleOfKey[key]
		switch {
		case isPart:
			parts.of[r] = t.partOf(m, r)
		case key == "image":
			whole = t.partOf(m, repositoryRole)
		case key == "name" && isUnderImageKey:
			name = t.partOf(m, repositoryRole)
		}
	}
	if looksLikeImage("image", whole.text) || variable.MatchString(whole.text) {
		if !hasTag(whole.text) { // repository and image are then the two halves of a name
			parts.of[registryRole] = cmp.Or(parts.of[registryRole], parts.of[repositoryRole])
		}
		parts.of[repositoryRole], parts.isUnderImageKey = whole, true
	}
	if parts.of[repositoryRole].file == nil && (parts.of[tagRole].file != nil || looksLikeImage("", name.text)) {
		parts.of[repositoryRole] = name
	}
	if parts.line() != 0 {
		parts.newKey = t.newKeySlot(n)
	}
	return parts
}

func (t *tree) partOf(m member, r role) part {
	n := cmp.Or(m.value.Alias, m.value)
	if n.Kind != yaml.ScalarNode || n.ShortTag() == "!!bool" {
		return part{}
	}
	p := part{file: t.file, key: m.key, text: n.Value, line: n.Line}
	// A tag with an anchor serves other images, or labels, too.
	if end, ok := t.end(n); ok && (n.Anchor == "" || r == repositoryRole) {
		p.end, p.replace = end, slot{end: end, old: n.Value}
	}
	switch n.ShortTag() {
	case "!!null":
		if p.text = ""; n.Value == "" {
			p.replace.before = " "
		}
	case "!!int", "!!float":
		var number float64
		if n.Decode(&number) == nil && fmt.Sprint(number) != n.Value {
			p.number = fmt.Sprint(number)
		}
	}
	return p
}

// newKeySlot is before a mapping's last key. Its after is what parts two keys.
func (t *tree) newKeySlot(n *yaml.Node) slot {
	key := n.Content[len(n.Content)-2]
	end, ok := t.end(key)
	start := end - len(key.Value)
	if !ok || start < 1 {
		return slot{}
	}
	if quote := t.file.text[start-1]; quote == '"' || quote == '\'' {
		start--
	}
	if isJSON := n.Tag == ""; isJSON || n.Style&yaml.FlowStyle != 0 {
		return slot{end: start, after: ", "}
	}
	newline := "\n"
	if line := bytes.LastIndexByte(t.file.text[:start], '\n'); line > 0 && t.file.text[line-1] == '\r' {
		newline = "\r\n"
	}
	return slot{end: start, after: newline + strings.Repeat(" ", key.Column-1)}
}

// over lays p over the parts of a lower file, as Helm merges values.
func (p imageParts) over(lower imageParts) imageParts {
	for r := range roles {
		p.of[r] = cmp.Or(p.of[r], lower.of[r])
	}
	p.isUnderImageKey = p.isUnderImageKey || lower.isUnderImageKey
	p.ignoresGlobalRegistry = p.ignoresGlobalRegistry || lower.ignoresGlobalRegistry
	p.isDigestBare = p.isDigestBare || lower.isDigestBare
	if p.isDigestBare {
		if p.of[digestRole].text != "" {
			p.of[shaRole] = p.of[digestRole]
		}
		p.of[digestRole] = part{}
	}
	return p
}

func hasTag(name string) bool {
	return strings.ContainsAny(name[strings.LastIndexByte(name, '/')+1:], ":@")
}

func hasHost(name string) bool {
	first, _, hasPath := strings.Cut(name, "/")
	return hasPath && (strings.ContainsAny(first, ".:") || first == "localhost")
}

// line is that of the most telling part, or 0 if there is none.
func (p imageParts) line() int {
	return cmp.Or(p.of[tagRole].line, p.of[repositoryRole].line, p.of[digestRole].line, p.of[shaRole].line, p.of[registryRole].line)
}

// isImageMapping is true of a repository with a tag, but not of a container with other keys.
func (p imageParts) isImageMapping() bool {
	return p.isImage() && p.of[repositoryRole].text != "" && p.of[tagRole].text != "" && !hasTag(p.of[repositoryRole].text)
}

func (p imageParts) isImage() bool {
	repository := p.of[repositoryRole].text
	switch {
	case strings.Contains(repository, "://"), picture.MatchString(repository):
		return false
	case p.isUnderImageKey:
		return repository != "" || p.of[tagRole].text != ""
	}
	return p.of[tagRole].file != nil && looksLikeImage("image", repository)
}

// written joins the parts as charts do.
func (p imageParts) written() string {
	written := p.of[repositoryRole].text
	isWhole := hasTag(written)
	if registry := p.of[registryRole].text; registry != "" && (!isWhole || !hasHost(written)) {
		written = strings.TrimSuffix(registry, "/") + "/" + written
	}
	if tag := p.of[tagRole].text; tag != "" && !isWhole {
		written += ":" + tag
	}
	if sum := cmp.Or(p.of[digestRole].text, p.of[shaRole].text); strings.Contains(sum, ":") {
		written += "@" + sum
	} else if sum != "" {
		written += "@sha256:" + sum
	}
	return written
}

// holder is the part that has the digest, or that gets it.
func (p imageParts) holder() role {
	switch {
	case p.of[digestRole].text != "":
		return digestRole
	case p.of[shaRole].text != "":
		return shaRole
	case hasTag(p.of[repositoryRole].text):
		return repositoryRole
	case p.of[digestRole].file != nil && !strings.Contains(p.of[tagRole].text, "@"):
		return digestRole
	}
	return tagRole
}

// whyUnknown says why the parts do not tell which image a chart renders.
func (p imageParts) whyUnknown() string {
	written, tag := p.written(), p.of[tagRole]
	switch {
	case p.of[repositoryRole].text == "":
		return "the tag " + image.Quote(tag.text) + " has no repository, here or in a chart above this file; write it beside the tag"
	case variable.MatchString(written):
		return "the image " + image.Quote(written) + " has a variable"
	case !hasTag(written):
		return "the image " + image.Quote(written) + " has no tag, so the chart chooses one, such as its appVersion; write the tag here"
	case tag.number != "":
		return fmt.Sprintf("Helm reads the tag %s as the number %s; put it in quotes", image.Quote(tag.text), tag.number)
	}
	return ""
}

// image gives the parts a slot in f, the topmost of their files.
func (p imageParts) image(f *File, place string) Image {
	r := p.holder()
	holder := p.of[r]
	img := Image{Place: place, Written: p.written(), Line: p.lineIn(f)}
	name, _, isPinned := strings.Cut(img.Written, "@")
	if holder.file != f && isPinned && hasTag(name) {
		img.ForeignDigest = "has the digest of the values that it overrides; pinner pin gives it its own"
	}
	switch {
	case r == shaRole && !strings.Contains(holder.text, ":"):
		img.CannotPin = "the chart wants its " + holder.key + " without sha256:; empty that key, and the tag takes the digest"
		return img
	case holder.file != f:
		img.slot = p.newKeyFor(r)
	case r >= digestRole:
		img.slot = holder.replace
	default:
		img.slot = suffixSlot(holder.text, holder.end)
	}
	if img.slot.end == 0 {
		img.CannotPin = "give it a " + holder.key + " of its own in this file, as a string with no anchor"
	}
	return img
}

// newKeyFor is a slot that overrides a lower file's part with one that has a digest.
func (p imageParts) newKeyFor(r role) slot {
	s, key := p.newKey, p.of[r].key
	if s.after == ", " {
		key = strconv.Quote(key)
	}
	s.before, s.after = key+`: "`, `"`+s.after
	if r < digestRole {
		text, _, _ := strings.Cut(p.of[r].text, "@")
		s.before += text + "@"
	}
	return s
}

// lineIn is 0 if f has none of the parts.
func (p imageParts) lineIn(f *File) int {
	for r := range roles {
		if p.of[r].file != f {
			p.of[r] = part{}
		}
	}
	return p.line()
}

// addParts gives a unit an image that no other file overrides, or lists it as skipped.
func (t *tree) addParts(u *Unit, place string, parts imageParts) {
	if why := parts.whyUnknown(); why != "" {
		t.file.skip(parts.line(), why)
		return
	}
	t.add(u, parts.image(t.file, place))
}
