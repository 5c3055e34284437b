package formats

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Wanted is the digest for one of the images that File.Images yields.
type Wanted struct {
	File   *File
	Target *Image
	Digest digest.Digest
}

// Pinned is one image that changes.
type Pinned struct {
	verdict.Position
	Image  string `json:"image"`
	Pinned string `json:"pinned"`
}

// Change is the content of one file before and after pinning, in UTF-8.
type Change struct {
	File          *File
	Before, After []byte
}

// Encode gives a text the file's encoding. Nil stands for the file's own text.
func (f *File) Encode(text []byte) ([]byte, error) {
	if text == nil {
		text = f.text
	}
	return f.encoding.NewEncoder().Bytes(text)
}

// Editor holds the edits that put digests into some files.
type Editor struct {
	Pinned  []Pinned
	Skipped []Skip

	files  []*File
	edits  map[*File][]edit
	filled map[filledSlot]digest.Digest
	// expected is what each image that gets a digest must read as afterwards.
	expected map[*Image]string
}

type filledSlot struct {
	file *File
	slot slot
}

// imageToPin is a copy of an image that gets a digest, whose slot may be changed.
type imageToPin struct {
	Image
	Wanted
}

// Fill finds the place for each digest, and has kustomize and Helm prove it. It returns an Editor even with an error.
func (p Parser) Fill(ctx context.Context, files []*File, wanted []Wanted) (*Editor, error) {
	var written, rendered []*imageToPin
	for _, w := range wanted {
		if img := (&imageToPin{*w.Target, w}); img.isRendered {
			rendered = append(rendered, img)
		} else {
			written = append(written, img)
		}
	}
	var left []Skip
	for {
		e, err := fillAll(files, written)
		if err != nil {
			return e, err
		}
		faults := p.disproved(files, written)
		if len(faults) == 0 {
			e.Skipped = append(left, e.Skipped...)
			e.pinCharts(ctx, rendered)
			return e, ctx.Err()
		}
		written = slices.DeleteFunc(written, func(img *imageToPin) bool {
			if faults[img] != "" {
				left = append(left, img.File.SkipOf(img.Image, "cannot be pinned: "+faults[img]+buildInstead))
			}
			return faults[img] != ""
		})
	}
}

func fillAll(files []*File, wanted []*imageToPin) (*Editor, error) {
	e := &Editor{files: files, edits: map[*File][]edit{}, filled: map[filledSlot]digest.Digest{}, expected: map[*Image]string{}}
	copies := make([]*imageToPin, len(wanted))
	for i, img := range wanted {
		copies[i] = new(*img)
	}
	var err error
	for _, img := range e.reroute(copies) {
		err = cmp.Or(err, e.fill(img))
	}
	return e, err
}

// culprits halves some edits that do harm together, until it has those that do.
func culprits[T any](all []T, doHarm func([]T) bool) []T {
	var found []T
	if len(all) > 1 {
		for half := range slices.Chunk(all, (len(all)+1)/2) {
			if doHarm(half) {
				found = append(found, culprits(half, doHarm)...)
			}
		}
	}
	if found == nil {
		return all
	}
	return found
}

// fill puts an image's digest in its slot. Several images may share one.
func (e *Editor) fill(u *imageToPin) error {
	f := u.File
	home, found := f.home(u.Image), u.Digest
	pinned := withoutDigest(u.Written) + "@" + found.String()
	held, isFilled := e.filled[filledSlot{home, u.slot}]
	switch {
	case isFilled && held != found:
		return home.errorf(u.Line, "the image %s needs two digests, as it is used under different rules; write it out for each use", image.Quote(u.Written))
	case pinned == u.Written && u.slot.old != "":
		return nil
	case !u.slot.fits(home.text):
		return home.errorf(u.Line, "write the image on one line, with no escapes, so that it can be pinned")
	case !isFilled:
		e.filled[filledSlot{home, u.slot}] = found
		e.edits[home] = append(e.edits[home], edit{u.slot, found})
		e.Pinned = append(e.Pinned, Pinned{f.PositionOf(u.Image), u.Written, pinned})
	}
	e.expected[u.Target] = pinned
	return nil
}

// Changes reads all files as they would be, so that a fault in a slot can never reach one.
func (e *Editor) Changes(p Parser) ([]Change, error) {
	if len(e.edits) == 0 {
		return nil, nil
	}
	var changes []Change
	const harm = "the digests cannot be added without changing its meaning; write each image as a plain string"
	after := make([]*File, len(e.files))
	for i, f := range e.files {
		after[i] = f.withText(f.text)
		if edits := e.edits[f]; edits != nil {
			after[i].text = f.edited(edits)
			changes = append(changes, Change{f, f.text, after[i].text})
		}
		if f.literals == nil && p.read(after[i]) != nil {
			return nil, f.errorf(0, harm)
		}
	}
	p.link(after) // its mistakes are those of the first reading, or show below
	for i, f := range e.files {
		if k := f.kustomization; k != nil && k.built != nil && k.built.isWhole { // kustomize has proved it
			continue
		}
		units := f.Units
		if first := slices.IndexFunc(units, func(u Unit) bool { return u.isRendered }); first >= 0 { // and Helm these
			units = units[:first]
		}
		if !slices.EqualFunc(units, after[i].Units, func(x, y Unit) bool { return len(x.Images) == len(y.Images) }) {
			return nil, f.errorf(0, harm)
		}
		for j, u := range units {
			for k, img := range u.Images {
				got := after[i].Units[j].Images[k].Written
				if !isSameImage(got, cmp.Or(e.expected[&u.Images[k]], e.inherited(f, img), img.Written)) {
					return nil, f.home(img).errorf(img.Line, "the image %s would become %s, so nothing can be pinned; write each image as a plain string",
						image.Quote(img.Written), image.Quote(got))
				}
			}
		}
	}
	return changes, nil
}

// inherited is what an image becomes that wants no digest, but shares its slot with one that does.
func (e *Editor) inherited(f *File, img Image) string {
	found, isFilled := e.filled[filledSlot{f.home(img), img.slot}]
	if !isFilled {
		return ""
	}
	return withoutDigest(img.Written) + "@" + found.String()
}

// isSameImage takes an image with no tag for one with the tag latest.
func isSameImage(a, b string) bool {
	withTag := func(written string) image.Ref {
		name, sum, _ := strings.Cut(written, "@")
		ref, _ := image.Parse(name)
		return ref.Pin(digest.Digest(sum))
	}
	return a == b || withTag(a) == withTag(b) && withTag(a).Name() != ""
}
