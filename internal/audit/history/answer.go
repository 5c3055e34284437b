package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/verdict"
)

// History is the answer for a period. Its JSON names are public.
type History struct {
	Span
	Namespace string `json:"namespace,omitzero"`
	// Runs are in the order of workload, image and time, and Gaps in that of time.
	Runs []Run `json:"runs"`
	Gaps []Gap `json:"gaps"`
	// Exempt are the namespaces that were not watched.
	Exempt []string `json:"exempt"`
	// Notes say what was wrong with the files.
	Notes []string `json:"notes"`
}

// Run is a stretch for which a workload has run a digest, as far as that lies in the period.
type Run struct {
	verdict.Workload
	Image  string        `json:"image"`
	Digest digest.Digest `json:"digest,omitzero"`
	Span
	// End says what To is.
	End End `json:"end"`
	record.Standing
}

// End says how a Run ends.
type End string

// The ends.
const (
	// Stopped: a record says so.
	Stopped End = "stopped"
	// Running: it goes on past the period.
	Running End = "running"
	// LastSeen: the records end there.
	LastSeen End = "last-seen"
)

// Gap is a time for which the answer, or pinner, falls short.
type Gap struct {
	Span
	Fault record.Fault `json:"fault"`
}

// Meaning says what the gap means for a reader.
func (g Gap) Meaning() string {
	switch g.Fault {
	case record.NotWatching:
		return "pinner was not watching, or its records are missing: what ran is not known"
	case record.NotInForce:
		return "pinner was not in force: pods could start without being judged"
	case record.NotEnforcing:
		return "pinner only warned: the policy's top-level actions lacked Deny"
	case record.RecordsLost:
		return "pinner dropped records: a run may be missing, or seem longer than it was"
	}
	return string(g.Fault)
}

// Answer needs all the files to have been read. If the period ends about now, it is cut to the last heartbeat, since the next is not yet due.
func (r *Reader) Answer(now time.Time) *History {
	h := &History{Span: Span{r.from.UTC(), r.to.UTC()}, Namespace: r.namespace, Exempt: r.exempt, Notes: r.notes}
	for _, hole := range r.watched.holes(h.Span) {
		if isPending := hole.To.Equal(h.To) && len(r.watched) > 0 && now.Sub(hole.From) < 2*record.HeartbeatEvery; !isPending {
			h.Gaps = append(h.Gaps, Gap{hole, record.NotWatching})
		}
	}
	for fault, all := range r.faults {
		for _, span := range *all {
			h.Gaps = append(h.Gaps, Gap{span, fault})
		}
	}
	slices.SortFunc(h.Gaps, func(a, b Gap) int { return cmp.Or(a.From.Compare(b.From), cmp.Compare(a.Fault, b.Fault)) })

	var runs []Run
	for _, one := range r.runs {
		run := Run{one.Workload, one.Image, one.Digest, Span{one.Since, one.Time}, Stopped, one.Standing}
		if one.Event != record.Stopped {
			run.To, run.End = Span{To: later(one.Time, r.lastBeats[one.Term])}.within(one.Since, one.Time.Add(lifeOfRun)).To, LastSeen
		}
		runs = append(runs, run)
	}
	for _, run := range joinTerms(runs) {
		if run.To.After(r.to) || run.End == LastSeen && (!run.To.Before(r.to) || now.Sub(run.To) < 2*record.HeartbeatEvery) {
			run.End = Running
		}
		if !run.To.Before(r.from) {
			run.Span = run.within(r.from, r.to)
			h.Runs = append(h.Runs, run)
		}
	}
	return h
}

// handover is the longest change of leader across which a run counts as one. Its gap is listed anyway.
const handover = 3 * record.HeartbeatEvery

// joinTerms makes one run of those that the next leader has found still going.
func joinTerms(runs []Run) (joined []Run) {
	compareRows := func(a, b Run) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Image, b.Image))
	}
	slices.SortFunc(runs, func(a, b Run) int {
		return cmp.Or(compareRows(a, b), cmp.Compare(a.Digest, b.Digest), a.From.Compare(b.From))
	})
	for _, run := range runs {
		if n := len(joined) - 1; n >= 0 && compareRows(joined[n], run) == 0 && joined[n].Digest == run.Digest && joined[n].End == LastSeen && run.From.Sub(joined[n].To) < handover {
			joined[n].To, joined[n].End, joined[n].Standing = later(joined[n].To, run.To), run.End, join(joined[n].Standing, run.Standing)
		} else {
			joined = append(joined, run)
		}
	}
	slices.SortStableFunc(joined, func(a, b Run) int { return cmp.Or(compareRows(a, b), a.From.Compare(b.From)) })
	return joined
}

// Remarks are its waivers and violations, in words.
func (r *Run) Remarks() string {
	var all []string
	for _, waiver := range r.Waivers {
		all = append(all, "waived by "+waiver)
	}
	for _, reason := range r.Violations {
		all = append(all, string(reason))
	}
	return strings.Join(all, ", ")
}
