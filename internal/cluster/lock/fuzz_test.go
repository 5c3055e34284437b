package lock_test

import (
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
)

// FuzzObject takes entries that the CRD's schema might not, since a cluster's CRD can be edited.
func FuzzObject(f *testing.F) {
	other := digest.FromString("other").String()
	f.Add("a:1", tested.String(), "docker.io/library/a:1", other)
	f.Add(" a.io:5000/b:1", tested.String(), "a@"+other, "sha256:short")
	f.Fuzz(func(t *testing.T, firstImage, firstDigest, secondImage, secondDigest string) {
		var object lock.Object
		object.Spec.Images = []lock.Entry{{Image: firstImage, Digest: digest.Digest(firstDigest)}, {Image: secondImage, Digest: digest.Digest(secondDigest)}}
		locks := lock.Locks{All: []*lock.Lock{object.Lock()}}
		for _, entry := range object.Spec.Images {
			ref, problem := image.Parse(entry.Image)
			if problem != nil || ref.IsPinned() {
				continue
			}
			d, from, conflict := locks.Find(ref)
			switch {
			case from == nil:
				if locks.Covering(ref.Pin(tested)) != nil {
					t.Errorf("%s is covered and not found, %v", ref, conflict)
				}
			case d.Validate() != nil, string(d) != firstDigest && string(d) != secondDigest:
				t.Errorf("%s gets the digest %q", ref, d)
			case locks.Covering(ref.Pin(d)) == nil:
				t.Errorf("%s is refused with the lock's own digest", ref)
			}
		}
	})
}
