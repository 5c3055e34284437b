package service

import (
	"context"
	"time"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/watch"
)

// labelsMaxAge spaces the requests about a namespace that the watch does not have.
const labelsMaxAge = time.Second

// newInventory returns nil if there is no cluster.
func newInventory(o Options) *inventory.Inventory {
	if o.Cluster == nil {
		return nil
	}
	return inventory.New(inventory.Options{Cluster: o.Cluster, LabelsMaxAge: labelsMaxAge, Log: o.Log, Now: o.Now})
}

// startClusterWork starts what every policy needs of the cluster.
func (s *Service) startClusterWork(ctx context.Context) {
	o, inv, pins := s.options, s.inventory, s.core.Lookups.Pins
	upkeep := watch.NewUpkeep(inv)
	watcher := &watch.Watcher{Core: s.core, Policy: s.policy.Load, Exempt: o.Exempt, Log: o.Log}
	s.background.Go(func() { upkeep.Run(ctx) })
	s.background.Go(func() { watcher.Sweep(ctx, s.newPolicy) })
	s.background.Go(func() { s.core.Lookups.Events.Run(ctx) })
	perResource := func(name, help string, value func(inventory.Collection) int) {
		s.recorder.Gauges(name, help, []string{"resource"}, func(set record.SetGauge) {
			for c := range inventory.Namespaces + 1 {
				set(float64(value(c)), c.String())
			}
		})
	}
	perResource("pinner_inventory_objects", "Objects in memory.", inv.Len)
	perResource("pinner_inventory_failing", "1 while a resource cannot be listed or watched.", func(c inventory.Collection) int {
		if inv.State(c).Err != nil {
			return 1
		}
		return 0
	})
	s.recorder.Gauge("pinner_locks", "ImageLocks in memory.", func() float64 { return float64(inv.Len(inventory.Locks)) })
	s.recorder.Gauge("pinner_revision_pins", "Revision pins in memory.", func() float64 { return float64(inv.Len(inventory.Pins)) })
	s.recorder.Counter("pinner_revision_pins_adopted_total", "Pins made of the digest that a revision's pods run.", func() float64 { return float64(pins.Adopted.Load()) })
	s.recorder.Counter("pinner_revision_pins_suspended_total", "Images resolved without the revision pin that they needed.",
		func() float64 { return float64(pins.Suspended.Load()) })
}

// prepareFor starts the work that a policy needs, unless an earlier one has.
func (s *Service) prepareFor(ctx context.Context, pol *policy.Policy) {
	log := s.options.Log
	once := func(name string, isNeeded bool, work func()) {
		if isNeeded && !s.started[name] {
			s.started[name] = true
			s.background.Go(work)
		}
	}
	follow := func(isNeeded bool, collections ...inventory.Collection) {
		for _, c := range collections {
			once(c.String(), isNeeded && s.inventory != nil, func() { s.inventory.Follow(ctx, c) })
		}
	}
	verifies := len(pol.Verify) > 0
	follow(true, inventory.Locks)
	follow(pol.RevisionPins.Enabled, inventory.Pins, inventory.ControllerRevisions)
	follow(pol.RevisionPins.Adopts() || s.checksCallers(), inventory.Pods)
	follow(pol.UsesSelectors(), inventory.Namespaces)
	follow(verifies && s.core.Evidence != nil, inventory.Holders()...)
	once("public root", pol.NeedsPublicRoot(), func() { s.core.PublicRoot.Run(ctx) })
	once("evidence", verifies && s.core.Evidence != nil, func() { s.core.Evidence.Run(ctx) })
	once("no evidence", verifies && s.core.Evidence == nil, func() {
		log.Warn("no evidence of signatures is kept, so a restart during a registry outage stops verified images; give cluster access and --namespace")
	})
	once("no locks", pol.MayRequireLock() && s.inventory == nil, func() {
		log.Error("without cluster access no locks are known, so requireLock refuses every image; give --kubeconfig")
	})
	once("no labels", pol.UsesSelectors() && s.inventory == nil, func() {
		log.Warn("without cluster access no labels are known, so each namespace gets the strictest rules that could select it; give --kubeconfig")
	})
}
