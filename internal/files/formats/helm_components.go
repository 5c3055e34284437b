package formats

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// componentPath matches the path of an image in one of a group of components, such as .services.cart.image.
var componentPath = regexp.MustCompile(`^(.*\.)[^.]+(\.[^.]+)$`)

// ownTagAttempts is for components whose images all take their tag from one value, which cannot hold a digest for each.
// An image that is named after a component gets a tag under the key where another of the group has its own, unless a release,
// or values that are not rendered, would want to move it through the shared place. Whether the chart reads it there is for Helm to say.
func (f *family) ownTagAttempts(s *scene) []*attempt {
	if s.isOnlyGuard {
		return nil
	}
	var attempts []*attempt
	for _, shared := range s.places {
		images := s.imagesSharing(shared)
		if len(images) < 2 {
			continue
		}
		for _, path := range shared.componentImages() {
			keys := strings.Split(path, ".")
			rendered, own := namedAfter(images, keys[len(keys)-2]), shared.images[path]
			if own.line() == 0 {
				own = shared.newImage(path)
			}
			if rendered == "" || own.line() == 0 || own.written() != "" {
				continue
			}
			p := place{layer: shared.layer, path: shared.prefix + path, parts: own, own: own, origin: shared.origin, overruled: shared.tagPath()}
			_, tag, _ := splitReference(rendered)
			ways := []way{{slots: p.putTag(tag+"@", wholeDigest), outlivesTag: true}}
			guess := f.wanted[s.written[rendered]]
			if guess != "" && len(f.safeWays(s, shared, ways)) > 0 && len(f.safeWays(s, p, ways)) > 0 {
				attempts = append(attempts, &attempt{place: p, ways: ways, guess: guess})
			}
		}
	}
	return attempts
}

// imagesSharing lists a place's images, if their tags come from appVersion. A tag that somebody has given must keep its effect.
func (s *scene) imagesSharing(p place) []string {
	if _, tag, _ := p.reference(); tag != "" || s.overrides > 0 || !p.isEditable || p.parts.of[tagRole].isMarked || !plainPath.MatchString(p.path) {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.written)), func(rendered string) bool {
		_, tag, _ := splitReference(rendered)
		return p.likeness(rendered) == 0 || s.placeOf(rendered).path != p.path || !s.takesAppVersion(p, tag)
	})
}

// componentImages lists the paths at which a mapping would have its image, were it like one beside it that has a tag.
func (v *values) componentImages() []string {
	var paths []string
	for example, parts := range v.images {
		found := componentPath.FindStringSubmatch(example)
		if found == nil || !parts.of[tagRole].isGiven() || parts.isDoubtful || !plainPath.MatchString(example) {
			continue
		}
		for mapping := range v.newKeys {
			if name, ok := strings.CutPrefix(mapping, found[1]); ok && !strings.Contains(name, ".") && plainPath.MatchString(mapping) {
				paths = append(paths, mapping+found[2])
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// namedAfter returns the shortest image whose repository or tag ends in a component's name, or "".
func namedAfter(images []string, component string) string {
	best := ""
	for _, rendered := range images {
		name, tag, _ := splitReference(rendered)
		isNamed := strings.HasSuffix(tag, "-"+component) || strings.HasSuffix(name, "-"+component) || strings.HasSuffix(name, "/"+component)
		if isNamed && (best == "" || len(rendered) < len(best)) {
			best = rendered
		}
	}
	return best
}

// isShared is why a value that components' own tags overrule gets no digest, even if one image is left to it:
// the next component that is added or switched on would take that digest.
const isShared = "its tag is that of several components; give this one a tag of its own"

// isOverruled reports whether the note of some tag says that it stands in for a place's.
func (s *scene) isOverruled(p place) bool {
	return bytes.Contains(p.file.text, []byte(overrulesNote+p.tagPath())) && slices.ContainsFunc(s.places, func(other place) bool {
		_, overruled := other.note()
		return other.file == p.file && overruled == p.tagPath()
	})
}

// overrules reports whether an attempt has been seen to stand in for another's tag.
func (a *attempt) overrules(other *attempt) bool {
	return a.reached != nil && a.file == other.file && a.overruled == other.tagPath()
}
