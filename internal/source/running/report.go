package running

import (
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
)

// maxNodes bounds the nodes that are kept for one digest. They stand for its platforms.
const maxNodes = 8

// ParseImageID reports false for an ID with no repository. That is the digest of a
// config, which means nothing to a registry.
func ParseImageID(id string) (image.Ref, bool) {
	if !strings.Contains(id, "@") {
		return image.Ref{}, false
	}
	ref, problem := image.Parse(strings.TrimPrefix(id, "docker-pullable://"))
	return ref, problem == nil
}

// Report is one digest that nodes give for an image.
type Report struct {
	Digest digest.Digest
	Pods   int
	Nodes  []string
}

// Reports have one Report for each digest.
type Reports []Report

// Add counts one pod, if its imageID has a digest.
func (rs *Reports) Add(imageID, node string) {
	if ref, ok := ParseImageID(imageID); ok {
		rs.merge(Report{Digest: ref.Digest(), Pods: 1, Nodes: []string{node}})
	}
}

// Merge counts the pods of other too.
func (rs *Reports) Merge(other Reports) {
	for _, r := range other {
		rs.merge(r)
	}
}

func (rs *Reports) merge(more Report) {
	i := slices.IndexFunc(*rs, func(r Report) bool { return r.Digest == more.Digest })
	if i < 0 {
		i = len(*rs)
		*rs = append(*rs, Report{Digest: more.Digest})
	}
	r := &(*rs)[i]
	r.Pods += more.Pods
	for _, node := range more.Nodes {
		if len(r.Nodes) < maxNodes && !slices.Contains(r.Nodes, node) {
			r.Nodes = append(r.Nodes, node)
		}
	}
}
