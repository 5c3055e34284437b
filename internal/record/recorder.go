package record

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/policy"
)

// Recorder turns each event into a line and into metrics. No method but Close
// waits for the sink.
type Recorder struct {
	*Metrics
	journal *journal
}

// New starts writing to sink.
func New(sink io.Writer, log *slog.Logger) *Recorder {
	r := &Recorder{Metrics: newMetrics()}
	complaints := rate.Sometimes{Interval: time.Minute}
	r.journal = newJournal(sink, func(lines int, cause error) {
		r.dropped.Add(float64(lines))
		// A full buffer is only counted: the log may be stuck behind the same pipe.
		if cause != nil {
			complaints.Do(func() { log.Error("records are being dropped", "error", cause) })
		}
	})
	return r
}

// Policy records a revision. Call it before any decision can cite that.
func (r *Recorder) Policy(p *policy.Policy, since time.Time) {
	r.journal.add(encode(&Policy{Kind: KindPolicy, Time: since.UTC(), Revision: p.Revision, Policy: &p.File}), true)
	r.revision.Store(&p.Revision)
}

// Decision records an answer.
func (r *Recorder) Decision(d *Decision, took time.Duration) {
	r.journal.add(encode(d), false)
	r.observe(d, took)
}

// Close writes what is buffered, and fails if it cannot.
func (r *Recorder) Close(ctx context.Context) error { return r.journal.close(ctx) }

// encode also escapes U+2028 and U+2029, which some readers take for line ends.
func encode[T Policy | Decision](record *T) []byte {
	line, _ := json.MarshalOf(record, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true)) // both types always marshal
	return line
}
