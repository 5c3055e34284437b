package files

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
)

// Pinner is the door for pinner pin: it adds the judge's digests to files.
type Pinner struct {
	Parser Parser
	Judge  *judge.Judge
	// Subject gives the policy, the logins and the platform.
	Subject source.Subject
	AnyTag  bool
	// Update refreshes the digest of a reference that has a tag too.
	Update bool
	// Only, if set, leaves alone the images that it does not match.
	Only image.Patterns
	// KeepGoing pins the other images if one fails.
	KeepGoing bool
}

// Plan is what pinning would do. With any failure it has no changes, except under KeepGoing.
type Plan struct {
	Pinned   []Pinned  `json:"pinned"`
	Failures []Finding `json:"failures"`
	Skipped  []Skip    `json:"skipped"`
	Changes  []Change  `json:"-"`
}

// Pinned is one image that changes.
type Pinned struct {
	Position
	Image  string `json:"image"`
	Pinned string `json:"pinned"`
}

// Plan looks each distinct image up once, and writes nothing.
func (p Pinner) Plan(ctx context.Context, files []*File) (Plan, error) {
	b := planBuilder{policy: p.Subject.Rules.Policy, edits: map[*File][]edit{}, filled: map[filledSlot]digest.Digest{}, expected: map[place]string{}}
	var all []imageToPin
	for i, uses := range p.judgeAll(ctx, files) {
		for _, u := range uses {
			if b.wantsDigest(files[i], u) {
				all = append(all, imageToPin{u, files[i], place{i, u.unit, u.index}})
			}
		}
	}
	var err error
	for _, img := range b.reroute(files, all) {
		err = cmp.Or(err, b.fill(img.file, img.use, img.at))
	}
	b.Failures = distinct(b.Failures)
	b.Skipped = skipsOf(files, b.Skipped)
	sortFindings(b.Failures)
	if err != nil || b.Failures != nil && !p.KeepGoing {
		b.Pinned = nil
		return b.Plan, err
	}
	for _, f := range files {
		if edits := b.edits[f]; edits != nil {
			b.Changes = append(b.Changes, Change{file: f, text: f.edited(edits)})
		}
	}
	return b.Plan, b.verify(p.Parser, files)
}

// planBuilder collects the edits of a Plan.
type planBuilder struct {
	Plan
	policy *policy.Policy
	edits  map[*File][]edit
	filled map[filledSlot]digest.Digest
	// expected is what each image that gets a digest must read as afterwards.
	expected map[place]string
}

type filledSlot struct {
	file *File
	slot slot
}

// place is the indexes of a file, one of its units, and one of that unit's images.
type place struct{ file, unit, image int }

// wantsDigest reports whether an image gets a digest. If not, it lists the failure or the skip.
func (b *planBuilder) wantsDigest(f *File, u *use) bool {
	r := u.ruling
	skip := func(why string) { b.Skipped = append(b.Skipped, f.skipOf(u.Image, why)) }
	if r.Unchecked != "" {
		skip("is checked in part: " + r.Unchecked)
	}
	switch {
	case r.Problem != nil && u.exemption != "":
		skip(fmt.Sprintf("cannot be pinned, and its object is exempt (%s): %v", u.exemption, r.Problem))
	case r.Problem != nil:
		b.Failures = append(b.Failures, f.finding(u.Image, r.Problem))
	case r.Exempt && r.Exception != nil:
		skip(exemptionOf(r))
	case r.Exempt:
	case r.Rewritten && !b.policy.Rewrites.SurvivePinning(r.Original, r.Ref):
		skip(fmt.Sprintf("is rewritten to %s, which a digest would prevent; to pin it, write that in its place", r.Ref))
	case r.Ref.IsPinned():
	case u.cannotPin != "":
		skip("cannot be pinned: " + u.cannotPin)
	default:
		return true
	}
	return false
}

// fill puts the judge's digest in an image's slot. Several images may share one.
func (b *planBuilder) fill(f *File, u *use, at place) error {
	home, found := f.home(u.Image), u.ruling.Answer.Digest
	name, _, _ := strings.Cut(u.Written, "@")
	pinned := name + "@" + found.String()
	held, isFilled := b.filled[filledSlot{home, u.slot}]
	switch {
	case isFilled && held != found:
		return home.errorf(u.Line, "the image %s needs two digests, as it is used under different rules; write it out for each use", image.Quote(u.Written))
	case pinned == u.Written && u.slot.old != "":
		return nil
	case !u.slot.fits(home.text):
		return home.errorf(u.Line, "write the image on one line, with no escapes, so that it can be pinned")
	case !isFilled:
		b.filled[filledSlot{home, u.slot}] = found
		b.edits[home] = append(b.edits[home], edit{u.slot, found})
		b.Pinned = append(b.Pinned, Pinned{f.position(u.Image), u.Written, pinned})
	}
	b.expected[at] = pinned
	return nil
}

// verify reads all files as they would be, so that a fault in a slot can never reach one.
func (b *planBuilder) verify(p Parser, files []*File) error {
	if b.Changes == nil {
		return nil
	}
	texts := map[*File][]byte{}
	for _, c := range b.Changes {
		texts[c.file] = c.text
	}
	const harm = "the digests cannot be added without changing its meaning; write each image as a plain string"
	after := make([]*File, len(files))
	for i, f := range files {
		after[i] = &File{Path: f.Path, name: f.name, isNamed: f.isNamed, text: f.text, encoding: f.encoding}
		if text, isChanged := texts[f]; isChanged {
			after[i].text = text
		}
		if p.read(after[i]) != nil {
			return f.errorf(0, harm)
		}
	}
	p.link(after) // its mistakes are those of the first reading, or show below
	for i, f := range files {
		if !slices.EqualFunc(f.Units, after[i].Units, func(x, y Unit) bool { return len(x.Images) == len(y.Images) }) {
			return f.errorf(0, harm)
		}
		for j, u := range f.Units {
			for k, img := range u.Images {
				got := after[i].Units[j].Images[k].Written
				if !isSameImage(got, cmp.Or(b.expected[place{i, j, k}], b.inherited(f, img), img.Written)) {
					return f.home(img).errorf(img.Line, "the image %s would become %s, so nothing can be pinned; write each image as a plain string",
						image.Quote(img.Written), image.Quote(got))
				}
			}
		}
	}
	return nil
}

// inherited is what an image becomes that wants no digest, but shares its slot with one that does.
func (b *planBuilder) inherited(f *File, img Image) string {
	found, isFilled := b.filled[filledSlot{f.home(img), img.slot}]
	if !isFilled {
		return ""
	}
	name, _, _ := strings.Cut(img.Written, "@")
	return name + "@" + found.String()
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
