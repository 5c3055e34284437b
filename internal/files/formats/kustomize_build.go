package formats

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy/textfile"
)

// maxSteps bounds the kustomizations that one build applies, as components can use one another many times over.
const maxSteps = 10_000

// builder follows kustomize's rules, to learn which line gives each image its name and tag.
type builder struct {
	Parser
	// files has the collected files and those that were read since, by their real paths.
	files map[string]*File
	// outside has the files that were not collected, and so are never written.
	outside     []*File
	isCollected map[*File]bool
	// isUsed has what a kustomization lists.
	isUsed  map[*File]bool
	objects map[*File][]builtObject
	builds  map[*File]build
	// stack has the kustomizations that are being applied.
	stack []*File
	steps int
}

// build is the output of a kustomization.
type build struct {
	objects []builtObject
	// isPartial is set if objects are missing, such as remote ones.
	isPartial bool
	doubts    []Skip
}

// linkKustomizations moves the Units of resource files to the kustomizations that build them.
func (p Parser) linkKustomizations(files []*File) []error {
	found := slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.kustomization == nil })
	if len(found) == 0 {
		return nil
	}
	b := builder{
		Parser: p, files: map[string]*File{}, isCollected: map[*File]bool{}, isUsed: map[*File]bool{},
		objects: map[*File][]builtObject{}, builds: map[*File]build{},
	}
	for _, f := range files {
		if path, err := realPath(f.Path); err == nil && f.text != nil {
			b.files[path] = f
		}
		b.isCollected[f] = true
	}
	var errs []error
	for _, f := range found {
		b.steps = 0
		if _, err := b.build(f); err != nil {
			errs = append(errs, err)
		}
	}
	for f := range b.objects {
		f.Units = nil
	}
	for _, f := range found {
		if done, ok := b.builds[f]; ok && !b.isUsed[f] {
			f.kustomization.isTop, f.kustomization.isPartial, f.kustomization.doubts = true, done.isPartial, done.doubts
		}
		if !b.isUsed[f] || !f.kustomization.isComponent {
			f.Units = append(f.Units, b.unitsOf(f)...)
		}
	}
	for _, f := range b.outside {
		found[0].Skipped = append(found[0].Skipped, f.Skipped...)
	}
	return errs
}

func (b *builder) build(f *File) (build, error) {
	if done, ok := b.builds[f]; ok {
		return done, nil
	}
	result := build{isPartial: f.kustomization.isComponent}
	if err := b.apply(f, &result); err != nil {
		return build{}, err
	}
	b.builds[f] = result
	return result, nil
}

// apply adds a kustomization's resources to a build, and then changes all that the build holds.
func (b *builder) apply(f *File, to *build) error {
	k := f.kustomization
	b.steps++
	b.stack = append(b.stack, f)
	defer func() { b.stack = b.stack[:len(b.stack)-1] }()
	to.isPartial = to.isPartial || k.hasCharts
	for _, path := range slices.Concat(k.resources, k.components) {
		if err := b.add(f, path, to); err != nil {
			return err
		}
	}
	to.doubts = distinct(append(to.doubts, k.doubts...))
	for _, p := range k.patches {
		b.patch(f, p, to)
	}
	for _, path := range k.plugins {
		if plugin := b.open(f, path); plugin != nil && (plugin.kustomization != nil || setsImage.Match(plugin.text)) {
			to.doubts = append(to.doubts, f.doubt(path.line, image.Quote(path.path)))
		}
	}
	for i := range to.objects {
		o := &to.objects[i]
		o.images = slices.Clone(o.images) // other builds share them
		if k.namespace != "" {
			o.unit.Namespace = k.namespace
			o.namespaces = append(slices.Clip(o.namespaces), k.namespace)
		}
		if k.prefix+k.suffix != "" && o.names != nil {
			o.names = append(slices.Clip(o.names), k.prefix+o.names[len(o.names)-1]+k.suffix)
		}
	}
	for _, e := range k.entries {
		b.applyEntry(f, e, to)
	}
	return nil
}

func (b *builder) add(f *File, path pathAt, to *build) error {
	used := b.open(f, path)
	if used == nil {
		to.isPartial = true
		return nil
	}
	b.isUsed[used] = true
	switch {
	case used.kustomization == nil:
		to.objects = append(to.objects, b.objectsIn(used)...)
	case slices.Contains(b.stack, used):
		return f.errorf(path.line, "%s leads back to this kustomization; break the cycle", image.Quote(path.path))
	case len(b.stack) >= maxDepth:
		return f.errorf(path.line, "kustomizations nest more than %d deep", maxDepth)
	case b.steps > maxSteps:
		return f.errorf(path.line, "one build uses more than %d kustomizations", maxSteps)
	case used.kustomization.isComponent:
		return b.apply(used, to)
	default:
		inner, err := b.build(used)
		if err != nil {
			return err
		}
		to.objects = append(to.objects, inner.objects...)
		to.isPartial, to.doubts = to.isPartial || inner.isPartial, append(to.doubts, inner.doubts...)
	}
	if len(to.objects) > MaxImages {
		return f.errorf(path.line, "one build has more than %d objects", MaxImages)
	}
	return nil
}

func (b *builder) patch(f *File, p patch, to *build) {
	file := b.open(f, p.pathAt)
	if file == nil {
		return
	}
	if (file.Units == nil || p.hasSelector) && setsImage.Match(file.text) {
		to.doubts = append(to.doubts, f.doubt(p.line, image.Quote(p.path)))
	}
	for _, change := range b.objectsIn(file) {
		to.objects = p.merge(to.objects, change)
	}
}

// applyEntry takes an entry that matches nothing for the image of an object that is missing.
func (b *builder) applyEntry(f *File, e imageEntry, to *build) {
	isMatched := false
	for _, o := range to.objects {
		for i := range o.images {
			isMatched = o.images[i].change(f, e) || isMatched
		}
	}
	if _, tag, _ := splitReference(e.name); isMatched || !to.isPartial || !e.setsVersion() || tag != "" {
		return
	}
	img := builtImage{Image: Image{Place: "the entry " + image.Quote(e.name), Written: e.name}, field: imageField{list: "/containers"}}
	if img.change(f, e) {
		unit := Unit{Line: e.line, IsKubernetes: true, Namespace: cmp.Or(f.kustomization.namespace, b.Namespace), file: f}
		to.objects = append(to.objects, builtObject{unit: unit, images: []builtImage{img}})
	}
}

func (b *builder) objectsIn(f *File) []builtObject {
	if _, ok := b.objects[f]; !ok {
		b.objects[f] = b.objectsOf(f)
	}
	return b.objects[f]
}

// open returns the file that a kustomization names, or the kustomization of the folder.
// What it cannot read, it lists as skipped.
func (b *builder) open(from *File, at pathAt) *File {
	path := filepath.FromSlash(at.path)
	if !filepath.IsAbs(path) {
		folder, _ := filepath.EvalSymlinks(filepath.Dir(from.Path)) // kustomize takes .. from the real folder
		path = filepath.Join(folder, path)
	}
	f, err := b.load(path)
	switch {
	case err == nil:
		return f
	case render.Remote.MatchString(at.path):
		from.skip(at.line, "a remote resource is not fetched"+buildInstead) // its address may hold a password
	case errors.Is(err, fs.ErrNotExist):
		from.skip(at.line, image.Quote(at.path)+" does not exist; if it is generated, do that first")
	default:
		from.skip(at.line, image.Quote(at.path)+" cannot be read: "+err.Error())
	}
	return nil
}

func (b *builder) load(path string) (*File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		for _, name := range kustomizationNames {
			if file := filepath.Join(path, name); exists(file) {
				return b.load(file)
			}
		}
		return nil, errors.New("the folder has no kustomization")
	}
	target, err := realPath(path)
	if err != nil || b.files[target] != nil {
		return b.files[target], err
	}
	data, err := textfile.ReadRegular(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	f, err := b.Parse(path, data, !isDataName(path))
	if err != nil {
		return nil, err
	}
	b.files[target], b.outside = f, append(b.outside, f)
	return f, nil
}

// unitsOf returns all that a kustomization builds or, if another uses it, the images whose tags it sets.
func (b *builder) unitsOf(f *File) []Unit {
	objects := b.builds[f].objects
	isPinned := map[string]bool{}
	for _, o := range objects {
		for _, img := range o.images {
			if tagged := withoutDigest(img.Written); tagged != img.Written && img.digestOf == "" && img.field.passes() > 0 {
				isPinned[tagged] = true
			}
		}
	}
	var units []Unit
	for _, o := range objects {
		u := o.unit
		for _, img := range o.images {
			if b.isUsed[f] && img.taggedBy != f || !img.file.keep(img.Image) {
				continue
			}
			u.Images = append(u.Images, b.routed(f, img, isPinned[withoutDigest(img.Written)]))
		}
		if u.Images != nil || u.file != nil && !b.isUsed[f] {
			units = append(units, u)
		}
	}
	return units
}

// routed decides where an image of the kustomization f can be pinned. A new entry would also
// reach any other image of that name and tag, so it matters whether one has a digest.
func (b *builder) routed(f *File, img builtImage, hasPinnedTwin bool) Image {
	r := img.route
	r.isOwn = r.isOwn && b.isCollected[r.source.file] && (img.taggedBy == nil || r.source.slot.end > 0)
	_, tag, sum := splitReference(img.Written)
	switch {
	case img.field.passes() == 0:
		r.noEntry = "kustomize's images do not reach its field; pin " + img.file.Path + " too"
	case b.isUsed[f]:
		r.noEntry = "other kustomizations build on this one; give it one entry with newName and newTag, and pin them together"
	case tag == "":
		r.noEntry = "it has no tag; give it a newTag in " + f.Path
	case hasPinnedTwin && (sum == "" || r.digestOf != ""):
		r.noEntry = "the build has it with a digest too; give its entry that newTag and digest"
	case f.kustomization.listEnd.at == 0:
		r.noEntry = "write the images of " + f.Path + " as a plain list"
	}
	if r.digestOf != "" {
		img.ForeignDigest = "has the digest of " + image.Quote(r.digestOf) + ", which newName keeps; give it its own with pinner pin, or with digest in its entry"
	}
	img.Image.route, img.slot = &r, slot{}
	if r.isOwn {
		img.file, img.slot = r.source.file, r.source.slot
	} else {
		img.CannotPin = cmp.Or(img.CannotPin, r.noEntry)
	}
	return img.Image
}
