package source

import (
	"context"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/resolve"
)

// Subject is who is asking, and how. Get one from a Service.
type Subject struct {
	Rules     *policy.Rules
	Keychain  resolve.Keychain
	Freshness resolve.Freshness
	Platform  string
	// Tenant has one share of each registry. It starts as the namespace.
	Tenant registry.Tenant
	// Offline asks no registry. An image that no other source knows gets no digest.
	Offline bool
	// IsStranger is set for a caller who may learn of a digest's signatures only if its registry shows it the digest.
	IsStranger bool
	// DryRun writes nothing to the cluster.
	DryRun bool
	// Locks is nil if it is not known which there are.
	Locks lock.Source
	// NamespacePins is nil unless the subject may know what its namespace runs.
	NamespacePins PinFinder
	// WorkloadName is that of the Deployment or the like that the subject belongs to, or empty.
	WorkloadName string
	// Refresh is the one that has made the subject's revision, or would. It may be nil.
	Refresh *workload.Refresh
	// Spare is memory that the next Choose may take for its result, or nil.
	Spare []Choice
	Pace

	service    *Service
	sources    Sources
	loginNames string
	// A subject with a revision has either the owner that its pod claims, or a snapshot.
	owner  pin.Owner
	listed *inventory.Revision
	// controller and siblings are those two even where the policy gives no pins.
	controller pin.Owner
	siblings   []*inventory.PodGroup
	// checksPins is set if the registry is to be asked whether it still has the digests of the revision's pins.
	checksPins bool
	// isReview is set for an AdmissionReview, whose object waits for the answer.
	isReview bool
	// isForPin is set if the revision will keep the answer.
	isForPin bool
	// startsClocks is set if what the subject's lookups find is stored as a first sight.
	startsClocks bool
}

// PinFinder knows the pins of a namespace.
type PinFinder interface {
	FindPins(namespace string, isWanted func(*pin.Pin) bool) pin.Pins
}

// Anonymous is the subject that has no logins.
func (s *Service) Anonymous(rules *policy.Rules) Subject {
	return Subject{
		Rules: rules, Tenant: registry.Tenant(rules.Namespace), Offline: s.IsFrozen, Locks: s.Locks,
		Pace: Pace{goroutines: &s.goroutines}, service: s, sources: s.unowned,
	}
}

// Node is the subject that has only pinner's own logins.
func (s *Service) Node(rules *policy.Rules) Subject {
	return s.Workload(rules, inventory.Logins{}, nil)
}

// Workload is the subject that has a pod's logins too. The account's pull secrets count only if
// the pod names none. A node matches both to a host as the images spell it.
func (s *Service) Workload(rules *policy.Rules, logins inventory.Logins, images []workload.Image) Subject {
	return s.withLogins(rules, logins, images, nil)
}

func (s *Service) withLogins(rules *policy.Rules, logins inventory.Logins, images []workload.Image, confide credentials.Confide) Subject {
	if len(logins.Secrets) > 0 {
		logins.Account = ""
	}
	pod := credentials.Pod{Namespace: rules.Namespace, PullSecrets: logins.Secrets, ServiceAccount: logins.Account, Confide: confide}
	if len(logins.Secrets) > 0 || logins.Account != "" {
		pod.Spellings = workload.Spellings(images)
	}
	subject := s.Anonymous(rules)
	if subject.loginNames = logins.Account + "/" + strings.Join(logins.Secrets, "/"); s.Inventory != nil {
		subject.NamespacePins = s.Inventory
	}
	subject.Keychain = s.Logins.Keychain(pod, rules.Policy.Credentials.Cloud)
	subject.Freshness = resolve.Freshness{MaxAge: time.Duration(rules.Policy.Cache.TTL), OrStale: true}
	return subject
}

// Request is the subject of an admission request. A new pod reads the pins of its revision.
func (s *Service) Request(rules *policy.Rules, kind workload.Kind, req *workload.Request) Subject {
	if slices.Contains(s.Exempt, req.Namespace) {
		subject := s.Node(rules)
		subject.isReview, subject.Deadline, subject.DryRun = true, req.Deadline, req.DryRun
		return subject
	}
	spec := kind.PodSpec(req.Object)
	logins := inventory.Logins{Secrets: spec.PullSecrets()}
	if kind != workload.Pod { // a pod has been given its account's secrets by now
		logins.Account = spec.ServiceAccount()
	}
	var images []workload.Image
	var confide credentials.Confide
	if kind != workload.Pod || logins.Secrets != nil {
		images, confide = spec.Images(), s.confideIn(kind, req)
	}
	subject := s.withLogins(rules, logins, images, confide)
	subject.isReview, subject.Deadline, subject.DryRun, subject.startsClocks = true, req.Deadline, req.DryRun, true
	if kind != workload.Pod {
		subject.WorkloadName = req.Name
	}
	if s.Pins != nil && kind == workload.Pod {
		owner := pin.OwnerOf(req.Namespace, req.Object.Meta())
		// OpenKruise moves a running pod to the next revision by changing its images.
		joins := req.Operation == admissionv1.Create || owner.APIVersion != "" && owner.History != "" && !req.IsDebug()
		if joins {
			subject.controller = owner
		}
		if joins && owner.Kind != "" && owner.IsPinnedUnder(rules.Policy.RevisionPins) {
			subject.owner, subject.sources = owner, s.reading
		}
	}
	return subject
}

// confideIn tells the review's namespace, and not its caller, what is wrong with a pull secret.
func (s *Service) confideIn(kind workload.Kind, req *workload.Request) credentials.Confide {
	if s.Events == nil {
		return nil
	}
	about, isDryRun := kind.Named(req.Namespace, req.ObjectName()), req.DryRun
	owner, isOwned := req.Object.Meta().Controller()
	if isOwned {
		about.APIVersion, about.Kind, about.Name = owner.APIVersion, owner.Kind, owner.Name
	}
	return func(isRefusal bool, detail string) {
		reason := event.PullSecretUnusable
		if isRefusal {
			reason = event.LoginRefused
		}
		if !isDryRun {
			s.Events.Warn(about, owner.UID, reason, detail)
		}
	}
}

// ImageReview is the subject of an ImagePolicyWebhook request.
func (s *Service) ImageReview(rules *policy.Rules) Subject {
	subject := s.Node(rules)
	subject.startsClocks = !slices.Contains(s.Exempt, rules.Namespace)
	return subject
}

// MakePins has a subject with a revision choose the digests that it has no pins for.
func (s *Subject) MakePins() {
	if s.owner.Kind != "" {
		s.sources, s.checksPins = s.service.pinning, s.service.Pins.isDueForCheck(s.owner)
	}
}

// Adopt has a subject get a digest only from its revision's pin, or from what the revision's
// pods run, which Commit then stores. The Service must have an Inventory.
func (s *Subject) Adopt(owner pin.Owner) {
	s.owner, s.controller, s.sources = owner, owner, Sources{typedDigests{s.service.Pins}, Known(given), newPins{s.service.Pins}}
}

// Predict has a subject get what the next pod of a revision would. It never stores anything.
func (s *Subject) Predict(r *inventory.Revision) {
	if s.siblings = r.Pods; !r.Owner.IsPinnedUnder(s.Rules.Policy.RevisionPins) {
		return
	}
	s.checksPins = !slices.ContainsFunc(r.Pods, (*inventory.PodGroup).IsRunning)
	if s.listed, s.sources = r, s.service.predicting; r.Owner.Kind != "" { // a mere template still has its last refresh
		s.Refresh = r.Refresh
	}
}

// Prefer has a subject ask first for a tag's digest.
func (s *Subject) Prefer(first Known) {
	s.sources = slices.Insert(slices.Clone(s.sources), 1, Source(first))
}

// Query is the subject's question about ref, for a resolve.Resolver.
func (s *Subject) Query(ref image.Ref) resolve.Query {
	return resolve.Query{Ref: ref, Rules: s.Rules, Keychain: s.Keychain, Tenant: s.Tenant, Platform: s.Platform, Freshness: s.Freshness}
}

// ReadChart returns the archive of a Helm chart in a registry.
func (s *Subject) ReadChart(ctx context.Context, ref image.Ref) ([]byte, *image.Problem) {
	return s.service.Resolver.Chart(ctx, s.Query(ref))
}

// LoginNames tells apart the keychains of one namespace.
func (s *Subject) LoginNames() string { return s.loginNames }
