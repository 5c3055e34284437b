package formats

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/record/output"
)

// built is what kustomize itself makes of a kustomization.
type built struct {
	render.Kustomization
	output []byte
	// isWhole is false if what is remote, generated or missing was left out.
	isWhole bool
}

// buildKustomizations has kustomize build each that no other one uses. Where it and link differ, it is right.
func (p Parser) buildKustomizations(files []*File) []error {
	var errs []error
	for _, f := range files {
		k := f.kustomization
		if k == nil || !k.isTop {
			continue
		}
		b := &built{Kustomization: render.Kustomization{Dir: RealPath(filepath.Dir(f.Path))}}
		var err error
		if b.output, b.isWhole, err = b.Build(nil); err != nil {
			if b.isWhole && !k.isPartial && !notBuildable.MatchString(err.Error()) {
				errs = append(errs, f.errorf(f.lineNamedIn(err), "kustomize refuses it: %s", output.Shorten(err.Error(), 500)))
				continue
			}
			b.IsBare = true
			b.output, _, err = b.Build(nil)
		}
		if b.isWhole = b.isWhole && !b.IsBare && !k.isPartial; b.isWhole {
			p.takeImages(f, p.objectsIn(b.output))
		} else {
			f.Skipped = append(f.Skipped, k.doubts...)
		}
		if err == nil {
			k.built = b
			protectPatched(files, p.objectsIn(b.output).releases)
			continue
		}
		for _, img := range f.Images() {
			img.CannotPin = "kustomize cannot build it here, so no edit can be proved" + buildInstead
		}
	}
	return errs
}

var (
	// notBuildable matches the errors of a kustomization that may well build elsewhere.
	notBuildable = regexp.MustCompile(`no such file|cannot find the (?:file|path)|plugin|is not fetched`)
	quotedWord   = regexp.MustCompile(`["']([^"'\s]+)["']`)
)

// lineNamedIn is the first line with a word that kustomize's error quotes, as it gives no line.
func (f *File) lineNamedIn(err error) int {
	for _, quoted := range quotedWord.FindAllStringSubmatch(err.Error(), -1) {
		if line := lineOf(f.text, quoted[1]); line > 0 {
			return line
		}
	}
	return 1
}

// takeImages drops the images that a patch or a replacement does away with, and adds those that it brings.
func (p Parser) takeImages(f, objects *File) {
	isBuilt, isKnown := imagesIn(objects), map[string]bool{}
	for i := range f.Units {
		f.Units[i].Images = slices.DeleteFunc(f.Units[i].Images, func(img Image) bool {
			isKnown[img.Written] = true
			return !isBuilt[img.Written]
		})
	}
	line := 1
	if doubts := f.kustomization.doubts; doubts != nil && doubts[len(doubts)-1].File == f.Path {
		line = doubts[len(doubts)-1].Line
	}
	for _, u := range objects.Units {
		var brought []Image
		for _, img := range u.Images {
			if !isKnown[img.Written] {
				brought = append(brought, f.routeBrought(Image{Place: img.Place, Written: img.Written, Line: line}))
			}
		}
		if u.Line, u.Images = line, brought; brought != nil {
			f.Units = append(f.Units, u)
		}
	}
}

// protectPatched notes the releases whose images a build changes, as their files then do not say what Helm gets.
func protectPatched(files []*File, built []*release) {
	for _, result := range built {
		var sources []*release
		for _, f := range files {
			for _, r := range f.releases {
				if r.object != "" && strings.Contains(result.object, r.object) {
					sources = append(sources, r)
				}
			}
		}
		if !slices.ContainsFunc(sources, result.hasImagesOf) {
			for _, r := range sources {
				r.unseen = "a kustomization patches the images in its values; give each overlay's release whole values"
			}
		}
	}
}

// routeBrought sends an image's digest to the entry that gives its tag, or else to a new one.
func (f *File) routeBrought(img Image) Image {
	img.route = &route{}
	for _, e := range f.kustomization.entries {
		if e.setsVersion() && e.apply(strings.TrimPrefix(e.name, "~?")) == img.Written && e.slot.end > 0 {
			img.Line, img.slot, img.route = e.line, e.slot, &route{source: filledSlot{f, e.slot}, isOwn: true}
		}
	}
	if !img.route.isOwn && (f.kustomization.listEnd.at == 0 || strings.Contains(img.Written, "@")) {
		img.CannotPin = "a patch or a replacement sets it; change it there"
	}
	return img
}

func imagesIn(objects *File) map[string]bool {
	images := map[string]bool{}
	for _, img := range objects.Images() {
		images[img.Written] = true
	}
	return images
}

// disproved builds each kustomization with the digests, and says of some images why they must stay as they are.
func (p Parser) disproved(files []*File, wanted []*imageToPin) map[*imageToPin]string {
	// kustomize only passes the parts of an image on.
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(img *imageToPin) bool { return img.route == nil || img.isInParts })
	isWanted := map[render.Gain]bool{}
	for _, img := range wanted {
		isWanted[render.Gain{Before: img.Written, Digest: img.Digest}] = true
	}
	faults, all := map[*imageToPin]string{}, editsFor(files, wanted)
	for _, f := range files {
		if f.kustomization == nil || f.kustomization.built == nil || len(all) == 0 {
			continue
		}
		b := f.kustomization.built
		after, harm := b.try(all, isWanted)
		if harm != "" {
			for _, img := range culprits(wanted, func(some []*imageToPin) bool {
				_, harm := b.try(editsFor(files, some), isWanted)
				return harm != ""
			}) {
				faults[img] = "in the build of " + f.Path + ", " + harm
			}
			return faults // the rest is judged without these
		}
		left := imagesIn(p.objectsIn(after))
		for _, img := range wanted {
			if img.File == f && b.isWhole && left[img.Written] && !strings.HasSuffix(img.Written, "@"+img.Digest.String()) {
				faults[img] = "a later step of the build sets it again"
			}
		}
	}
	return faults
}

func editsFor(files []*File, wanted []*imageToPin) render.Edits {
	e, _ := fillAll(files, wanted) // Fill has reported its mistakes
	texts := map[*File][]byte{}
	for f, edits := range e.edits {
		texts[f] = f.edited(edits)
	}
	return forRenderer(texts)
}

// try returns the output with some edits, and what they do besides giving the wanted digests.
func (b *built) try(edits render.Edits, isWanted map[render.Gain]bool) (after []byte, harm string) {
	after, _, err := b.Build(edits)
	if err != nil {
		return nil, "a digest makes kustomize fail: " + output.Shorten(err.Error(), 200)
	}
	for _, c := range render.Changes(b.output, after) {
		if gains, ok := c.Gains(); !ok || slices.ContainsFunc(gains, func(g render.Gain) bool { return !isWanted[g] }) {
			return after, "a digest would also change " + c.Where()
		}
	}
	return after, ""
}
