package record

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"golang.org/x/time/rate"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// Recorder turns each event into a line and into metrics. No method but Close
// waits for the sink.
type Recorder struct {
	*Metrics
	journal    *journal
	hasDropped atomic.Bool
	// MayLackSets is set when any line is dropped, for whoever records rule sets again.
	MayLackSets atomic.Bool
}

// New starts writing to sink.
func New(sink io.Writer, log *slog.Logger) *Recorder {
	r := &Recorder{Metrics: newMetrics()}
	complaints := rate.Sometimes{Interval: time.Minute}
	r.journal = newJournal(sink, func(lines int, cause error) {
		r.dropped.Add(float64(lines))
		r.hasDropped.CompareAndSwap(false, lines > 0)
		r.MayLackSets.CompareAndSwap(false, lines > 0)
		// A full buffer is only counted: the log may be stuck behind the same pipe.
		if cause != nil {
			complaints.Do(func() { log.Error("records are being dropped", "error", cause) })
		}
	})
	return r
}

// Policy records a revision. Call it before any decision can cite that.
func (r *Recorder) Policy(p *policy.Policy, since time.Time) {
	r.journal.add(encode(new(bytes.Buffer), &Policy{Kind: KindPolicy, Time: since.UTC(), Revision: p.Revision, Policy: &p.File}), policies)
	r.revision.Store(&p.Revision)
}

// RuleSet records a team's. Call it before any decision can cite that.
func (r *Recorder) RuleSet(s *policy.RuleSet, since time.Time) {
	line := &RuleSet{Kind: KindRuleSet, Time: since.UTC(), Revision: s.Revision, Namespace: s.Namespace, Name: s.Name, Spec: s.Spec}
	r.journal.add(encode(new(bytes.Buffer), line), tenantOfNamespace(s.Namespace))
}

// Write records an answer, in which it cuts any overlong reference short. The line is cut down to MaxDecision.
func (r *Recorder) Write(d *Decision) {
	for i := range d.Images {
		if written := &d.Images[i].Image; len(*written) > image.MaxLength {
			*written = (*written)[:image.MaxLength] + ellipsis
		}
	}
	line, _ := lines.Get().(*bytes.Buffer)
	text := encode(line, d)
	if len(text) >= MaxDecision {
		text = encode(line, cutDown(*d))
	}
	r.journal.add(text, tenantOf(d))
	if line.Cap() < maxPooled {
		lines.Put(line)
	}
}

// Close writes what is buffered, and fails if it cannot.
func (r *Recorder) Close(ctx context.Context) error { return r.journal.close(ctx) }

const maxPooled = 64 << 10

var (
	lines = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	// Some readers take these for line ends. The library's option for them costs a second pass.
	separators = strings.NewReplacer("\u2028", `\u2028`, "\u2029", `\u2029`)
)

func encode[T Policy | RuleSet | Run | Heartbeat | Decision | verdict.Image | verdict.Finding | verdict.Waiver | ~string](line *bytes.Buffer, record *T) []byte {
	line.Reset()
	if json.MarshalWriteOf(line, record) != nil { // a query need not be UTF-8; allowing that costs a second pass
		line.Reset()
		_ = json.MarshalWriteOf(line, record, jsontext.AllowInvalidUTF8(true))
	}
	if bytes.IndexByte(line.Bytes(), "\u2028"[0]) >= 0 {
		return []byte(separators.Replace(line.String()))
	}
	return line.Bytes()
}
