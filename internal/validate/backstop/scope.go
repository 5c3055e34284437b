package backstop

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/policy"
)

// scope says in which namespaces a pair applies. It has two parts, because the API
// server shows the namespace's labels to validations but not to match conditions.
type scope struct {
	byName string
	// byLabels is empty if labels do not matter.
	byLabels string
}

// scopeOf covers the namespaces that match entry and none of the earlier entries.
func scopeOf(entry policy.NamespaceRule, earlier []policy.NamespaceRule) scope {
	var taken policy.Namespaces
	var byLabels []string
	if entry.Selector != nil {
		byLabels = append(byLabels, selects(entry.Selector))
	}
	for _, other := range earlier {
		switch {
		case other.Selector == nil:
			taken = append(taken, other.Match...)
		case other.Match == nil:
			byLabels = append(byLabels, "!("+selects(other.Selector)+")")
		default:
			byLabels = append(byLabels, "!("+inNamespaces(other.Match)+" && "+selects(other.Selector)+")")
		}
	}
	byName := "!" + inNamespaces(taken)
	if entry.Match != nil {
		byName = strings.TrimPrefix(byName+" && "+inNamespaces(entry.Match), "!false && ")
	}
	return scope{byName: byName, byLabels: strings.Join(byLabels, "\n  && ")}
}

// selects relies on every namespace having labels: the API server gives it one with its name.
func selects(selector *policy.Selector) string {
	expressions := slices.Clone(selector.MatchExpressions)
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		expressions = append(expressions, policy.LabelExpression{Key: key, Operator: policy.In, Values: []policy.LabelValue{selector.MatchLabels[key]}})
	}
	conditions := make([]string, len(expressions))
	for i, e := range expressions {
		condition := fmt.Sprintf("%q in namespaceObject.metadata.labels", e.Key)
		if e.Operator == policy.In || e.Operator == policy.NotIn {
			condition += fmt.Sprintf(" && namespaceObject.metadata.labels[%q] in %s", e.Key, list(e.Values))
		}
		if e.Operator == policy.NotIn || e.Operator == policy.DoesNotExist {
			condition = "!(" + condition + ")"
		}
		conditions[i] = condition
	}
	return strings.Join(conditions, " && ")
}
