package formats

import (
	"cmp"
	"errors"
	"io/fs"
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
			if b.isWhole && !k.isPartial && !errors.Is(err, fs.ErrNotExist) && !notBuildable.MatchString(err.Error()) {
				errs = append(errs, f.errorf(f.lineNamedIn(err), "kustomize refuses it: %s", output.Shorten(err.Error(), 500)))
				continue
			}
			b.IsBare = true
			b.output, _, err = b.Build(nil)
		}
		if b.isWhole = b.isWhole && !b.IsBare && !k.isPartial; b.isWhole {
			p.takeImages(f, b.output)
		} else {
			f.Skipped = append(f.Skipped, k.doubts...)
		}
		if err == nil {
			k.built = b
			continue
		}
		for _, u := range f.Units {
			for i := range u.Images {
				u.Images[i].CannotPin = "kustomize cannot build it here, so no edit can be proved" + buildInstead
			}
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
func (p Parser) takeImages(f *File, output []byte) {
	units, isBuilt, isKnown := p.objectsIn(output).Units, imagesIn(p.objectsIn(output)), map[string]bool{}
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
	for _, u := range units {
		var brought []Image
		for _, img := range u.Images {
			if !isKnown[img.Written] {
				brought = append(brought, Image{Place: img.Place, Written: img.Written, Line: line, route: &route{}})
				if f.kustomization.listEnd.at == 0 || hasDigest(img.Written) {
					brought[len(brought)-1].CannotPin = "a patch or a replacement sets it; change it there"
				}
			}
		}
		if u.Line, u.Images = line, brought; brought != nil {
			f.Units = append(f.Units, u)
		}
	}
}

func hasDigest(written string) bool { return strings.Contains(written, "@") }

func imagesIn(objects *File) map[string]bool {
	images := map[string]bool{}
	for _, u := range objects.Units {
		for _, img := range u.Images {
			images[img.Written] = true
		}
	}
	return images
}

// disproved builds each kustomization with the edits, and says of some images why they must stay as they are.
func (e *Editor) disproved(p Parser, wanted []*imageToPin) map[*imageToPin]string {
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(img *imageToPin) bool { return img.route == nil || img.isInParts })
	isWanted := map[render.Gain]bool{}
	for _, img := range wanted {
		isWanted[render.Gain{Before: img.Written, Digest: img.Digest}] = true
	}
	texts := map[*File][]byte{}
	for f, edits := range e.edits {
		texts[f] = f.edited(slices.DeleteFunc(slices.Clone(edits), func(one edit) bool { return e.isInParts[filledSlot{f, one.slot}] }))
	}
	faults, edits := map[*imageToPin]string{}, forRenderer(texts)
	for _, f := range e.files {
		if f.kustomization == nil || f.kustomization.built == nil || len(wanted) == 0 {
			continue
		}
		// blame prefers the kustomization's own images, and falls back on all.
		blame := func(why string, isSuspect func(*imageToPin) bool) {
			for _, isPicked := range []func(*imageToPin) bool{
				func(img *imageToPin) bool { return img.File == f && isSuspect(img) }, isSuspect,
				func(img *imageToPin) bool { return img.File == f }, func(*imageToPin) bool { return true },
			} {
				if slices.ContainsFunc(wanted, isPicked) {
					for _, img := range wanted {
						if isPicked(img) {
							faults[img] = cmp.Or(faults[img], why)
						}
					}
					return
				}
			}
		}
		b := f.kustomization.built
		after, _, err := b.Build(edits)
		if err != nil {
			blame("with a digest, kustomize fails: "+output.Shorten(err.Error(), 200), func(*imageToPin) bool { return false })
			continue
		}
		for _, c := range render.Changes(b.output, after) {
			if gains, ok := c.Gains(); !ok || slices.ContainsFunc(gains, func(g render.Gain) bool { return !isWanted[g] }) {
				blame("a digest would also change "+c.Where()+" in the build of "+f.Path, func(img *imageToPin) bool {
					_, tag, _ := splitReference(img.Written)
					return c.Shows(img.Digest) || tag != "" && strings.Contains(c.After, tag+"@") && !strings.Contains(c.After, "@sha256:")
				})
			}
		}
		left := imagesIn(p.objectsIn(after))
		for _, img := range wanted {
			if img.File == f && b.isWhole && left[img.Written] && !strings.HasSuffix(img.Written, "@"+img.Digest.String()) {
				faults[img] = cmp.Or(faults[img], "a later step of the build sets it again")
			}
		}
	}
	return faults
}
