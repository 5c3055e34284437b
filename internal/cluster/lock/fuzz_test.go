package lock_test

import (
	"maps"
	"testing"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/lock"
)

func FuzzParseFile(f *testing.F) {
	f.Add("apiVersion: pinner.dev/v1alpha1\nkind: ImageLock\nspec:\n  images:\n  # why\n  - {image: a:1, digest: " + digest.FromString("a").String() + "} # so\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := lock.ParseFile([]byte(text))
		if err != nil {
			return
		}
		written, err := file.Text()
		if err != nil {
			return
		}
		if again, err := lock.ParseFile(written); err != nil || !maps.Equal(again.Entries, file.Entries) {
			t.Errorf("%q\nbecame %q, %v", text, written, err)
		}
	})
}
