package formats

import (
	"cmp"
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

// composeFiles is the format of Docker Compose.
type composeFiles struct{}

func (composeFiles) claim(f *File) claim {
	if f.mayBeData() && len(f.text) <= maxHandWritten && f.hasKey("services") {
		return documents
	}
	return notMine
}

// read goes by the file's name, or else wants only Compose's keys: a chart's values can have services too.
func (composeFiles) read(t *tree, n *yaml.Node) bool {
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
			t.addComposeImage(&u, "service "+image.Quote(service.key), t.get(service.value, "image"))
		}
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

// addComposeImage reads an image by its defaults, if all its variables have one.
func (t *tree) addComposeImage(u *Unit, place string, n *yaml.Node) {
	if n == nil || !strings.Contains(n.Value, "$") {
		t.addImage(u, place, n)
		return
	}
	end, isFound := t.end(n)
	e := expand(n.Value, func(i int) int {
		if !isFound {
			return 0
		}
		return max(end-len(n.Value[i:]), 0)
	}, nil)
	if written := e.String(); written == "" || variable.MatchString(written) {
		t.addImage(u, place, n)
		return
	}
	t.add(u, e.image(place, n.Line))
}
