package watch

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"
	"unique"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/replica"
	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// The pause between two visits is pauseFactor times what the snapshot took, within these bounds.
	shortestPause, longestPause = 250 * time.Millisecond, 5 * time.Second
	pauseFactor                 = 50
	// gathering lets looks that are due at nearly the same time share a visit.
	gathering = 50 * time.Millisecond
	// A visit begins no look after visitTime, so that other namespaces do not wait long.
	visitTime    = 5 * time.Second
	looksAtOnce  = 4
	failurePause = time.Minute
)

// space is what the leader remembers of one namespace.
type space struct {
	// term.mu guards these. rulesChanged is the last change of the policy, a lock or a label.
	rulesChanged time.Time
	pause        time.Duration
	// wokenAt is when the oldest change came that no visit has begun on, or zero.
	wokenAt time.Time
	totals

	// Only a visit uses the rest.
	workloads []*memory
	// quietUntil is set after the API server has refused an Event or a deletion.
	quietUntil time.Time
	// hasStatuses is set while the status of a lock may be out of date.
	hasStatuses bool
}

// totals count a namespace's workloads: those with each finding, and those that still lack a pin or evidence.
type totals struct {
	counts map[verdict.Kind]int
	open   int
	// stopped counts those at which follow has stopped.
	stopped    int
	registries map[string]replica.Registry
}

// memory is what the leader remembers of one workload.
type memory struct {
	of verdict.Workload
	// version and rules are those of the last look.
	version uint64
	rules   time.Time
	// due is the time of the next regular look, and retry that of an earlier one, or zero.
	due, retry time.Time
	failures   int
	// isOnline is set from the first regular look on. Those are spread over the period, so a new leader sends no burst.
	isOnline bool
	// isPrepared is set once this version has its pins and evidence.
	isPrepared bool
	// isStopped is set if a rollout has failed, here or with the digest that it waits for. following is nil without a follow rule.
	isStopped bool
	following *following
	kinds     []verdict.Kind
	notices   []notice
	// runs has the last record of each image that runs, and lookups each host that the last look has asked.
	runs    []*run
	lookups []unique.Handle[lookup]
	// gone are the missing digests of a lock. It is nil if its registries have not answered.
	gone []digest.Digest
}

// lookup has no failure if the host has answered.
type lookup struct{ host, failure string }

func (m *memory) next() time.Time {
	if !m.retry.IsZero() && m.retry.Before(m.due) {
		return m.retry
	}
	return m.due
}

// visit looks at the workloads that have changed or are due, and returns the time until the next is.
func (t *term) visit(ctx context.Context, name string) time.Duration {
	began, pol := time.Now(), t.policy.Load()
	t.mu.Lock()
	s := t.space(name)
	rulesChanged := s.rulesChanged
	s.wokenAt = time.Time{}
	t.mu.Unlock()
	namespace := t.inventory.Snapshot(name)
	pause := min(max(pauseFactor*time.Since(began), shortestPause), longestPause)

	isWhole := !slices.Contains(parallel.Map(looksAtOnce, t.plan(s, namespace, pol, rulesChanged), func(l *look) bool {
		isInTime := time.Since(began) < visitTime && ctx.Err() == nil
		if isInTime {
			l.run(ctx)
		}
		return isInTime
	}), false)

	if s.hasStatuses = namespace.Locks.All != nil; began.After(s.quietUntil) {
		var err error
		s.hasStatuses, err = t.writeLockStatuses(ctx, s, namespace, pol.For(name))
		if err := cmp.Or(err, t.tell(ctx, s), t.deleteOrphans(ctx, namespace)); err != nil && ctx.Err() == nil {
			t.Log.Warn("cannot create an Event, write a lock's status, or delete a pin with no owner; trying again", "namespace", name, "error", err)
			s.quietUntil = time.Now().Add(failurePause)
		}
	}
	sum, next := s.tally(namespace)
	if !isWhole {
		next = began
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if s.pause, s.totals = pause, sum; isWhole && pol.since.Equal(t.policy.Load().since) {
		t.noteSwept(name)
	}
	if next.IsZero() {
		delete(t.spaces, name)
		return 0
	}
	return max(time.Until(next)+gathering, pause)
}

// plan returns the looks that are needed, those at workloads with a stuck pod first. It forgets the workloads that are gone.
func (t *term) plan(s *space, namespace *inventory.Namespace, pol *timedPolicy, rulesChanged time.Time) (looks []*look) {
	now, period := time.Now(), cmp.Or(pol.Watch.Period(), policy.DefaultWatchPeriod)
	known := make(map[verdict.Workload]*memory, len(s.workloads))
	for _, m := range s.workloads {
		known[m.of] = m
	}
	s.workloads = make([]*memory, 0, len(known))
	var stuck []*look
	for _, w := range slices.Concat(namespace.Workloads, namespace.LockWorkloads()) {
		m := known[w.Workload]
		if delete(known, w.Workload); m == nil {
			m = &memory{of: w.Workload}
		}
		if s.workloads = append(s.workloads, m); m.due.IsZero() || m.due.Sub(now) > period {
			m.due = now.Add(phase(w.Workload, period))
		}
		version := w.Version()
		if version == m.version && m.rules.Equal(rulesChanged) && now.Before(m.next()) {
			continue
		}
		l := &look{term: t, memory: m, Workload: w, namespace: namespace, pol: pol, period: period, nextVersion: version, nextRules: rulesChanged}
		if l.hasStuckPod() {
			stuck = append(stuck, l)
		} else {
			looks = append(looks, l)
		}
	}
	for w, m := range known {
		t.slots.free(w)
		t.stopRuns(w, slices.Values(m.runs))
	}
	return append(stuck, looks...)
}

// phase is a workload's place in the period. Each visit costs a snapshot, so a namespace has only a few places.
func phase(w verdict.Workload, period time.Duration) time.Duration {
	const places = 8
	hash := func(text string) time.Duration {
		share, _ := strconv.ParseInt(digest.FromString(text).Encoded()[:4], 16, 32)
		return time.Duration(share)
	}
	step := period / places
	return step*(hash(w.String())%places) + step/(1<<16)*(hash(w.Namespace)+1)
}

// tally counts the findings, and gives the time of the next visit. That is zero if the namespace needs none.
func (s *space) tally(namespace *inventory.Namespace) (sum totals, next time.Time) {
	sum.counts, sum.registries = map[verdict.Kind]int{}, map[string]replica.Registry{}
	wants := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	hasWrites := namespace.Orphans != nil || s.hasStatuses
	for _, m := range s.workloads {
		for _, held := range m.lookups {
			asked := held.Value()
			one := replica.Registry{Host: asked.host, Workloads: 1}
			if asked.failure != "" {
				one.Failing, one.Example = 1, output.Shorten(m.of.String()+": "+asked.failure, 500)
			}
			sum.registries[asked.host] = sum.registries[asked.host].Plus(one)
		}
		for _, kind := range m.kinds {
			sum.counts[kind]++
		}
		if !m.isPrepared {
			sum.open++
		}
		if m.isStopped {
			sum.stopped++
		}
		wants(m.next())
		hasWrites = hasWrites || slices.ContainsFunc(m.notices, notice.isPending)
	}
	if hasWrites {
		wants(latest(s.quietUntil, time.Now()))
	}
	return sum, next
}

func (t *term) deleteOrphans(ctx context.Context, namespace *inventory.Namespace) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, name := range namespace.Orphans[:min(len(namespace.Orphans), 100)] {
		if err := t.cluster.Delete(ctx, pin.Resource, namespace.Name, name); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
