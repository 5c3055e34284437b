package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/rollout"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// followPause spaces the looks at a rollout, and at a workload that waits for a slot.
	followPause = 2 * time.Second
	// followSpan is how long after a refresh a workload's trouble is still put down to it.
	followSpan = 24 * time.Hour
	// slotPatience is how long a workload waits in silence for the rollouts of others.
	slotPatience = time.Hour
)

// following is what the leader remembers of its last refresh of a workload. A new leader finds it in the template.
type following struct {
	refresh  *workload.Refresh
	progress rollout.Progress
	isOver   bool
	// failure says why its rollout has failed, or is empty.
	failure string
	// rolledBack is the serial of the last revision whose rollback has been stored.
	rolledBack int
	// waitsSince is when it first found no slot free, or zero.
	waitsSince time.Time
}

// follow sees the workload's last refresh to its end, and starts the next if one is due.
func (l *look) follow(ctx context.Context) {
	l.isStopped = false
	if len(l.pol.Follow) == 0 || l.Next == nil || !rollout.CanRoll(l.Workload.Workload) {
		l.slots.free(l.Workload.Workload)
		return
	}
	if l.following == nil {
		l.following = new(following)
	}
	if l.stopRollbacks(ctx) && l.track(ctx) {
		if !slices.ContainsFunc(l.kinds, func(k verdict.Kind) bool { return k == verdict.Moved || k == verdict.OffLock }) || !l.roll(ctx) {
			l.slots.free(l.Workload.Workload)
		}
	}
}

// followed are the images of a refresh that the leader can have moved. Anyone may write such an annotation.
func (l *look) followed(r *workload.Refresh) []image.Ref {
	return slices.DeleteFunc(r.MovedImages(), func(pinned image.Ref) bool {
		tag, _ := pinned.Tagged()
		rule := l.policyRules.Following(tag, time.Now()).Rule
		return !r.IsFollow || rule == nil || rule.IsAdvisory() || l.policyRules.CheckRegistry(tag) != nil || l.templateWith(tag) == nil
	})
}

func (l *look) templateWith(tag image.Ref) *inventory.Template {
	for used, t := range l.tagsInUse() {
		if used == tag {
			return t
		}
	}
	return nil
}

// stop leaves out a digest that the registry does not show the workload, so that no tenant can stop another's private build.
func (l *look) stop(ctx context.Context, cause rollout.Cause, r *workload.Refresh, images []image.Ref) bool {
	var shown []image.Ref
	for _, pinned := range images {
		tag, _ := pinned.Tagged()
		subject := l.subject(l.templateWith(tag))
		subject.Freshness = resolve.Freshness{MaxAge: followSpan, OrStale: true}
		if problem := l.Core.Lookups.Resolver.Resolve(ctx, subject.Query(pinned.WithoutTag())).Problem; problem == nil {
			shown = append(shown, pinned)
		} else if problem.Reason.IsLookupFailure() {
			l.tryAgain(urgentRetry)
			return false
		}
	}
	return !l.failed("store that a digest is stopped", rollout.Stop(ctx, l.cluster, l.Options.Namespace, l.Workload.Workload, cause, r.At, shown), urgentRetry)
}

// stopRollbacks stops the digests of a refresh that a person has rolled back. It reports false if it could not.
func (l *look) stopRollbacks(ctx context.Context) bool {
	for _, r := range l.Revisions {
		images := slices.DeleteFunc(l.followed(r.Refresh), func(pinned image.Ref) bool { return !l.WasRolledBackFrom(pinned) })
		if len(images) > 0 && r.Serial > l.following.rolledBack {
			if !l.stop(ctx, rollout.RolledBack, r.Refresh, images) {
				return false
			}
			l.following.rolledBack = r.Serial
		}
	}
	return true
}

// track reports false until the rollout of the last refresh has ended well, or a person has stepped in.
func (l *look) track(ctx context.Context) bool {
	f := l.following
	if r := l.Next.Refresh; r != nil && (f.refresh == nil || r.UID != f.refresh.UID || r.Serial > f.refresh.Serial) {
		*f = following{refresh: r, rolledBack: f.rolledBack}
	}
	images := l.followed(f.refresh)
	if len(images) == 0 {
		return true
	}
	if f.refresh.Serial < l.LastSerial() || f.failure == "" && time.Since(f.refresh.At).Abs() > followSpan {
		f.isOver, f.failure = true, ""
	}
	if time.Since(f.refresh.At) < eventLife {
		l.say(event.Refreshed, fmt.Sprint(f.refresh.Serial), "follow has started revision %d, with %s", f.refresh.Serial, strings.Join(f.refresh.Moved, " and "))
	}
	if f.isOver {
		return true
	}
	if f.failure == "" {
		l.slots.hold(l.Workload.Workload, images)
	}
	state, err := rollout.Read(ctx, l.cluster, l.Workload.Workload)
	if l.failed("read a rollout", err, urgentRetry) {
		return false
	}
	switch failure := state.FailureAfter(f.progress.Idle(state, time.Now()), rollout.Patience); {
	case !f.refresh.Is(state.Refresh):
		// The slots stay taken until the snapshot has the revision that came next, and so shows a rollback.
		f.isOver, f.failure = f.progress.Idle(state, time.Now()) > time.Minute, ""
	case state.IsDone:
		if f.isOver, f.failure = true, ""; state.Wanted > 0 {
			l.slots.prove(images)
		}
	case state.IsPaused:
		if state.Hindrance != "" { // a canary that pauses between its steps is still on trial
			l.slots.free(l.Workload.Workload)
		}
		f.progress = rollout.Progress{}
		l.lookAgainAt(time.Now().Add(15 * followPause))
		return false
	case failure != "":
		if f.failure == "" && !l.stop(ctx, rollout.Failed, f.refresh, images) {
			return false
		}
		f.failure, l.isStopped = failure, true
		l.say(event.RefreshFailed, fmt.Sprint(f.refresh.Serial), "the rollout of %s has failed, so follow takes it nowhere else: %s%s", strings.Join(f.refresh.Moved, " and "), failure, l.wayBack())
		l.slots.free(l.Workload.Workload)
		l.lookAgainAt(time.Now().Add(15 * followPause))
		return false
	}
	if !f.isOver {
		l.lookAgainAt(time.Now().Add(followPause))
	}
	return f.isOver
}

func (l *look) wayBack() string {
	if previous := l.Previous(); previous != nil {
		return "; to go back, run: " + rollout.UndoCommand(l.Workload.Workload, previous.Serial)
	}
	return ""
}

// roll reports whether it has started a refresh. If not, the caller frees the workload's slots.
func (l *look) roll(ctx context.Context) bool {
	now := time.Now()
	var advisory *policy.ScopedRule
	isWanted := func(tag image.Ref) bool {
		f := l.policyRules.Following(tag, now)
		switch {
		case f.Rule == nil:
			return false
		case f.Opens.After(now):
			l.lookAgainAt(f.Opens)
			return false
		case f.Rule.IsAdvisory():
			advisory = f.Rule
			return false
		}
		return true
	}
	wantsAny := false
	for tag := range l.tagsInUse() {
		wantsAny = isWanted(tag) || wantsAny
	}
	if !wantsAny {
		if advisory != nil {
			l.leave("the rule %s would roll it, if it had Deny among its actions, or no actions", advisory.Name)
		}
		return false
	}
	scanner, how := &audit.Scanner{Core: l.Core, Policy: l.pol.Policy}, audit.Look{MaxAge: l.maxAge(), IsSparing: true, Tenant: tenant}
	plan := scanner.PlanWorkload(ctx, l.namespace, l.Workload, how, isWanted)
	if !l.mayRoll(ctx, plan) {
		return false
	}
	how.MaxAge = 0 // since the last look, the tag may have been taken back or the digest collected
	if fresh := scanner.PlanWorkload(ctx, l.namespace, l.Workload, how, isWanted); fresh.Result != audit.RefreshPlanned || !slices.Equal(fresh.Changes, plan.Changes) {
		l.tryAgain(usualRetry)
		return false
	}
	started, err := plan.Start(ctx, l.cluster, true)
	if errors.Is(err, rollout.ErrChanged) {
		l.tryAgain(usualRetry)
		return false
	} else if l.failed("start a refresh", err, usualRetry) {
		l.leave("its template could not be changed: %v", err)
		return false
	}
	l.Log.Info("started a refresh", "workload", l.String(), "images", started.Moved)
	*l.following = following{refresh: started, rolledBack: l.following.rolledBack}
	l.lookAgainAt(time.Now().Add(followPause))
	return true
}

// mayRoll takes the plan's slots, and says why not if it does not.
func (l *look) mayRoll(ctx context.Context, plan *audit.Refresh) bool {
	switch l.lookAgainAt(plan.Due); {
	case plan.Result == audit.RefreshCurrent, plan.Result == audit.RefreshHeld:
		return false
	case plan.Result == audit.RefreshUnchecked, l.namespace.Unread != nil, l.namespace.Locks.AreInDoubt():
		l.tryAgain(usualRetry)
		return false
	case plan.Result != audit.RefreshPlanned:
		return l.leave("%s", plan.Message)
	case l.Options.Namespace == "":
		return l.leave("pinner has no --namespace, in which to note a rollout that fails")
	case !l.hasSwept() || !l.slots.take(plan.Workload, plan.Images()): // until then, a new leader does not know what is rolling
		if l.following.waitsSince = cmp.Or(l.following.waitsSince, time.Now()); time.Since(l.following.waitsSince) > slotPatience {
			l.isStopped = true
			l.leave("the rollout of its new build to another workload has not ended within %s; pinner refresh rolls it anyway", slotPatience)
		}
		l.lookAgainAt(time.Now().Add(followPause))
		return false
	}
	l.following.waitsSince = time.Time{}
	stops, err := rollout.ReadStops(ctx, l.cluster, l.Options.Namespace)
	if l.failed("read the stopped digests", err, time.Minute) {
		return false
	}
	for _, c := range plan.Changes {
		if stops.Has(c.To) {
			l.isStopped = true
			l.say(event.FollowStopped, c.To.String(), "follow does not roll %s to %s, since a rollout of that has failed or was rolled back; "+
				"push a mended build, or name the workload to pinner refresh", c.Image, c.To)
			return false
		}
	}
	switch state, err := rollout.Read(ctx, l.cluster, plan.Workload); {
	case l.failed("read a workload", err, usualRetry):
		return false
	case state.Hindrance != "":
		return l.leave("%s", state.Hindrance)
	case !state.IsHealthy: // its trouble would be put down to the new digest, and stop that for everyone
		l.tryAgain(time.Minute)
		return l.leave("not all its pods are up to date and available; pinner refresh rolls it anyway")
	}
	return true
}

// leave says why follow does not roll the workload, and reports false.
func (l *look) leave(format string, args ...any) bool {
	why := fmt.Sprintf(format, args...)
	l.say(event.NotRefreshed, why, "follow leaves the workload: %s", why)
	return false
}
