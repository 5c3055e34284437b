package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// eventLife is how long the API server keeps an Event by default.
	eventLife = time.Hour
	// eventsPerVisit lets other namespaces have their share of eventsPerSecond.
	eventsPerVisit = 10
)

// renewals say when the Event of a lasting finding is made again. The others are made once.
var renewals = map[event.Reason]time.Duration{
	event.DigestGone: eventLife, event.WouldBeDenied: eventLife, event.MixedBuilds: eventLife, event.TagMoved: 24 * time.Hour, event.Unpinned: 24 * time.Hour,
	event.RefreshFailed: eventLife, event.FollowStopped: eventLife, event.NotRefreshed: 24 * time.Hour,
}

var reasons = map[verdict.Kind]event.Reason{
	verdict.Denied: event.WouldBeDenied, verdict.Missing: event.DigestGone, verdict.Mixed: event.MixedBuilds,
	verdict.OffLock: event.TagMoved, verdict.Moved: event.TagMoved, verdict.Unpinned: event.Unpinned,
}

var causes = map[pin.Cause]string{
	pin.Gone:        "the registry no longer has that digest, and a pod needed it",
	pin.Stale:       "that digest was taken while the registry was down, and no pod had started",
	pin.LateLock:    "a lock for the tag came just after the pin, and no pod had started",
	pin.LostRestart: "the template has only lost a restart annotation, so the workload stays on the build that it was running",
}

// notice is one Event of a workload. Its name follows from what it says, so etcd never holds it twice.
type notice struct {
	name string
	told time.Time
	// pending is nil unless it is still to be created.
	pending *corev1.Event
}

func (n notice) isPending() bool { return n.pending != nil }

// writeNotices replaces the workload's notices with those that hold now.
func (l *look) writeNotices(ctx context.Context) {
	before := l.notices
	l.notices = nil
	add := func(reason event.Reason, id, message string) {
		n := notice{pending: event.New(l.Workload.Workload, l.UID, reason, id, message)}
		n.name = n.pending.Name
		if i := slices.IndexFunc(before, func(old notice) bool { return old.name == n.name && !old.isPending() }); i >= 0 {
			if n.told = before[i].told; renewals[reason] == 0 || time.Since(n.told) < renewals[reason] {
				n.pending = nil
			}
		}
		l.notices = append(l.notices, n)
	}
	l.noticeReplacements(add)
	l.noticeFindings(add)
	for _, say := range l.said {
		say(add)
	}
	if previous := l.Previous(); previous != nil {
		if older := (&source.Revival{Workload: l.Workload.Workload, To: l.Present, From: previous}).OlderBuilds(); older != nil {
			add(event.OlderBuild, fmt.Sprint(l.Present.Serial), strings.Join(older, ". "))
		}
	}
	if created := l.newestUnjudged(ctx); !created.IsZero() {
		add(event.NeverJudged, created.Truncate(eventLife).UTC().String(), "a pod was created without pinner's verdict, at "+created.UTC().Format(time.RFC3339)+
			"; see that pinner is up and its webhooks are registered, and then replace the pod")
	}
}

type addNotice func(reason event.Reason, id, message string)

// noticeFindings makes one Event for each reason. Its id leaves out what changes with the number of pods.
func (l *look) noticeFindings(add addNotice) {
	ids, messages := map[event.Reason][]string{}, map[event.Reason][]string{}
	for _, f := range l.findings {
		reason, message := reasons[f.Kind], f.Message
		if f.Image != "" {
			message = "image " + image.Quote(f.Image) + ": " + message
		}
		ids[reason] = append(ids[reason], fmt.Sprint(f.Kind, f.Image, f.Rule, f.Reason, f.Revision, f.Digest, f.Current, f.Locked))
		messages[reason] = append(messages[reason], message)
	}
	distinct := func(texts []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(texts))), ". ")
	}
	for _, reason := range slices.Sorted(maps.Keys(ids)) {
		add(reason, distinct(ids[reason]), distinct(messages[reason]))
	}
}

func (l *look) noticeReplacements(add addNotice) {
	for _, r := range l.Revisions {
		for _, p := range r.Pins {
			if p.Replaces == "" || leftBehind(r, p) == nil && time.Since(p.ResolvedAt()) > eventLife {
				continue
			}
			message := fmt.Sprintf("%s now has %s for %s, in place of %s: %s", r, p.Digest, p.Image, p.Replaces, causes[p.ReplacedFor])
			if p.ReplacedFor == pin.Gone {
				message += ". Pods that have not started are made again. Delete any other that cannot pull; pinner keep prevents this"
			}
			add(event.PinReplaced, fmt.Sprint(p.Name(), p.Replaces, p.Digest), message)
		}
	}
}

// tell creates some of a namespace's pending Events.
func (t *term) tell(ctx context.Context, s *space) error {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	left := eventsPerVisit
	for _, m := range s.workloads {
		for i := range m.notices {
			n := &m.notices[i]
			if !n.isPending() {
				continue
			} else if left--; left < 0 {
				return nil
			} else if err := t.events.Wait(ctx); err != nil {
				return err
			}
			e, told := n.pending, time.Now()
			switch _, err := kube.Create(ctx, t.cluster, kube.Events, e.Namespace, e); {
			case apierrors.IsAlreadyExists(err): // it may be about to expire
				told = told.Add(-eventLife * 11 / 12)
			case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), apierrors.IsInvalid(err):
			case err != nil:
				return err
			case e.Type == corev1.EventTypeWarning:
				t.Log.Warn(e.Message, "reason", e.Reason, "namespace", e.Namespace, "kind", e.InvolvedObject.Kind, "name", e.InvolvedObject.Name)
			}
			n.pending, n.told = nil, told
		}
	}
	return nil
}
