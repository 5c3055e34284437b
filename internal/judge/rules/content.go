package rules

import (
	"context"
	"slices"
	"time"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/resolve"
)

const (
	// timedAnswerLife is that of an answer whose condition uses now. The others never change.
	timedAnswerLife = 10 * time.Minute
	// An image's builds are kept only for its next rules, as they can be large.
	buildsLife, maxBuilds = time.Minute, 32
)

// contents applies the imageRules.
type contents struct {
	resolver *resolve.Resolver
	now      func() time.Time
	// failures say how an image has failed a condition. They are empty if it has not.
	failures cache.Cache[conditionKey, string]
	builds   cache.Cache[buildsKey, builds]
}

type conditionKey struct {
	image     image.Ref
	condition string
	// team is set for a team's rule, which has a lower cost limit.
	team string
}

// buildsKey has the logins, so that nobody's condition sees an image that the registry has not shown them.
type buildsKey struct {
	image             image.Ref
	namespace, logins string
}

type builds struct {
	all     []*image.Build
	problem *image.Problem
}

func imageRules(resolver *resolve.Resolver, size int, now func() time.Time) judge.Rule {
	r := &contents{resolver, now, cache.New[conditionKey, string](size, now), cache.New[buildsKey, builds](maxBuilds, now)}
	return judge.Rule{Key: policy.ImageRulesKey, Reason: image.RuleFailed, NeedsProof: true, Peek: r.peek, Ask: r.ask}
}

func (r *contents) peek(c judge.Case) (judge.Check, bool) {
	rule := &c.Rules.Policy.ImageRules[c.Index]
	if c.Offline {
		return judge.Check{Unchecked: "its config is not read offline"}, true
	} else if c.HasStarted(false) {
		return judge.Check{}, true
	}
	known, ok := r.failures.Stale(conditionKey{c.Ref.Pin(c.Answer.Digest).WithoutTag(), rule.Condition.String(), rule.Team()})
	return judge.Check{}, ok && known.Value == "" && (!rule.Condition.UsesNow() || r.now().Before(known.Expires))
}

func (r *contents) ask(ctx context.Context, c judge.Case) judge.Check {
	if c.HasStarted(true) {
		return judge.Check{}
	}
	rule := &c.Rules.Policy.ImageRules[c.Index]
	key := conditionKey{c.Ref.Pin(c.Answer.Digest).WithoutTag(), rule.Condition.String(), rule.Team()}
	known, ok := r.failures.Stale(key)
	if !ok || rule.Condition.UsesNow() && !r.now().Before(known.Expires) {
		read := r.read(ctx, c, key.image)
		if read.problem != nil {
			return judge.Check{Problem: image.Problemf(read.problem.Reason, "%s needs its config: %s", c.Rules.Policy.Scoped(policy.ImageRulesKey)[c.Index].Name, read.problem.Detail)}
		}
		known.Value = r.failureOf(ctx, rule.Condition, read.all)
		r.failures.Put(key, known.Value, timedAnswerLife)
	}
	if known.Value == "" {
		return judge.Check{}
	}
	advice := "roll out a build for which it is true"
	if rule.Message != "" {
		advice = image.Quote(rule.Message)
	}
	name := c.Rules.Policy.Scoped(policy.ImageRulesKey)[c.Index].Name
	return judge.Check{Problem: image.Problemf(image.RuleFailed, "%s wants %s, which %s; %s", name, image.Quote(key.condition), known.Value, advice)}
}

func (r *contents) read(ctx context.Context, c judge.Case, pinned image.Ref) builds {
	began, query := time.Now(), c.Query(pinned)
	entry, err := r.builds.Load(ctx, buildsKey{pinned, c.Rules.Namespace, c.LoginNames()}, func(ctx context.Context) (read builds, life time.Duration, _ error) {
		if read.all, read.problem = r.resolver.Builds(ctx, query); read.problem == nil {
			life = buildsLife
		} else if !read.problem.Reason.IsLookupFailure() {
			life = resolve.RefusalTTL
		}
		return read, life, nil
	})
	if err != nil {
		return builds{problem: registry.NoAnswer("registry "+pinned.Host(), time.Since(began))}
	}
	return entry.Value
}

func (r *contents) failureOf(ctx context.Context, condition *policy.ImageCondition, all []*image.Build) string {
	var platforms []string
	for _, b := range all {
		if !slices.Contains(platforms, b.Platform) {
			platforms = append(platforms, b.Platform)
		}
	}
	for _, b := range all {
		if holds, err := condition.Holds(ctx, b, platforms, r.now()); err != nil {
			return "fails with " + image.Quote(err.Error()) + " for " + image.Quote(b.Platform)
		} else if !holds {
			return "is false for " + image.Quote(b.Platform)
		}
	}
	return ""
}
