package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

// builtObject is a Kubernetes object on its way through kustomize.
type builtObject struct {
	// unit has the facts, and no images.
	unit Unit
	kind string
	// names and namespaces have each that the object has had, as a patch may use any.
	names, namespaces []string
	images            []builtImage
	// isDeleted, deleted and lists are for a patch: whether it deletes its object, the
	// containers that it deletes, and the paths of the lists that it has.
	isDeleted bool
	deleted   []imageField
	lists     []string
}

// builtImage is an image on its way through kustomize. Its file and Line are those of the last change.
type builtImage struct {
	Image
	route
	field imageField
	// taggedBy is the kustomization whose entry has set the tag.
	taggedBy *File
}

// imageField names a container or a volume. It is zero for an image that entries do not reach.
type imageField struct{ list, name string }

var (
	containerList = regexp.MustCompile(`/(?:containers|initContainers)$`)
	podList       = regexp.MustCompile(`^(?:/spec/template)?/spec/(?:containers|initContainers|volumes)$`)
)

// passes is how often kustomize applies an entry to the field: once for a list of
// containers at any depth, and once more at the usual paths. So a tagSuffix may be added twice.
func (f imageField) passes() int {
	passes := 0
	for _, lists := range []*regexp.Regexp{containerList, podList} {
		if lists.MatchString(f.list) {
			passes++
		}
	}
	return passes
}

// objectsOf reads a file again, for what kustomize knows of its Units.
func (p Parser) objectsOf(f *File) []builtObject {
	r := objectReader{tree: p.newTree(f), fields: map[int][]imageField{}, units: f.Units}
	r.eachDocument(func(document *yaml.Node) { r.read(document, 0) })
	for _, u := range r.units { // of other formats
		r.objects = append(r.objects, r.withUnit(builtObject{}, u))
	}
	return r.objects
}

type objectReader struct {
	*tree
	objects []builtObject
	// units are those that no object has taken yet.
	units []Unit
	// fields has the uses of the text that ends at an offset. An anchor has several.
	fields map[int][]imageField
}

func (r *objectReader) read(n *yaml.Node, depth int) {
	if n = r.resolve(n); n == nil || depth > maxDepth {
		return
	}
	o := builtObject{
		kind: r.text(n, "kind"), isDeleted: r.text(n, "$patch") == "delete",
		names: []string{r.text(n, "metadata", "name")}, namespaces: []string{cmp.Or(r.text(n, "metadata", "namespace"), "default")},
	}
	if strings.HasSuffix(o.kind, "List") && r.get(n, "items") != nil {
		for _, item := range r.items(n, "items") {
			r.read(item, depth+1)
		}
		return
	}
	clear(r.fields)
	if o.kind != "CustomResourceDefinition" {
		r.walk(&o, n, "", 0)
	}
	if len(r.units) > 0 && r.units[0].Line == n.Line && strings.HasPrefix(r.units[0].Title, o.kind) {
		o, r.units = r.withUnit(o, r.units[0]), r.units[1:]
	}
	if r.text(n, "metadata", "annotations", "config.kubernetes.io/local-config") != "true" {
		r.objects = append(r.objects, o)
	}
}

func (r *objectReader) walk(o *builtObject, n *yaml.Node, path string, depth int) {
	if n = r.resolve(n); n == nil || depth > maxDepth {
		return
	}
	for _, m := range r.members(n, 0) {
		r.walk(o, m.value, path+"/"+m.key, depth+1)
	}
	if n.Kind != yaml.SequenceNode {
		return
	}
	isReached := imageField{list: path}.passes() > 0
	if isReached {
		o.lists = append(o.lists, path)
	}
	for _, item := range n.Content {
		if !isReached {
			r.walk(o, item, path, depth+1)
			continue
		}
		field := imageField{path, r.text(item, "name")}
		if r.text(item, "$patch") == "delete" {
			o.deleted = append(o.deleted, field)
		}
		if value := cmp.Or(r.get(item, "image", "reference"), r.get(item, "image")); value != nil {
			end := r.suffixSlot(value).end
			r.fields[end] = append(r.fields[end], field)
		}
	}
}

func (r *objectReader) withUnit(o builtObject, u Unit) builtObject {
	for _, img := range u.Images {
		img.file = r.file.home(img)
		one := builtImage{Image: img, route: route{source: filledSlot{img.file, img.slot}, isOwn: true}}
		for i, field := range r.fields[img.slot.end] {
			if i == 0 || strings.HasSuffix(img.Place, image.Quote(field.name)) {
				one.field = field
			}
		}
		o.images = append(o.images, one)
	}
	u.Images, u.file = nil, r.file
	o.unit = u
	return o
}

// patch is a file that is merged into objects.
type patch struct {
	pathAt
	// kind, name and namespace are those of its target, if it has one.
	kind, name, namespace *regexp.Regexp
	// hasSelector is set if the target also goes by labels or annotations.
	hasSelector bool
}

func (t *tree) readPatch(path pathAt, target *yaml.Node) patch {
	if target == nil {
		return patch{pathAt: path}
	}
	pattern := func(key string) *regexp.Regexp {
		compiled, err := regexp.Compile("^(?:" + cmp.Or(t.text(target, key), ".*") + ")$")
		if err != nil {
			t.fail(target, "the %s of this target is no regular expression", key)
		}
		return compiled
	}
	return patch{path, pattern("kind"), pattern("name"), pattern("namespace"), t.text(target, "labelSelector")+t.text(target, "annotationSelector") != ""}
}

func (p patch) selects(o, change builtObject) bool {
	if p.kind != nil {
		return !p.hasSelector && p.kind.MatchString(o.kind) &&
			slices.ContainsFunc(o.names, p.name.MatchString) && slices.ContainsFunc(o.namespaces, p.namespace.MatchString)
	}
	return o.kind == change.kind && change.names != nil && slices.Contains(o.names, change.names[0]) && slices.Contains(o.namespaces, change.namespaces[0])
}

// merge applies one document of the patch. If its target is not known, its images are judged by themselves.
func (p patch) merge(objects []builtObject, change builtObject) []builtObject {
	isApplied := false
	for i := range objects {
		o := &objects[i]
		if !p.selects(*o, change) {
			continue
		}
		isApplied, o.isDeleted = true, change.isDeleted
		o.images = slices.DeleteFunc(slices.Clone(o.images), func(old builtImage) bool {
			if o.unit.Kind == "" && slices.Contains(change.lists, old.field.list) { // a custom resource's lists are replaced
				return true
			}
			return slices.Contains(change.deleted, old.field) || slices.ContainsFunc(change.images, old.isReplacedBy)
		})
		if o.unit.file == nil {
			o.unit = change.unit
		}
		for _, img := range change.images {
			img.Place = o.unit.Title + strings.TrimPrefix(img.Place, change.unit.Title)
			o.images = append(o.images, img)
		}
	}
	if !isApplied && change.images != nil {
		objects = append(objects, change)
	}
	return slices.DeleteFunc(objects, func(o builtObject) bool { return o.isDeleted })
}

func (b builtImage) isReplacedBy(other builtImage) bool {
	return b.field == other.field && (b.field != imageField{} || b.Place == other.Place)
}

// change applies an entry of the kustomization f, and reports whether it matches.
func (b *builtImage) change(f *File, e imageEntry) bool {
	if !e.pattern.MatchString(b.Written) || b.field.passes() == 0 {
		return false
	}
	was := b.Written
	for range b.field.passes() {
		if e.pattern.MatchString(b.Written) {
			b.Written = e.apply(b.Written)
		}
	}
	name, _, sum := splitReference(was)
	switch {
	case e.setsVersion():
		// A name that is a pattern can match several repositories.
		isOwn := e.newName != "" || e.name == name || strings.TrimPrefix(e.name, "~?") == withoutDigest(was)
		b.route, b.taggedBy = route{source: filledSlot{f, e.slot}, isOwn: isOwn}, f
	case e.tagSuffix != "":
		b.route, b.taggedBy = route{}, f
	case b.Written == was:
		return true
	case sum != "":
		b.isOwn, b.digestOf = false, cmp.Or(b.digestOf, withoutDigest(was))
	default:
		b.isOwn = false
	}
	b.file, b.Line = f, e.line
	return true
}
