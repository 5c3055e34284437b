// Package lookup gets the digests of one request's images: each distinct image
// once, the uncached ones in parallel. Every door asks through it.
package lookup

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"

	"pinner.dev/pinner/internal/credentials"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/revision"
	"pinner.dev/pinner/internal/workload"
)

const (
	// maxParallel is twice the bound per registry, so that one that hangs leaves
	// room for the others.
	maxParallel = 64
	// Past maxGoroutines in all, a request looks its images up one by one. To wait
	// for a turn would let a registry that hangs hold up the others.
	maxGoroutines = 2048
)

// Service is safe for concurrent use.
type Service struct {
	Resolver    *resolve.Resolver
	Credentials *credentials.Finder
	// Pins is nil where there is no cluster to keep them in.
	Pins *revision.Store

	goroutines atomic.Int32
}

// Subject is who is asking, and how.
type Subject struct {
	Rules     *policy.Rules
	Keychain  resolve.Keychain
	Freshness resolve.Freshness
	Platform  string
	// Slots, if set, bounds the lookups of all subjects that share it.
	Slots chan struct{}
	// Progress, if set, is called from any goroutine as each distinct image is done.
	Progress func(total int)
	// MayPin permits the creation of revision pins, as opposed to their use.
	MayPin bool

	owner    revision.Owner // zero if there is no revision
	secrets  []string
	logins   digest.Digest // of secrets, once a pin is needed
	deadline time.Time
}

// Node is the subject for a pod whose pull secrets are unknown.
func (s *Service) Node(rules *policy.Rules) Subject {
	return s.admission(rules, credentials.Pod{})
}

// Workload is the subject for a pod or a template.
func (s *Service) Workload(rules *policy.Rules, kind workload.Kind, object *workload.Object) Subject {
	spec := kind.PodSpec(object)
	pod := credentials.Pod{Namespace: rules.Namespace, PullSecrets: spec.PullSecrets()}
	// A pod has been given its account's secrets by now; a template never is.
	if kind != workload.Pod && len(pod.PullSecrets) == 0 {
		pod.ServiceAccount = spec.ServiceAccount()
	}
	if len(pod.PullSecrets) > 0 || pod.ServiceAccount != "" {
		pod.Spellings = spec.Spellings()
	}
	subject := s.admission(rules, pod)
	subject.secrets = pod.PullSecrets
	return subject
}

// Request is Workload with the request's deadline, and for a pod that is created,
// with the pins of its revision.
func (s *Service) Request(rules *policy.Rules, kind workload.Kind, req *workload.Request) Subject {
	subject := s.Workload(rules, kind, req.Object)
	subject.deadline = req.Deadline
	if s.Pins != nil && rules.Policy.RevisionPins.Enabled && kind == workload.Pod && req.Operation == admissionv1.Create {
		if owner, ok := revision.OwnerOf(req.Namespace, req.Object.Meta()); ok {
			subject.owner = owner
		}
	}
	return subject
}

func (s *Service) admission(rules *policy.Rules, pod credentials.Pod) Subject {
	return Subject{
		Rules:     rules,
		Keychain:  s.Credentials.Keychain(pod, rules.Policy.Credentials.Cloud),
		Freshness: resolve.Freshness{MaxAge: time.Duration(rules.Policy.Cache.TTL), OrStale: true},
	}
}

// All returns an answer for each reference, in order.
func (s *Service) All(ctx context.Context, subject *Subject, refs []image.Ref) []resolve.Answer {
	answers := make([]resolve.Answer, len(refs))
	var waiting map[image.Ref][]int
	var order []image.Ref
	for i, ref := range refs {
		var ok bool
		if answers[i], ok = s.cached(subject, ref); ok {
			continue
		}
		if waiting == nil {
			waiting = map[image.Ref][]int{}
		}
		if waiting[ref] == nil {
			order = append(order, ref)
		}
		waiting[ref] = append(waiting[ref], i)
	}
	if order != nil {
		s.askAll(ctx, *subject, order, waiting, answers)
	}
	return answers
}

// askAll fills in the answers at the indexes that wait for each reference.
func (s *Service) askAll(ctx context.Context, subject Subject, order []image.Ref, waiting map[image.Ref][]int, answers []resolve.Answer) {
	if !subject.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, subject.deadline)
		defer cancel()
	}
	if subject.owner.Kind != "" {
		subject.logins = digest.FromString(strings.Join(subject.secrets, "/"))
	}
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for _, ref := range order {
		settle := func(answer resolve.Answer) {
			for _, i := range waiting[ref] {
				answers[i] = answer
			}
			if subject.Progress != nil {
				subject.Progress(len(order))
			}
		}
		if !subject.enter(ctx) {
			settle(resolve.Answer{Problem: image.Problemf(image.Unavailable, "time ran out behind other lookups; try again, with fewer images or a maxAge")})
			continue
		}
		ask := func() error {
			defer s.goroutines.Add(-1)
			defer subject.leave()
			settle(s.ask(ctx, &subject, ref))
			return nil
		}
		if s.goroutines.Add(1) > maxGoroutines {
			_ = ask()
		} else {
			group.Go(ask)
		}
	}
	_ = group.Wait() // problems travel in the answers
}

func (s *Service) cached(subject *Subject, ref image.Ref) (resolve.Answer, bool) {
	if subject.owner.Kind != "" {
		if subject.MayPin {
			return s.Pins.Held(subject.owner, ref)
		}
		if answer, ok := s.Pins.Presumed(subject.owner, ref); ok {
			return answer, true
		}
	}
	return s.Resolver.Cached(subject.query(ref))
}

func (s *Service) ask(ctx context.Context, subject *Subject, ref image.Ref) (answer resolve.Answer) {
	defer func() { // no HTTP server's recovery covers this goroutine
		if cause := recover(); cause != nil {
			answer = resolve.Answer{Problem: image.Problemf(image.Unavailable, "internal error: %v; try again", cause)}
		}
	}()
	if subject.owner.Kind != "" && subject.MayPin {
		return s.Pins.Pin(ctx, subject.owner, subject.logins, subject.query(ref))
	}
	return s.Resolver.Resolve(ctx, subject.query(ref))
}

func (s *Subject) enter(ctx context.Context) bool {
	if s.Slots == nil {
		return true
	}
	select {
	case s.Slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Subject) leave() {
	if s.Slots != nil {
		<-s.Slots
	}
}

func (s *Subject) query(ref image.Ref) resolve.Query {
	return resolve.Query{Ref: ref, Rules: s.Rules, Keychain: s.Keychain, Platform: s.Platform, Freshness: s.Freshness}
}

// Warnings collects the distinct warnings of answers.
func Warnings(answers []resolve.Answer) []string {
	var warnings []string
	for i := range answers {
		warnings = append(warnings, answers[i].Warnings...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
