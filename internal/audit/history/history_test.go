package history_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pinner.dev/pinner/internal/audit/history"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/verdict"
)

var day = time.Date(2020, 1, 10, 0, 0, 0, 0, time.UTC)

func at(hours float64) time.Time { return day.Add(time.Duration(hours * float64(time.Hour))) }

func line[T record.Run | record.Heartbeat](value T) string {
	text, _ := json.Marshal(value)
	return string(text) + "\n"
}

func run(term record.Term, name string, event record.RunEvent, since, until float64, signer string) string {
	return line(record.Run{Kind: record.KindRun, Term: term, Event: event, Since: at(since), Time: at(until), Workload: verdict.Workload{Name: name}, Standing: record.Standing{Signer: signer}})
}

func beats(term record.Term, since, until float64, faults ...record.Fault) (lines []string) {
	for t := at(since); t.Before(at(until)); t = t.Add(time.Minute) {
		lines = append(lines, line(record.Heartbeat{Kind: record.KindHeartbeat, Term: term, Since: t, Time: t.Add(time.Minute), Faults: faults}))
	}
	return lines
}

func answer(files ...io.Reader) string {
	r := history.NewReader(at(0), at(24), "")
	for _, file := range files {
		r.Read("file", file)
	}
	h, text := r.Answer(at(1000)), ""
	hours := func(s history.Span) string {
		return fmt.Sprintf("%g-%g", s.From.Sub(day).Hours(), s.To.Sub(day).Hours())
	}
	for _, run := range h.Runs {
		text += fmt.Sprintf("%s %s %s [%s]; ", run.Name, hours(run.Span), run.End, run.Signer)
	}
	for _, gap := range h.Gaps {
		text += fmt.Sprintf("%s %s; ", gap.Fault, hours(gap.Span))
	}
	return text + strings.Join(h.Notes, "; ")
}

func TestRecordsGiveOneAnswerInAnyOrder(t *testing.T) {
	lines := slices.Concat(beats("a", -2, 4), beats("b", 4, 8), beats("c", 10, 11, record.NotInForce), beats("c", 11, 26), []string{
		run("a", "long", record.Running, -900, -1, "old"), run("b", "long", record.Running, 4, 4, "new"),
		run("a", "before", record.Started, -2, -2, ""), run("a", "before", record.Stopped, -2, -1, ""),
		run("b", "job", record.Started, 5, 5, ""), run("b", "job", record.Stopped, 5, 6, ""), run("b", "job", record.Stopped, 7, 7.5, ""),
		run("c", "lost-stop", record.Started, 12, 12, ""), run("c", "on", record.Started, 20, 20, ""), run("c", "after", record.Started, 25, 25, ""),
		`{"kind":"decision","images":[{"container":"run"}]}` + "\n", `{"kind":"policy","text":"` + strings.Repeat(`"run"`, 1<<18) + "\"}\n", "a line of the log\n",
	})
	const want = "job 5-6 stopped []; job 7-7.5 stopped []; long 0-8 last-seen [new, old]; lost-stop 12-18.5 last-seen []; on 20-24 running []; not-watching 8-10; not-in-force 10-11; "
	random := rand.New(rand.NewPCG(1, 2))
	for range 5 {
		text := strings.Join(lines, "")
		saved := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n[pod/pinner] ")
		if got := answer(strings.NewReader(text), strings.NewReader(saved)); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	}
}

func TestWhatIsDamagedIsNamedAndTheRestIsUsed(t *testing.T) {
	text := strings.Join(beats("a", 0, 12), "")
	cut := io.MultiReader(strings.NewReader(text+text[:40]), iotest.ErrReader(io.ErrUnexpectedEOF))
	const want = "not-watching 12-24; file could not be read to its end: unexpected EOF; file has 1 damaged record; file has no record of a leader"
	if got := answer(cut, strings.NewReader("\x00\xff")); got != want {
		t.Errorf("got %s", got)
	}
}

// BenchmarkHistory reads a day's answer out of the records of 10 and of 100 days.
func BenchmarkHistory(b *testing.B) {
	measure := func(days int) (took time.Duration, held uint64) {
		var text strings.Builder
		for hour := 0.0; hour < float64(24*days); hour++ {
			for i := range 100 {
				text.WriteString(run("a", fmt.Sprint("job-", i), record.Stopped, hour, hour+0.5, ""))
			}
			text.WriteString(strings.Join(beats("a", hour, hour+1), ""))
		}
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		began, r := time.Now(), history.NewReader(at(48), at(72), "")
		r.Read("file", strings.NewReader(text.String()))
		took = time.Since(began)
		runtime.GC()
		runtime.ReadMemStats(&after)
		runtime.KeepAlive(r)
		runtime.KeepAlive(text.String())
		return took, after.HeapAlloc - before.HeapAlloc
	}
	measure(10)
	took, held := measure(10)
	tookMore, heldMore := measure(100)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(tookMore)/float64(took), "time-at-tenfold")
	b.ReportMetric(float64(heldMore)/float64(held), "memory-at-tenfold")
}

func TestARunStandsAsItDidInThePeriod(t *testing.T) {
	text := strings.Join(beats("a", -2, 26), "")
	for hour, signer := range map[float64]string{-4: "earlier", -1: "at the start", 5: "within", 25: "later"} {
		text += run("a", "shop", record.Running, -900, hour, signer)
	}
	if got, want := answer(strings.NewReader(text)), "shop 0-24 running [at the start, within]; "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
