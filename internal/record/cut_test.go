package record_test

import (
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

func TestLongRecordKeepsItsOffenders(t *testing.T) {
	passing := "a.example/app@sha256:" + strings.Repeat("a", 64)
	p := servicetest.Start(t, offline)
	for _, images := range [][]string{
		append(slices.Repeat([]string{passing}, 4999), "b.example/app:1"),
		append([]string{passing}, slices.Repeat([]string{"b.example/app:1"}, 4999)...),
	} {
		p.Review("/validate", servicetest.Create(servicetest.Pod(images...)))
	}
	if counted := p.Metric("pinner_digests_total"); counted != 5000 {
		t.Errorf("the metrics have %v digests, want 5000", counted)
	}
	records := p.Records()[1:]
	for _, line := range slices.Collect(strings.Lines(p.Journal.String()))[1:] {
		if len(line) > record.MaxDecision || len(line) < record.MaxDecision-1024 {
			t.Errorf("a line has %d bytes", len(line))
		}
	}
	one, many := records[0], records[1]
	if last := one.Images[len(one.Images)-1]; last.Container != "c4999" || one.Cut.Images != 5000-len(one.Images) || one.Cut.Offenders != 0 {
		t.Errorf("got %d images that end with %+v, and %+v", len(one.Images), last, one.Cut)
	}
	if first := many.Images[0]; first.Container != "c1" || many.Cut.Offenders != 4999-len(many.Images) || many.Cut.Images != many.Cut.Offenders+1 {
		t.Errorf("got %d images that begin with %+v, and %+v", len(many.Images), first, many.Cut)
	}
}

// fill sets every string in v, except the words that are pinner's own, and gives each list three entries.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 3, 3))
		for i := range 3 {
			fill(v.Index(i), text)
		}
	case reflect.Struct:
		own := []string{"Time", "Route", "PolicyRevision", "RuleSets", "Result", "Source", "Reason", "Action", "Exemption", "NamespaceRule"}
		for field, value := range v.Fields() {
			if !slices.Contains(own, field.Name) {
				fill(value, text)
			}
		}
	default:
	}
}

// A field that is added to a decision fails this test until it is capped.
func TestEveryFieldIsCapped(t *testing.T) {
	for _, unit := range []string{"a", "\x00", "\xff", "\u2028", "é\""} {
		for _, repeats := range []int{680, 1300, record.MaxDecision} {
			d := new(record.Decision)
			fill(reflect.ValueOf(d).Elem(), strings.Repeat(unit, repeats))
			d.Kind = record.KindDecision
			d.Images[2].Result, d.Images[2].Rewritten, d.Images[2].Pinned = verdict.Violation, "", ""
			line := recorded(t, d)
			got := servicetest.ParseRecords(t, line)[0]
			if len(line) > record.MaxDecision || len(got.Images) == 0 || got.Images[len(got.Images)-1].Result != verdict.Violation {
				t.Errorf("%d of %q: got %d bytes and %d images, want the offender within the cap", repeats, unit, len(line), len(got.Images))
			}
			if cut := got.Cut; repeats == record.MaxDecision && (len(cut.Fields) != 15 || cut.Warnings != 3 || cut.MissingLabels != 3) {
				t.Errorf("%q: got %+v", unit, cut)
			}
		}
	}
}

func TestRecordAtTheCapIsWhole(t *testing.T) {
	d := &record.Decision{Kind: record.KindDecision, User: "u"}
	d.User += strings.Repeat("u", record.MaxDecision-len(recorded(t, d)))
	if line := recorded(t, d); len(line) != record.MaxDecision {
		t.Errorf("got %d bytes, want %d", len(line), record.MaxDecision)
	}
	d.User += "u"
	if line := recorded(t, d); !strings.HasSuffix(line, `"cut":{"fields":["user"]}}`+"\n") {
		t.Errorf("got %.1000s", line)
	}
}

func recorded(t *testing.T, d *record.Decision) string {
	t.Helper()
	var text strings.Builder
	r := record.New(&text, slog.New(slog.DiscardHandler))
	r.Write(d)
	if err := r.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	return text.String()
}
