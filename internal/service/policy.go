package service

import (
	"context"
	"slices"
	"time"

	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
)

// firstListPatience is how long a start waits for the rule sets, so that the first requests find them.
const firstListPatience = 2 * time.Second

// followRuleSets does nothing without a cluster. Call it before the first policy is in force.
func (s *Service) followRuleSets(ctx context.Context) {
	if s.sets == nil {
		return
	}
	s.background.Go(func() { s.sets.Follow(ctx, s.options.Log) })
	for due := time.After(firstListPatience); s.sets.Health() == (ruleset.Health{}); {
		select {
		case <-s.sets.Changed:
			continue
		case <-due:
		}
		break
	}
	s.recorder.Gauge("pinner_rule_sets_failing", "1 while the rule sets cannot be listed or watched.", func() float64 { return oneIf(s.sets.Health().Err != nil) })
	s.recorder.Gauge("pinner_rule_sets_broken", "Rule sets whose spec is not in force.", func() float64 {
		return float64(len(slices.DeleteFunc(s.sets.Outcomes(), func(o ruleset.Outcome) bool { return o.Problem == nil })))
	})
	s.background.Go(func() {
		for tick := time.Tick(time.Minute); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if present := s.policy.Load(); present != nil && s.recorder.MayLackSets.Swap(false) {
					s.recordSets(present, nil)
				}
			case <-s.sets.Changed:
				s.compose(ctx, nil)
			}
		}
	})
}

// enforce puts the content of the policy's files in force.
func (s *Service) enforce(ctx context.Context, file policy.File) error {
	next := policy.New(file, s.options.Allow...)
	if err := core.CheckPolicy(&next.File); err != nil {
		return err
	}
	s.applied = file
	s.compose(ctx, next)
	return nil
}

// compose puts the files' policy in force together with the rule sets. nil stands for the last one.
func (s *Service) compose(ctx context.Context, fromFiles *policy.Policy) {
	s.composing.Lock()
	defer s.composing.Unlock()
	if held := s.fromFiles.Load(); fromFiles != nil && (held == nil || held.Revision != fromFiles.Revision) {
		s.fromFiles.Store(fromFiles)
	}
	next, last := s.fromFiles.Load(), s.policy.Load()
	if next == nil {
		return
	}
	var bans ruleset.Version
	if s.sets != nil {
		health := s.sets.Health() // first, so that the sets are at least as new
		if next = s.sets.Apply(next); !health.IsRead {
			next.UnreadSets = "the API server has not listed them; pinner's log has the cause"
		}
		bans = s.sets.BansInForce()
	}
	isNew := last == nil || last.Revision != next.Revision
	if isNew {
		s.recorder.Policy(next, s.options.Now())
		s.core.Lookups.Resolver.Resize(next.Cache.Size)
		s.core.Verifier.Resize(next.Cache.Size)
	}
	s.recordSets(next, last)
	s.prepareFor(ctx, next)
	s.policy.Store(next)
	if s.bans.Store(&bans); isNew {
		s.options.Log.Info("policy in force", "revision", next.Revision)
		for _, sentence := range next.IdleRules() {
			s.options.Log.Warn(sentence, "revision", next.Revision)
		}
	}
	select {
	case s.reportDue <- struct{}{}:
	default:
	}
}

// recordSets records the teams' sets that last, which may be nil, does not have.
func (s *Service) recordSets(next, last *policy.Policy) {
	for namespace, team := range next.Teams() {
		for _, set := range team.TeamSets() {
			if last == nil || !slices.Contains(last.In(namespace).TeamRevisions, set.Revision) {
				s.recorder.RuleSet(set, s.options.Now())
			}
		}
	}
}
