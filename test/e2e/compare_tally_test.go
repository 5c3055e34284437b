//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/test/rig"
)

const allowedLag = time.Minute

// comparisonTally finds three faults of the cluster that has pinner: a workload has no ready pod for
// allowedLag longer than without it; a revision runs two builds with no Event; an older build
// of a tag comes back with no Event. A restore of etcd goes back on purpose, so builds are compared only since the last one.
type comparisonTally struct {
	// looking keeps sights apart from restores.
	looking sync.Mutex

	mu     sync.Mutex
	builds map[digest.Digest]pushedBuild
	apps   map[string]*appTally
	events map[types.UID]corev1.Event
	// claims are the things that need an Event, with when each was first seen.
	claims   map[claim]time.Time
	refusals []string
	counts   map[string]int
	lastSeen time.Time
	// journal explains a fault. Each line names a workload, or "all".
	journal []string
}

type pushedBuild struct {
	tag    string
	serial int
}

type appTally struct {
	// lag is for how much of its present time with no ready pod the workload had one without pinner.
	lag, worstLag time.Duration
	worstAt       time.Time
	// pods and podsWithout are the last sights. settled has, by tag, the last build that all pods ran in two sights in a row.
	pods, podsWithout []seenPod
	settled           map[string]settledBuild
}

type settledBuild struct {
	build digest.Digest
	since time.Time
}

type claimKind string

const (
	twoBuilds  claimKind = "a revision runs two builds"
	olderBuild claimKind = "an older build is back"
)

type claim struct {
	kind  claimKind
	app   string
	build digest.Digest
	// revision is the one that runs two builds. since is when the newer build had settled, so that each return counts.
	revision string
	since    time.Time
	// isUnpinned is set if a pod came in while pinner was down or could not ask.
	isUnpinned bool
}

func newComparisonTally() *comparisonTally {
	return &comparisonTally{
		builds: map[digest.Digest]pushedBuild{}, apps: map[string]*appTally{}, events: map[types.UID]corev1.Event{},
		claims: map[claim]time.Time{}, counts: map[string]int{},
	}
}

func (y *comparisonTally) locked(do func()) {
	y.mu.Lock()
	defer y.mu.Unlock()
	do()
}

// write needs y.mu.
func (y *comparisonTally) write(app, what string) {
	y.journal = append(y.journal, fmt.Sprintf("%s %s: %s", time.Now().Format(time.TimeOnly), app, what))
}

func (y *comparisonTally) count(app, what string) {
	y.locked(func() {
		y.counts[what]++
		y.write(app, what)
	})
}

// story is the journal of the workloads that have a fault.
func (y *comparisonTally) story(faults []string) (text string) {
	y.locked(func() {
		for _, line := range y.journal {
			if app := strings.Fields(line)[1]; app == "all:" || slices.ContainsFunc(faults, func(fault string) bool { return strings.HasPrefix(fault, app) }) {
				text += line + "\n"
			}
		}
	})
	return text
}

func (y *comparisonTally) notePush(build digest.Digest, tag string) {
	y.locked(func() {
		y.builds[build] = pushedBuild{tag, len(y.builds)}
		y.write(strings.Split(tag, ":")[0], fmt.Sprintf("%s is now %.13s", tag, build))
	})
}

func (y *comparisonTally) noteEvent(e *corev1.Event) {
	y.locked(func() {
		if y.events[e.UID].Name == "" {
			y.write(strings.Split(e.InvolvedObject.Name, "-")[0], e.Reason+": "+e.Message)
		}
		y.events[e.UID] = *e
	})
}

// noteCommand lets a command fail, as an undo with no history does, unless a webhook is the cause.
func (y *comparisonTally) noteCommand(app, command string, out rig.Output) {
	if out.Code == 0 {
		y.count(app, strings.Split(command, " -")[0])
	} else if strings.Contains(out.Stderr, "webhook") {
		y.locked(func() { y.refusals = append(y.refusals, fmt.Sprintf("%s: %s: %s", app, command, out.Stderr)) })
	}
}

func (y *comparisonTally) noteRestore(restore func()) {
	y.looking.Lock()
	defer y.looking.Unlock()
	restore()
	y.locked(func() {
		y.counts["restores of etcd"]++
		y.write("all", "etcd is restored")
		y.lastSeen = time.Time{}
		for _, a := range y.apps {
			a.pods = nil
			clear(a.settled)
		}
	})
}

func (y *comparisonTally) noteSights(look func() (now time.Time, with, without sight)) {
	y.looking.Lock()
	defer y.looking.Unlock()
	now, with, without := look()
	if with == nil || without == nil {
		return
	}
	y.mu.Lock()
	defer y.mu.Unlock()
	passed := now.Sub(cmp.Or(y.lastSeen, now))
	y.lastSeen = now
	for name := range without {
		if y.apps[name] == nil {
			y.apps[name] = &appTally{settled: map[string]settledBuild{}}
		}
	}
	for name, a := range y.apps {
		hasStarted := func(p seenPod) bool { return p.build != "" }
		if slices.ContainsFunc(with[name], hasStarted) || without[name] == nil && with[name] == nil {
			a.lag = 0
		} else if slices.ContainsFunc(without[name], hasStarted) {
			if a.lag += passed; a.lag > a.worstLag {
				a.worstLag, a.worstAt = a.lag, now
			}
		}
		y.noteBuilds(now, name, with[name])
		if !slices.Equal(without[name], a.podsWithout) {
			a.podsWithout = without[name]
			y.write(name, fmt.Sprintf("pods without pinner %.13v", a.podsWithout))
		}
	}
}

func (y *comparisonTally) noteBuilds(now time.Time, name string, pods []seenPod) {
	a := y.apps[name]
	add := func(c claim) { y.claims[c] = cmp.Or(y.claims[c], now) }
	for _, p := range pods {
		own, hasStarted := y.builds[p.build]
		if !hasStarted {
			continue
		}
		for _, other := range pods {
			if other.revision == p.revision && other.build != "" && y.builds[other.build].serial < own.serial {
				add(claim{kind: twoBuilds, app: name, build: p.build, revision: p.revision, isUnpinned: !p.isPinned || !other.isPinned})
			}
		}
		if last := a.settled[own.tag]; own.serial < y.builds[last.build].serial {
			add(claim{kind: olderBuild, app: name, build: p.build, since: last.since})
		}
	}
	if !slices.Equal(pods, a.pods) {
		y.write(name, fmt.Sprintf("pods %.13v", pods))
	}
	isOne := len(pods) > 0 && !slices.ContainsFunc(pods, func(p seenPod) bool { return p != pods[0] })
	if isOne && pods[0].build != "" && slices.Equal(pods, a.pods) {
		if tag := y.builds[pods[0].build].tag; a.settled[tag].build != pods[0].build {
			a.settled[tag] = settledBuild{pods[0].build, now}
		}
	}
	a.pods = pods
}

// isNamed needs an Event on the workload, its revision or its pod, which names the build: one for each time that it came back.
func (y *comparisonTally) isNamed(c claim) bool {
	reasons := map[claimKind][]string{twoBuilds: {"MixedBuilds", "PinReplaced"}, olderBuild: {"OlderBuild", "StaleDigest"}}[c.kind]
	needed := 1
	for other := range y.claims {
		if other.kind == c.kind && other.build == c.build && other.since.Before(c.since) {
			needed++
		}
	}
	return y.countEvents(c.app, reasons, c.build.String(), c.revision) >= needed
}

// isToldAsUnpinned accepts an Event about a pod that came in unpinned. Its node chose the build, so pinner could not name it.
func (y *comparisonTally) isToldAsUnpinned(c claim) bool {
	return c.isUnpinned && y.countEvents(c.app, []string{"NeverJudged", "LookupFailed"}) > 0
}

func (y *comparisonTally) countEvents(app string, reasons []string, words ...string) (n int) {
	for _, e := range y.events {
		isMissing := func(word string) bool { return !strings.Contains(e.Message, word) }
		if strings.HasPrefix(e.InvolvedObject.Name, app) && slices.Contains(reasons, e.Reason) && !slices.ContainsFunc(words, isMissing) {
			n++
		}
	}
	return n
}

func (y *comparisonTally) isBehind() (found bool) {
	y.locked(func() {
		found = slices.ContainsFunc(slices.Collect(maps.Values(y.apps)), func(a *appTally) bool { return a.lag > 0 })
	})
	return found
}

func (y *comparisonTally) faults() []string {
	y.mu.Lock()
	defer y.mu.Unlock()
	found := slices.Clone(y.refusals)
	for name, a := range y.apps {
		if a.worstLag > allowedLag {
			found = append(found, fmt.Sprintf("%s: no ready pod for %s longer, at %s", name, a.worstLag.Round(time.Second), a.worstAt.Format(time.TimeOnly)))
		}
	}
	for c, at := range y.claims {
		if !y.isNamed(c) && !y.isToldAsUnpinned(c) {
			found = append(found, fmt.Sprintf("%s: %s with no Event, at %s: %s", c.app, c.kind, at.Format(time.TimeOnly), c.build))
		}
	}
	slices.Sort(found)
	return found
}

func (y *comparisonTally) String() string {
	y.mu.Lock()
	defer y.mu.Unlock()
	counts := maps.Clone(y.counts)
	var worst time.Duration
	for _, a := range y.apps {
		worst = max(worst, a.worstLag)
	}
	for c := range y.claims {
		if counts[string(c.kind)]++; !y.isNamed(c) {
			counts["no Event names the build"]++
		}
	}
	for _, e := range y.events {
		counts[e.Reason]++
	}
	return fmt.Sprintf("the longest lag is %s; %v", worst.Round(time.Second), counts)
}

// TestTallyOfComparison shows that each fault can be found, and where each begins.
func TestTallyOfComparison(t *testing.T) {
	t.Parallel()
	old, fixed := digest.FromString("old"), digest.FromString("fixed")
	runs := func(revision string, builds ...digest.Digest) (pods []seenPod) {
		for _, build := range builds {
			pods = append(pods, seenPod{revision, build, true})
		}
		return pods
	}
	up, down := runs("first", old), runs("first", "")
	told := func(app, reason string, build digest.Digest) corev1.Event {
		return corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "e"}, InvolvedObject: corev1.ObjectReference{Name: app}, Reason: reason, Message: "first " + build.String()}
	}
	undone := [][]seenPod{runs("second", fixed), runs("second", fixed), up, up}
	for name, c := range map[string]struct {
		// with has a sight for each 25 s.
		with    [][]seenPod
		without []seenPod
		event   corev1.Event
		want    string
	}{
		"down for 50 s":              {with: [][]seenPod{up, down, down, up, down}, without: up},
		"down for 75 s":              {with: [][]seenPod{up, down, nil, down, up}, without: up, want: "no ready pod for 1m15s"},
		"both are down":              {with: [][]seenPod{up, down, down, down}, without: down},
		"a rollout":                  {with: [][]seenPod{append(runs("second", fixed), up...)}, without: up},
		"a split":                    {with: [][]seenPod{runs("first", old, fixed)}, without: up, want: string(twoBuilds)},
		"a split that is told":       {with: [][]seenPod{runs("first", old, fixed)}, without: up, event: told("app", "MixedBuilds", fixed)},
		"another revision's split":   {with: [][]seenPod{runs("second", old, fixed)}, without: up, event: told("app", "MixedBuilds", fixed), want: string(twoBuilds)},
		"a second way back":          {with: slices.Concat(undone, undone), without: up, event: told("app", "OlderBuild", old), want: string(olderBuild)},
		"a way back":                 {with: undone, without: up, want: string(olderBuild)},
		"a way back that is told":    {with: undone, without: up, event: told("app", "OlderBuild", old)},
		"an Event of another build":  {with: undone, without: up, event: told("app", "OlderBuild", fixed), want: string(olderBuild)},
		"an Event of another reason": {with: undone, without: up, event: told("app", "TagMoved", old), want: string(olderBuild)},
		"another workload's Event":   {with: undone, without: up, event: told("other", "OlderBuild", old), want: string(olderBuild)},
	} {
		y := newComparisonTally()
		y.notePush(old, "app:1")
		y.notePush(fixed, "app:1")
		y.noteEvent(&c.event)
		for i, pods := range c.with {
			y.noteSights(func() (time.Time, sight, sight) {
				return time.Unix(25*int64(i), 0), sight{"app": pods}, sight{"app": c.without}
			})
		}
		found := strings.Join(y.faults(), "\n")
		equal(t, name+": "+found, found != "" && strings.Contains(found, c.want), c.want != "")
	}
}
