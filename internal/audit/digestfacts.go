package audit

import (
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/resolve"
)

// digestFacts is what is known of one digest. Two digests need not be two builds:
// a runtime may report, and an author may pin, one platform's manifest within an
// index, and some runtimes report a config.
type digestFacts struct {
	digest digest.Digest
	// whole is set for a whole build: an index, or what a tag named.
	whole bool
	// single is set if the registry has it as one platform's manifest.
	single bool
	// outside is an index that is known not to list the digest.
	outside digest.Digest
}

func (e digestFacts) with(answer resolve.Answer) digestFacts {
	e.whole = e.whole || answer.MediaType.IsIndex()
	e.single = e.single || answer.MediaType.IsImage()
	return e
}

// differs reports whether the two are certainly different builds. A single
// manifest has no parts, so another manifest cannot be one of them.
func (e digestFacts) differs(other digestFacts) bool {
	if e.outside != "" && e.outside == other.digest || other.outside != "" && other.outside == e.digest {
		return true
	}
	return e.digest != other.digest && (e.whole && other.whole || e.single && other.single && (e.whole || other.whole))
}
