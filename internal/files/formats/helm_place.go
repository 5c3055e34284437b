package formats

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// place is where a scene's values may set an image. Its layer is the topmost that does.
type place struct {
	layer
	path string
	// parts are those that Helm sees, own those of the layer, and below those of the lower layers.
	parts, own, below imageParts
	// origin is the chart that has the defaults, or nil.
	origin *render.Chart
	// overruled is the value, such as default.image.tag, that a new tag here takes the place of.
	overruled string
}

// placesIn lays the layers over one another. An override replaces a list whole.
func placesIn(layers []layer) []place {
	found := map[string]*place{}
	for _, l := range layers {
		for own, parts := range l.images {
			path := l.prefix + own
			p := found[path]
			switch {
			case p == nil:
				p = &place{layer: l, path: path, own: parts}
				found[path] = p
			case strings.Contains(path, "["):
				continue
			case !p.own.of[tagRole].isGiven() && p.own.written() == "":
				p.layer, p.own = l, parts
			default:
				p.below = p.below.over(parts)
			}
			p.parts, p.origin = p.parts.over(parts), cmp.Or(l.chart, p.origin)
		}
	}
	var places []place
	for _, path := range slices.Sorted(maps.Keys(found)) {
		places = append(places, *found[path])
	}
	return places
}

func (p place) name() string {
	if p.file.literals != nil {
		return "text " + image.Quote(p.own.written())
	}
	return "value " + image.Quote(cmp.Or(strings.TrimPrefix(p.path, "."), "image"))
}

// ownPath is the path within the place's layer.
func (p place) ownPath() string { return strings.TrimPrefix(p.path, p.prefix) }

// tagPath names the place's tag within its layer, as in default.image.tag.
func (p place) tagPath() string {
	return strings.TrimPrefix(p.ownPath()+"."+cmp.Or(p.parts.of[tagRole].key, "tag"), ".")
}

func (p place) position() verdict.Position { return p.file.at(p.own.line()) }

// reference takes the parts apart again. The name may lack the registry.
func (p place) reference() (name, tag, sum string) {
	parts := p.parts
	parts.of[registryRole] = part{}
	name, tag, sum = splitReference(parts.written())
	return strings.TrimSuffix(name, "/"), tag, sum
}

// likeness is 0 if a rendered image is not the place's, as far as their texts tell. It only
// says which line to point at and which edits to try; no edit is kept on its word.
func (p place) likeness(rendered string) int {
	name, tag, sum := splitReference(rendered)
	ownName, ownTag, ownSum := p.reference()
	likeness := 1
	switch {
	case ownName == "" && ownTag == "" && p.path == p.prefix+".image" && p.hasAppVersion(tag): // its templates have the defaults
	case ownName == "" && (ownTag == "" || p.parts.isDoubtful && ownTag != tag), !strings.Contains(name, ownName):
		return 0
	case ownName == "":
	case strings.HasSuffix("/"+name, "/"+ownName):
		likeness += 8
	default:
		likeness += 4
	}
	switch {
	case sum != "" && sum == ownSum && (tag == ownTag || tag == ""):
		return likeness + 11 // a digest tells more than a name
	case p.file.literals != nil && p.own.written() != rendered:
		return 0
	case ownTag == tag:
		return likeness + 2
	case ownTag == "", ownName != "" && strings.Contains(tag, strings.TrimPrefix(ownTag, "v")):
		return likeness
	}
	return 0
}

// placeOf returns the likeliest, or nil.
func (s *scene) placeOf(rendered string) *place {
	var best *place
	most := 0
	for i, p := range s.places {
		if likeness := p.likeness(rendered); likeness > most {
			best, most = &s.places[i], likeness
		}
	}
	return best
}

// imageOf returns the likeliest of the scene's images, or "".
func (s *scene) imageOf(p place) string {
	best, most := "", 0
	for _, rendered := range slices.Sorted(maps.Keys(s.written)) {
		if likeness := p.likeness(rendered); likeness > most {
			best, most = rendered, likeness
		}
	}
	return best
}

// inheritsDigest reports whether the layer names another image than the one whose digest shows through it.
func (p place) inheritsDigest(rendered string) bool {
	_, _, sum := p.reference()
	return sum != "" && strings.HasSuffix(rendered, sum) && !p.own.of[p.parts.holder()].isGiven()
}

// way is the changes that may give a place's image a digest.
type way struct {
	slots []slot
	// outlivesTag is set if the digest would stay when somebody changes the tag.
	outlivesTag bool
}

// put sets a part of the place's own layer to a text and the digest.
func (p place) put(r role, text string, form digestForm) slot {
	s := p.own.of[r].replace
	switch key := cmp.Or(p.parts.of[r].key, "tag"); {
	case p.own.of[r].isGiven():
		s.before += text
	case r >= digestRole || p.canCopyTag():
		s = p.own.newKey.withKey(key, text)
	}
	s.form = form
	return s
}

// canCopyTag is false of the values for a remote chart, whose version may move with no change to any file.
func (p place) canCopyTag() bool { return p.origin == nil || p.origin.Dir != "" || p.chart != nil }

// copiedNote follows a tag that pinner has written out, and is followed by the chart's. So it shows when the chart has moved on.
const copiedNote = "# copied from the chart's "

// overrulesNote follows that, and is followed by the value that no longer has its effect. So it shows when that is set.
const overrulesNote = " in place of "

// chartsTag is the one that the place has with none of its own.
func (p place) chartsTag() string {
	tag := cmp.Or(p.below.of[tagRole].text, cmp.Or(p.origin, &render.Chart{}).AppVersion)
	return render.Word.FindString(withoutDigest(tag))
}

// putTag sets the tag, with the note if the layer had none. Other tools read comments, so it joins none.
func (p place) putTag(text string, form digestForm) []slot {
	s, note := p.put(tagRole, text, form), copiedNote+p.chartsTag()
	if p.overruled != "" {
		note += overrulesNote + p.overruled
	}
	switch {
	case p.own.of[tagRole].text != "", p.own.of[tagRole].isMarked, s.end == 0, p.file.isJSON():
		return []slot{s}
	case strings.Contains(s.after, "\n"):
		s.after = `" ` + note + s.after[1:]
		return []slot{s}
	}
	end, gap := p.file.endOfLine(s.end), " "
	if bytes.Contains(p.file.text[s.end:end], []byte("#")) {
		line := p.file.text[bytes.LastIndexByte(p.file.text[:s.end], '\n')+1 : end]
		gap = p.file.lineBreak(1 + len(line) - len(bytes.TrimLeft(line, " ")))
	}
	return []slot{s, {end: end, before: gap + note, form: noDigest}}
}

var noteAfterTag = regexp.MustCompile(`^[^#\r\n]*(?:#.*\s+)??` + copiedNote + `(\S+)(?:` + overrulesNote + `(\S+))?`)

// note returns the tag that the place has a copy of, and the value that this overrules. Either may be "".
func (p place) note() (copied, overruled string) {
	if end := p.own.of[tagRole].replace.end; end > 0 {
		if found := noteAfterTag.FindSubmatch(p.file.text[end:]); found != nil {
			return string(found[1]), string(found[2])
		}
	}
	return "", ""
}

// outdatedCopy returns the chart's present tag, if the place has a copy of another.
func (s *scene) outdatedCopy(p place) string {
	copied, overruled := p.note()
	if copied == "" {
		return ""
	}
	present := p.chartsTag()
	if n := s.valueAt(p.prefix + "." + overruled); overruled != "" && n != nil && n.ShortTag() != "!!null" {
		present = cmp.Or(withoutDigest(n.Value), present)
	}
	if present == copied {
		return ""
	}
	return present
}

// inParent moves a packed subchart's place to the values of the chart that is rendered, if they can take it.
func (s *scene) inParent(p place) place {
	top := s.layers[0]
	if top.chart == nil || !top.isEditable || p.chart.Dir != "" || p.own.newKey.end == 0 || !plainPath.MatchString(p.path) {
		return p
	}
	if own := top.newImage(p.path); own.line() != 0 {
		top.prefix = p.prefix
		p.layer, p.own, p.below = top, own, p.parts
	}
	return p
}

// newImage is where a layer can take the parts of an image at a path, in new mappings if need be. It is zero if it cannot.
func (l layer) newImage(path string) imageParts {
	above := path
	for above != "" && l.at(above) == nil {
		above = above[:strings.LastIndexByte(above, '.')]
	}
	newKey := l.newKeys[above]
	if text := l.file.text; above == "" && bytes.HasSuffix(text, []byte("\n")) {
		newKey = slot{end: len(text), after: l.file.lineBreak(1)}
	}
	if !strings.Contains(newKey.after, "\n") {
		return imageParts{}
	}
	newKey.under, newKey.lineBreak = path[len(above):], newKey.after
	parts := imageParts{newKey: newKey}
	parts.of[tagRole].line = bytes.Count(l.file.text[:newKey.end], []byte("\n")) + 1
	return parts
}

var plainPath = regexp.MustCompile(`^(?:\.[a-zA-Z][\w-]*)+$`)

// ways lists the edits to try, the best first: a digest in the tag goes when the tag does.
func (s *scene) ways(p place) []way {
	rendered := s.imageOf(p)
	_, ownTag, sum := p.reference()
	holder := p.parts.holder()
	held := p.parts.of[holder].text
	suffixed := func(r role, text string) way {
		if r == tagRole {
			return way{slots: p.putTag(withoutDigest(text)+"@", wholeDigest)}
		}
		return way{slots: []slot{p.put(r, withoutDigest(text)+"@", wholeDigest)}}
	}
	isHeld := sum != "" && bytes.Contains(s.output, []byte(sum))
	switch {
	case isHeld && !strings.Contains(held, ":"):
		return []way{{slots: []slot{p.put(holder, "", bareDigest)}}}
	case isHeld && holder >= digestRole:
		return []way{{slots: []slot{p.put(holder, "", wholeDigest)}}}
	case isHeld:
		return []way{suffixed(holder, held)}
	}
	var ways []way
	var alongside []slot
	repository := p.parts.of[repositoryRole].text
	_, tag, _ := splitReference(rendered)
	switch {
	case hasTag(repository), ownTag == "" && tag == "" && repository != "":
		ways = append(ways, suffixed(repositoryRole, repository))
	case ownTag != "":
		ways = append(ways, suffixed(tagRole, ownTag))
		if !p.own.of[tagRole].isGiven() { // or a digest key would outlive the lower layer's tag
			alongside = p.putTag(ownTag, noDigest)
		}
	case s.takesAppVersion(p, tag):
		ways = append(ways, suffixed(tagRole, tag))
		alongside = p.putTag(tag, noDigest)
	default:
		return nil
	}
	ways = append(ways, p.digestKeyWays(alongside)...)
	if ownTag == "" && alongside != nil && p.origin != nil { // for a chart that adds to the tag
		ways = append(ways, suffixed(tagRole, p.origin.AppVersion))
		version := strings.TrimPrefix(p.origin.AppVersion, "v")
		if prefix, suffix, _ := strings.Cut(tag, version); suffix != "" {
			ways = append(ways, p.digestKeyWays(p.putTag(prefix+version, noDigest))...)
		}
	}
	return ways
}

// digestKeyWays puts the digest in each key that the place has for one, along with other changes.
func (p place) digestKeyWays(alongside []slot) []way {
	if p.own.useDigest.end > 0 {
		alongside = append(slices.Clip(alongside), p.own.useDigest)
	}
	var ways []way
	isMarked := p.parts.of[tagRole].isMarked || p.parts.of[repositoryRole].isMarked
	for r, forms := range [...][]digestForm{digestRole: {wholeDigest, bareDigest}, shaRole: {bareDigest, wholeDigest}} {
		for _, form := range forms {
			if p.parts.of[r].isGiven() && !isMarked {
				ways = append(ways, way{append(slices.Clip(alongside), p.put(role(r), "", form)), true})
			}
		}
	}
	return ways
}

func (p place) hasAppVersion(tag string) bool {
	return p.origin != nil && p.origin.AppVersion != "" && strings.Contains(tag, strings.TrimPrefix(p.origin.AppVersion, "v"))
}

// takesAppVersion reports whether a place's tag comes from its chart. One that comes from
// another value must not be written out, or that value would cease to have its effect.
func (s *scene) takesAppVersion(p place, tag string) bool {
	return p.hasAppVersion(tag) && p.canCopyTag() && !slices.ContainsFunc(s.places, func(other place) bool {
		name, otherTag, _ := other.reference()
		return name == "" && otherTag == tag
	})
}
