package inventory

import (
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// MaxNodes bounds the nodes that are kept for one digest. They stand for its platforms.
const MaxNodes = 8

// parseImageID is zero for an ID with no repository. That is the digest of a
// config, which means nothing to a registry.
func parseImageID(id string) image.Ref {
	if !strings.Contains(id, "@") {
		return image.Ref{}
	}
	ref, _ := image.Parse(strings.TrimPrefix(id, "docker-pullable://"))
	return ref
}

// Report is one digest that nodes give for an image.
type Report struct {
	Digest digest.Digest
	// Ref is the digest in the repository that the first node names, which need not be the pod's.
	Ref   image.Ref
	Pods  int
	Nodes []string
}

// Reports have one Report for each digest.
type Reports []Report

// Merge counts the pods of others too.
func (rs *Reports) Merge(others ...Report) {
	for _, more := range others {
		i := slices.IndexFunc(*rs, func(r Report) bool { return r.Digest == more.Digest })
		if i < 0 {
			i, *rs = len(*rs), append(*rs, Report{Digest: more.Digest, Ref: more.Ref})
		}
		r := &(*rs)[i]
		r.Pods += more.Pods
		for _, node := range more.Nodes {
			if len(r.Nodes) < MaxNodes && !slices.Contains(r.Nodes, node) {
				r.Nodes = append(r.Nodes, node)
			}
		}
	}
}
