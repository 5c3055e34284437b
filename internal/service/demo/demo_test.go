package demo_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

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
	steps, err := d.Tour(t.Context())
	if err != nil || len(steps) != 5 {
		t.Fatalf("%v after %+v", err, steps)
	}
	pushed, err := crane.Digest(d.Registry+"/shop:1.4.2", crane.Insecure)
	if _, first, _ := strings.Cut(steps[0].Answer, "@"); err != nil || first == pushed || steps[2].Answer != steps[0].Answer ||
		!strings.Contains(steps[2].Warning, pushed) || steps[1].Allowed || steps[3].Allowed || !strings.Contains(steps[4].Answer, first) {
		t.Errorf("the tag names %s (%v), and the steps are %+v", pushed, err, steps)
	}
}
