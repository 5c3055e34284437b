package service

import (
	"cmp"
	"context"
	"time"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/watch"
)

// labelsMaxAge spaces the requests about a namespace that the watch does not have.
const labelsMaxAge = time.Second

// startClusterWork starts what every policy needs of the cluster.
func (s *Service) startClusterWork(ctx context.Context) {
	o, inv, pins := s.options, s.inventory, s.core.Lookups.Pins
	s.watcher = watch.New(watch.Options{
		Core: s.core, RuleSets: s.sets, Recorder: s.recorder, Namespace: o.Namespace, Exempt: o.Exempt, Log: o.Log,
		Mutating: cmp.Or(o.ExpectedMutating, o.Managed.Mutating), Validating: cmp.Or(o.ExpectedValidating, o.Managed.Validating),
	})
	s.exportWatcher()
	s.background.Go(func() { s.core.Lookups.Events.Run(ctx) })
	perResource := func(name, help string, value func(inventory.Collection) float64) {
		s.recorder.Gauges(name, help, []string{"resource"}, func(set record.SetGauge) {
			for c := range inventory.Namespaces + 1 {
				set(value(c), c.String())
			}
		})
	}
	perResource("pinner_inventory_objects", "Objects in memory.", func(c inventory.Collection) float64 { return float64(inv.Len(c)) })
	perResource("pinner_inventory_failing", "1 while a resource cannot be listed or watched.", func(c inventory.Collection) float64 { return oneIf(inv.State(c).Err != nil) })
	s.recorder.Gauge("pinner_locks", "ImageLocks in memory.", func() float64 { return float64(inv.Len(inventory.Locks)) })
	s.recorder.Gauge("pinner_sightings", "Tags whose first sights are in memory.", func() float64 { return float64(s.core.Lookups.Sightings.Len()) })
	s.recorder.Gauge("pinner_sightings_failing", "1 while the policy has a cooldown, and its first sights cannot be listed or watched.", func() float64 {
		_, err := s.core.Lookups.Sightings.Peek(image.Ref{})
		return oneIf(err != nil && s.policy.Load().Anywhere((*policy.Policy).HasCooldowns))
	})
	s.recorder.Gauge("pinner_revision_pins", "Revision pins in memory.", func() float64 { return float64(inv.Len(inventory.Pins)) })
	s.recorder.Counter("pinner_revision_pins_adopted_total", "Pins made of the digest that a revision's pods run.", func() float64 { return float64(pins.Adopted.Load()) })
	s.recorder.Counter("pinner_revision_pins_suspended_total", "Images resolved without the revision pin that they needed.",
		func() float64 { return float64(pins.Suspended.Load()) })
}

// exportWatcher adds the metrics of the leader. Another replica has only pinner_leader.
func (s *Service) exportWatcher() {
	export := func(name, help string, labels []string, read func(watch.Status, record.SetGauge)) {
		s.recorder.Gauges(name, help, labels, func(set record.SetGauge) {
			if status, leads := s.watcher.Status(); leads {
				read(status, set)
			}
		})
	}
	s.recorder.Gauge("pinner_leader", "1 on the replica that watches the cluster.", func() float64 {
		_, leads := s.watcher.Status()
		return oneIf(leads)
	})
	export("pinner_findings", "Workloads and locks with a finding.", []string{"finding", "namespace"}, func(status watch.Status, set record.SetGauge) {
		for namespace, counts := range status.Findings {
			for kind, n := range counts {
				set(float64(n), string(kind), namespace)
			}
		}
	})
	export("pinner_follow_stopped", "Workloads whose refresh has failed, or that follow leaves because another's has.", []string{"namespace"}, func(status watch.Status, set record.SetGauge) {
		for namespace, n := range status.Stopped {
			set(float64(n), namespace)
		}
	})
	export("pinner_webhook_missing", "1 while a webhook configuration sends no pods.", []string{"configuration"}, func(status watch.Status, set record.SetGauge) {
		for name, isMissing := range status.IsMissing {
			set(oneIf(isMissing), name)
		}
	})
	export("pinner_unjudged_pod_timestamp_seconds", "When the last pod came that pinner has not judged, or 0.", nil, func(status watch.Status, set record.SetGauge) {
		set(float64(max(status.LastUnjudged.Unix(), 0)))
	})
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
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
	verifies := pol.Anywhere((*policy.Policy).HasVerifyRules)
	follow(true, inventory.Jobs, inventory.ControllerRevisions, inventory.Pods, inventory.Locks)
	follow(verifies && s.core.Evidence != nil, inventory.LeadersOnly()...) // any replica may have to make room for evidence
	follow(pol.RevisionPins.Enabled || verifies && s.core.Evidence != nil, inventory.Pins)
	follow(pol.Anywhere((*policy.Policy).UsesSelectors), inventory.Namespaces)
	if s.watcher != nil {
		s.watcher.SetPolicy(pol)
	}
	once("sightings", pol.Anywhere((*policy.Policy).HasCooldowns), func() { s.core.Lookups.Sightings.Follow(ctx, log) })
	once("public root", pol.Anywhere((*policy.Policy).NeedsPublicRoot), func() { s.core.PublicRoot.Run(ctx) })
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
