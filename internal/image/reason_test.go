package image_test

import (
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/image"
)

func TestLookupFailures(t *testing.T) {
	got := slices.DeleteFunc(image.Reasons(), func(r image.Reason) bool { return !r.IsLookupFailure() })
	if want := []image.Reason{"RateLimited", "Unavailable"}; !slices.Equal(got, want) {
		t.Errorf("the lookup failures are %v, want %v", got, want)
	}
}

func TestQuote(t *testing.T) {
	long := strings.Repeat("a", 512)
	for in, want := range map[string]string{
		"nginx:1":        `"nginx:1"`,
		"a\n\x1b[2J\xff": `"a\n\x1b[2J\xff"`,
		long:             `"` + long + `"`,
		long + "b":       `"` + long + `"...`,
	} {
		if got := image.Quote(in); got != want {
			t.Errorf("Quote(%q) = %s, want %s", in, got, want)
		}
	}
}
