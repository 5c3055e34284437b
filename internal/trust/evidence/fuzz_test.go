package evidence

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
)

func FuzzObject(f *testing.F) {
	packed, err := pack(rootSubject("a"), []byte("some content"), time.Now())
	if err != nil {
		f.Fatal(err)
	}
	f.Add(packed[0].Spec.Data, string(packed[0].Metadata.Annotations.Checksum), 2)
	f.Add([]byte("no gzip"), "sha256:short", MaxParts+1)
	f.Fuzz(func(t *testing.T, data []byte, checksum string, parts int) {
		var head object
		head.Metadata.Annotations.Checksum = digest.Digest(checksum)
		head.Spec.Parts = parts
		if names := head.otherParts(); len(names) >= MaxParts {
			t.Errorf("%d more parts would be read", len(names))
		}
		if content, err := unpack(data, digest.FromBytes(data)); len(content) > MaxContent || err != nil && !errors.Is(err, ErrNone) {
			t.Errorf("as stored data, it gives %d bytes, %v", len(content), err)
		}
		objects, err := pack(rootSubject("a"), data, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		var joined []byte
		for _, o := range objects {
			joined = append(joined, o.Spec.Data...)
		}
		if content, err := unpack(joined, objects[0].Metadata.Annotations.Checksum); err != nil || !bytes.Equal(content, data) {
			t.Errorf("as content, it comes back as %q, %v", content, err)
		}
	})
}
