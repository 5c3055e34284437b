package formats

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
)

// pathMatches tries a pattern on the file's path, in lower case and with slashes.
func (f *File) pathMatches(pattern *regexp.Regexp) bool {
	return pattern.MatchString(strings.ToLower(filepath.ToSlash(f.Path)))
}

// ciClaim never makes a file that does not parse stop a folder.
func ciClaim(f *File, keys ...string) claim {
	if f.mayBeData() && len(f.text) <= maxHandWritten && slices.ContainsFunc(keys, f.hasKey) {
		return perhaps
	}
	return notMine
}

// addCIImage takes a string, or a mapping that has the string under key. An empty one is no image.
func (t *tree) addCIImage(u *Unit, place string, n *yaml.Node, key string) {
	if n = t.resolve(n); n != nil && n.Kind == yaml.MappingNode {
		n = t.get(n, key)
	}
	switch {
	case n == nil:
	case n.Kind != yaml.ScalarNode:
		t.fail(n, "the image of %s must be a string", place)
	case strings.TrimSpace(n.Value) != "":
		t.add(u, Image{Place: place, Written: strings.TrimPrefix(n.Value, dockerScheme), Line: n.Line, slot: t.suffixSlot(n), extra: CI})
	}
}

// addCIUnit turns a mistake into a skip, unless CI files were asked for.
func (t *tree) addCIUnit(u Unit) {
	if mistake, ok := errors.AsType[*Error](t.err); ok && !t.includes(t.file, CI) {
		t.file.skip(mistake.Line, "it cannot be read: "+mistake.Cause)
		t.err = nil
	}
	t.addUnit(u)
}

var (
	otherCIPath = regexp.MustCompile(`(?:^|/)(?:\.circleci/[^/]+|\.woodpecker/[^/]+|\.drone|\.woodpecker|bitbucket-pipelines|\.?azure-pipelines[^/]*)\.ya?ml$`)
	// Below these keys, an image is a virtual machine's, or one to build.
	notContainers = []string{"machine", "pool", "parameters", "settings", "environment", "env", "variables", "inputs", "matrix", "workflows"}
)

// claimOtherCI is for CircleCI, Drone, Woodpecker, Bitbucket and Azure Pipelines.
// Their images are found by key alone, so they are judged but never changed.
func claimOtherCI(f *File) claim {
	if !f.pathMatches(otherCIPath) {
		return notMine
	}
	return ciClaim(f, "image", "container")
}

func (t *tree) readOtherCI(n *yaml.Node) bool {
	u := Unit{Line: n.Line}
	t.findCIImages(&u, n, 0)
	u.Images = slices.DeleteFunc(distinct(u.Images), func(img Image) bool {
		isParameter := strings.Contains(img.Written, "<<")
		if isParameter {
			t.file.skip(img.Line, "the image "+image.Quote(img.Written)+" has a variable")
		}
		return isParameter
	})
	for i := range u.Images {
		u.Images[i].CannotPin = "of CI files, only GitHub's and GitLab's are changed; add the digest that pinner resolve prints"
	}
	t.addCIUnit(u)
	return true
}

func (t *tree) findCIImages(u *Unit, n *yaml.Node, depth int) {
	if n = t.resolve(n); n == nil || depth > maxDepth {
		return
	}
	if n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			t.findCIImages(u, item, depth+1)
		}
	}
	for _, m := range t.members(n, 0) {
		switch {
		case m.key == "image", m.key == "container" && strings.ContainsAny(t.text(m.value), ":/"): // any other is an alias
			t.addCIImage(u, "pipeline", m.value, "name")
		case !slices.Contains(notContainers, m.key):
			t.findCIImages(u, m.value, depth+1)
		}
	}
}
