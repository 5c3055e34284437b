package formats

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// rename is an override that gives an image another repository, and keeps its tag and its digest.
type rename struct {
	verdict.Position
	name string
}

// readEntries reads the images that Flux adds to a kustomization, which is at path if it has one.
func (o *object) readEntries(n *yaml.Node, path string) {
	o.listPatches(n)
	for _, item := range o.items(n, "images") {
		if item = o.resolve(item); item != nil {
			o.covered[item] = true
			o.addEntry(o.readEntry(item), path)
		}
	}
}

func (o *object) listPatches(n *yaml.Node) {
	for _, item := range o.items(n, "patches") {
		if o.mentionsImage(item, 0) {
			o.file.skip(item.Line, "this patch may set an image, and is not applied; set it under images")
		}
	}
}

// readOverride reads what Argo CD gives to kustomize edit set image: [OLD=]NAME[:TAG][@DIGEST].
func (o *object) readOverride(n *yaml.Node, path string) {
	if n == nil {
		return
	}
	o.covered[n] = true
	old, written, isRenamed := strings.Cut(n.Value, "=")
	if !isRenamed {
		written = old
	}
	e := imageEntry{line: n.Line, slot: o.suffixSlot(n)}
	e.newName, e.newTag, e.digest = splitReference(written)
	e.slot = suffixSlot(written, e.slot.end)
	if e.name, _, _ = splitReference(old); e.newName == "*" {
		o.file.skip(n.Line, "the image "+image.Quote(written)+" gets its name elsewhere; give it one here")
		return
	}
	if e.newTag == "*" {
		e.newTag, e.digest = "", ""
	}
	o.addEntry(e, path)
}

func (o *object) addEntry(e imageEntry, path string) {
	if !e.setsVersion() {
		o.file.skip(e.line, "the image "+image.Quote(cmp.Or(e.newName, e.name))+" gets its tag elsewhere; give it one here")
		o.file.renames, o.file.isLinked = append(o.file.renames, rename{o.file.at(e.line), e.name}), true
		return
	}
	img := Image{Place: o.unit.Title + ", the entry " + image.Quote(e.name), Written: e.apply(e.name), Line: e.line, slot: e.slot, isInParts: true}
	switch {
	case e.slot.end == 0:
		img.CannotPin = "give it a newTag of its own, as a string with no anchor"
	case o.copiesFields(path):
		img.CannotPin = "the kustomization in " + image.Quote(path) + " may copy the image to other fields; set the tag there"
	}
	o.add(&o.unit, img)
}

var lateSteps = regexp.MustCompile(`(?m)(?:^|")(?:replacements|transformers|vars)"?\s*:`)

// copiesFields reports whether the kustomization at a path in the file's repository does more once images are set.
func (o *object) copiesFields(path string) bool {
	return path != "" && slices.ContainsFunc(kustomizationNames, func(name string) bool {
		root := folderAbove(o.file.Path, filepath.Join(path, name))
		return root != "" && lateSteps.Match(readSmall(filepath.Join(root, path, name)))
	})
}

// protectRenamed takes the slot from each image whose digest an override would pass to another repository.
func protectRenamed(files []*File) {
	renamedAt := map[string]verdict.Position{}
	for _, f := range files {
		for _, r := range f.renames {
			renamedAt[r.name] = r.Position
		}
	}
	for _, f := range files {
		for u, img := range f.Images() {
			if name, _, _ := splitReference(img.Written); renamedAt[name].File != "" && u.IsKubernetes {
				img.CannotPin = "its digest would pass to the new name in " + renamedAt[name].Where() + "; give that a tag"
			}
		}
	}
}
