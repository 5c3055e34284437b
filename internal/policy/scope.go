package policy

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// Scope says where a rule applies and what breaking it costs. A list in File whose items
// embed a Scope is a list of rules: see Policy.Scoped.
type Scope struct {
	Name       verdict.RuleName `json:"name,omitzero"`
	Images     image.Patterns   `json:"images"`
	Exclude    image.Patterns   `json:"exclude,omitzero"`
	Namespaces Namespaces       `json:"namespaces,omitzero"`
	// Selector sees the labels of the namespace.
	Selector *Selector `json:"selector,omitzero"`
	// Actions can only soften those of the namespace.
	Actions Actions `json:"actions,omitzero"`

	// origin is set for a rule from a set. A name there stands in for Name.
	origin struct {
		set  *RuleSet
		name verdict.RuleName
	}
}

// Set is the rule set that has the rule, or empty.
func (s *Scope) Set() verdict.RuleSet {
	if s.origin.set == nil {
		return ""
	}
	return s.origin.set.ID()
}

// Team is the namespace whose own rule it is, or empty for the platform's.
func (s *Scope) Team() string {
	if s.origin.set == nil || s.origin.set.IsPlatform {
		return ""
	}
	return s.origin.set.Namespace
}

func (s *Scope) check() error {
	_, isReason := reasonNamed(string(s.Name))
	keys, _ := keysOf(reflect.TypeFor[File]())
	switch {
	case s.Name != "" && !nameSyntax.MatchString(strings.ToLower(string(s.Name))):
		return fmt.Errorf(`%s is not a rule's name: use up to 63 letters, digits, ".", "_" and "-"`, image.Quote(string(s.Name)))
	case isReason || indexFold(keys, string(s.Name)) >= 0:
		return fmt.Errorf("the name %s is taken by a reason or a key of the policy; choose another", s.Name)
	case len(s.Images) == 0:
		return errors.New(`images must list at least one pattern; write "*" for all`)
	case s.Namespaces != nil && len(s.Namespaces) == 0:
		return errors.New("an empty list of namespaces could mean all or none; leave the key out for all")
	case s.Actions != nil && len(s.Actions) == 0:
		return errors.New("actions is empty; leave the key out for those of the namespace")
	}
	return nil
}

// IsAdvisory reports whether the rule refuses nothing, in any namespace.
func (s *Scope) IsAdvisory() bool { return s.Actions != nil && !s.Actions.Has(Deny) }

func (s *Scope) coversImage(ref image.Ref) bool { return s.Images.Match(ref) && !s.Exclude.Match(ref) }

// coversName reports whether the rule applies in a namespace whose labels fit.
func (s *Scope) coversName(namespace string) bool {
	return (s.Namespaces == nil || s.Namespaces.Match(namespace)) && (s.Selector == nil || namespace != "")
}

// scoped is a rule that embeds a Scope.
type scoped interface{ scope() *Scope }

func (s *Scope) scope() *Scope { return s }

// Key is a top-level key of the policy file.
type Key string

// VerifyKey holds the VerifyRules.
const VerifyKey Key = "verify"

// ScopedRule is the Scope of one rule in force.
type ScopedRule struct {
	*Scope
	// Name is the rule's name, or else its place, such as verify[0].
	Name verdict.RuleName
	// Index is its position under its key.
	Index int

	key      Key
	selector labels.Selector
}

func (r *ScopedRule) place() string { return fmt.Sprintf("%s[%d]", r.key, r.Index) }

// ScopedRules lists the rules under every key, in the order of File.
func (f *File) ScopedRules() []*ScopedRule {
	var all []*ScopedRule
	for field, list := range reflect.ValueOf(f).Elem().Fields() {
		for i := 0; list.Kind() == reflect.Slice && i < list.Len(); i++ {
			item, ok := reflect.TypeAssert[scoped](list.Index(i).Addr())
			if !ok {
				break
			}
			rule := &ScopedRule{Scope: item.scope(), Index: i, key: Key(keyOf(field))}
			rule.Name = cmp.Or(rule.origin.name, rule.Scope.Name, verdict.RuleName(rule.place()))
			if rule.Selector != nil {
				rule.selector, _ = rule.Selector.compile() // the loader has checked it
			}
			all = append(all, rule)
		}
	}
	return all
}

// checkNames finds a name that two rules have, or that a waiver gives and no rule has.
func (f *File) checkNames() error {
	places := map[string]string{}
	for _, rule := range f.ScopedRules() {
		name := strings.ToLower(string(rule.Name))
		if other, isTaken := places[name]; isTaken {
			return fmt.Errorf("%s: the name %s is already that of %s", rule.place(), rule.Name, other)
		}
		places[name] = rule.place()
	}
	for i, e := range f.Exceptions {
		for _, waived := range e.Waive {
			if _, isReason := reasonNamed(string(waived)); !isReason && places[strings.ToLower(string(waived))] == "" {
				return fmt.Errorf("exceptions[%d].waive: no rule is named %s; give a rule's name, or one of %v",
					i, waived, slices.DeleteFunc(image.Reasons(), func(r image.Reason) bool { return unwaivable[r] != "" }))
			}
		}
	}
	return nil
}

// Scoped returns the rules under a key, in their order there.
func (p *Policy) Scoped(key Key) []*ScopedRule { return p.scoped[key] }

// Covers reports whether a rule applies to an image in this namespace. While the
// namespace's labels are unknown, every selector counts as met.
//
// A rule follows an image through a rewrite, unless another as strict takes it over there. It then covers
// the new name however a pod came by it, since a validator cannot know what was submitted.
func (r *Rules) Covers(rule *ScopedRule, ref image.Ref) bool {
	if isSelected := r.selects(rule); !isSelected || rule.coversImage(ref) {
		return isSelected
	}
	wasCovered := slices.ContainsFunc(r.Policy.Rewrites, func(rewrite Rewrite) bool {
		original, ok := rewrite.undo(ref)
		return ok && rule.coversImage(original)
	})
	return wasCovered && !slices.ContainsFunc(r.Policy.scoped[rule.key], func(other *ScopedRule) bool {
		return other.Team() == rule.Team() && other.coversImage(ref) && r.selects(other) && (other.selector == nil || r.hasLabels) && (!other.IsAdvisory() || rule.IsAdvisory())
	})
}

func (r *Rules) selects(rule *ScopedRule) bool {
	return rule.coversName(r.Namespace) && (rule.selector == nil || !r.hasLabels || rule.selector.Matches(r.labels))
}
