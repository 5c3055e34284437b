package image

import (
	"cmp"
	"iter"
	"strings"

	"github.com/opencontainers/go-digest"
)

// Children are the digests that an index lists, at any depth, with commas between. As one string
// they take little memory, and can be shared. The zero value means that they are not known.
type Children string

// NoChildren are those of a single manifest.
const NoChildren Children = "none"

// ChildrenOf joins some digests.
func ChildrenOf(digests []digest.Digest) Children {
	var text strings.Builder
	for _, d := range digests {
		text.WriteString("," + d.String())
	}
	return cmp.Or(Children(strings.TrimPrefix(text.String(), ",")), NoChildren)
}

// All yields each child.
func (c Children) All() iter.Seq[digest.Digest] {
	return func(yield func(digest.Digest) bool) {
		for child := range strings.SplitSeq(string(c), ",") {
			if c == "" || c == NoChildren || !yield(digest.Digest(child)) {
				return
			}
		}
	}
}

// AreFew reports whether they are worth keeping. That is up to about 128.
func (c Children) AreFew() bool { return len(c) < 10<<10 }
