package htmlpage

import (
	"math"
	"testing"

	"pinner.dev/pinner/internal/audit"
)

func TestAShareIsNeverRoundedToAllOrNone(t *testing.T) {
	for want, counts := range map[string]tally{
		"100%": {audit.Yes: 3},
		"99%":  {audit.Yes: 9999, audit.No: 1},
		"33%":  {audit.Yes: 1, audit.Excepted: 1, audit.Unknown: 1, audit.NotRequired: 1},
		"<1%":  {audit.Yes: 1, audit.No: 9999},
		"0%":   {audit.No: 3},
		"–":    {audit.NotRequired: 3},
	} {
		if got := counts.share(); got != want {
			t.Errorf("%v gives %s, want %s", counts, got, want)
		}
	}
}

func TestOneFailureAmongThousandsShowsInAChart(t *testing.T) {
	segments := tally{audit.Yes: 9999, audit.No: 1}.segments()
	if len(segments) != 2 {
		t.Fatalf("the segments are %v", segments)
	}
	last := segments[1]
	if last.class != "no" || last.length < 1 || math.Abs(last.start+last.length-100) > 0.001 {
		t.Errorf("the failure's segment is %+v", last)
	}
}
