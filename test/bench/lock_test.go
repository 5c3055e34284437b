//go:build e2e

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

// lockOf returns a lock of n entries, the pinned images among them.
func lockOf(b *testing.B, n int, pinned []string) string {
	b.Helper()
	file, err := lock.ParseFile(nil)
	rig.Must(b, err)
	for i := range n {
		text := fmt.Sprintf("registry.example/team/service-%d:1@%s", i, digest.FromString(fmt.Sprint(i)))
		if i < len(pinned) {
			text = pinned[i]
		}
		ref, _ := image.Parse(text)
		tag, _ := ref.Tagged()
		file.Entries[tag] = ref.Digest()
	}
	text, err := file.Text()
	rig.Must(b, err)
	return string(text)
}

// BenchmarkLocked compares a pod under requireLock and a lock of 2,000 entries with the same
// pod from its pins. Each has a cluster of its own, so that the latter meets no lock.
func BenchmarkLocked(b *testing.B) {
	plain, s := newStage(b), newStage(b)
	s.Kubectl("wait", "--for=condition=Established", "crd/imagelocks.pinner.dev").OK(b)
	s.Apply(lockOf(b, 2000, s.images), "--server-side").OK(b)
	s.pinner.SetPolicy(rig.ReadFile(b, s.pinner.PolicyFile) + "requireLock: true\n")
	servicetest.Eventually(b, "the lock", func() bool { return s.pinner.Metric("pinner_locks") == 1 })
	for _, c := range []struct{ route, source, body, plainBody string }{
		{"mutate", "lock", s.bare, plain.owned},
		{"mutate", "pin", s.owned, plain.owned},
		{"validate", "given", s.ownedAndPinned(), plain.ownedAndPinned()},
	} {
		b.Run(c.route+"-"+c.source, func(b *testing.B) {
			path := "/" + c.route
			s.post(b, path, c.body)
			all := alternate(b, runner{s.pinner.URL() + path, c.body}, runner{plain.pinner.URL() + path, c.plainBody})
			rate, _ := all[0].against(all[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*rate, "%-of-pin")
			digests, refused := s.pinner.Metric("pinner_digests_total", `route="`+path, `source="`+c.source), s.pinner.Metric("pinner_decisions_total", `action="Deny"`)
			if digests < 2.99*all[0].requests() || refused > 0 {
				b.Fatalf("%v requests got %v digests from that source, and %v refusals", all[0].requests(), digests, refused)
			}
			rig.Must(b, os.Truncate(s.pinner.Decisions, 0))
			rig.Must(b, os.Truncate(plain.pinner.Decisions, 0))
		})
	}
}

// ownedAndPinned is the ReplicaSet's pod as /mutate leaves it.
func (s *stage) ownedAndPinned() string {
	body := s.owned
	for _, pinned := range s.images {
		tag, _, _ := strings.Cut(pinned, "@")
		body = strings.Replace(body, tag, pinned, 1)
	}
	return body
}
