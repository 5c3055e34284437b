// Package event tells people, through Kubernetes Events, what only a controller would see as a warning.
package event

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/verdict"
)

// Reason is the reason of an Event.
type Reason string

// The reasons.
const (
	StaleDigest  Reason = "StaleDigest"
	PinSuspended Reason = "PinSuspended"
	LookupFailed Reason = "LookupFailed"
	NotAdopted   Reason = "NotAdopted"
	PinNotKept   Reason = "PinNotKept"

	PullSecretUnusable Reason = "PullSecretUnusable"
	LoginRefused       Reason = "LoginRefused"
)

// The reasons of the watcher.
const (
	DigestGone    Reason = "DigestGone"
	PinReplaced   Reason = "PinReplaced"
	OlderBuild    Reason = "OlderBuild"
	TagMoved      Reason = "TagMoved"
	WouldBeDenied Reason = "WouldBeDenied"
	MixedBuilds   Reason = "MixedBuilds"
	Unpinned      Reason = "Unpinned"
	NeverJudged   Reason = "NeverJudged"

	Refreshed     Reason = "Refreshed"
	NotRefreshed  Reason = "NotRefreshed"
	RefreshFailed Reason = "RefreshFailed"
	FollowStopped Reason = "FollowStopped"
)

// New returns an Event. Creating it twice under one id makes one object.
func New(o verdict.Workload, uid types.UID, reason Reason, id, message string) *corev1.Event {
	now, severity := metav1.Now(), corev1.EventTypeWarning
	if slices.Contains([]Reason{TagMoved, Unpinned, Refreshed, NotRefreshed}, reason) { // none stops a pod
		severity = corev1.EventTypeNormal
	}
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "pinner-" + digest.FromString(fmt.Sprint(o, uid, reason, id)).Encoded()[:26], Namespace: o.Namespace},
		InvolvedObject: corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: uid},
		Type:           severity, Reason: string(reason), Message: strings.ToValidUTF8(message[:min(len(message), maxEventText)], ""),
		Source: corev1.EventSource{Component: "pinner"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

const (
	// An owner gets one Event a reason in this time.
	eventInterval = 5 * time.Minute
	eventsPerSec  = 2
	callTimeout   = 2 * time.Second
	eventBacklog  = 256
	maxEventText  = 1024
	// The pause after a failure doubles, so an Event is tried for about four minutes.
	firstEventPause = time.Second
	maxEventTries   = 9
)

// Sender is safe for concurrent use.
type Sender struct {
	cluster *kube.Client
	log     *slog.Logger
	// recent has the Events that were created lately, or are still being tried.
	recent cache.Cache[eventKey, struct{}]
	queue  chan *corev1.Event
	pace   *rate.Limiter
}

type eventKey struct {
	namespace, name string
	uid             types.UID
	reason          Reason
}

// NewSender returns a Sender, which needs Run.
func NewSender(cluster *kube.Client, log *slog.Logger, now func() time.Time) *Sender {
	return &Sender{cluster, log, cache.New[eventKey, struct{}](4*eventBacklog, now), make(chan *corev1.Event, eventBacklog), rate.NewLimiter(eventsPerSec, 10*eventsPerSec)}
}

// Warn raises an Event on an object, and never waits.
func (e *Sender) Warn(o verdict.Workload, uid types.UID, reason Reason, message string) {
	// Anyone can claim an owner. One with an impossible name could not get an Event, and would be remembered.
	isPossible := o.Namespace != "" && max(len(o.Namespace), len(o.APIVersion), len(o.Kind), len(o.Name), len(uid)) <= validation.DNS1123SubdomainMaxLength
	if _, told := e.recent.Get(eventKey{o.Namespace, o.Name, uid, reason}); told || !isPossible {
		return
	}
	select {
	case e.queue <- New(o, uid, reason, rand.Text(), message):
	default:
	}
}

// Run creates the Events until ctx ends.
func (e *Sender) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-e.queue:
			key := eventKey{event.Namespace, event.InvolvedObject.Name, event.InvolvedObject.UID, Reason(event.Reason)}
			if _, isRepeat := e.recent.Get(key); isRepeat {
				continue
			}
			e.log.Warn(event.Message, "reason", event.Reason, "namespace", event.Namespace, "kind", event.InvolvedObject.Kind, "name", event.InvolvedObject.Name)
			if err := e.create(ctx, key, event); err != nil && ctx.Err() == nil {
				e.log.Warn("cannot create an Event; trying again", "reason", event.Reason, "namespace", event.Namespace, "error", err)
				go e.retry(ctx, key, event)
			}
		}
	}
}

func (e *Sender) create(ctx context.Context, key eventKey, event *corev1.Event) error {
	if err := e.pace.Wait(ctx); err != nil {
		return err
	}
	e.recent.Put(key, struct{}{}, eventInterval)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := kube.Create(ctx, e.cluster, kube.Events, event.Namespace, event); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// retry shares the pace of new Events, which bounds the number that are being tried.
func (e *Sender) retry(ctx context.Context, key eventKey, event *corev1.Event) {
	var err error
	for try := range maxEventTries - 1 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(firstEventPause << try):
		}
		if err = e.create(ctx, key, event); err == nil {
			return
		}
	}
	e.recent.Remove(key) // so that the next warning starts over
	e.log.Warn("cannot create an Event; giving up", "reason", event.Reason, "namespace", event.Namespace, "error", err)
}
