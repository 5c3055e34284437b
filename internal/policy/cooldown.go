package policy

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"pinner.dev/pinner/internal/image"
)

// CooldownKey holds the CooldownRules.
const CooldownKey Key = "cooldown"

// CooldownRule keeps a tag's new digest from new revisions until pinner has known it for Age.
type CooldownRule struct {
	Scope
	Age Duration `json:"age"`
	// NewTags also holds the first digest of a tag that pinner has never seen.
	NewTags bool `json:"newTags,omitzero"`
}

func (r *CooldownRule) check() error {
	if r.Age == 0 {
		return errors.New("age is missing; write how long a new digest must wait, such as 72h")
	}
	return nil
}

// HasCooldown reports whether a cooldown rule covers ref in this namespace.
func (r *Rules) HasCooldown(ref image.Ref) bool {
	return len(r.Policy.Cooldown) > 0 && slices.ContainsFunc(r.Policy.Scoped(CooldownKey), func(rule *ScopedRule) bool { return r.Covers(rule, ref) })
}

// HasPlatformCooldown leaves out the team's own rules.
func (r *Rules) HasPlatformCooldown(ref image.Ref) bool {
	return slices.ContainsFunc(r.Policy.Scoped(CooldownKey), func(rule *ScopedRule) bool { return rule.Team() == "" && r.Covers(rule, ref) })
}

// LongestCooldown counts every team's rules, since all share the sightings.
func (r *Rules) LongestCooldown() time.Duration {
	return max(r.Policy.LongestCooldown(), cmp.Or(r.whole, r.Policy).longestOfTeams)
}

// LongestCooldown is the greatest age of any rule, or 0.
func (f *File) LongestCooldown() (longest time.Duration) {
	for i := range f.Cooldown {
		longest = max(longest, time.Duration(f.Cooldown[i].Age))
	}
	return longest
}
