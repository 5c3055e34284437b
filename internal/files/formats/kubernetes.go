package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

var kindValue = regexp.MustCompile(`^\s*["']?(\w+)`)

// claimManifest is for manifests.
func claimManifest(f *File) claim {
	if !f.mayBeData() {
		return notMine
	}
	if f.hasKey("apiversion") {
		return documents
	}
	for value := range f.valuesOf("kind") {
		if kind := kindValue.FindSubmatch(value); kind != nil && (f.isNamed || slices.Contains(workload.Kinds(), workload.Kind(kind[1]))) {
			return documents
		}
	}
	return notMine
}

func (t *tree) readManifest(document *yaml.Node) bool { return t.readObject(document, 0) }

// readObject reports whether n is a Kubernetes object. A List, and the
// ResourceList that kustomize sends a function, stand for their items.
func (t *tree) readObject(n *yaml.Node, depth int) bool {
	apiVersion, kind := t.text(n, "apiVersion"), t.text(n, "kind")
	if _, isWorkload := kindOf("", kind); apiVersion == "" && isWorkload && t.get(n, "spec") != nil {
		t.fail(n, "this %s has no apiVersion", kind)
	}
	if kind == "" && apiVersion != "" && t.get(n, "spec") != nil {
		t.fail(n, "this object has no kind")
	}
	if apiVersion == "" || kind == "" {
		return false
	}
	t.readKind(n, strings.ToLower(workload.GroupOf(apiVersion)), kind, depth)
	return true
}

func (t *tree) readKind(n *yaml.Node, group, kind string, depth int) {
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && t.get(n, "items") != nil {
		if depth > maxDepth {
			t.fail(n, "its Lists nest too deeply")
		}
		for _, item := range t.items(n, "items") {
			if t.get(item, "kind") == nil { // as in the API's own PodList
				t.readKind(item, group, itemKind, depth+1)
			} else {
				t.readObject(item, depth+1)
			}
		}
		return
	}
	meta := t.get(n, "metadata")
	u := Unit{
		Line: n.Line, IsKubernetes: true, Namespace: cmp.Or(t.text(meta, "namespace"), t.Namespace),
		Title: kind + " " + image.Quote(cmp.Or(t.text(meta, "name"), t.text(meta, "generateName"))),
	}
	if builtin, ok := kindOf(group, kind); ok {
		u.Kind = builtin
		t.readPod(&u, n)
	}
	o := t.newObject(u, group, kind)
	o.readFields(n)
	if o.unit.Images != nil || u.Kind == workload.Pod {
		t.addUnit(o.unit)
	}
}

// object is a Kubernetes object while it is read.
type object struct {
	*tree
	unit        Unit
	group, kind string
	// judged has the values that were taken for images, so that each counts once.
	judged map[*yaml.Node]bool
	// covered has those below which nothing more is to be listed.
	covered map[*yaml.Node]bool
}

func (t *tree) newObject(u Unit, group, kind string) *object {
	return &object{tree: t, unit: u, group: group, kind: kind, judged: map[*yaml.Node]bool{}, covered: map[*yaml.Node]bool{}}
}

// readFields adds the images that paths name, and lists what else looks like one.
func (o *object) readFields(n *yaml.Node) {
	fields := o.pathsOf(o.group, o.kind)
	for _, path := range fields {
		o.follow(n, path, path.Steps())
	}
	if o.unit.Kind != "" || runsNoImages(o.group, o.kind) {
		return
	}
	hasContainers := o.get(n, "spec", "containers") != nil || o.get(n, "spec", "template", "spec", "containers") != nil
	if fields == nil && hasContainers && isBuiltinGroup(o.group) {
		o.fail(n, "Kubernetes has no kind %s", image.Quote(o.kind))
	}
	o.readGitOps(n)
	o.listUnjudged(n, "", "", 0)
}

// kindOf is more forgiving than an API server: in any letter case, and in any of
// the groups that workloads have been in.
func kindOf(group, kind string) (workload.Kind, bool) {
	for _, k := range workload.Kinds() {
		if strings.EqualFold(string(k), kind) {
			return k, isBuiltinGroup(group)
		}
	}
	return "", false
}

func isBuiltinGroup(group string) bool {
	return group == "" || group == "apps" || group == "batch" || group == "extensions"
}

func (t *tree) readPod(u *Unit, object *yaml.Node) {
	for _, owner := range t.items(t.get(object, "metadata"), "ownerReferences") {
		u.IsOwned = u.IsOwned || t.text(owner, "controller") == "true"
	}
	pod, spec := object, object
	for _, key := range u.Kind.SpecPath() {
		pod, spec = spec, t.expect(spec, yaml.MappingNode, key)
	}
	u.BreakGlass, u.Labels = t.text(pod, "metadata", "annotations", policy.BreakGlassAnnotation), map[string]bool{}
	for _, label := range t.members(t.get(pod, "metadata", "labels"), 0) {
		u.Labels[label.key] = true
	}
	for _, field := range workload.Fields() {
		for i, item := range t.items(spec, string(field)) {
			if item = t.resolve(item); item != nil && item.Kind != yaml.MappingNode {
				t.fail(item, "each of %s must be a mapping", field)
			}
			place := workload.Image{Field: field, Index: i, Name: t.text(item, "name")}.Place()
			t.addImage(u, u.Title+", "+place, t.get(item, field.ImagePath()...))
			t.listMentionsIn(item)
		}
	}
}

func (o *object) follow(n *yaml.Node, path policy.FieldPath, steps []string) {
	n = o.resolve(n)
	switch {
	case n == nil:
	case len(steps) == 0:
		o.addField(n, path)
	case steps[0] == policy.AnyStep && n.Kind == yaml.MappingNode:
		for _, m := range o.members(n, 0) {
			o.follow(m.value, path, steps[1:])
		}
	case n.Kind == yaml.SequenceNode: // also where the path leaves [*] out
		if steps[0] == policy.AnyStep {
			steps = steps[1:]
		}
		for _, item := range n.Content {
			if item = o.resolve(item); item != nil && item.Kind == yaml.SequenceNode && (len(steps) == 0 || steps[0] != policy.AnyStep) {
				continue
			}
			o.follow(item, path, steps)
		}
	default:
		o.follow(o.get(n, steps[0]), path, steps[1:])
	}
}

// addField takes a string, or a mapping with a repository and a tag. An empty string leaves the choice to the operator.
func (o *object) addField(n *yaml.Node, path policy.FieldPath) {
	if o.judged[n] || n.Kind == yaml.ScalarNode && n.Value == "" {
		return
	}
	o.judged[n] = true
	place := o.unit.Title + ", " + string(path)
	if parts := o.partsOf(n, true); parts.isImage() {
		o.addParts(&o.unit, place, parts)
	} else {
		o.addImage(&o.unit, place, n)
	}
}
