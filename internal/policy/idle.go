package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"pinner.dev/pinner/internal/image"
)

// IdleRules has a sentence for each part of the policy that can never apply.
func (f *File) IdleRules() (sentences []string) {
	reachable := f.reachable()
	for _, rule := range f.ScopedRules() {
		for _, pattern := range rule.Images {
			if !slices.ContainsFunc(reachable, pattern.MayOverlap) {
				sentences = append(sentences, fmt.Sprintf("the pattern %s of the rule %s never applies, since no allow-list has such an image; check its spelling", pattern, rule.Name))
			}
		}
	}
	for i, entry := range f.Namespaces {
		if by := entry.shadowedBy(f.Namespaces[:i]); by >= 0 {
			sentences = append(sentences, fmt.Sprintf("namespaces[%d] never applies, since only the first entry that fits does, and namespaces[%d] comes before it; put it first", i, by))
		}
	}
	return sentences
}

// reachable has the images that may run in some namespace, under the names by which a rule can cover them.
func (f *File) reachable() image.Patterns {
	patterns := slices.Clone(f.Registries.Allow)
	for _, entry := range f.Namespaces {
		patterns = slices.Concat(patterns, or(entry.Allow, nil), entry.AllowAlso)
	}
	for _, e := range f.Exceptions {
		if e.Waives("", image.RegistryNotAllowed) && e.Images == nil {
			patterns = append(patterns, image.AnyRegistry())
		} else if e.Waives("", image.RegistryNotAllowed) {
			patterns = append(patterns, e.Images...)
		}
	}
	for _, rewrite := range f.Rewrites {
		from, _ := image.ParsePattern(cmp.Or(rewrite.From.ref.Name(), rewrite.From.String()))
		patterns = append(patterns, from)
	}
	return patterns
}

// shadowedBy returns the last of some earlier entries that together take all of r's namespaces, or -1.
func (r *NamespaceRule) shadowedBy(earlier []NamespaceRule) int {
	last := -1
	for _, glob := range r.globs() {
		by := slices.IndexFunc(earlier, func(other NamespaceRule) bool {
			return other.Selector.followsFrom(r.Selector) && slices.ContainsFunc(other.globs(), func(wide Glob) bool { return wide.includes(glob) })
		})
		if last = max(last, by); by < 0 {
			return -1
		}
	}
	return last
}

func (r *NamespaceRule) globs() Namespaces {
	if r.Match == nil {
		return Namespaces{"*"}
	}
	return r.Match
}

var globClass = regexp.MustCompile(`\[.*?\]`)

// includes reports true only if g matches all that other does.
func (g Glob) includes(other Glob) bool {
	isSimple := !strings.ContainsAny(string(g), "?[") || !strings.ContainsAny(string(other), "*?[")
	return g == other || isSimple && g.Match(globClass.ReplaceAllString(string(other), "?"))
}

// followsFrom reports whether other asks for all that s does. Either may be nil.
func (s *Selector) followsFrom(other *Selector) bool {
	if s == nil || other == nil {
		return s == nil
	}
	own, _ := s.compile() // the loader has checked both
	given, _ := other.compile()
	wanted, _ := own.Requirements()
	asked, _ := given.Requirements()
	return !slices.ContainsFunc(wanted, func(want labels.Requirement) bool {
		return !slices.ContainsFunc(asked, func(ask labels.Requirement) bool {
			isEnumerated := ask.Operator() == selection.In || ask.Operator() == selection.Equals
			return want.Equal(ask) || want.Key() == ask.Key() && isEnumerated &&
				!slices.ContainsFunc(ask.ValuesUnsorted(), func(value string) bool { return !want.Matches(labels.Set{ask.Key(): value}) })
		})
	})
}
