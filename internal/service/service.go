// Package service puts a running pinner together: its files, its core and its
// listeners, from start to shutdown.
package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/service/kubeauth"
	"pinner.dev/pinner/internal/service/server"
	"pinner.dev/pinner/internal/trust/publicroot"
	"pinner.dev/pinner/internal/watch"
)

const (
	// drainTimeout is above the longest that an admission request can take.
	drainTimeout = 15 * time.Second
	flushTimeout = 5 * time.Second
)

// Options are the settings of "pinner serve". Listen, Decisions and Log are required.
type Options struct {
	Listen, OpsListen, APIListen string
	Cert, Key, ClientCA          string
	// Managed stands in for Cert and Key if it names a Secret.
	Managed certs.Managed
	// CABundle is a file with the CAs of Cert, for the configurations that Managed names.
	CABundle string
	// Config has the policy's files and folders.
	Config []string
	// ConfigMap is the one in Namespace that the first of Config is mounted from.
	ConfigMap    string
	Allow        image.Patterns
	Profiles     bool
	APITokenFile string
	// Cluster is nil if there is no access to one.
	Cluster     *kube.Client
	PullSecrets bool
	// ExpectedMutating and ExpectedValidating name the webhook configurations that must exist, if Managed does not.
	ExpectedMutating, ExpectedValidating string
	// Namespace is pinner's own. It keeps the leader's Lease, and the evidence of signatures.
	Namespace string
	TUF       publicroot.Options
	// Exempt are the namespaces that the webhooks skip. Only their pods may call the admission
	// routes, and nothing is read or written there for a review.
	Exempt []string
	// AnyCaller opens the admission routes to all pods. CallerWait is as in server.Callers.
	AnyCaller  bool
	CallerWait time.Duration
	// DockerConfig is the path of pinner's own logins, or empty.
	DockerConfig string
	Clouds       map[policy.Cloud]credentials.Cloud
	Decisions    io.Writer
	// Log must never block. DroppedLogLines counts what that has cost it.
	Log             *slog.Logger
	DroppedLogLines func() uint64

	// The zero values of these use the real network and clock.
	Registry     registry.Options
	Now          func() time.Time
	PollInterval time.Duration
}

// Service is a running pinner.
type Service struct {
	options   Options
	recorder  *record.Recorder
	core      *core.Core
	server    *server.Server
	listeners map[Port]listener
	failed    chan error
	// inventory and watcher are nil if there is no cluster.
	watcher   *watch.Watcher
	inventory *inventory.Inventory
	// pinsDue is when readiness stops waiting for the pins. It is nil once that wait is over.
	pinsDue atomic.Pointer[time.Time]
	// sets is nil if there is no cluster. bans is the version of that set which is in force.
	sets      *ruleset.Store
	bans      atomic.Pointer[ruleset.Version]
	fromFiles atomic.Pointer[policy.Policy]
	refused   refusedFiles
	reportDue chan struct{}
	// composing is held to put a policy in force. It guards started, which names the background work that policies have needed so far.
	composing sync.Mutex
	started   map[string]bool
	// applied is the policy file as it was last read. Only its own poller uses it.
	applied policy.File
	// hadPolicy has the files that were not empty then.
	hadPolicy map[string]bool
	mounted   *mountedPolicy
	// publisher is nil without Options.CABundle.
	publisher *certs.Publisher

	policy      atomic.Pointer[policy.Policy]
	certificate atomic.Pointer[tls.Certificate]
	clientCAs   atomic.Pointer[x509.CertPool]
	tokens      atomic.Pointer[server.Tokens]

	background sync.WaitGroup
	cancel     context.CancelFunc
}

// Start returns once the listeners are open. The Service runs until Stop.
func Start(ctx context.Context, o Options) (*Service, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.DroppedLogLines == nil {
		o.DroppedLogLines = func() uint64 { return 0 }
	}
	o.PollInterval = cmp.Or(o.PollInterval, defaultPollInterval)
	s := &Service{options: o, recorder: record.New(o.Decisions, o.Log), listeners: map[Port]listener{}, failed: make(chan error, 1), started: map[string]bool{}}
	s.reportDue, s.refused.files = make(chan struct{}, 1), map[string]error{}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.assemble(ctx)
	s.followRuleSets(ctx)
	err := s.watchFiles(ctx)
	if err == nil {
		s.expectPins()
		err = s.manageCertificate(ctx)
	}
	if err == nil {
		err = s.publishCABundle(ctx)
	}
	if err == nil {
		err = s.listen(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop(ctx))
	}
	if s.watcher != nil {
		s.background.Go(func() { s.watcher.Run(ctx, s.name()) })
	}
	if s.warnOfWeakSpots(); o.Cluster != nil && o.Namespace != "" {
		s.background.Go(func() { s.keepReporting(ctx) })
	}
	return s, nil
}

func (s *Service) assemble(ctx context.Context) {
	o := s.options
	parts := core.Options{
		Registry: o.Registry, CacheSize: policy.Defaults().Cache.Size,
		DockerConfig: o.DockerConfig, Clouds: o.Clouds, Cluster: o.Cluster, Now: o.Now, Log: o.Log,
		Namespace: o.Namespace, Exempt: o.Exempt, TUF: o.TUF, Verifications: s.recorder, Sightings: sighting.New(o.Cluster, o.Namespace, o.Now),
	}
	parts.Registry.Observer = s.recorder
	if s.readsSecrets() {
		parts.Secrets = o.Cluster
	}
	if o.Cluster != nil {
		s.inventory = inventory.New(inventory.Options{Cluster: o.Cluster, LabelsMaxAge: labelsMaxAge, Log: o.Log, Now: o.Now})
		parts.Inventory, parts.Labels, s.sets = s.inventory, s.inventory, ruleset.New(o.Cluster, o.Namespace)
	} else {
		parts.Locks = lock.Locks{Missing: "pinner has no access to a cluster, and so to its locks; give it --kubeconfig"}
	}
	s.core = core.New(parts)
	s.recorder.Gauge("pinner_cache_entries", "Answers in the cache.", func() float64 { return float64(s.core.Lookups.Resolver.Len()) })
	s.recorder.Counter("pinner_log_lines_dropped_total", "Log lines lost to a slow or failing standard error.", func() float64 { return float64(o.DroppedLogLines()) })
	if s.inventory != nil {
		s.startClusterWork(ctx)
	}
	s.exportEvidence()
	config := server.Config{
		Policy:            s.policy.Load,
		Core:              s.core,
		Recorder:          s.recorder,
		Log:               o.Log,
		WaitingFor:        s.waitingFor,
		RequireClientCert: o.ClientCA != "",
	}
	if o.APITokenFile != "" {
		config.Tokens = func() server.Tokens { return *s.tokens.Load() }
	}
	if s.inventory != nil {
		config.Users, config.RuleSets = kubeauth.New(o.Cluster, o.Now), s.sets
	}
	if s.checksCallers() {
		config.Callers = &server.Callers{NamespacesAt: s.inventory.NamespacesAt, Exempt: o.Exempt, Wait: o.CallerWait}
	}
	s.server = server.New(config)
}

func (s *Service) checksCallers() bool { return s.inventory != nil && !s.options.AnyCaller }

func (s *Service) readsSecrets() bool { return s.options.Cluster != nil && s.options.PullSecrets }

func (s *Service) servesTLS() bool { return s.options.Cert != "" || s.options.Managed.Secret != "" }

func (s *Service) warnOfWeakSpots() {
	o := s.options
	if !s.servesTLS() {
		o.Log.Warn("serving plain HTTP, which an API server will not call; give --cert and --key (pinner certs makes them)")
	}
	if o.Cluster == nil {
		o.Log.Info("no cluster access, so no pull secrets and no revision pins; give --kubeconfig for those")
	}
	hasLogins := s.readsSecrets() || credentials.HasDockerConfig(o.DockerConfig) || len(s.policy.Load().Credentials.Cloud) > 0
	if hasLogins && o.ClientCA == "" && !s.checksCallers() {
		o.Log.Warn("whoever can reach the admission port can forge a review and learn a private image's digest; give --client-ca, or close the port with a NetworkPolicy")
	}
}

// Failed delivers the error of a listener that has stopped by itself.
func (s *Service) Failed() <-chan error { return s.failed }

// Drain turns readiness off; requests are still answered.
func (s *Service) Drain() { s.server.Drain() }

// Stop finishes the requests under way and writes their records. It has its own
// time limits, and outlasts ctx.
func (s *Service) Stop(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	s.Drain()
	draining, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	err := s.closeListeners(draining)
	s.cancel()
	s.background.Wait()
	flushing, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	return errors.Join(err, s.recorder.Close(flushing))
}
