package source

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	admissionv1 "k8s.io/api/admission/v1"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source/revision"
	"pinner.dev/pinner/internal/source/running"
)

// Subject is who is asking, and how. Get one from a Service.
type Subject struct {
	Rules     *policy.Rules
	Keychain  resolve.Keychain
	Freshness resolve.Freshness
	Platform  string
	// Party has one share of each registry. It starts as the namespace.
	Party registry.Party
	// Offline asks no registry. An image that no other source knows gets no digest.
	Offline bool
	// Delegated is set if a server gives the digests, and applies the rules that need proof.
	Delegated bool
	// Locks is nil if it is not known which there are.
	Locks lock.Source
	// LockedBefore, if set, stands in for the revision's pins in WasLocked.
	LockedBefore func(image.Ref) bool
	// Slots, if set, bounds the lookups of all subjects that share it.
	Slots chan struct{}
	// Progress, if set, is told of lookups as they start and finish, from any goroutine.
	Progress func(started, finished int)
	// MayPin permits creating revision pins. Any subject with a revision uses them.
	MayPin bool
	// DryRun writes nothing to the cluster.
	DryRun bool
	// Refusal, if set, says why a pod with this digest will be refused. No pin is made of it.
	Refusal func(context.Context, image.Ref, resolve.Answer) *image.Problem
	// Originals has what each rewritten reference was before.
	Originals map[image.Ref]image.Ref

	sources     Sources
	store       *revision.Store
	owner       revision.Owner // zero if there is no revision
	swept       running.Images
	secrets     []string
	account     string
	logins      digest.Digest // a hash of secrets, set once a pin is needed
	deadline    time.Time
	isAdmission bool
	// goroutines counts those of all subjects.
	goroutines *atomic.Int32
}

// Anonymous is the subject that has no logins.
func (s *Service) Anonymous(rules *policy.Rules) Subject {
	return Subject{
		Rules: rules, Party: registry.Party(rules.Namespace), Offline: s.isFrozen, Locks: s.locks,
		sources: s.unowned, store: s.store, goroutines: &s.goroutines,
	}
}

// Node is the subject that has only pinner's own logins.
func (s *Service) Node(rules *policy.Rules) Subject {
	return s.withLogins(rules, credentials.Pod{})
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
	subject := s.withLogins(rules, pod)
	subject.secrets, subject.account = pod.PullSecrets, pod.ServiceAccount
	return subject
}

// Request is Workload with the request's deadline. A new pod also gets the pins
// of its revision.
func (s *Service) Request(rules *policy.Rules, kind workload.Kind, req *workload.Request) Subject {
	subject := s.Workload(rules, kind, req.Object)
	subject.deadline = req.Deadline
	subject.DryRun = req.DryRun
	subject.isAdmission = true
	if s.owned != nil && rules.Policy.RevisionPins.Enabled && kind == workload.Pod && req.Operation == admissionv1.Create {
		if owner, ok := revision.OwnerOf(req.Namespace, req.Object.Meta()); ok {
			subject.owner = owner
			subject.sources = s.owned
		}
	}
	return subject
}

// Swept is the subject for a revision's unpinned pods, of which spec is one. It gets
// a digest only from the revision's pin, or by adopting what the pods run. The
// Service must have a store.
func (s *Service) Swept(rules *policy.Rules, owner revision.Owner, spec workload.PodSpec, images running.Images) Subject {
	subject := s.Workload(rules, workload.Pod, &workload.Object{Spec: workload.Spec{PodSpec: spec}})
	subject.MayPin = true
	subject.sources, subject.owner, subject.swept = s.owned, owner, images
	return subject
}

func (s *Service) withLogins(rules *policy.Rules, pod credentials.Pod) Subject {
	subject := s.Anonymous(rules)
	subject.Keychain = s.credentials.Keychain(pod, rules.Policy.Credentials.Cloud)
	subject.Freshness = resolve.Freshness{MaxAge: time.Duration(rules.Policy.Cache.TTL), OrStale: true}
	return subject
}

// UsePins gives a subject with no revision the pins that its caller has listed.
func (s *Subject) UsePins(listed Known) {
	s.sources = slices.Insert(slices.Clone(s.sources), 1, Source(listed))
}

// UseRegistryOnly drops every source but the registry. For a reference with a
// digest, the answer then says whether the registry has that digest.
func (s *Subject) UseRegistryOnly() { s.sources = s.sources[len(s.sources)-1:] }

// Query is the subject's question about ref, for a resolve.Resolver.
func (s *Subject) Query(ref image.Ref) resolve.Query {
	return resolve.Query{Ref: ref, Rules: s.Rules, Keychain: s.Keychain, Party: s.Party, Platform: s.Platform, Freshness: s.Freshness}
}

// LoginNames tells apart the keychains of one namespace.
func (s *Subject) LoginNames() string { return s.account + "/" + strings.Join(s.secrets, "/") }
