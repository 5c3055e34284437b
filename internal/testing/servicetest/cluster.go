package servicetest

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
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

// AwaitEvent waits for an Event whose kind, name, reason and message have all the given words.
func AwaitEvent(tb testing.TB, cluster *kubetest.Server, parts ...string) {
	tb.Helper()
	Eventually(tb, fmt.Sprintf("an Event with %q", parts), func() bool { return CountEvents(cluster, parts...) > 0 })
}

// CountEvents counts those that AwaitEvent would take.
func CountEvents(cluster *kubetest.Server, parts ...string) (n int) {
	for _, text := range cluster.Created(kube.Events) {
		var e corev1.Event
		_ = json.Unmarshal([]byte(text), &e) // an empty one has none of the words
		said := fmt.Sprint(e.InvolvedObject.Kind, "/", e.InvolvedObject.Name, " ", e.Reason, " ", e.Message)
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(said, part) }) {
			n++
		}
	}
	return n
}

// Pin is the ImagePin of host/path:tag@digest for a revision in Namespace.
func Pin(r pin.Revision, pinned string) *pin.Object {
	ref, _ := image.Parse(pinned)
	tagged, _ := ref.Tagged()
	return pin.New(r.Kind.Named(Namespace, r.Name), r, tagged, ref.Digest(), verdict.FromRegistry, time.Now())
}
