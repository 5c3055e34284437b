package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/image"
)

// NamespaceRule overrides rules for the namespaces that it matches. A nil field
// keeps the top-level value. If both Match and Selector are given, both must hold.
type NamespaceRule struct {
	Match           Namespaces      `json:"match,omitzero"`
	Selector        *Selector       `json:"selector,omitzero"`
	Allow           *image.Patterns `json:"allow,omitzero"`
	AllowAlso       image.Patterns  `json:"allowAlso,omitzero"`
	ForbiddenTags   *Globs          `json:"forbiddenTags,omitzero"`
	RequireDigest   *bool           `json:"requireDigest,omitzero"`
	Actions         *Actions        `json:"actions,omitzero"`
	OnLookupFailure *FailureMode    `json:"onLookupFailure,omitzero"`
	RequireLock     *bool           `json:"requireLock,omitzero"`
}

func (r *NamespaceRule) check() error {
	switch {
	case r.Match != nil && len(r.Match) == 0:
		return errors.New("match must list at least one namespace")
	case r.Match == nil && r.Selector == nil:
		return errors.New("match must list at least one namespace, or a selector must be given")
	case r.Allow != nil && r.AllowAlso != nil:
		return errors.New("allow replaces the top-level list and allowAlso adds to it; give one of them")
	}
	return nil
}

// entry is the NamespaceRule that some Rules are made from.
type entry struct {
	NamespaceRule
	// index is its place in Policy.Namespaces, or -1.
	index int
	// selector is nil if labels do not matter.
	selector labels.Selector
}

func (e *entry) coversName(namespace string) bool {
	return namespace != "" && (e.Match == nil || e.Match.Match(namespace))
}

// Under returns the top-level rules with one override applied. They are Equal to no others.
func (p *Policy) Under(override NamespaceRule) *Rules {
	e := &entry{NamespaceRule: override, index: -1}
	if override.Selector != nil {
		e.selector, _ = override.Selector.compile() // the loader has checked it
	}
	return &Rules{
		Policy:          p,
		Allow:           append(slices.Clip(or(override.Allow, p.Registries.Allow)), override.AllowAlso...),
		ForbiddenTags:   or(override.ForbiddenTags, p.ForbiddenTags),
		RequireDigest:   or(override.RequireDigest, p.RequireDigest),
		Actions:         or(override.Actions, p.Actions),
		OnLookupFailure: or(override.OnLookupFailure, p.OnLookupFailure),
		RequireLock:     or(override.RequireLock, p.RequireLock),
		entry:           e,
	}
}

func or[T any](override *T, fallback T) T {
	if override != nil {
		return *override
	}
	return fallback
}

// UsesSelectors reports whether any rule, or any entry under namespaces, depends on labels.
func (p *Policy) UsesSelectors() bool {
	return p.selecting != nil || slices.ContainsFunc(p.Namespaces, func(r NamespaceRule) bool { return r.Selector != nil })
}

// For returns the rules for a namespace; "" gets the top-level ones. If they depend on
// its labels, they are the strictest of all that could apply, until WithLabels settles them.
func (p *Policy) For(namespace string) *Rules {
	rules := p.topLevel
	var possible []*Rules
	for _, under := range p.overrides {
		if !under.entry.coversName(namespace) {
			continue
		}
		if under.entry.selector == nil {
			rules = *under
			break
		}
		possible = append(possible, under)
	}
	rules.Policy, rules.whole, rules.Namespace = p.In(namespace), p, namespace
	rules.RequireLock = rules.RequireLock && namespace != ""
	rules.possible = possible
	for _, other := range possible {
		rules.tighten(other)
	}
	return &rules
}

// tighten leaves out the allow-list and the forbidden tags, which are taken from each possible entry.
func (r *Rules) tighten(other *Rules) {
	r.RequireDigest = r.RequireDigest || other.RequireDigest
	r.RequireLock = r.RequireLock || other.RequireLock
	if other.OnLookupFailure == FailDeny {
		r.OnLookupFailure = FailDeny
	}
	if !r.Actions.Has(Deny) && (other.Actions.Has(Deny) || other.Actions.Has(Warn) && !r.Actions.Has(Warn)) {
		r.Actions = other.Actions
	}
}

// NeedsLabels reports whether the rules depend on labels that they have not been given.
func (r *Rules) NeedsLabels() bool {
	return len(r.possible) > 0 ||
		!r.hasLabels && slices.ContainsFunc(r.Policy.selecting, func(rule *ScopedRule) bool { return rule.coversName(r.Namespace) })
}

// WithLabels returns the rules for the namespace, given that it has these labels.
func (r *Rules) WithLabels(set Labels) *Rules {
	rules := r.Policy.topLevel
	for _, under := range r.Policy.overrides {
		if e := under.entry; e.coversName(r.Namespace) && (e.selector == nil || e.selector.Matches(set)) {
			rules = *under
			break
		}
	}
	rules.Policy, rules.whole, rules.Namespace, rules.labels, rules.hasLabels = r.Policy, r.whole, r.Namespace, set, true
	rules.RequireLock = rules.RequireLock && r.Namespace != ""
	return &rules
}

// Equal reports whether both are from one policy and one entry, for one namespace with the same labels.
func (r *Rules) Equal(other *Rules) bool {
	return r.Policy == other.Policy && r.entry == other.entry && r.Namespace == other.Namespace && r.hasLabels == other.hasLabels && maps.Equal(r.labels, other.labels)
}

// Entry names the entry under namespaces that applies, or is empty if none does.
func (r *Rules) Entry() string {
	if r.entry.index < 0 {
		return ""
	}
	return fmt.Sprintf("namespaces[%d]", r.entry.index)
}

// AllowKey names the place in the policy where this namespace would be given another registry.
func (r *Rules) AllowKey() string {
	e := r.entry
	if e.index < 0 || e.Allow == nil && e.AllowAlso == nil {
		return "registries.allow"
	}
	key := "allow"
	if e.Allow == nil {
		key = "allowAlso"
	}
	return fmt.Sprintf("%s.%s (the entry that %s)", r.Entry(), key, e.describe())
}

func (e *entry) describe() string {
	var parts []string
	if e.Match != nil {
		parts = append(parts, fmt.Sprintf("matches %v", e.Match))
	}
	if e.selector != nil {
		parts = append(parts, "selects "+e.selector.String())
	}
	return strings.Join(parts, " and ")
}
