package watch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

// longestWait is how long a change may wait for its visit. Past that, a short Job could come and go unseen.
const longestWait = 30 * time.Second

// running is an image that a workload's pods have started. It has no digest if none is known.
type running struct {
	image  string
	digest digest.Digest
}

// run is the last record of something that is running.
type run struct {
	running     running
	since, told time.Time
	standing    *record.Standing
}

// recordRuns writes what the workload has started and stopped running, and now and then what goes on.
func (l *look) recordRuns(ctx context.Context, hasChanged bool) {
	before, present := map[running]*run{}, map[running]bool{}
	for _, last := range l.runs {
		before[last.running] = last
	}
	var runs []*run
	for _, g := range l.Pods {
		for i, img := range g.Images {
			for _, ref := range startedAs(g, i) {
				tag, _ := workload.WithNotedTag(ref, g.Tags[img.Key()]).Tagged()
				one := running{cmp.Or(ref.Name(), output.Shorten(img.Written, image.MaxLength)), ref.Digest()}
				if tag.Tag() != "" {
					one.image = tag.String()
				}
				if !present[one] {
					present[one] = true
					runs = append(runs, l.recordRun(one, before[one], hasChanged, func() *record.Standing { return l.standingOf(ctx, g, ref) }))
					delete(before, one)
				}
			}
		}
	}
	l.runs = runs
	l.stopRuns(l.Workload.Workload, maps.Values(before))
}

// startedAs has the image at an index with each digest that its pods have started.
func startedAs(g *inventory.PodGroup, i int) (refs []image.Ref) {
	ref, _ := image.Parse(g.Images[i].Written)
	switch status := g.Statuses[i]; {
	case g.HasFailed || status.Started == 0:
		return nil
	case ref.IsPinned() || status.Reports == nil:
		return []image.Ref{ref}
	default:
		for _, r := range status.Reports {
			refs = append(refs, ref.Pin(r.Digest))
		}
		return refs
	}
}

// recordRun gets the last record, or nil, and returns what is the last afterwards.
func (l *look) recordRun(one running, last *run, hasChanged bool, judge func() *record.Standing) *run {
	now := time.Now().UTC()
	switch {
	case last == nil && l.hasBeaten.Load():
		last = l.write(l.Workload.Workload, record.Started, &run{one, now, now, judge()})
	case last == nil:
		last = l.write(l.Workload.Workload, record.Running, &run{one, l.began, now, judge()})
	case hasChanged || now.Sub(last.told) >= record.RestateEvery:
		if standing := judge(); now.Sub(last.told) >= record.RestateEvery || !reflect.DeepEqual(last.standing, standing) {
			last = l.write(l.Workload.Workload, record.Running, &run{last.running, last.since, now, standing})
		}
	}
	l.lookAgainAt(last.told.Add(record.RestateEvery))
	return last
}

func (t *term) stopRuns(w verdict.Workload, runs iter.Seq[*run]) {
	for last := range runs {
		last.told = time.Now().UTC()
		t.write(w, record.Stopped, last)
	}
}

func (t *term) write(w verdict.Workload, event record.RunEvent, r *run) *run {
	t.Recorder.Run(&record.Run{Time: r.told, Term: t.id, Event: event, Since: r.since, Workload: w, Image: r.running.image, Digest: r.running.digest, Standing: *r.standing})
	return r
}

// plainStanding is shared by the images that are neither signed, waived nor refused.
var plainStanding record.Standing

// standingOf asks the judge. It looks nothing up for an image with no digest.
func (l *look) standingOf(ctx context.Context, g *inventory.PodGroup, ref image.Ref) *record.Standing {
	s := new(record.Standing)
	question := judge.Request{Subject: l.subject(&g.Template), Form: judge.FinalPod, Images: []workload.Image{{Written: ref.String()}}}
	if g.Revision != nil {
		question.Subject.Predict(g.Revision)
	}
	// Only signatures are worth a lookup, and their evidence has just been gathered.
	question.Subject.Offline, question.Subject.Freshness.MaxAge = !ref.IsPinned() || !l.policyRules.MustVerify(ref), l.period
	ruling := &l.Core.Judge.Decide(ctx, &question).Rulings[0]
	for _, waiver := range ruling.Waivers {
		s.Waivers = append(s.Waivers, fmt.Sprintf("%s: %s", waiver.Exception, waiver.Rule))
	}
	if ruling.Exception != nil {
		s.Waivers = append(s.Waivers, ruling.Exception.Name)
	}
	if l.policyRules.BreaksGlass(g.BreakGlass) {
		s.Waivers = append(s.Waivers, string(verdict.BreakGlass))
	}
	for _, f := range ruling.Findings {
		if !f.Reason.IsLookupFailure() && !f.Advisory && !slices.Contains(s.Violations, f.Reason) {
			s.Violations = append(s.Violations, f.Reason)
		}
	}
	if s.Signer = ruling.Signer(); reflect.DeepEqual(s, &plainStanding) {
		return &plainStanding
	}
	return s
}

// beat writes a heartbeat at each change of the faults, each HeartbeatEvery, and when ctx ends. The
// first waits until every workload has been looked at.
func (t *term) beat(ctx context.Context) {
	last := record.Heartbeat{Term: t.id, Since: t.began, Exempt: t.Exempt}
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-tick:
		}
		if !t.hasBeaten.Load() && !t.hasSwept() {
			continue
		}
		now, faults := time.Now().UTC(), t.faults(last.Since)
		isFirst := !t.hasBeaten.Swap(true)
		if isFirst || ctx.Err() != nil || !slices.Equal(faults, last.Faults) || now.Sub(last.Since) >= record.HeartbeatEvery {
			beat := last
			if beat.Time, beat.PolicyRevision = now, t.policy.Load().Revision; isFirst {
				beat.Faults = faults
			}
			t.Recorder.Heartbeat(&beat)
			last.Since, last.Faults = now, faults
		}
	}
}

func (t *term) faults(since time.Time) (faults []record.Fault) {
	isBlind := t.inventory.State(inventory.Pods).Err != nil
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.spaces {
		isBlind = isBlind || !s.wokenAt.IsZero() && time.Since(s.wokenAt) > longestWait
	}
	if isBlind {
		faults = append(faults, record.NotWatching)
	}
	if slices.Contains(slices.Collect(maps.Values(t.status.IsMissing)), true) || t.status.LastUnjudged.After(since.Add(-5*time.Second)) {
		faults = append(faults, record.NotInForce)
	}
	if !t.policy.Load().Actions.Has(policy.Deny) {
		faults = append(faults, record.NotEnforcing)
	}
	return faults
}
