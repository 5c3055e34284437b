package watch

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

const (
	lookTimeout = time.Minute
	// The pause after a failure doubles from a second up to one of these.
	urgentRetry, usualRetry = 5 * time.Second, 5 * time.Minute
	// stuckMaxAge is how old an answer may be when a pod cannot pull.
	stuckMaxAge = time.Second
)

// look is the work on one workload.
type look struct {
	*term
	*memory
	*inventory.Workload
	namespace *inventory.Namespace
	pol       *timedPolicy
	period    time.Duration
	// nextVersion and nextRules go into the memory.
	nextVersion uint64
	nextRules   time.Time

	policyRules *policy.Rules
	findings    []verdict.Finding
	// longestRetry is 0 unless something has failed.
	longestRetry time.Duration
	// again is when the workload needs a look although nothing has failed, or zero.
	again time.Time
	// said are the Events that steps have raised, besides those of the findings.
	said []func(addNotice)
}

// say raises an Event, unless one with the same reason and id is there.
func (l *look) say(reason event.Reason, id, format string, args ...any) {
	l.said = append(l.said, func(add addNotice) { add(reason, id, fmt.Sprintf(format, args...)) })
}

// lookAgainAt passes over the zero time.
func (l *look) lookAgainAt(at time.Time) {
	if l.again.IsZero() || !at.IsZero() && at.Before(l.again) {
		l.again = at
	}
}

func (l *look) run(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	defer func() { // one tenant's object must not take each leader down in turn, and admission with it
		if cause := recover(); cause != nil {
			l.Log.Error("panic", "workload", l.String(), "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			l.version, l.rules, l.due, l.retry = l.nextVersion, l.nextRules, time.Now().Add(l.period), time.Time{}
		}
	}()
	subject := l.Core.Lookups.Anonymous(l.pol.For(l.namespace.Name))
	l.failed("read the namespace's labels", l.Core.Judge.SettleRules(ctx, &subject), usualRetry)
	l.policyRules = subject.Rules

	isDue, haveRulesChanged := !time.Now().Before(l.due), !l.rules.Equal(l.nextRules)
	l.isOnline = l.isOnline || isDue || haveRulesChanged && l.version != 0 || l.hasStuckPod()
	hasChanged := haveRulesChanged || l.version != l.nextVersion
	if hasChanged {
		l.isPrepared, l.failures = false, 0
	}
	l.version, l.rules = l.nextVersion, l.nextRules

	if !l.isPrepared {
		l.adopt(ctx)
	}
	if !l.isPrepared || isDue {
		l.gatherEvidence(ctx)
		l.annotatePins(ctx)
	}
	l.isPrepared = l.longestRetry == 0
	l.recordRuns(ctx, hasChanged || isDue)
	l.reviseHastyPins(ctx)
	l.noteSightings(ctx)
	l.scan(ctx)
	l.replaceGonePins(ctx)
	l.replacePods(ctx)
	l.follow(ctx)
	l.writeNotices(ctx)

	if isDue { // from the end, so that every answer is older than the period by then
		l.due = time.Now().Add(l.period)
	}
	if l.longestRetry == 0 {
		l.retry, l.failures = l.again, 0
		return
	}
	l.lookAgainAt(time.Now().Add(min(time.Second<<min(l.failures, 10), l.longestRetry)))
	l.retry, l.failures = l.again, l.failures+1
}

// failed has the look repeated if there is an error, and reports whether there is.
func (l *look) failed(action string, err error, longestRetry time.Duration) bool {
	if err != nil && l.failures == 0 {
		l.Log.Warn("cannot "+action+"; trying again", "workload", l.String(), "error", err)
	}
	if err != nil {
		l.tryAgain(longestRetry)
	}
	return err != nil
}

func (l *look) tryAgain(longest time.Duration) {
	if l.longestRetry == 0 || longest < l.longestRetry {
		l.longestRetry = longest
	}
}

func (l *look) asksRegistries() bool { return l.pol.Watch.Period() > 0 }

// maxAge is how old a tag's answer may be. One from before the workload got its digest, perhaps
// from another replica, would make the tag seem to have moved back.
func (l *look) maxAge() time.Duration {
	age := l.period
	after := func(chosen time.Time) { age = min(age, max(time.Since(chosen)-time.Second, 0)) } // these times are cut to the second
	for _, r := range l.Revisions {
		for _, p := range r.Pins {
			after(p.ResolvedAt())
		}
	}
	for _, g := range l.Pods {
		if g.Revision == nil {
			after(g.Newest)
		}
	}
	return age
}

// hasStuckPod reports whether a pod cannot pull a digest.
func (l *look) hasStuckPod() bool {
	for _, g := range l.Pods {
		for i, img := range g.Images {
			if g.Statuses[i].IsStuck && !g.IsDeleting && strings.Contains(img.Written, "@") {
				return true
			}
		}
	}
	return false
}

func (l *look) subject(t *inventory.Template) source.Subject {
	subject := l.Core.Lookups.Workload(l.policyRules, t.Logins, t.Images)
	subject.Tenant = tenant
	return subject
}

func (l *look) noteLookups(unanswered []verdict.Finding) {
	failures := map[string]string{}
	for t := range l.AllTemplates() {
		for _, img := range t.Images {
			if read := l.policyRules.Read(img.Written, true, l.Core.Judge.Now()); read.Malformed == nil && l.policyRules.CheckRegistry(read.Ref) == nil {
				failures[read.Ref.Host()] = ""
			}
		}
	}
	for _, gap := range unanswered {
		if read := l.policyRules.Read(gap.Image, true, l.Core.Judge.Now()); read.Malformed == nil {
			failures[read.Ref.Host()] = gap.Message
		}
	}
	l.lookups = nil
	for host, failure := range failures {
		l.lookups = append(l.lookups, unique.Make(lookup{host, failure}))
	}
}

// scan keeps the kinds of finding that it cannot check, so that an outage resolves no alert.
func (l *look) scan(ctx context.Context) {
	how := audit.Look{Offline: !l.isOnline || !l.asksRegistries(), MaxAge: l.maxAge(), IsSparing: true, History: l.history, Tenant: tenant}
	if l.hasStuckPod() {
		how.MaxAge, how.IsSparing = stuckMaxAge, false
	}
	var unanswered []verdict.Finding
	l.findings, unanswered = (&audit.Scanner{Core: l.Core, Policy: l.pol.Policy}).ScanWorkload(ctx, l.namespace, l.Workload, how)
	if !how.Offline {
		l.noteLookups(unanswered)
	}
	switch {
	case how.IsSparing:
	case slices.ContainsFunc(unanswered, func(f verdict.Finding) bool { return f.Reason.IsLookupFailure() }):
		l.tryAgain(3 * urgentRetry)
	case unanswered != nil: // a wrong login must not get its account locked
		l.tryAgain(usualRetry)
	}
	if l.gone = nil; l.Lock != nil && !how.Offline && unanswered == nil {
		l.gone = []digest.Digest{}
		for _, f := range l.findings {
			l.gone = append(l.gone, f.Digest)
		}
	}
	var kinds []verdict.Kind
	for _, kind := range verdict.Kinds() {
		isFound := slices.ContainsFunc(l.findings, func(f verdict.Finding) bool { return f.Kind == kind })
		if isFound || unanswered != nil && kind != verdict.Unpinned && kind != verdict.OffLock && slices.Contains(l.kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	l.kinds = kinds
}
