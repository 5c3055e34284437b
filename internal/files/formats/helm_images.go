package formats

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

const renderFirst = "pipe the output of helm template to pinner"

var errNotIncluded = errors.New("values were not asked for")

// show renders the scenes, and gives their images to their files.
func show(ctx context.Context, scenes []*scene) []error {
	groups := parallel.Map(runtime.GOMAXPROCS(0), scenes, func(s *scene) []*scene {
		s.places = placesIn(s.layers)
		if s.err != nil {
			return []*scene{s}
		}
		return append([]*scene{s}, s.open(ctx)...)
	})
	var errs []error
	view := chartView{seen: map[shownImage]bool{}, isRendered: map[verdict.Position]bool{}}
	scenes = slices.Concat(groups...)
	for _, s := range scenes {
		s.home.scenes = append(s.home.scenes, s)
		if refusal, ok := errors.AsType[*render.Refusal](s.err); ok {
			errs = append(errs, unreadFile(shownPath(refusal.Path, s.home)).errorf(refusal.Line, "%s", refusal.Cause))
		} else if s.err == nil {
			view.add(s)
		}
	}
	for _, s := range scenes {
		view.listRest(s)
	}
	return errs
}

// chartView has what the scenes have shown so far, as many of them show the same.
type chartView struct {
	seen       map[shownImage]bool
	isRendered map[verdict.Position]bool
}

type shownImage struct {
	verdict.Position
	written, namespace, title string
}

func (v chartView) add(s *scene) {
	s.written = map[string]string{}
	units, skips := s.unitsIn(s.output)
	for _, u := range units {
		var images []Image
		for _, rendered := range u.Images {
			img := s.locate(rendered)
			s.written[rendered.Written] = img.Written
			key := shownImage{s.home.PositionOf(img), img.Written, u.Namespace, img.Place}
			if !s.isOnlyGuard && !v.seen[key] {
				images, v.seen[key] = append(images, img), true
			}
		}
		if u.Images = images; images != nil {
			s.home.Units = append(s.home.Units, u)
		}
	}
	for _, p := range s.places {
		if present := s.outdatedCopy(p); present != "" && p.isEditable {
			p.file.skip(p.own.line(), "this tag was copied from the chart, which now has "+image.Quote(present)+"; delete it with its digest, and run pinner pin")
		}
		v.isRendered[p.position()] = v.isRendered[p.position()] || s.imageOf(p) != ""
	}
	if !s.isOnlyGuard {
		s.home.Skipped = append(s.home.Skipped, skips...)
	}
}

var sourceComment = regexp.MustCompile(`(?m)^# Source: (.+)$`)

// unitsIn reads an output. Each image points at its template.
func (s *scene) unitsIn(output []byte) (units []Unit, skips []Skip) {
	parser := s.parser
	if s.release != nil {
		parser.Namespace = s.release.namespace
	}
	isJudged := map[string]bool{}
	for _, document := range render.Documents(output) {
		if !bytes.Contains(document, []byte("mage")) || bytes.Contains(document, []byte("\nkind: CustomResourceDefinition")) {
			continue
		}
		source := s.home
		var text []byte
		if name := sourceComment.FindSubmatch(document[:min(len(document), 1024)]); name != nil {
			var path string
			if path, text = s.chart.Source(string(name[1])); path != "" {
				source = unreadFile(shownPath(path, s.home))
			}
		}
		objects := parser.objectsIn(document)
		for _, u := range objects.Units {
			u.Images = slices.DeleteFunc(u.Images, func(img Image) bool { return strings.Contains(img.Written, placeholder) })
			for i, img := range u.Images {
				u.Images[i], isJudged[img.Written] = Image{Place: img.Place, Written: img.Written, file: source}, true
				if source != s.home {
					u.Images[i].Line = lineOf(text, img.Written)
				}
			}
			u.file, u.Line, u.isRendered = source, 0, true
			units = append(units, u)
		}
		for _, skip := range objects.Skipped {
			skips = append(skips, Skip{source.at(0), skip.Why})
		}
	}
	elsewhere := Unit{IsKubernetes: true, Namespace: parser.Namespace, isRendered: true}
	for _, p := range s.places {
		for _, rendered := range p.mentionsIn(output) {
			if !isJudged[rendered] {
				elsewhere.Images, isJudged[rendered] = append(elsewhere.Images, Image{Place: p.name(), Written: rendered}), true
			}
		}
	}
	return append(units, elsewhere), slices.DeleteFunc(skips, func(skip Skip) bool {
		_, quoted, _ := strings.Cut(skip.Why, `"`)
		written, _, _ := strings.Cut(quoted, `"`)
		return isJudged[written]
	})
}

// mentionsIn finds the place's image in any field, such as an operator's arguments.
func (p place) mentionsIn(output []byte) []string {
	name, ownTag, _ := p.reference()
	if name == "" || !p.parts.isImage() {
		return nil
	}
	var found []string
	for line := range bytes.Lines(output) {
		if !bytes.Contains(line, []byte(name)) || bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			continue
		}
		for _, word := range render.Word.FindAllString(string(line), -1) {
			wordName, tag, sum := splitReference(word)
			isOwn := tag == ownTag && tag != "" || strings.Contains(name, "/") && (tag != "" || sum != "") && p.likeness(word) > 0
			if isOwn && strings.HasSuffix("/"+wordName, "/"+name) && looksLikeImage("", word) {
				found = append(found, word)
			}
		}
	}
	return found
}

// locate points an image at its values, if any of the run's files have them.
func (s *scene) locate(img Image) Image {
	img.isRendered, img.CannotPin, img.IsIncidental = true, s.cannotPin, s.switchedOn != nil
	p := s.placeOf(img.Written)
	if p == nil || !p.isEditable {
		if img.IsIncidental = true; s.release != nil && (img.file == nil || img.file == s.home) {
			img.Line = s.release.line
		}
		if p == nil {
			return img
		}
		img.advice = "its chart sets it; give the " + p.name() + " a tag in your own values"
	} else {
		img.file, img.Line, img.IsIncidental = p.file, p.own.line(), img.IsIncidental || p.file.literals != nil
	}
	if p.isEditable && p.inheritsDigest(img.Written) {
		img.ForeignDigest = "has the digest of the values that it overrides; pinner pin gives it its own"
	}
	// Some charts leave the tag out once there is a digest.
	name, tag, sum := splitReference(img.Written)
	_, ownTag, _ := p.reference()
	isAmbiguous := slices.ContainsFunc(s.places, func(other place) bool {
		_, otherTag, _ := other.reference()
		return otherTag != ownTag && other.likeness(img.Written) == p.likeness(img.Written)
	})
	if tag == "" && sum != "" && ownTag != "" && !isAmbiguous {
		img.Written = name + ":" + ownTag + "@" + sum
	}
	return img
}

// listRest lists what a scene's files name and no scene has rendered. Without its chart,
// an image is judged only if the values spell out its registry.
func (v chartView) listRest(s *scene) {
	if errors.Is(s.err, errNotIncluded) {
		listNotIncluded(s.places)
		return
	}
	if _, isRefused := errors.AsType[*render.Refusal](s.err); isRefused || s.isOnlyGuard {
		return
	}
	u, isListed := Unit{Line: 1, IsKubernetes: true, Namespace: s.parser.Namespace, isRendered: true}, false
	if s.release != nil {
		u.Line, u.Namespace = s.release.line, s.release.namespace
	}
	why := "the chart is not rendered: " + output.Shorten(fmt.Sprint(s.err), 300)
	hasGlobalRegistry := slices.ContainsFunc(s.places, func(p place) bool {
		return strings.HasPrefix(p.path, ".global") && p.parts.of[registryRole].text != ""
	})
	for _, p := range s.places {
		if !p.isEditable || !p.parts.isImage() || v.isRendered[p.position()] || s.overrides > 0 && p.chart != nil {
			continue
		}
		written, unknown := p.parts.written(), p.parts.whyUnknown()
		subject := cmp.Or(unknown, "the image "+image.Quote(written)+" is not judged")
		switch isListed = true; {
		case s.err == nil:
			p.file.skip(p.own.line(), "the "+p.name()+" is in nothing that the chart renders; give it values that use the image, or "+renderFirst)
		case unknown == "" && hasHost(written) && !hasGlobalRegistry:
			u.Images = append(u.Images, Image{Place: p.name(), Written: written, Line: p.own.line(), file: p.file, CannotPin: why, isRendered: true})
		default:
			p.file.skip(p.own.line(), subject+", and "+why)
		}
	}
	if u.Images != nil {
		s.home.Units = append(s.home.Units, u)
	}
	if s.err != nil && (!isListed || s.chart != nil && s.overrides == 0) && (!s.isAnyCharts || s.release != nil) {
		s.home.skip(u.Line, why)
	}
}

func listNotIncluded(places []place) {
	places = slices.SortedStableFunc(slices.Values(places), func(a, b place) int { return cmp.Compare(a.own.line(), b.own.line()) })
	for _, p := range places {
		if p.parts.isImage() {
			p.file.skip(p.own.line(), fmt.Sprintf("the image %s is judged only with --include %s", image.Quote(p.parts.written()), Helm))
		}
	}
}

// objectsIn reads what a renderer has printed.
func (p Parser) objectsIn(output []byte) *File {
	f := &File{Path: Stdin, text: output}
	t := p.newTree(f)
	if t.eachDocument(func(n *yaml.Node) { t.readObject(n, 0) }); t.err != nil {
		f.skip(0, "what it renders cannot be read: "+t.err.Error())
	}
	return f
}

// lineOf is 0 if the text lacks the words.
func lineOf(text []byte, words string) int {
	before, _, isFound := bytes.Cut(text, []byte(words))
	if !isFound {
		return 0
	}
	return bytes.Count(before, []byte("\n")) + 1
}

// shownPath spells a real path as the user has spelt that of a file near it.
func shownPath(path string, near *File) string {
	if relative, err := filepath.Rel(filepath.Dir(RealPath(near.Path)), path); err == nil {
		return filepath.Join(filepath.Dir(near.Path), relative)
	}
	return path
}
