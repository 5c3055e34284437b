// Package history says what ran where and when, from the leader's records.
//
// Each record covers a stretch of time by itself. So they may come in any order, or twice, and only those
// that can touch the period are kept.
package history

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// lifeOfRun is how long a run can go on after its last record, before the next would have been written.
	lifeOfRun = record.RestateEvery + 30*time.Minute
	// maxLine is far above a run's. A policy's record may be longer.
	maxLine = 64 << 10
)

// Reader takes in records for one period.
type Reader struct {
	from, to time.Time
	// namespace is empty for all.
	namespace string
	runs      map[runKey]*heldRun
	// lastBeats has each term's latest heartbeat near the period.
	lastBeats map[record.Term]time.Time
	watched   spans
	faults    map[record.Fault]*spans
	exempt    []string
	notes     []string
}

// heldRun is what the records of one run add up to.
type heldRun struct {
	record.Run
	// before is the last record up to the period's start, and after the first past its end. Each may be nil.
	before, after *record.Run
	// within has those between, if there are any.
	within *record.Standing
}

// standing goes by a record from after the period only if there is no other.
func (h *heldRun) standing() record.Standing {
	switch {
	case h.before == nil && h.within == nil:
		return h.after.Standing
	case h.before == nil:
		return *h.within
	}
	return join(h.before.Standing, *cmp.Or(h.within, new(record.Standing)))
}

type runKey struct {
	workload verdict.Workload
	image    string
	digest   digest.Digest
	term     record.Term
	since    int64
}

// NewReader keeps the workloads of one namespace, or of all.
func NewReader(from, to time.Time, namespace string) *Reader {
	return &Reader{from: from, to: to, namespace: namespace, runs: map[runKey]*heldRun{}, lastBeats: map[record.Term]time.Time{}, faults: map[record.Fault]*spans{}}
}

// Read takes the lines of one file. What is damaged or cut short becomes a note of the answer.
func (r *Reader) Read(name string, file io.Reader) {
	lines, damaged, count := bufio.NewReaderSize(file, maxLine), 0, 0
	for isInLongLine := false; ; {
		line, err := lines.ReadSlice('\n')
		isLong := errors.Is(err, bufio.ErrBufferFull)
		if !isLong && !isInLongLine && (bytes.Contains(line, []byte(`"run"`)) || bytes.Contains(line, []byte(`"heartbeat"`))) {
			if count++; !r.take(line[max(bytes.IndexByte(line, '{'), 0):]) { // a log collector puts words of its own first
				damaged++
			}
		}
		if isInLongLine = isLong; err != nil && !isLong {
			if !errors.Is(err, io.EOF) {
				r.NoteCutShort(name, err)
			}
			break
		}
	}
	if damaged > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s has %s", name, output.Count(damaged, "damaged record")))
	} else if count == 0 {
		r.notes = append(r.notes, name+" has no record of a leader")
	}
}

// NoteCutShort says that a file cannot be read to its end.
func (r *Reader) NoteCutShort(name string, cause error) {
	r.notes = append(r.notes, fmt.Sprintf("%s could not be read to its end: %v", name, cause))
}

func (r *Reader) take(line []byte) bool {
	var one struct {
		record.Run
		Faults []record.Fault `json:"faults"`
		Exempt []string       `json:"exempt"`
	}
	if json.Unmarshal(line, &one) != nil {
		return false
	}
	isNear := one.Since.Before(r.to.Add(lifeOfRun)) && one.Time.After(r.from.Add(-lifeOfRun))
	switch {
	case one.Kind != record.KindRun && one.Kind != record.KindHeartbeat:
	case one.Since.IsZero() || one.Time.Before(one.Since):
		return false
	case !isNear:
	case one.Kind == record.KindHeartbeat:
		r.takeHeartbeat(&record.Heartbeat{Time: one.Time, Term: one.Term, Since: one.Since, Faults: one.Faults, Exempt: one.Exempt})
	case one.Since.Before(r.to) && (r.namespace == "" || one.Workload.Namespace == r.namespace):
		r.takeRun(&one.Run)
	}
	return true
}

func (r *Reader) takeHeartbeat(beat *record.Heartbeat) {
	if beat.Time.After(r.lastBeats[beat.Term]) {
		r.lastBeats[beat.Term] = beat.Time
	}
	span := Span{beat.Since, beat.Time}.within(r.from, r.to)
	if span.isEmpty() {
		return
	}
	r.exempt = union(r.exempt, beat.Exempt)
	if slices.Contains(beat.Faults, record.NotWatching) {
		return
	}
	r.watched.add(span)
	for _, fault := range beat.Faults {
		r.faults[fault] = cmp.Or(r.faults[fault], new(spans))
		r.faults[fault].add(span)
	}
}

func (r *Reader) takeRun(run *record.Run) {
	key := runKey{run.Workload, run.Image, run.Digest, run.Term, run.Since.UnixNano()}
	held := r.runs[key]
	if held == nil {
		held = &heldRun{Run: *run}
		r.runs[key] = held
	}
	if run.Time.After(held.Time) || run.Event == record.Stopped {
		held.Time, held.Event = run.Time, run.Event
	}
	switch {
	case !run.Time.After(r.from):
		if held.before == nil || run.Time.After(held.before.Time) {
			held.before = run
		}
	case run.Time.Before(r.to):
		held.within = new(join(*cmp.Or(held.within, new(record.Standing)), run.Standing))
	case held.after == nil || run.Time.Before(held.after.Time):
		held.after = run
	}
	held.Standing = held.standing()
}

func join(a, b record.Standing) record.Standing {
	signers := slices.DeleteFunc(union(strings.Split(a.Signer, ", "), strings.Split(b.Signer, ", ")), func(name string) bool { return name == "" })
	return record.Standing{Signer: strings.Join(signers, ", "), Waivers: union(a.Waivers, b.Waivers), Violations: union(a.Violations, b.Violations)}
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
