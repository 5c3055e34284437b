package revision

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/kube"
)

// EventReason is the reason of an Event on a pod's owner.
type EventReason string

// The reasons.
const (
	StaleDigest  EventReason = "StaleDigest"
	PinSuspended EventReason = "PinSuspended"
	LookupFailed EventReason = "LookupFailed"
)

const (
	// An owner gets one Event a reason in this time.
	eventInterval = 5 * time.Minute
	eventsPerSec  = 2
	eventBacklog  = 256
	maxEventText  = 1024
)

// events tell a person what only a controller would see as a warning.
type events struct {
	cluster *kube.Client
	log     *slog.Logger
	recent  *cache.Cache[eventKey, struct{}]
	queue   chan *corev1.Event
}

type eventKey struct {
	revisionKey
	reason EventReason
}

func newEvents(cluster *kube.Client, log *slog.Logger, now func() time.Time) *events {
	return &events{cluster: cluster, log: log, recent: cache.New[eventKey, struct{}](4*eventBacklog, now), queue: make(chan *corev1.Event, eventBacklog)}
}

// warn never waits.
func (e *events) warn(o Owner, reason EventReason, message string) {
	if _, told := e.recent.Get(eventKey{revisionKey{o.Namespace, o.UID}, reason}); told {
		return
	}
	now := metav1.Now()
	select {
	case e.queue <- &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "pinner-", Namespace: o.Namespace},
		InvolvedObject: corev1.ObjectReference{APIVersion: o.apiVersion(), Kind: string(o.Kind), Namespace: o.Namespace, Name: o.Name, UID: o.UID},
		Type:           corev1.EventTypeWarning, Reason: string(reason), Message: strings.ToValidUTF8(message[:min(len(message), maxEventText)], ""),
		Source: corev1.EventSource{Component: "pinner"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}:
	default:
	}
}

func (e *events) run(ctx context.Context) {
	for pace := rate.NewLimiter(eventsPerSec, 10*eventsPerSec); ; {
		var event *corev1.Event
		select {
		case <-ctx.Done():
			return
		case event = <-e.queue:
		}
		key := eventKey{revisionKey{event.Namespace, event.InvolvedObject.UID}, EventReason(event.Reason)}
		if _, told := e.recent.Get(key); told || pace.Wait(ctx) != nil {
			continue
		}
		e.recent.Put(key, struct{}{}, eventInterval)
		e.log.Warn(event.Message, "reason", event.Reason, "namespace", event.Namespace, "kind", event.InvolvedObject.Kind, "name", event.InvolvedObject.Name)
		call, cancel := context.WithTimeout(ctx, callTimeout)
		if _, err := kube.Create(call, e.cluster, kube.Events, event.Namespace, event); err != nil {
			e.log.Warn("cannot create an Event", "error", err)
		}
		cancel()
	}
}
