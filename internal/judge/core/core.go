// Package core puts together the judge and everything below it. The service and
// every command get theirs from New, so they cannot be wired differently.
package core

import (
	"fmt"
	"log/slog"
	"time"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record/version"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/source/revision"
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
	// Cluster keeps the revision pins. It is nil if there are to be none.
	Cluster *kube.Client
	// Locks stand in for those of a Cluster. With Frozen, they are the only source of digests.
	Locks  lock.Source
	Frozen bool
	// Labels gives the labels of namespaces. It is nil if none are known.
	Labels judge.Namespaces
	// Namespace is pinner's own, and keeps the evidence. It is empty if there is to be none.
	Namespace string
	// TUF says where the public Sigstore's root comes from. New fills in the rest.
	TUF publicroot.Options
	// Verifications may be nil.
	Verifications trust.Observer
	Now           func() time.Time
	Log           *slog.Logger
}

// Core is what a door needs.
type Core struct {
	Judge   *judge.Judge
	Lookups *source.Service
	// Locks and Pins are nil without a cluster, and need their Run.
	Locks    *lock.Store
	Pins     *revision.Store
	Verifier *trust.Verifier
	// Evidence is nil without a cluster and a namespace. A service calls its Run, and that of PublicRoot.
	Evidence   *evidence.Store
	PublicRoot *publicroot.Source
}

// New starts nothing, and makes no call.
func New(o Options) *Core {
	o.Registry.Now = o.Now
	o.Registry.UserAgent = version.UserAgent()
	resolver := resolve.New(registry.New(o.Registry), o.CacheSize, o.Now)
	logins := credentials.NewFinder(credentials.Options{Cluster: o.Secrets, DockerConfig: o.DockerConfig, Clouds: o.Clouds, Now: o.Now, Log: o.Log})
	c := new(Core)
	if o.Cluster != nil {
		c.Pins = revision.New(o.Cluster, resolver, o.Log, o.Now)
		c.Locks = lock.NewStore(o.Cluster, o.Log, o.Now)
		o.Locks = c.Locks
	}
	c.Lookups = source.New(resolver, logins, c.Pins, o.Locks)
	if o.Frozen {
		c.Lookups.Freeze()
	}
	if o.Cluster != nil && o.Namespace != "" {
		c.Evidence = evidence.New(o.Cluster, o.Namespace, o.Log, o.Now)
	}
	o.TUF.Store, o.TUF.Log, o.TUF.Now = c.Evidence, o.Log, o.Now
	c.PublicRoot = publicroot.New(o.TUF)
	c.Verifier = trust.New(trust.Options{
		Resolver: resolver, Evidence: c.Evidence, PublicRoot: c.PublicRoot, Observer: o.Verifications, Size: o.CacheSize, Now: o.Now,
	})
	rules := []judge.Rule{judge.DeniedDigests{}, judge.Locks{}, judge.Signatures{Verifier: c.Verifier}}
	c.Judge = &judge.Judge{Lookups: c.Lookups, Namespaces: o.Labels, DigestRules: rules, Now: o.Now}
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
