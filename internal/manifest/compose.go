package manifest

import (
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

// readCompose reports whether n is a Compose file. A chart's values can have
// services too, so it takes either the name or only Compose's keys.
func (t *tree) readCompose(n *yaml.Node, fileName string) bool {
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
	// An image that one service builds is no registry's, whichever service runs it.
	local := map[string]bool{}
	for _, service := range all {
		if pull := t.text(service.value, "pull_policy"); t.get(service.value, "build") != nil || pull == "never" || pull == "build" {
			local[t.text(service.value, "image")] = true
		}
	}
	u := Unit{Line: n.Line}
	for _, service := range all {
		if !local[t.text(service.value, "image")] {
			t.addImage(&u, "service "+image.Quote(service.key), t.get(service.value, "image"))
		}
	}
	t.file.Units = append(t.file.Units, u)
	return true
}
