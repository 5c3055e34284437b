package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"pinner.dev/pinner/internal/image"
)

// ImagePaths names the image fields of one custom resource, for the file commands.
type ImagePaths struct {
	// Group is empty for a kind of any group.
	Group string      `json:"group,omitzero"`
	Kind  string      `json:"kind"`
	Paths []FieldPath `json:"paths"`
}

func (p *ImagePaths) check() error {
	switch {
	case p.Kind == "" || len(p.Paths) == 0:
		return errors.New("give kind and paths")
	case strings.Contains(p.Group, "/"):
		return errors.New("group takes no version")
	}
	return nil
}

// Covers reports whether the paths are for objects of a kind.
func (p *ImagePaths) Covers(group, kind string) bool {
	return strings.EqualFold(p.Kind, kind) && (p.Group == "" || strings.EqualFold(p.Group, group))
}

// AnyStep stands for every item of a list, or every value of a mapping.
const AnyStep = "*"

// FieldPath is keys joined by dots, as in spec.steps[*].image.
type FieldPath string

var fieldPathSyntax = regexp.MustCompile(`^([\w/-]+|\*)(\[\*])*(\.([\w/-]+|\*)(\[\*])*)*$`)

// UnmarshalText also takes the spellings of JSONPath and jq.
func (p *FieldPath) UnmarshalText(text []byte) error {
	path := strings.ReplaceAll(strings.TrimLeft(strings.TrimSuffix(string(text), "}"), "{$."), "[]", "[*]")
	if !fieldPathSyntax.MatchString(path) {
		return fmt.Errorf("%s is not a path such as spec.image or spec.steps[*].image", image.Quote(string(text)))
	}
	*p = FieldPath(path)
	return nil
}

// Steps are keys, or AnyStep.
func (p FieldPath) Steps() []string {
	return strings.Split(strings.ReplaceAll(string(p), "[*]", "."+AnyStep), ".")
}
