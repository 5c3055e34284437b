package policy

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"pinner.dev/pinner/internal/verdict"
)

// WithPlatformSets returns the policy with the items of some sets of pinner's own namespace.
func (p *Policy) WithPlatformSets(sets ...*RuleSet) *Policy {
	if len(sets) == 0 {
		return p
	}
	file := p.File
	for _, s := range sets {
		file = s.addTo(file)
	}
	whole := New(file)
	whole.Sets = slices.Concat(p.Sets, sets)
	return whole
}

// WithTeams returns the platform's policy with each namespace's sets. It shares what it can with an earlier one, which may be nil.
func (p *Policy) WithTeams(sets map[string][]*RuleSet, earlier *Policy) *Policy {
	whole := *p
	if earlier == nil || earlier.platform != p {
		earlier = p
	}
	whole.platform = p
	whole.teams = make(map[string]*Policy, len(sets))
	for namespace, own := range sets {
		if held := earlier.teams[namespace]; held != nil && slices.Equal(held.TeamSets(), own) {
			whole.teams[namespace] = held
		} else {
			whole.teams[namespace] = p.withTeam(own)
		}
		whole.longestOfTeams = max(whole.longestOfTeams, whole.teams[namespace].LongestCooldown())
	}
	return &whole
}

// withTeam shares the platform's long lists and compiled rules, since there may be thousands of teams.
func (p *Policy) withTeam(sets []*RuleSet) *Policy {
	team, own := *p, File{Signers: p.Signers}
	team.Sets, team.scoped = slices.Concat(p.Sets, sets), maps.Clone(p.scoped)
	for _, s := range sets {
		own, team.TeamRevisions = s.addTo(own), append(team.TeamRevisions, s.Revision)
	}
	team.Signers, team.teamDenied = own.Signers, indexDenied(own.DeniedDigests)
	team.Verify, team.ImageRules, team.Cooldown = added(p.Verify, own.Verify), added(p.ImageRules, own.ImageRules), added(p.Cooldown, own.Cooldown)
	for _, rule := range own.ScopedRules() {
		rule.Index += len(p.scoped[rule.key])
		if team.scoped[rule.key] = append(slices.Clip(team.scoped[rule.key]), rule); rule.Selector != nil {
			team.selecting = append(slices.Clip(team.selecting), rule)
		}
	}
	team.Requirements = added(p.Requirements, team.requirements(len(p.Verify)))
	return &team
}

func added[T any](shared, own []T) []T { return append(slices.Clip(shared), own...) }

// In is the policy as it binds a namespace, with the sets of its team. p must not itself be a team's.
func (p *Policy) In(namespace string) *Policy {
	if p.UnreadSets != "" { // a team's policy would not say so
		return p
	}
	return cmp.Or(p.teams[namespace], p)
}

// Teams yields each namespace that has sets, with its policy.
func (p *Policy) Teams() iter.Seq2[string, *Policy] { return maps.All(p.teams) }

// Anywhere reports whether something is true of the platform's policy, or of a team's.
func (p *Policy) Anywhere(holds func(*Policy) bool) bool {
	for _, team := range p.teams {
		if holds(team) {
			return true
		}
	}
	return holds(p)
}

// TeamSets are the last of Sets.
func (p *Policy) TeamSets() []*RuleSet { return p.Sets[len(p.Sets)-len(p.TeamRevisions):] }

// HasCooldowns reports whether it has any.
func (p *Policy) HasCooldowns() bool { return len(p.Cooldown) > 0 }

// HasVerifyRules reports whether it has any.
func (p *Policy) HasVerifyRules() bool { return len(p.Verify) > 0 }

// SetThatForbids is the one that forbids a tag, or empty if none does.
func (p *Policy) SetThatForbids(tag string) verdict.RuleSet {
	if i := slices.IndexFunc(p.Sets, func(s *RuleSet) bool { return s.file.ForbiddenTags.Match(tag) }); i >= 0 {
		return p.Sets[i].ID()
	}
	return ""
}
