package files

import (
	"context"
	"maps"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// Locking is what the images of some files give a lock.
type Locking struct {
	// Entries has each tag that the files name, after rewrites.
	Entries lock.Entries
	Problems
	Skipped []formats.Skip
}

// Lock finds the entries of a lock. A tag keeps its entry in held, unless Update is set. A digest
// that a file spells out beside the tag comes before the registry's, and must agree with the others.
func (p Pinner) Lock(ctx context.Context, files []*formats.File, held lock.Entries) Locking {
	known := lock.Entries{}
	if !p.Update {
		maps.Copy(known, held)
	}
	p.addTypedDigests(known, files)
	p.Update = false
	p.Subject.Prefer(func(_ *source.Subject, ref image.Ref) (resolve.Answer, bool) {
		tag, _ := ref.Tagged()
		return resolve.Answer{Digest: known[tag], Source: verdict.FromLock}, known[tag] != ""
	})
	result := Locking{Entries: lock.Entries{}}
	for i, uses := range p.judgeAll(ctx, files) {
		for _, u := range uses {
			result.enter(files[i], u, known)
		}
	}
	result.Skipped = formats.Skips(files, result.Skipped)
	result.tidy()
	return result
}

// addTypedDigests gives each unknown tag the first digest that is written beside it.
func (p Pinner) addTypedDigests(known lock.Entries, files []*formats.File) {
	for _, f := range files {
		for u, img := range f.Images() {
			read := p.Subject.Rules.For(u.Namespace).Read(img.Written, u.IsKubernetes, p.Judge.Now())
			if tag, hasTag := read.Ref.Tagged(); read.Ref.IsPinned() && hasTag && known[tag] == "" {
				known[tag] = read.Ref.Digest()
			}
		}
	}
}

func (l *Locking) enter(f *formats.File, u *use, known lock.Entries) {
	r := u.ruling
	tag, hasTag := r.Ref.Tagged()
	skip := func(why string) { l.Skipped = append(l.Skipped, f.SkipOf(*u.Image, why)) }
	switch {
	case !l.accepts(f, u, "locked", skip):
	case !hasTag:
		skip("has no tag to lock; write it as name:tag@digest")
	case known[tag] != "" && known[tag] != r.Answer.Digest:
		l.add(f, *u.Image, verdict.Found(image.Problemf(image.NotLocked,
			"the lock or another file has %s for this tag; give the files one digest, and the lock the same with --update", known[tag])))
	default:
		l.Entries[tag] = r.Answer.Digest
	}
}
