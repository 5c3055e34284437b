// Package core puts together the judge and everything below it. The service and
// every command get theirs from New, so they cannot be wired differently.
package core

import (
	"fmt"
	"log/slog"
	"time"

	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/rules"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/version"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/trust"
	"pinner.dev/pinner/internal/trust/evidence"
	"pinner.dev/pinner/internal/trust/publicroot"
)

// Options say how the core reaches the outside.
type Options struct {
	Registry registry.Options
	// CacheSize is the number of answers to remember.
	CacheSize int
	// Secrets is nil if pull secrets cannot be read.
	Secrets credentials.Cluster
	// DockerConfig is the path of pinner's own logins, or empty.
	DockerConfig string
	Clouds       map[policy.Cloud]credentials.Cloud
	// Cluster is nil if there is none.
	Cluster *kube.Client
	// Inventory is set for a service, which follows it and keeps the revision pins.
	Inventory *inventory.Inventory
	// Locks stand in for those of an Inventory. With Frozen, they are the only source of digests.
	Locks  lock.Source
	Frozen bool
	// Labels gives the labels of namespaces. It is nil if none are known.
	Labels judge.Namespaces
	// Namespace is pinner's own, and keeps the evidence. It is empty if there is to be none.
	Namespace string
	// Sightings is nil if no cooldown is to apply.
	Sightings *sighting.Store
	// Exempt are the namespaces that the webhooks skip.
	Exempt []string
	// TUF says where the public Sigstore's root comes from. New fills in the rest.
	TUF publicroot.Options
	// Verifications may be nil.
	Verifications trust.Observer
	Now           func() time.Time
	Log           *slog.Logger
}

// Core is what a route or a command needs.
type Core struct {
	Judge    *judge.Judge
	Lookups  *source.Service
	Verifier *trust.Verifier
	// Evidence is nil without a cluster and a namespace. A service calls the Run of PublicRoot.
	Evidence   *evidence.Store
	PublicRoot *publicroot.Source
}

// New starts nothing, and makes no call.
func New(o Options) *Core {
	o.Registry.Now = o.Now
	o.Registry.UserAgent = version.UserAgent()
	resolver := resolve.New(registry.New(o.Registry), o.CacheSize, o.Now)
	logins := credentials.NewFinder(credentials.Options{Cluster: o.Secrets, DockerConfig: o.DockerConfig, Clouds: o.Clouds, Now: o.Now, Log: o.Log})
	sources := source.Options{Resolver: resolver, Logins: logins, Cluster: o.Cluster, Sightings: o.Sightings, Locks: o.Locks, IsFrozen: o.Frozen, Exempt: o.Exempt, Now: o.Now}
	if o.Inventory != nil {
		sources.Inventory, sources.Locks, sources.Events = o.Inventory, o.Inventory, event.NewSender(o.Cluster, o.Log, o.Now)
	}
	c := &Core{Lookups: source.New(sources)}
	if o.Inventory != nil && o.Namespace != "" {
		c.Evidence = evidence.New(o.Cluster, o.Inventory.Digests, o.Namespace, o.Log, o.Now)
	}
	o.TUF.Store, o.TUF.Log, o.TUF.Now = c.Evidence, o.Log, o.Now
	c.PublicRoot = publicroot.New(o.TUF)
	c.Verifier = trust.New(trust.Options{
		Resolver: resolver, Evidence: c.Evidence, PublicRoot: c.PublicRoot, Observer: o.Verifications, Size: o.CacheSize, Now: o.Now,
	})
	c.Judge = &judge.Judge{Sources: c.Lookups, Namespaces: o.Labels, Rules: rules.All(c.Verifier), Now: o.Now}
	return c
}

// CheckPolicy refuses a policy that has been read but could not be put in force.
func CheckPolicy(file *policy.File) error {
	if err := file.CheckAllowList(); err != nil {
		return err
	}
	for _, host := range file.Registries.Hosts {
		if err := registry.CheckCAFile(host.CAFile); err != nil {
			return fmt.Errorf("registries.hosts: %s: %w", host.Host, err)
		}
	}
	return nil
}
