package formats

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

// The tags with which one Compose file removes or replaces a value of another.
const (
	composeReset    = "!reset"
	composeOverride = "!override"
)

var composeKeys = []string{"services", "version", "name", "include", "networks", "volumes", "configs", "secrets", "models"}

// claimCompose is for Docker Compose.
func claimCompose(f *File) claim {
	if f.mayBeData() && len(f.text) <= maxHandWritten && f.hasKey("services") {
		return documents
	}
	return notMine
}

// readCompose goes by the file's name, or else wants only Compose's keys: a chart's values can have services too.
func (t *tree) readCompose(n *yaml.Node) bool {
	fileName := t.file.name
	t.inCompose = true
	defer func() { t.inCompose = false }()
	foreign := slices.ContainsFunc(t.members(n, 0), func(m member) bool {
		return !slices.Contains(composeKeys, strings.ToLower(m.key)) && !strings.HasPrefix(m.key, "x-")
	})
	services := t.get(n, "services")
	if services == nil || !strings.Contains(fileName, "compose") && (foreign || strings.Contains(fileName, "values") || services.Kind != yaml.MappingNode) {
		return false
	}
	all := t.members(t.expect(n, yaml.MappingNode, "services"), 0)
	c := t.file.compose
	if c == nil {
		c = &composeFile{path: t.file.Path, services: map[string]composeService{}, local: map[string]bool{}}
		t.file.compose = c
	}
	for _, service := range all {
		c.services[service.key] = t.composeService(c, service.value).over(c.services[service.key])
	}
	for name := range c.services {
		if s := c.resolve(name, nil, 0); s.builds {
			c.local[s.image] = true
		}
	}
	u := Unit{Line: n.Line}
	for _, service := range all {
		if !c.local[t.text(service.value, "image")] {
			t.addComposeImage(&u, "service "+image.Quote(service.key), t.get(service.value, "image"), "")
		}
		t.addBuildImages(&u, "the build of "+image.Quote(service.key), t.get(service.value, "build"))
	}
	t.addUnit(u)
	return true
}

func (t *tree) composeService(c *composeFile, n *yaml.Node) composeService {
	pull := t.text(n, "pull_policy")
	return composeService{
		image:       t.text(n, "image"),
		home:        c,
		builds:      t.get(n, "build") != nil || pull == "never" || pull == "build",
		resetsBuild: slices.ContainsFunc(t.members(n, 0), func(m member) bool { return m.key == "build" && m.value.Tag == composeReset }),
		extends:     cmp.Or(t.text(n, "extends"), t.text(n, "extends", "service")),
		extendsFile: t.text(n, "extends", "file"),
	}
}

// addBuildImages reads a build's additional_contexts and dockerfile_inline.
func (t *tree) addBuildImages(u *Unit, place string, build *yaml.Node) {
	const scheme = "docker-image://"
	contexts := t.get(build, "additional_contexts")
	named := t.members(contexts, 0)
	if contexts != nil && contexts.Kind == yaml.SequenceNode {
		for _, item := range contexts.Content {
			name, _, _ := strings.Cut(t.text(item), "=")
			named = append(named, member{name, item})
		}
	}
	for _, m := range named {
		if before, _, isImage := strings.Cut(t.text(m.value), scheme); isImage {
			t.addComposeImage(u, place, t.resolve(m.value), before+scheme)
		}
	}
	inline := t.get(build, "dockerfile_inline")
	if inline == nil {
		return
	}
	b := t.blockOf(inline)
	if mistake, ok := errors.AsType[*Error](b.file.readDockerfile()); ok {
		t.fail(&yaml.Node{Line: b.line(mistake.Line)}, "%s", mistake.Cause)
		return
	}
	for _, skip := range b.file.Skipped {
		t.file.skip(b.line(skip.Line), skip.Why)
	}
	for _, img := range b.file.Units[0].Images {
		img.Place, img.Line, img.slot.end = place, b.line(img.Line), b.offset(img.slot.end)
		switch {
		case t.file.compose.local[img.Written], slices.ContainsFunc(named, func(m member) bool { return m.key == img.Written }):
		case img.extra == Defaults: // Compose fills it in before the builder can
			t.file.skip(img.Line, "the image "+image.Quote(img.Written)+" has a variable")
		default:
			if img.slot.end == 0 {
				img.CannotPin = "write dockerfile_inline as a block that starts with |"
			}
			t.add(u, img)
		}
	}
}

// addComposeImage reads the image that follows a prefix, if .env or a default gives each of its variables.
func (t *tree) addComposeImage(u *Unit, place string, n *yaml.Node, prefix string) {
	if n == nil || prefix == "" && !strings.Contains(n.Value, "$") {
		t.addImage(u, place, n)
		return
	}
	text := strings.TrimPrefix(n.Value, prefix)
	if !strings.Contains(text, "$") {
		t.add(u, Image{Place: place, Written: text, Line: n.Line, slot: t.suffixSlot(n)})
		return
	}
	end, isFound := t.end(n)
	e := expand(text, func(i int) int {
		if !isFound {
			return 0
		}
		return max(end-len(text[i:]), 0)
	}, t.file.compose.variables)
	if written := e.String(); written == "" || variable.MatchString(written) {
		t.addImage(u, place, n)
		return
	}
	t.add(u, e.image(place, n.Line))
}
