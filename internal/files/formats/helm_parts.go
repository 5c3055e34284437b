package formats

import (
	"cmp"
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
	// shaRole is a digest that most charts want without "sha256:".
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

// part is one value of an image. The zero part is absent; a null one has a key and no text.
type part struct {
	key, text string
	line      int
	// replace puts a digest in the value's place. It is zero if none can go there.
	replace slot
	// isMarked is set if Flux's image automation rewrites the value.
	isMarked bool
}

func (p part) isGiven() bool { return p.key != "" }

// imageParts is an image as charts spell it: one string, or the keys of a mapping.
type imageParts struct {
	of [roles]part
	// isUnderImageKey is set if a key says that this is an image.
	isUnderImageKey bool
	// isDoubtful is set for a version that may be no image's.
	isDoubtful bool
	// newKey is where the mapping can take another key, and useDigest turns that key of it on.
	newKey, useDigest slot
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
		case key == "usedigest" && m.value.Value == "false" && m.value.Anchor == "":
			end, _ := t.end(m.value)
			parts.useDigest = slot{end: end, old: "false", before: "true", form: noDigest}
		}
	}
	if looksLikeImage("image", whole.text) || variable.MatchString(whole.text) {
		if !hasTag(whole.text) { // repository and image are then the two halves of a name
			parts.of[registryRole] = cmp.Or(parts.of[registryRole], parts.of[repositoryRole])
		}
		parts.of[repositoryRole], parts.isUnderImageKey = whole, true
	}
	if !parts.of[repositoryRole].isGiven() && (parts.of[tagRole].isGiven() || looksLikeImage("", name.text)) {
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
	p := part{key: m.key, text: n.Value, line: n.Line, isMarked: isMarked(n)}
	// A tag with an anchor serves other images, or labels, too.
	if end, ok := t.end(n); ok && (n.Anchor == "" || r == repositoryRole) {
		p.replace = slot{end: end, old: n.Value}
	}
	if n.ShortTag() == "!!null" {
		if p.text, p.replace.before, p.replace.after = "", `"`, `"`; n.Value == "" {
			p.replace.before = ` "`
		}
	}
	return p
}

func isMarked(n *yaml.Node) bool { return strings.Contains(n.LineComment, "$imagepolicy") }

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
	return slot{end: start, after: t.file.lineBreak(key.Column)}
}

// withKey makes a newKeySlot add a key whose value is a text and the digest.
func (s slot) withKey(key, text string) slot {
	if s.after == ", " {
		key = strconv.Quote(key)
	}
	s.before, s.after = key+`: "`+text, `"`+s.after
	return s
}

// over lays p over the parts of a lower file, as Helm merges values.
func (p imageParts) over(lower imageParts) imageParts {
	for r := range roles {
		p.of[r] = cmp.Or(p.of[r], lower.of[r])
	}
	p.isUnderImageKey = p.isUnderImageKey || lower.isUnderImageKey
	p.isDoubtful = p.isDoubtful || lower.isDoubtful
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
	return p.of[tagRole].isGiven() && looksLikeImage("image", repository)
}

// written joins the parts as most charts do.
func (p imageParts) written() string {
	written := p.of[repositoryRole].text
	isWhole := hasTag(written) && !strings.HasSuffix(written, "@sha256") // the tag then has the rest of the digest
	if registry := p.of[registryRole].text; registry != "" && !hasHost(written) {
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

// holder is the part that has the digest, or else the one that has the tag.
func (p imageParts) holder() role {
	switch {
	case p.of[digestRole].text != "":
		return digestRole
	case p.of[shaRole].text != "":
		return shaRole
	case hasTag(p.of[repositoryRole].text) && !strings.HasSuffix(p.of[repositoryRole].text, "@sha256"):
		return repositoryRole
	}
	return tagRole
}

// whyUnknown says why the parts by themselves make no image.
func (p imageParts) whyUnknown() string {
	switch written := p.written(); {
	case p.of[repositoryRole].text == "":
		return "the tag " + image.Quote(p.of[tagRole].text) + " has no repository beside it"
	case variable.MatchString(written):
		return "the image " + image.Quote(written) + " has a variable"
	case !hasTag(written):
		return "the image " + image.Quote(written) + " has no tag"
	}
	return ""
}

// addParts gives a unit an image that a custom resource has in parts, or lists it as skipped.
func (t *tree) addParts(u *Unit, place string, p imageParts) {
	if why := p.whyUnknown(); why != "" {
		t.file.skip(p.line(), why)
		return
	}
	r, tag := p.holder(), p.of[tagRole]
	if r == tagRole && p.of[digestRole].isGiven() && !tag.isMarked && !strings.Contains(tag.text, "@") {
		r = digestRole
	}
	img := Image{Place: place, Written: p.written(), Line: p.line(), slot: p.of[r].replace, isInParts: true}
	if r < digestRole {
		img.slot = suffixSlot(p.of[r].text, img.slot.end)
	} else if p.of[r].text != "" && !strings.Contains(p.of[r].text, ":") {
		img.slot.form = bareDigest
	}
	if img.slot.end == 0 {
		img.CannotPin = "give it a " + p.of[r].key + " of its own, as a string with no anchor"
	}
	t.add(u, img)
}
