package servicetest

import (
	"path"
	"testing"
	"time"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/verdict"
)

// AwaitRequests waits for n lists or watches of a resource. It counts from the last call of cluster.Requests.
func AwaitRequests(tb testing.TB, cluster *kubetest.Server, plural string, n int) {
	tb.Helper()
	Eventually(tb, "requests for "+plural, func() bool {
		for _, request := range cluster.Requests() {
			if path.Base(request) == plural {
				n--
			}
		}
		return n <= 0
	})
}

// Pin is the ImagePin of host/path:tag@digest for a revision in Namespace.
func Pin(r pin.Revision, pinned string) *pin.Object {
	ref, _ := image.Parse(pinned)
	tagged, _ := ref.Tagged()
	return pin.New(r.Kind.Named(Namespace, r.Name), r, tagged, ref.Digest(), verdict.FromRegistry, time.Now())
}
