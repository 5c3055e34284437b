package demo_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"pinner.dev/pinner/internal/service/demo"
)

func TestTourShowsTheRegistrysDigestAndLeavesNothingBehind(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	d, err := demo.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := d.Stop(t.Context()); err != nil {
			t.Error(err)
		}
		if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, error %v", left, err)
		}
	}()
	tag, err := name.NewTag(d.Registry+"/shop:1.4.2", name.Insecure)
	if err != nil {
		t.Fatal(err)
	}
	index, err := remote.Head(tag, remote.WithContext(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	steps, err := d.Tour(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, step := range steps {
		if step.Allowed {
			got = append(got, step.Answer)
		} else {
			got = append(got, strings.Split(step.Answer, ": ")[1])
		}
	}
	bank, err := remote.Head(tag.Repo("bank").Tag("2.0.0"), remote.WithContext(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	signed := d.Registry + "/bank:2.0.0@" + bank.Digest.String() + ", signed by release"
	pinned := d.Registry + "/shop:1.4.2@" + index.Digest.String()
	if diff := cmp.Diff([]string{pinned, "ForbiddenTag", "NotFound", "RegistryNotAllowed", pinned, pinned, signed, "Unverified"}, got); diff != "" {
		t.Errorf("answers (-want +got):\n%s", diff)
	}
}
