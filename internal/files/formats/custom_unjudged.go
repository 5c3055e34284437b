package formats

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

var (
	// namesImage matches the keys under which charts and operators put an image.
	namesImage = regexp.MustCompile(`(?i)image(?:_?name|_?ref)?$`)
	picture    = regexp.MustCompile(`(?i)\.(?:png|jpe?g|gif|svg|ico|webp|avif|bmp|iso|img|qcow2)$`)
	pathStep   = regexp.MustCompile(`^[\w/-]+$`)

	// freeTextKeys hold the user's own keys, or what a controller reports.
	freeTextKeys = []string{"annotations", "labels", "matchLabels", "nodeSelector", "status", "rbd", "openAPIV3Schema"}
)

// looksLikeImage tells a reference from a picture's path, a URL or a plain word.
func looksLikeImage(key, value string) bool {
	_, problem := image.Parse(value)
	isWord := !strings.ContainsAny(value, ":/")
	return problem == nil && !picture.MatchString(value) && (!isWord || strings.EqualFold(key, "image"))
}

// runsNoImages is true of data, schemas, and the repositories that Flux watches.
func runsNoImages(group, kind string) bool {
	isData := group == "" && (strings.EqualFold(kind, "ConfigMap") || strings.EqualFold(kind, "Secret"))
	return isData || group == "apiextensions.k8s.io" || group == "image.toolkit.fluxcd.io"
}

// listUnjudged lists what looks like an image in or below n, which is at path in the object.
func (o *object) listUnjudged(n *yaml.Node, path, key string, depth int) {
	n = o.resolve(n)
	switch {
	case n == nil, o.judged[n] && n.Kind == yaml.ScalarNode, o.covered[n], depth > maxDepth:
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			o.listUnjudged(item, path+"[*]", strings.TrimSuffix(key, "s"), depth+1)
		}
	case n.Kind == yaml.ScalarNode:
		isImageField := namesImage.MatchString(key) || strings.HasSuffix(path, "image.reference")
		isVariable := strings.HasSuffix(path, "ontainers[*].image") && variable.MatchString(n.Value)
		if isVariable || isImageField && n.ShortTag() == "!!str" && looksLikeImage(key, n.Value) {
			o.suggest(n.Line, n.Value, path)
		}
	default:
		parts := o.partsOf(n, namesImage.MatchString(key))
		isRepository := parts.isUnderImageKey && parts.of[repositoryRole].key == "repository" && parts.isImage()
		isMapping := (parts.isImageMapping() || isRepository) && !namesSource.MatchString(key)
		if isMapping && !o.judged[n] {
			o.suggest(parts.line(), parts.written(), path)
		}
		for _, m := range o.members(n, 0) {
			step := m.key
			if !pathStep.MatchString(step) {
				step = policy.AnyStep
			}
			if isListed := isMapping && m.key == parts.of[repositoryRole].key; !isListed && !slices.Contains(freeTextKeys, m.key) {
				o.listUnjudged(m.value, path+"."+step, m.key, depth+1)
			}
		}
	}
}

func (o *object) suggest(line int, written, path string) {
	o.file.skip(line, fmt.Sprintf("the image %s of %s is not judged; add {group: %s, kind: %s, paths: [%q]} to imagePaths in the policy",
		image.Quote(written), o.unit.Title, image.Quote(o.group), image.Quote(o.kind), strings.TrimPrefix(path, ".")))
}
