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

// entry is a NamespaceRule that is ready for use.
type entry struct {
	rules Rules
	match Namespaces
	// selector is nil if labels do not matter.
	selector labels.Selector
}

func (e *entry) coversName(namespace string) bool {
	return namespace != "" && (e.match == nil || e.match.Match(namespace))
}

func (p *Policy) prepareEntries() {
	p.topLevel = *p.Under(NamespaceRule{})
	p.entries = make([]entry, len(p.Namespaces))
	for i, override := range p.Namespaces {
		e := entry{rules: *p.Under(override), match: override.Match}
		e.rules.entry = i
		if override.Selector != nil {
			e.selector, _ = override.Selector.compile() // the loader has checked it
		}
		p.entries[i] = e
	}
}

// Under returns the top-level rules with one override applied.
func (p *Policy) Under(override NamespaceRule) *Rules {
	return &Rules{
		Policy:          p,
		Allow:           append(slices.Clip(or(override.Allow, p.Registries.Allow)), override.AllowAlso...),
		ForbiddenTags:   or(override.ForbiddenTags, p.ForbiddenTags),
		RequireDigest:   or(override.RequireDigest, p.RequireDigest),
		Actions:         or(override.Actions, p.Actions),
		OnLookupFailure: or(override.OnLookupFailure, p.OnLookupFailure),
		RequireLock:     or(override.RequireLock, p.RequireLock),
		entry:           -1,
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
	for i := range p.entries {
		e := &p.entries[i]
		if !e.coversName(namespace) {
			continue
		}
		if e.selector == nil {
			rules = e.rules
			break
		}
		possible = append(possible, &e.rules)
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
	for i := range r.Policy.entries {
		e := &r.Policy.entries[i]
		if e.coversName(r.Namespace) && (e.selector == nil || e.selector.Matches(set)) {
			rules = e.rules
			break
		}
	}
	rules.Policy, rules.whole, rules.Namespace, rules.labels, rules.hasLabels = r.Policy, r.whole, r.Namespace, set, true
	rules.RequireLock = rules.RequireLock && r.Namespace != ""
	return &rules
}

// Equal reports whether both are from one policy, for one namespace with the same labels.
func (r *Rules) Equal(other *Rules) bool {
	return r.Policy == other.Policy && r.Namespace == other.Namespace && r.hasLabels == other.hasLabels && maps.Equal(r.labels, other.labels)
}

// Entry names the entry under namespaces that applies, or is empty if none does.
func (r *Rules) Entry() string {
	if r.entry < 0 {
		return ""
	}
	return fmt.Sprintf("namespaces[%d]", r.entry)
}

// AllowKey names the place in the policy where this namespace would be given another registry.
func (r *Rules) AllowKey() string {
	if r.entry < 0 {
		return "registries.allow"
	}
	var key string
	override := &r.Policy.Namespaces[r.entry]
	switch {
	case override.Allow != nil:
		key = "allow"
	case override.AllowAlso != nil:
		key = "allowAlso"
	default:
		return "registries.allow"
	}
	return fmt.Sprintf("%s.%s (the entry that %s)", r.Entry(), key, r.Policy.entries[r.entry].describe())
}

func (e *entry) describe() string {
	var parts []string
	if e.match != nil {
		parts = append(parts, fmt.Sprintf("matches %v", e.match))
	}
	if e.selector != nil {
		parts = append(parts, "selects "+e.selector.String())
	}
	return strings.Join(parts, " and ")
}
